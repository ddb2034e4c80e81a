// Kernels that look inside strings.
import { LimitExceededError } from '../engine/errors.js';
import { ANY, expectRank, fail, flag, integer, integers, number, text } from './attrs.js';
import { fingerprint } from './fingerprint.js';
import { kernel, TAKES_STRINGS, type Attrs, type Scope, type Tensor } from './kernel.js';
import { stringTensor } from './strings.js';

const MAX_N_GRAM_WIDTH = 1024;

let encoder: TextEncoder | undefined;

export const encode = (string: string): Uint8Array => (encoder ??= new TextEncoder()).encode(string);

const stringsOf = (x: Tensor): Uint8Array[] => x.strings ?? fail(`the input must be of type string, not ${x.dtype}`);

function regexReplace(_: Scope, [x]: [Tensor], attrs: Attrs): Tensor {
  const [pattern, rewrite, everywhere] = [
    text(attrs, 'pattern'),
    text(attrs, 'rewrite'),
    flag(attrs, 'replaceGlobal', true),
  ];
  const [strings, decoder] = [stringsOf(x), new TextDecoder()];
  let expression: RegExp;
  try {
    expression = new RegExp(pattern, everywhere ? 'g' : '');
  } catch (error) {
    fail((error as Error).message);
  }
  return stringTensor(
    strings.map((bytes) => encode(decoder.decode(bytes).replace(expression, rewrite))),
    x.shape,
  );
}

/** Every byte of `delimiters` ends a token. Without any, every byte is a token. */
function tokenize(bytes: Uint8Array, delimiters: Uint8Array): Uint8Array[] {
  if (delimiters.length === 0 || bytes.length === 0) return Array.from(bytes, (byte) => Uint8Array.of(byte));
  const ends = [...[...bytes.keys()].filter((at) => delimiters.includes(bytes[at]!)), bytes.length];
  return ends.map((end, at) => bytes.subarray((ends[at - 1] ?? -1) + 1, end));
}

function split(scope: Scope, [input, delimiter]: [Tensor, Tensor], attrs: Attrs): Tensor[] {
  expectRank(input.shape, 1, 'the input');
  expectRank(delimiter.shape, 0, 'the delimiter');
  const [delimiters, skipEmpty] = [stringsOf(delimiter)[0]!, flag(attrs, 'skipEmpty', true)];
  const rows = stringsOf(input).map((bytes) =>
    tokenize(bytes, delimiters).filter((token) => token.length || !skipEmpty),
  );
  const indices = rows.flatMap((tokens, row) => tokens.flatMap((_, column) => [row, column]));
  const widest = rows.reduce((width, tokens) => Math.max(width, tokens.length), 0);
  return [
    scope.write(indices, 'int32', [indices.length / 2, 2]),
    stringTensor(rows.flat()),
    scope.write([rows.length, widest], 'int32'),
  ];
}

function join(parts: Uint8Array[], separator: Uint8Array): Uint8Array {
  const pieces = parts.flatMap((part, at) => (at ? [separator, part] : [part]));
  const joined = new Uint8Array(pieces.reduce((length, piece) => length + piece.length, 0));
  pieces.reduce((at, piece) => (joined.set(piece, at), at + piece.length), 0);
  return joined;
}

function nGrams(scope: Scope, [data, dataSplits]: [Tensor, Tensor], attrs: Attrs): Tensor[] {
  const [tokens, splits] = [
    stringsOf(data),
    dataSplits.strings ? fail('the splits cannot be strings') : scope.read(dataSplits),
  ];
  const [separator, left, right] = ['separator', 'leftPad', 'rightPad'].map((name) => encode(text(attrs, name, '')));
  const [widths, padWidth] = [integers(attrs, 'nGramWidths', 1), integer(attrs, 'padWidth', ANY, 0)];
  const keepsShort = flag(attrs, 'preserveShortSequences');
  if ([padWidth, ...widths].some((width) => width > MAX_N_GRAM_WIDTH)) {
    throw new LimitExceededError(`an n-gram's width is limited to ${MAX_N_GRAM_WIDTH}`);
  }
  if (splits.length && splits[0] !== 0) fail(`First split value must be 0, but is ${splits[0]}`);
  splits.forEach((end, at) => {
    if (end < splits[at - 1]! || end > tokens.length)
      fail(`split ${end} must be in [${splits[at - 1]}, ${tokens.length}]`);
  });
  if (splits.length && splits.at(-1) !== tokens.length) fail(`Last split value must be data size, ${tokens.length}`);
  const grams: Uint8Array[] = [];
  const padded = (row: Uint8Array[], count: number) => [
    ...Array(count).fill(left),
    ...row,
    ...Array(count).fill(right),
  ];
  const ends = Array.from(splits, (end, at) => {
    if (at === 0 || tokens.length === 0) return 0;
    const [row, before] = [tokens.slice(splits[at - 1], end), grams.length];
    for (const width of widths) {
      const all = padded(row, padWidth < 0 ? width - 1 : Math.min(padWidth, width - 1));
      for (let first = 0; first + width <= all.length; first++)
        grams.push(join(all.slice(first, first + width), separator!));
    }
    if (keepsShort && row.length && grams.length === before)
      grams.push(join(padded(row, Math.max(padWidth, 0)), separator!));
    return grams.length;
  });
  return [stringTensor(grams), scope.write(ends, 'int32', dataSplits.shape)];
}

function hashBucket(scope: Scope, [input]: [Tensor], attrs: Attrs): Tensor {
  const count = number(attrs, 'numBuckets');
  if (!Number.isInteger(count) || count < 1 || count > 2 ** 32)
    fail(`numBuckets must be at least 1 and at most 2^32, but is ${count}`);
  const buckets = BigInt(count);
  return scope.write(
    stringsOf(input).map((bytes) => Number(fingerprint(bytes) % buckets)),
    'int32',
    input.shape,
  );
}

export const TEXT = {
  StaticRegexReplace: kernel(['x'], regexReplace, TAKES_STRINGS),
  StringNGrams: kernel(['data', 'dataSplits'], nGrams, TAKES_STRINGS),
  StringSplit: kernel(['input', 'delimiter'], split, TAKES_STRINGS),
  StringToHashBucketFast: kernel(['input'], hashBucket, TAKES_STRINGS),
};

// Strings stay in JS. A kernel that only moves or compares them runs in the engine, on numbers that stand for them.
import { elementCount } from '../engine/dtype.js';
import { LimitExceededError } from '../engine/errors.js';
import { fail } from './attrs.js';
import { hasStrings, NO_ID, type Attrs, type Kernel, type Scope, type Shape, type Tensor } from './kernel.js';

export const stringTensor = (strings: Uint8Array[], shape: Shape = [strings.length]): Tensor => ({
  id: NO_ID,
  dtype: 'string',
  shape,
  strings,
});

/** Far more would fill the heap of JS, which ends the page without an error. */
const MAX_STRINGS = 2 ** 24;

/** The strings at the places that a tensor holds. */
function lookUp(scope: Scope, table: Uint8Array[], places: Tensor): Tensor {
  const count = elementCount(places.shape);
  if (count > MAX_STRINGS) throw new LimitExceededError(`${count} strings are above the limit of ${MAX_STRINGS}`);
  return stringTensor(
    Array.from(scope.read(places), (place) => table[place]!),
    places.shape,
  );
}

/** Gives a table of strings, and the place in it of each of these. */
type Numbering = (strings: Uint8Array[]) => [table: Uint8Array[], places: number[]];

function compare(a: Uint8Array, b: Uint8Array): number {
  const differing = a.findIndex((byte, at) => byte !== b[at]);
  return differing < 0 || differing === b.length ? a.length - b.length : a[differing]! - b[differing]!;
}

/**
 * `data` lists the inputs that may be strings, and `moved` the outputs that then are, with -1 for the last.
 * Each is all of them by default.
 */
function numbered(row: Kernel, number: Numbering, data?: Shape, moved?: Shape): Kernel {
  function lower(scope: Scope, inputs: readonly Tensor[], attrs: Attrs) {
    if (!inputs.some(hasStrings)) return row.lower(scope, inputs, attrs);
    const misfit = inputs.find((input, at) => (input.dtype === 'string') !== (data?.includes(at) ?? true));
    if (misfit) fail(`an input cannot be of type ${misfit.dtype} here`);
    const [table, places] = number(inputs.flatMap((input) => input.strings ?? []));
    let next = 0;
    const stand = ({ strings, shape }: Tensor) =>
      scope.write(places.slice(next, (next += strings!.length)), 'int32', shape);
    const restore = (output: Tensor, at = 0, { length } = [output]) =>
      !moved || moved.includes(at) || moved.includes(at - length) ? lookUp(scope, table, output) : output;
    const result = row.lower(
      scope,
      inputs.map((input) => (input.strings ? stand(input) : input)),
      attrs,
    );
    return Array.isArray(result) ? result.map(restore) : restore(result);
  }
  return { ...row, takesStrings: true, lower };
}

const inOrder: Numbering = (strings) => [strings, [...strings.keys()]];

const sorted: Numbering = (strings) => {
  const [table, places] = [[] as Uint8Array[], Array<number>(strings.length)];
  for (const at of [...strings.keys()].sort((a, b) => compare(strings[a]!, strings[b]!))) {
    if (table.length === 0 || compare(table.at(-1)!, strings[at]!) !== 0) table.push(strings[at]!);
    places[at] = table.length - 1;
  }
  return [table, places];
};

/** For a kernel that moves the elements of the inputs that `data` lists into the outputs that `moved` lists. */
export const byPlace = (row: Kernel, data?: Shape, moved?: Shape): Kernel => numbered(row, inOrder, data, moved);

/** For a kernel that compares elements, and moves them into the outputs that `moved` lists. */
export const byRank = (row: Kernel, moved: Shape = []): Kernel => numbered(row, sorted, undefined, moved);

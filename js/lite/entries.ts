// A model's inputs and outputs, and how the arguments of a run are matched to them. Every device shares this.
import { ARRAYS, DTYPES, elementCount } from '../engine/dtype.js';
import { InvalidInputError } from '../engine/errors.js';
import { kindOf, shown } from '../engine/shown.js';
import type { RawPort, RawSignature } from '../engine/wasm.js';
import { readLabels } from './labels.js';
import type { InputData, RunOptions, Signature, TensorInfo } from './types.js';

/** A way into the model: its main graph, which comes first, or one of its signatures. */
export interface Entry extends Signature {
  index: number;
  key: string;
  /** The engine's numbers for the inputs and the outputs. */
  tensors: { inputs: number[]; outputs: number[] };
}

export function readEntries(signatures: RawSignature[], file: Uint8Array): Entry[] {
  const labelFiles = new Map(signatures[0]![2].filter((port) => port[6]).map((port) => [port[1], port[6]]));
  const labels = readLabels(file, new Set(labelFiles.values()));
  const info = ([name, tensor, dtype, shape, scale, zeroPoint]: RawPort): TensorInfo => {
    const own = labels.get(labelFiles.get(tensor)!);
    return Object.freeze({
      name,
      dtype: DTYPES[dtype]!,
      shape: Object.freeze(shape),
      ...(scale > 0 && { quantization: Object.freeze({ scale, zeroPoint }) }),
      ...(own && { labels: own }),
    });
  };
  return signatures.map(([key, inputs, outputs], index) => ({
    index,
    key,
    inputs: Object.freeze(inputs.map(info)),
    outputs: Object.freeze(outputs.map(info)),
    tensors: { inputs: inputs.map((port) => port[1]), outputs: outputs.map((port) => port[1]) },
  }));
}

export const signaturesOf = (entries: Entry[]): Record<string, Signature> =>
  Object.freeze(Object.fromEntries(entries.slice(1).map(({ key, inputs, outputs }) => [key, { inputs, outputs }])));

const quoted = (names: string[]): string => names.map((name) => `"${name}"`).join(', ') || 'none';
const namesOf = (infos: readonly TensorInfo[]): string[] => infos.map(({ name }) => name);

/** Finds the entry that a run means, and puts its inputs in that entry's order. */
export function arrange(entries: Entry[], inputs: unknown, options?: RunOptions): { entry: Entry; values: unknown[] } {
  const byName = kindOf(inputs) === 'Object' ? (inputs as Record<string, unknown>) : undefined;
  const entry = chooseEntry(entries, byName && Object.keys(byName), options?.signature);
  const names = namesOf(entry.inputs);
  const expected = () => `the model takes ${names.length} input${names.length === 1 ? '' : 's'} (${quoted(names)})`;
  if (Array.isArray(inputs)) {
    if (inputs.length !== names.length) throw new InvalidInputError(`${expected()}, but got ${inputs.length}`);
    return { entry, values: [...inputs] };
  }
  if (!byName) throw new InvalidInputError(`${expected()} in an array or by name, but got ${kindOf(inputs)}`);
  if (!hasInputs(entry, Object.keys(byName))) {
    throw new InvalidInputError(`${expected()}, but got ${quoted(Object.keys(byName))}`);
  }
  return { entry, values: names.map((name) => byName[name]) };
}

const hasInputs = ({ inputs }: Entry, keys: string[]): boolean =>
  keys.length === inputs.length && keys.every((key) => inputs.some(({ name }) => name === key));

/** Without a key, names are those of the main graph's tensors or else of the first signature. */
function chooseEntry(entries: Entry[], names: string[] | undefined, key: string | undefined): Entry {
  const [main, first] = entries;
  if (key === undefined) return names && first && !hasInputs(main!, names) && hasInputs(first, names) ? first : main!;
  const entry = entries.findLast((entry) => entry.index > 0 && entry.key === key);
  if (entry) return entry;
  const keys = quoted(entries.slice(1).map((entry) => entry.key));
  throw new InvalidInputError(`the model has no signature "${shown(key)}"; it has ${keys}`);
}

/** Outputs go by name if the inputs did. */
export const nameOutputs = <T extends { name: string }>(inputs: unknown, outputs: T[]): T[] | Record<string, T> =>
  Array.isArray(inputs) ? outputs : Object.fromEntries(outputs.map((output) => [output.name, output]));

const OTHER_ARRAYS: Partial<Record<TensorInfo['dtype'], string>> = {
  uint8: 'Uint8ClampedArray',
  float16: 'Float16Array',
};

const refusal = ({ name, dtype, shape }: TensorInfo, problem: string): InvalidInputError =>
  new InvalidInputError(`input "${name}" is ${dtype}[${shape}], ${problem}`);

/** Checks an input that is a typed array, bare or with a shape. */
export function checkInput(info: TensorInfo, input: unknown): { data: InputData; shape: number[] } {
  const { data, shape } = (kindOf(input) === 'Object' ? input : { data: input }) as { data: unknown; shape?: unknown };
  const array = ARRAYS[info.dtype].name;
  if (!ArrayBuffer.isView(data) || ![array, OTHER_ARRAYS[info.dtype]].includes(kindOf(data))) {
    throw refusal(info, `so it needs ${array}, but got ${kindOf(data)}`);
  }
  const count = (data as InputData).length / (info.dtype === 'complex64' ? 2 : 1);
  return { data: data as InputData, shape: checkShape(info, shape, count) };
}

/** The shape of an input of `count` elements: the one given, or else the only one that fits. */
export function checkShape(info: TensorInfo, given: unknown, count: number): number[] {
  const shape = given === undefined ? inferShape(info, count) : listOf(given);
  const fits = (dim: number, axis: number) =>
    Number.isInteger(dim) && dim >= 0 && dim < 2 ** 31 && [dim, -1].includes(info.shape[axis]!);
  if (shape.length !== info.shape.length || !shape.every(fits)) {
    throw refusal(info, `but got shape [${shape.map(shown)}]`);
  }
  if (elementCount(shape) !== count) {
    throw refusal(
      info,
      `${given ? `and shape [${shape}]` : 'so it'} needs ${elementCount(shape)} values, but got ${count}`,
    );
  }
  return shape;
}

const listOf = (given: unknown): number[] => ((given as number[] | null)?.length ? Array.from(given as number[]) : []);

function inferShape(info: TensorInfo, count: number): number[] {
  const fixed = info.shape.filter((dim) => dim >= 0);
  const [free, step] = [info.shape.length - fixed.length, elementCount(fixed)];
  if (free > 1) throw refusal(info, 'so it needs a shape: pass { data, shape }');
  if (free === 1 && count % step > 0) throw refusal(info, `so it needs a multiple of ${step} values, but got ${count}`);
  return info.shape.map((dim) => (dim >= 0 ? dim : step && count / step));
}

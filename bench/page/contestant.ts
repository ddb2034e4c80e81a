// What a runtime must offer to be raced. The demo races the same contestants.

export interface Entry {
  /** The model's URL, or the name of an operation. */
  model: string;
  threads: number;
  device: 'cpu' | 'webgpu';
  /** The size of a first dimension that the model leaves free. */
  batch: number;
  /** The URL of the folder that holds a peer's wasm files. */
  binaries: string;
  /** The length of a text. */
  tokens?: number;
  /** The length of a prompt, if it is not `tokens`. */
  context?: number;
  /** Whether a language model's writing is timed, and not its reading of the prompt. */
  writes?: boolean;
  /** By name, the shape of a float input or the value of an integer one. */
  inputs?: Record<string, number[] | number>;
  /** Whether the weights are in a second file, whose name ends in `_data`. */
  hasExternalData?: boolean;
}

export interface Output {
  name: string;
  data: ArrayLike<number | bigint>;
}

export interface OperatorTime {
  name: string;
  op: string;
  ms: number;
}

export interface Contestant {
  /** Typed arrays in, typed arrays out. */
  run(): Promise<Output[]> | Output[];
  /** How many times `run` does the work. */
  repeats?: number;
  /** Takes the place of a lap, for work that is long or only partly timed. Gives milliseconds. */
  measure?(): Promise<number>;
  threads?: number;
  profile?(): Promise<OperatorTime[]>;
  countMacs?(): Promise<number>;
}

export type Enter = (entry: Entry) => Promise<Contestant>;

/** The mean time of a run in milliseconds, over `ms` or two runs, whichever is longer. */
export async function lap(contestant: Contestant, ms: number): Promise<number> {
  if (contestant.measure) return contestant.measure();
  const start = performance.now();
  let runs = 0;
  for (; runs < 2 || performance.now() - start < ms; runs++) await contestant.run();
  return (performance.now() - start) / runs / (contestant.repeats ?? 1);
}

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** One of those in bench/libraries.mjs. */
export const importLibrary = (name: string) => import(new URL(`/libraries/${name}.js`, location.href).href);

export const withBatch = (shape: Iterable<number>, batch: number): number[] =>
  [...shape].map((size, axis) => (size >= 0 ? size : axis === 0 ? batch : 1));

const ARRAYS = {
  float32: Float32Array,
  float16: Uint16Array,
  float64: Float64Array,
  complex64: Float32Array,
  bool: Uint8Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
};

/** The bits of 1 in float16. Those of a smaller positive number are a smaller integer. */
const HALF_ONE = 0x3c00;

/** The same values every time: floats in [0, 1), bytes of any value, and wider integers small enough to be ids. */
export function noise(dtype: string, shape: number[]) {
  const length = shape.reduce((count, size) => count * size, 1);
  let state = 2463534242;
  const next = () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return state >>> 8;
  };
  if (dtype === 'int64') return BigInt64Array.from({ length }, () => BigInt(next() % 100));
  if (dtype === 'uint64') return BigUint64Array.from({ length }, () => BigInt(next() % 100));
  const data = new ARRAYS[dtype as keyof typeof ARRAYS](dtype === 'complex64' ? 2 * length : length);
  const isFloat = data instanceof Float32Array || data instanceof Float64Array;
  const range = dtype === 'float16' ? HALF_ONE : dtype === 'bool' ? 2 : data.BYTES_PER_ELEMENT === 1 ? 256 : 100;
  for (let at = 0; at < data.length; at++) data[at] = isFloat ? next() / 2 ** 24 : next() % range;
  return data;
}

// The engine's raw entry points, for building another library on. They need no TensorFlow.js.
import { ARRAYS, elementCount } from '../engine/dtype.js';
import { UnsupportedError } from '../engine/errors.js';
import { loadEngine } from '../engine/load.js';
import { Registry } from '../engine/registry.js';
import { fail, integers, refuse, show } from '../kernels/attrs.js';
import { KERNELS } from '../kernels/index.js';
import { Scope, type Kernel, type Tensor } from '../kernels/kernel.js';
import { copy } from '../kernels/views.js';

export * from '../engine/errors.js';

/** A `Uint8Array` holds `bool`, and a `Float32Array` holds `float32` or the pairs of `complex64`. */
export type Values = Float32Array | Int32Array | Uint8Array;

export type DType = 'float32' | 'int32' | 'bool' | 'complex64';

/** A tensor's id, which reads it as a vector, or its id and the shape to read it in. */
export type Input = number | { id: number; shape: readonly number[] };

export interface OutputInfo {
  dtype: DType;
  shape: number[];
}

export interface CoreOptions {
  /** How many threads kernels may use. By default, one for each core, up to four. */
  threads?: number;
}

/** A registry of tensors, by ids that the caller chooses: integers from 0 to 2^31 - 1. */
export interface Core {
  /** The threads that kernels use, the caller's included. */
  readonly threads: number;
  /** Why there are fewer threads than were wanted, if there are. */
  readonly threadsObstacle: string | undefined;
  /** Copies the values in, and overwrites any tensor of that id. `dtype` is only needed for `complex64`. */
  register_tensor(id: number, values: Values, dtype?: DType): void;
  /**
   * Runs the TensorFlow.js kernel of that name, with its attributes. `null` skips an optional input.
   * Each output id is created or overwritten, and may be an input's. After an error, no tensor has changed.
   */
  kernel(
    name: string,
    inputs: readonly (Input | null | undefined)[],
    outputs: readonly number[],
    attrs?: Readonly<Record<string, unknown>>,
  ): OutputInfo[];
  /** A copy of the values. */
  read(id: number): Values;
  /** How many tensors are alive. */
  num_tensors(): number;
  /** How many packed operators are cached. Each lives as long as the weight that it was made from. */
  num_operators(): number;
  /** Frees a tensor and its packed operators. An id that holds nothing is ignored. */
  dispose_data(id: number): void;
  /** Frees everything. A second call does nothing; any other throws a `DisposedError`. */
  dispose(): void;
}

/** Starts the engine, if nothing has yet, and gives a new, empty registry on it. */
export async function createCore(options?: CoreOptions): Promise<Core> {
  const wanted = options?.threads;
  const engine = await loadEngine();
  const threads = await engine.pool.reserve(wanted);
  const registry = new Registry(engine, { defers: false, threads });
  const scope = new Scope(registry);
  return {
    get threads() {
      return Math.min(threads, engine.pool.threads);
    },
    get threadsObstacle() {
      return engine.pool.shortfall(threads, wanted);
    },
    register_tensor: (id, values, dtype) => void registry.write(values, dtypeOf(values, dtype), checkId(id)),
    kernel(name, inputs, ids, attrs) {
      registry.checkAlive();
      if (typeof name !== 'string') refuse("the kernel's name", 'a string', name);
      if (!Object.hasOwn(KERNELS, name)) throw new UnsupportedError(`there is no kernel named ${name}`);
      const row = KERNELS[name]!;
      const owning = withOwnOutputs(row, checkOutputs(ids).length);
      const outputs = scope.run(name, owning, operands(registry, name, row, inputs), attrs ?? {}) as Tensor[];
      outputs.forEach((output, index) => registry.raw.rename(output.id, ids[index]!));
      return outputs.map(({ dtype, shape }) => ({ dtype: dtype as DType, shape: [...shape] }));
    },
    read: (id) => registry.read(checkId(id)) as Values,
    num_tensors: () => registry.raw.num_tensors(),
    num_operators: () => registry.raw.num_operators(),
    dispose_data: (id) => registry.raw.dispose_data(checkId(id)),
    dispose: () => registry.dispose(),
  };
}

function checkId(id: unknown): number {
  return typeof id === 'number' && id === (id | 0) && id >= 0
    ? id
    : refuse('an id', 'an integer from 0 to 2^31 - 1', id);
}

function dtypeOf(values: Values, wanted: DType | undefined): DType {
  // By name, since an array may come from another realm.
  const array = ArrayBuffer.isView(values) ? values[Symbol.toStringTag] : undefined;
  const fitting = (['float32', 'int32', 'bool', 'complex64'] as const).filter((dtype) => ARRAYS[dtype].name === array);
  const dtype = wanted ?? fitting[0];
  if (!fitting[0]) fail(`values must be a Float32Array, an Int32Array or a Uint8Array, not ${array ?? typeof values}`);
  if (!fitting.includes(dtype!)) refuse(`the dtype of a ${array}`, fitting.join(' or '), dtype);
  if (dtype === 'complex64' && values.length % 2)
    fail(`complex64 values come in pairs, but there are ${values.length}`);
  return dtype!;
}

function checkOutputs(ids: readonly number[]): readonly number[] {
  const isValid = Array.isArray(ids) && new Set(Array.from(ids, checkId)).size === ids.length;
  return isValid ? ids : refuse('the outputs', 'a list of distinct ids', ids);
}

function operands(registry: Registry, name: string, row: Kernel, inputs: Parameters<Core['kernel']>[1]): Tensor[] {
  if (!Array.isArray(inputs)) refuse('the inputs', 'a list', inputs);
  const names = row.inputs;
  if (inputs.length > names.length && !names.at(-1)?.startsWith('...')) {
    fail(`${name} takes ${names.length} inputs (${names.join(', ')}), but got ${inputs.length}`);
  }
  return Array.from({ length: Math.max(inputs.length, names.length) }, (_, index) => {
    const input: Input | null | undefined = inputs[index];
    const what = names[index] ?? names.at(-1)!;
    if (input == null) return what.endsWith('?') ? undefined! : fail(`${name}: the input ${what} is missing`);
    if (typeof input !== 'object') return registry.describe(checkId(input));
    const vector = registry.describe(checkId(input.id));
    const shape = integers(input, 'shape', 0);
    if (elementCount(shape) !== vector.shape[0]) {
      fail(`${name}: shape ${show(shape)} does not fit the ${vector.shape[0]} values of tensor ${input.id}`);
    }
    return { ...vector, shape };
  });
}

/** The row, with exactly `count` outputs, of which none shares an input's storage. */
function withOwnOutputs(row: Kernel, count: number): Kernel {
  return {
    ...row,
    lower(scope, inputs, attrs) {
      const outputs = [row.lower(scope, inputs, attrs)].flat();
      if (outputs.length !== count) fail(`there are ${outputs.length} outputs, but ${count} ids for them`);
      if (outputs.some((output) => output.strings)) throw new UnsupportedError('the raw entry points hold no strings');
      return outputs.map((output) => (output.id < 0 ? output : copy(scope, output)));
    },
  };
}

// whippet-ml/tflite: the model API of @tensorflow/tfjs-tflite.
import { Tensor, tensor, type InferenceModel, type ModelTensorInfo, type NamedTensorMap } from '@tensorflow/tfjs-core';
import { bindMembers } from '../engine/bind.js';
import { ARRAYS, elementCount, type DType, type TypedArray } from '../engine/dtype.js';
import { InvalidInputError, UnsupportedError } from '../engine/errors.js';
import { hasSimd, sharedMemoryObstacle } from '../engine/features.js';
import { kindOf } from '../engine/shown.js';
import { loadOnCpu, type CpuModel } from '../cpu/model.js';
import { ModelFiles } from '../model/files.js';
import { fromHalf, toHalf } from '../model/half.js';
import type { Input, ModelSource, Output, ProfileStep, TensorInfo } from '../model/types.js';

export * from '../engine/errors.js';

export interface TFLiteModelOptions {
  /** A number below 1 leaves the choice to Whippet. */
  numThreads?: number;
  enableProfiling?: boolean;
  /** The most steps that a profile keeps. The default is 1024. */
  maxProfilingBufferEntries?: number;
}

type PortInfo = ModelTensorInfo & { shape: number[] };

export interface ProfileItem {
  nodeType: string;
  nodeName: string;
  nodeExecMs: number;
}

/** The dtype of the tf.Tensor that holds a model's values. Quantized values pass as they are stored. */
export function getDTypeFromTFLiteType(type: DType | 'float64'): 'float32' | 'int32' | 'bool' | 'complex64' {
  return type === 'bool' || type === 'complex64' ? type : type.startsWith('float') ? 'float32' : 'int32';
}

/** As in tfjs-tflite, a dynamic dimension shows as 1, so that a tensor can be made of the shape. */
const describe = ({ name, dtype, shape }: TensorInfo): PortInfo => ({
  name,
  dtype: getDTypeFromTFLiteType(dtype),
  shape: shape.map(Math.abs),
});

/** tfjs-tflite compares only the axes that a tensor has, so it takes [1] for [1, 1], and [1, 8] for [1, 8, 1]. */
function withLastAxes(given: number[], declared: readonly number[]): number[] {
  const rest = declared.slice(given.length).map(Math.abs);
  return elementCount(rest) === 1 ? [...given, ...rest] : given;
}

function toInput({ name, dtype, shape: declared }: TensorInfo, input: unknown): Input {
  const wanted = getDTypeFromTFLiteType(dtype);
  const given = input instanceof Tensor ? input.dtype : kindOf(input);
  const widens = given === 'bool' || given === 'int32';
  if (!(input instanceof Tensor) || (given !== wanted && !(widens && wanted !== 'complex64'))) {
    throw new InvalidInputError(`input "${name}" is ${dtype}, so it needs a tf.Tensor of ${wanted}, but got ${given}`);
  }
  const values = input.dataSync();
  const shape = withLastAxes(input.shape, declared);
  if (dtype === 'float16') return { data: Uint16Array.from(values, toHalf), shape };
  if (dtype === 'bool') return { data: Uint8Array.from(values, (value) => Number(value !== 0)), shape };
  const isWide = dtype === 'int64' || dtype === 'uint64';
  if (!isWide && values instanceof ARRAYS[dtype]) return { data: values, shape };
  const data = isWide ? new ARRAYS[dtype](BigInt64Array.from(values, BigInt)) : new ARRAYS[dtype](values);
  for (let at = 0; at < values.length && wanted === 'int32'; at++) {
    if (Number(data[at]) !== values[at]) {
      throw new InvalidInputError(`input "${name}" is ${dtype}, which cannot hold ${values[at]}`);
    }
  }
  return { data, shape };
}

function toValues({ name, dtype, data }: Output<TypedArray>): Float32Array | Int32Array | Uint8Array {
  if (dtype === 'complex64') throw new UnsupportedError(`output "${name}" is complex64; use whippet-ml/lite`);
  if (dtype === 'float16') return Float32Array.from(data as Uint16Array, fromHalf);
  if (dtype === 'float32' || dtype === 'int32' || dtype === 'bool') return data as Float32Array;
  if (data.BYTES_PER_ELEMENT < 4) return new Int32Array(data as Int16Array);
  return Int32Array.from(data as ArrayLike<number | bigint>, (value) => {
    if (value >= -(2 ** 31) && value < 2 ** 31) return Number(value);
    throw new UnsupportedError(`output "${name}" holds ${value}, which int32 cannot; use whippet-ml/lite`);
  });
}

export class TFLiteModel implements InferenceModel {
  readonly inputs: PortInfo[];
  readonly outputs: PortInfo[];
  readonly #model: CpuModel;
  readonly #options: TFLiteModelOptions;
  #profile: ProfileStep[] = [];

  /** Use `loadTFLiteModel`. */
  constructor(model: CpuModel, options: TFLiteModelOptions) {
    this.inputs = model.inputs.map(describe);
    this.outputs = model.outputs.map(describe);
    this.#model = model;
    this.#options = options;
    bindMembers(this);
  }

  /** Gives a tensor if the model has one output, and otherwise the tensors by name. */
  predict(inputs: Tensor | Tensor[] | NamedTensorMap): Tensor | NamedTensorMap {
    const given = inputs instanceof Tensor ? [inputs] : inputs;
    const infos = this.#model.inputs;
    // What has no place among the inputs is passed on as it is, for the model to refuse.
    const convert = (info: TensorInfo | undefined, input: unknown) => (info ? toInput(info, input) : input);
    const converted = Array.isArray(given)
      ? given.map((input, index) => convert(infos[index], input))
      : Object.fromEntries(
          Object.entries(given ?? {}).map(([key, input]) => [
            key,
            convert(
              infos.find(({ name }) => name === key),
              input,
            ),
          ]),
        );
    this.#profile = [];
    const outputs = this.#model.runNow(converted, {}, this.#options.enableProfiling ? this.#profile : undefined);
    const values = outputs.map(toValues);
    const tensors = outputs.map(({ dtype, shape }, index) =>
      tensor(values[index]!, shape, getDTypeFromTFLiteType(dtype)),
    );
    return tensors.length === 1 ? tensors[0]! : Object.fromEntries(outputs.map(({ name }, at) => [name, tensors[at]!]));
  }

  execute(): never {
    throw new UnsupportedError('a TFLite model has no execute(); use predict()');
  }

  /** The steps of the last `predict`, if the model was loaded with `enableProfiling`. */
  getProfilingResults(): ProfileItem[] {
    const kept = this.#profile.slice(0, this.#options.maxProfilingBufferEntries ?? 1024);
    return kept.map(({ op, name, ms }) => ({ nodeType: op, nodeName: name, nodeExecMs: ms }));
  }

  /** A line for each kind of operator in the last `predict`, the slowest first. */
  getProfilingSummary(): string {
    const totals = new Map<string, number>();
    for (const { op, ms } of this.#profile) totals.set(op, (totals.get(op) ?? 0) + ms);
    const lines = [...totals].sort((a, b) => b[1] - a[1]).map(([op, ms]) => `${op.padEnd(32)}${ms.toFixed(3)} ms`);
    return lines.join('\n');
  }

  /** Puts the state of recurrent layers and variables back to what it was after loading. */
  reset(): void {
    this.#model.reset();
  }

  dispose(): void {
    this.#model.dispose();
  }
}

export async function loadTFLiteModel(model: ModelSource, options?: TFLiteModelOptions): Promise<TFLiteModel> {
  const settings = { ...options };
  const threads =
    settings.numThreads !== undefined && settings.numThreads >= 1 ? Math.floor(settings.numThreads) : undefined;
  return new TFLiteModel(await loadOnCpu(new ModelFiles(model, {}), { threads }), settings);
}

/** Does nothing, since there are no files to find. */
export function setWasmPath(_path: string): void {}

export async function getWasmFeatures(): Promise<{ simd: boolean; multiThreading: boolean }> {
  return { simd: hasSimd(), multiThreading: sharedMemoryObstacle() === undefined };
}

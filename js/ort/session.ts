// ONNX Runtime's InferenceSession.
import { InvalidInputError, UnsupportedError } from '../engine/errors.js';
import { kindOf, shown } from '../engine/shown.js';
import { quoted } from '../model/signatures.js';
import type { ModelSource, TensorInfo } from '../model/types.js';
import { Handler } from './handler.js';
import type * as options from './options.js';
import type { OnnxValue, Tensor } from './tensor.js';
import { toInput, toResult } from './values.js';

export declare namespace InferenceSession {
  type OnnxValueMapType = { readonly [name: string]: OnnxValue };
  type NullableOnnxValueMapType = { readonly [name: string]: OnnxValue | null };
  type FeedsType = OnnxValueMapType;
  type FetchesType = readonly string[] | NullableOnnxValueMapType;
  type ReturnType = OnnxValueMapType;
  type SessionOptions = options.SessionOptions;
  type RunOptions = options.RunOptions;
  type ExecutionProviderConfig = options.ExecutionProviderConfig;
  type ExecutionProviderName = string;
  type ExecutionProviderOption = options.ExecutionProviderOption;
  type WebGpuExecutionProviderOption = options.WebGpuExecutionProviderOption;

  interface TensorValueMetadata {
    readonly name: string;
    readonly isTensor: true;
    readonly type: Tensor.Type;
    /** A dynamic dimension shows as its name, which may be empty. */
    readonly shape: readonly (number | string)[];
  }
  interface NonTensorValueMetadata {
    readonly name: string;
    readonly isTensor: false;
  }
  type ValueMetadata = TensorValueMetadata | NonTensorValueMetadata;
}

type Feeds = InferenceSession.FeedsType;
type Results = InferenceSession.ReturnType;

export interface InferenceSession {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly InferenceSession.ValueMetadata[];
  readonly outputMetadata: readonly InferenceSession.ValueMetadata[];
  /** Where the model runs. ORT has neither this nor the next three. */
  readonly device: 'cpu' | 'webgpu';
  /** Why it runs on the CPU, if WebGPU was asked for. */
  readonly gpuObstacle: string | undefined;
  /** The threads that it uses, the caller's included. */
  readonly threads: number;
  /** Why there are fewer threads than were wanted, if there are. */
  readonly threadsObstacle: string | undefined;
  run(feeds: Feeds, options?: options.RunOptions): Promise<Results>;
  /** Computes only the outputs that `fetches` names. One that is given a tensor is written into it. */
  run(feeds: Feeds, fetches: InferenceSession.FetchesType, options?: options.RunOptions): Promise<Results>;
  /** Frees the model's memory. Tensors that it gave keep their values. */
  release(): Promise<void>;
  /** These two record nothing. A model of whippet-ml/lite has `profile`. */
  startProfiling(): void;
  endProfiling(): void;
}

export interface InferenceSessionFactory {
  /** In Node, a string that is not a URL is a path. */
  create(source: ModelSource, options?: options.SessionOptions): Promise<InferenceSession>;
  create(
    buffer: ArrayBufferLike,
    byteOffset: number,
    byteLength?: number,
    options?: options.SessionOptions,
  ): Promise<InferenceSession>;
}

const metadataOf = ({ name, dtype, shape, axisNames }: TensorInfo): InferenceSession.ValueMetadata => ({
  name,
  isTensor: true,
  type: dtype as Tensor.Type,
  shape: shape.map((dim, axis) => (dim < 0 ? (axisNames?.[axis] ?? '') : dim)),
});

function checkObject<T>(what: string, value: T): T {
  if (typeof value === 'object' && value && !Array.isArray(value)) return value;
  throw new InvalidInputError(`${what} must be an object, but got ${kindOf(value)}`);
}

function viewOf(buffer: ArrayBufferLike, offset: number, length = buffer.byteLength - offset): Uint8Array {
  const isValid = [offset, length].every((count) => Number.isInteger(count) && count >= 0);
  if (kindOf(buffer).endsWith('ArrayBuffer') && isValid && offset + length <= buffer.byteLength) {
    return new Uint8Array(buffer, offset, length);
  }
  throw new InvalidInputError(`there are no ${shown(length)} bytes at offset ${offset} of this ${kindOf(buffer)}`);
}

class OrtSession implements InferenceSession {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly InferenceSession.ValueMetadata[];
  readonly outputMetadata: readonly InferenceSession.ValueMetadata[];

  private constructor(readonly handler: Handler) {
    const { inputs, outputs } = handler.model;
    this.inputNames = inputs.map(({ name }) => name);
    this.outputNames = outputs.map(({ name }) => name);
    this.inputMetadata = inputs.map(metadataOf);
    this.outputMetadata = outputs.map(metadataOf);
  }

  static async create(source: ModelSource, ...rest: unknown[]): Promise<InferenceSession> {
    const [offset, length] = rest as [number, number?];
    const isPart = typeof offset === 'number';
    const settings = checkObject('the options', rest[isPart ? 2 : 0] ?? {});
    const model = isPart ? viewOf(source as ArrayBufferLike, offset, length) : source;
    return new OrtSession(await Handler.create(model, settings));
  }

  get device(): 'cpu' | 'webgpu' {
    return this.handler.model.device;
  }

  get gpuObstacle(): string | undefined {
    return this.handler.gpuObstacle;
  }

  get threads(): number {
    return this.handler.model.threads;
  }

  get threadsObstacle(): string | undefined {
    return this.handler.model.threadsObstacle;
  }

  async run(feeds: Feeds, second?: object, third?: options.RunOptions): Promise<Results> {
    const { model } = this.handler;
    checkObject('the feeds', feeds);
    const fetches = second === undefined ? undefined : this.fetchesIn(second);
    const settings: options.RunOptions = checkObject('the options', third ?? (fetches ? {} : (second ?? {})));
    if (settings.terminate) throw new InvalidInputError('the run was ended by its option terminate');
    if (settings.activeLoraAdapters?.length) throw new UnsupportedError('Whippet has no LoRA adapters');
    const inputs = model.inputs.map((info) => toInput(info, feeds[info.name]));
    if (Object.keys(feeds).length > inputs.length) expectNames('input', Object.keys(feeds), model.inputs);
    const wanted = fetches && [...fetches.keys()].map((name) => model.outputs.findIndex((own) => own.name === name));
    const targets = fetches && model.outputs.map(({ name }) => fetches.get(name));
    const into = targets?.map((target) => (target?.location === 'gpu-buffer' ? target.gpuBuffer : undefined));
    const outputs = await this.handler.run(inputs, wanted, into);
    return Object.fromEntries(outputs.map((output) => [output.name, toResult(output, fetches?.get(output.name))]));
  }

  release(): Promise<void> {
    return this.handler.dispose();
  }

  startProfiling(): void {}

  endProfiling(): void {}

  /** The second argument of a run holds its options, unless it names an output. */
  private fetchesIn(argument: object): Map<string, Tensor | null> | undefined {
    const { outputs } = this.handler.model;
    if (Array.isArray(argument)) {
      if (argument.length === 0) throw new InvalidInputError('the fetches must name an output, but are empty');
      expectNames('output', argument, outputs);
      return new Map(argument.map((name) => [name, null]));
    }
    const named = Object.entries(checkObject('the fetches or the options', argument)).filter(
      ([key, value]) => (value === null || value?.dims) && outputs.some(({ name }) => name === key),
    );
    return named.length > 0 ? new Map(named) : undefined;
  }
}

function expectNames(side: string, given: unknown[], ports: readonly TensorInfo[]): void {
  const names = ports.map(({ name }) => name);
  for (const name of given) {
    if (!names.includes(name as string)) {
      throw new InvalidInputError(`the model has no ${side} "${shown(name)}"; it has ${quoted(names)}`);
    }
  }
}

export const InferenceSession = OrtSession as unknown as InferenceSessionFactory;

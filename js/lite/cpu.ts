// A model on the CPU.
import { bytesOf, copyOut, elementCount } from '../engine/dtype.js';
import { DisposedError, InvalidInputError } from '../engine/errors.js';
import { loadEngine, type Engine } from '../engine/load.js';
import { shown } from '../engine/shown.js';
import type { RawModel } from '../engine/wasm.js';
import { arrange, checkInput, nameOutputs, readEntries, signaturesOf, type Entry } from './entries.js';
import type {
  GpuRunOptions,
  Input,
  LoadOptions,
  Model,
  Output,
  ProfileStep,
  RunOptions,
  Signature,
  TensorInfo,
} from './types.js';

const ADDRESS_SPACE = 2 ** 32 - 1;
/** A rank, and as many dimensions as `MAX_RANK` in src/tensor/shape.rs. */
const MAILBOX_LENGTH = 13;

export function checkMemoryLimit({ memoryLimit = Infinity }: LoadOptions): number {
  if (typeof memoryLimit === 'number' && memoryLimit >= 0) return Math.min(memoryLimit, ADDRESS_SPACE);
  throw new InvalidInputError(`memoryLimit must be a number of bytes, but is ${shown(memoryLimit)}`);
}

/** The engine and its workers start while the file arrives. */
export async function loadOnCpu(file: Promise<Uint8Array>, options: LoadOptions): Promise<CpuModel> {
  const starting = loadEngine().then(async (engine) => [engine, await engine.pool.reserve(options.threads)] as const);
  const [bytes, [engine, threads]] = await Promise.all([file, starting]);
  options.signal?.throwIfAborted();
  const raw = engine.bindings.RawModel.load(bytes, threads, checkMemoryLimit(options), Math.random());
  return new CpuModel(engine, raw, readEntries(raw.describe(), bytes), threads, options.threads);
}

export class CpuModel implements Model {
  readonly device = 'cpu';
  readonly inputs: readonly TensorInfo[];
  readonly outputs: readonly TensorInfo[];
  readonly signatures: Readonly<Record<string, Signature>>;
  readonly build: string;
  readonly #engine: Engine;
  readonly #entries: Entry[];
  readonly #threads: number;
  readonly #wantedThreads: number;
  readonly #mailbox: number;
  #raw: RawModel | undefined;

  constructor(engine: Engine, raw: RawModel, entries: Entry[], threads: number, wantedThreads = Infinity) {
    ({ inputs: this.inputs, outputs: this.outputs } = entries[0]!);
    this.signatures = signaturesOf(entries);
    this.build = engine.build;
    this.#engine = engine;
    this.#entries = entries;
    this.#threads = threads;
    this.#wantedThreads = wantedThreads;
    this.#mailbox = raw.mailbox();
    this.#raw = raw;
  }

  get threads(): number {
    return Math.min(this.#threads, this.#engine.pool.threads);
  }

  get threadsObstacle(): string | undefined {
    return this.#engine.pool.shortfall(this.#threads, this.#wantedThreads);
  }

  get memory(): number {
    return this.#raw?.memory() ?? 0;
  }

  run(inputs: readonly Input[], options?: RunOptions): Promise<Output[]>;
  run(inputs: Readonly<Record<string, Input>>, options?: RunOptions): Promise<Record<string, Output>>;
  async run(inputs: unknown, options?: RunOptions): Promise<Output[] | Record<string, Output>> {
    if ((options as Partial<GpuRunOptions> | undefined)?.into) {
      throw new InvalidInputError('into is for a model on a GPU, but this one runs on the CPU');
    }
    return nameOutputs(inputs, this.runNow(inputs, options));
  }

  async profile(inputs: unknown, options?: RunOptions): Promise<ProfileStep[]> {
    const steps: ProfileStep[] = [];
    this.runNow(inputs, options, steps);
    return steps;
  }

  /** Runs before it returns. Each step is added to `profile`, if that is given. */
  runNow(inputs: unknown, options?: RunOptions, profile?: ProfileStep[]): Output[] {
    this.#live();
    const { entry, values } = arrange(this.#entries, inputs, options);
    const checked = entry.inputs.map((info, index) => checkInput(info, values[index]));
    const { memory } = this.#engine;
    const raw = this.#live();
    // Memory may grow in any call, so views of it are not kept.
    const mailbox = () => new Uint32Array(memory.buffer, this.#mailbox, MAILBOX_LENGTH);
    checked.forEach(({ data, shape }, index) => {
      mailbox().set([shape.length, ...shape]);
      const address = raw.input(entry.tensors.inputs[index]!);
      if (data.length > 0) new Uint8Array(memory.buffer, address, data.byteLength).set(bytesOf(data));
    });
    if (!profile) raw.run(entry.index);
    else for (const step of raw.profile(entry.index)) profile.push(step);
    return entry.outputs.map(({ name, dtype }, index) => {
      const address = raw.output(entry.tensors.outputs[index]!);
      const [rank, ...dims] = mailbox();
      const shape = dims.slice(0, rank);
      return { name, dtype, shape, data: copyOut(memory, address, dtype, elementCount(shape)) };
    });
  }

  reset(): void {
    this.#live().reset();
  }

  dispose(): void {
    this.#raw?.free();
    this.#raw = undefined;
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  #live(): RawModel {
    if (!this.#raw) throw new DisposedError('the model was disposed');
    return this.#raw;
  }
}

// A model on the CPU.
import { bindMembers } from '../engine/bind.js';
import { bytesOf, elementCount, type DType, type TypedArray } from '../engine/dtype.js';
import { DisposedError, InvalidInputError } from '../engine/errors.js';
import { loadEngine, type Engine } from '../engine/load.js';
import { isAbandonment } from '../engine/pool.js';
import type { RawConversion, RawModel, RawPostponed } from '../engine/wasm.js';
import { ModelFile } from '../model/file.js';
import type { Files } from '../model/files.js';
import { checkImage, imageInputOf } from '../model/images.js';
import { checkInput, checkShape } from '../model/inputs.js';
import { parseModel, type ParseOptions } from '../model/parse.js';
import { bytesOfPicture, readingPicture } from '../model/pictures.js';
import { arrange, nameOutputs, readSignatures, signaturesByKey, type EngineSignature } from '../model/signatures.js';
import type {
  GpuRunOptions,
  InputData,
  Model,
  Output,
  ProfileStep,
  RunOptions,
  Signature,
  TensorInfo,
} from '../model/types.js';
import { mailboxOf, readOutput } from './outputs.js';
import { computePostponed } from './postponed.js';
import { Resident, Residents } from './residents.js';

export interface CpuRunOptions extends RunOptions {
  /** @internal The positions of the outputs to compute, in the order in which to give them. By default, all. */
  wanted?: readonly number[];
  /** @internal Whether an output that may come back as an input, or can be postponed, is given as a `Resident`. */
  keeps?: boolean;
}

/** The elements of the smallest output that stays in the engine. */
const LEAST_KEPT = 1024;

/** The engine and its workers start while the file arrives. */
export async function loadOnCpu(files: Files, options: ParseOptions): Promise<CpuModel> {
  const starting = loadEngine().then(async (engine) => ({
    engine,
    threads: await engine.pool.reserve(options.threads),
  }));
  const [{ engine, threads }] = await Promise.all([starting, files.main]);
  const parsed = await parseModel(engine, files, options);
  const raw = engine.bindings.RawModel.load(parsed.raw, threads, Math.random());
  return new CpuModel(engine, raw, readSignatures(raw.describe(), parsed.labels), threads, options.threads);
}

export class CpuModel implements Model {
  readonly device = 'cpu';
  readonly inputs: readonly TensorInfo[];
  readonly outputs: readonly TensorInfo[];
  readonly signatures: Readonly<Record<string, Signature>>;
  readonly build: string;
  readonly #engine: Engine;
  readonly #signatures: EngineSignature[];
  readonly #threads: number;
  readonly #wantedThreads: number;
  readonly #address: number;
  readonly #residents: Residents;
  #raw: RawModel | undefined;
  /** It ends once a postponed output is read, since computing it in the run is then the quicker. */
  #postpones = true;

  constructor(engine: Engine, raw: RawModel, signatures: EngineSignature[], threads: number, wantedThreads = Infinity) {
    ({ inputs: this.inputs, outputs: this.outputs } = signatures[0]!);
    this.signatures = signaturesByKey(signatures);
    this.build = engine.build;
    this.#engine = engine;
    this.#signatures = signatures;
    this.#threads = threads;
    this.#wantedThreads = wantedThreads;
    this.#address = raw.address();
    this.#raw = raw;
    this.#residents = new Residents(engine.memory, () => this.#live());
    bindMembers(this);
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

  run = (async (inputs: unknown, options?: RunOptions) => this.#runArranged(inputs, options)) as Model['run'];

  runSync = ((inputs: unknown, options?: RunOptions) => this.#runArranged(inputs, options)) as Model['runSync'];

  #runArranged(inputs: unknown, options?: RunOptions): unknown {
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
  runNow(inputs: unknown, options?: CpuRunOptions, profile?: ProfileStep[]): Output<TypedArray>[] {
    this.#live();
    const { signature, values } = arrange(this.#signatures, inputs, options);
    const { tensors } = signature;
    const claimed = this.#residents.claim(signature.inputs, tensors.inputs, values);
    const checked = signature.inputs.map((info, index) => {
      if (!claimed[index]) return readInput(info, values[index]);
      checkShape(info, claimed[index].shape, elementCount(claimed[index].shape));
      return undefined;
    });
    const { memory } = this.#engine;
    const raw = this.#live();
    const mailbox = (rank: number) => mailboxOf(memory, raw, rank);
    this.#residents.arrange(claimed, tensors.inputs);
    const fill = (input: ReadInput | undefined, index: number) => {
      if (!input) return;
      const { data, shape, conversion } = input;
      mailbox(shape.length).set(shape);
      if (conversion)
        return raw.image(tensors.inputs[index]!, shape.length, ModelFile.viewOf(bytesOf(data)), conversion);
      const address = raw.input(tensors.inputs[index]!, shape.length);
      if (data.length > 0) new Uint8Array(memory.buffer, address, data.byteLength).set(bytesOf(data));
    };
    const wanted = options?.wanted;
    raw.leave_out(wanted ? unwantedTensors(signature, wanted) : [], !!options?.keeps && this.#postpones);
    try {
      checked.forEach(fill);
      if (!profile) raw.run(signature.index);
      else for (const step of raw.profile(signature.index)) profile.push(step);
    } catch (error) {
      if (!this.#salvage(error).recover()) throw error;
      return this.runNow(inputs, options, profile);
    }
    return (wanted ?? [...signature.outputs.keys()]).map((index) => {
      const info = signature.outputs[index]!;
      const { name, dtype } = info;
      const tensor = tensors.outputs[index]!;
      const shape = [...mailbox(raw.output_shape(tensor))];
      const read = () => readOutput(memory, raw, tensor, dtype, shape);
      const postponed = options?.keeps && raw.postponed(tensor);
      if (postponed) return this.#postpone(name, postponed, read());
      if (options?.keeps && mayComeBack(signature, dtype, shape)) {
        return this.#residents.keep(info, tensor, shape, tensors.inputs);
      }
      return { name, dtype, shape, data: read() };
    });
  }

  reset(): void {
    try {
      this.#live().reset();
    } catch (error) {
      this.#salvage(error).recover();
      this.reset();
    }
  }

  dispose(): void {
    this.#residents.arrange();
    this.#raw?.free();
    this.#raw = undefined;
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  #postpone(name: string, postponed: RawPostponed, operands: TypedArray): Resident {
    return new Resident(name, 'float32', [...postponed.shape], undefined, () => {
      this.#postpones = false;
      return computePostponed(this.#engine, postponed, operands);
    });
  }

  /** After an abandoned call, gives the model that takes its place. Any other error is thrown on. */
  #salvage(error: unknown): RawModel {
    if (!isAbandonment(error)) throw error;
    return (this.#raw = this.#engine.bindings.RawModel.salvage(this.#address));
  }

  #live(): RawModel {
    if (!this.#raw) throw new DisposedError('the model was disposed');
    return this.#raw;
  }
}

interface ReadInput {
  data: InputData;
  shape: number[];
  /** If there is one, `data` holds a picture's bytes. */
  conversion?: RawConversion;
}

function readInput(info: TensorInfo, input: unknown): ReadInput {
  const imageInput = imageInputOf(input);
  if (!imageInput) return checkInput(info, input);
  const { label, picture, shape, conversion } = checkImage(info, imageInput);
  return { data: readingPicture(label, () => bytesOfPicture(picture)), shape, conversion };
}

/** Whether an input could take it. A small one is quicker to copy. */
function mayComeBack({ inputs }: EngineSignature, dtype: DType, shape: readonly number[]): boolean {
  const fits = (own: readonly number[]) =>
    own.length === shape.length && own.every((dim, axis) => dim < 0 || dim === shape[axis]);
  return elementCount(shape) >= LEAST_KEPT && inputs.some((input) => input.dtype === dtype && fits(input.shape));
}

/** Two outputs may be one tensor. */
function unwantedTensors({ tensors: { outputs } }: EngineSignature, wanted: readonly number[]): number[] {
  const kept = new Set(wanted.map((index) => outputs[index]));
  return outputs.filter((tensor) => !kept.has(tensor));
}

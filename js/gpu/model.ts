// A model on a GPU. A run is submitted before its call returns, so the queue keeps overlapping runs apart.
import { bindMembers } from '../engine/bind.js';
import { ARRAYS } from '../engine/dtype.js';
import * as errors from '../engine/errors.js';
import type { RawBuffer, RawDispatch, RawProgram } from '../engine/wasm.js';
import { arrange, nameOutputs, signaturesByKey, type EngineSignature } from '../model/signatures.js';
import type { Model, PlacedOutput, ProfileStep, RunOptions, Signature, TensorInfo } from '../model/types.js';
import type { Gpu } from './device.js';
import { Job, Staging } from './job.js';
import type { Plan } from './plan.js';
import type { Port } from './port.js';
import { arrangeTargets, deliver, feedOf, portBytes, type Feed } from './ports.js';
import type { Programs } from './programs.js';
import type { Compiler } from './wasm.js';

type Options = RunOptions & { into?: unknown };

const FAULT_BYTES = 16;
/** The bound of a fault that an int64 input made. Any other negative one is that of int64 arithmetic. */
const WIDE_INPUT = -1;
/** A set holds 4,096 queries, and a dispatch takes two. */
const MAX_TIMED_DISPATCHES = 2048;

const isDynamic = ({ inputs }: EngineSignature): boolean =>
  inputs.some(({ shape, anyRank }) => anyRank || shape.includes(-1));

export class GpuModel implements Model {
  readonly device = 'webgpu';
  readonly build = 'gpu';
  readonly threads = 1;
  readonly threadsObstacle = undefined;
  readonly inputs: readonly TensorInfo[];
  readonly outputs: readonly TensorInfo[];
  readonly signatures: Readonly<Record<string, Signature>>;
  readonly #gpu: Gpu;
  readonly #compiler: Compiler;
  readonly #programs: Programs;
  readonly #signatures: EngineSignature[];
  readonly #ownsDevice: boolean;
  readonly #staging = new Staging();
  #pending = 0;
  #disposed = false;

  constructor(gpu: Gpu, compiler: Compiler, programs: Programs, signatures: EngineSignature[], ownsDevice: boolean) {
    ({ inputs: this.inputs, outputs: this.outputs } = signatures[0]!);
    this.signatures = signaturesByKey(signatures);
    this.#gpu = gpu;
    this.#compiler = compiler;
    this.#programs = programs;
    this.#signatures = signatures;
    this.#ownsDevice = ownsDevice;
    bindMembers(this);
  }

  /**
   * Compiles every signature for its declared shapes, and waits until the device has taken it all.
   * A signature with dynamic dimensions need not be valid at those shapes, unless `mustProve`.
   */
  async start(mustProve: boolean): Promise<void> {
    const [, uploaded] = this.#gpu.watch(() => {
      for (const signature of new Set(
        this.#signatures.filter(({ canRun }) => canRun).map((own) => this.#baseOf(own)),
      )) {
        try {
          this.#programs.compile(signature);
        } catch (cause) {
          if (!(cause instanceof errors.InvalidInputError)) throw cause;
          if (mustProve || !isDynamic(signature)) throw new errors.InvalidModelError(cause.message, { cause });
        }
      }
    });
    // A signature that cannot run gets its error from the compiler.
    if (this.#signatures.every((own) => own.canRun && !isDynamic(own))) this.#programs.freeSource();
    await this.#gpu.prepare(this.#programs.shaders);
    const job = new Job(this.#gpu, this.#compiler, this.#staging);
    const [, planned] = this.#gpu.watch(() => {
      const main = this.#signatures[0]!;
      if (main.canRun && !isDynamic(main)) this.#programs.select(main);
      job.submit([[job.keep(this.#gpu.device.createBuffer({ size: 4, usage: GPUBufferUsage.COPY_SRC })), 4]]);
    });
    job.release();
    await job.receive(uploaded.then((error) => error ?? planned));
  }

  get memory(): number {
    return this.#programs.bytes;
  }

  run = (async (inputs: unknown, options?: Options) =>
    nameOutputs(inputs, (await this.#execute(inputs, options, false)).outputs)) as Model['run'];

  runSync(): never {
    throw new errors.UnsupportedError('runSync needs a model on the CPU, but this one runs on a GPU');
  }

  async profile(inputs: unknown, options?: RunOptions): Promise<ProfileStep[]> {
    return (await this.#execute(inputs, options, true)).steps;
  }

  /** A model with state does not load on a GPU. */
  reset(): void {
    this.#checkLive();
  }

  /** Runs that were started still finish. */
  dispose(): void {
    this.#disposed = true;
    this.#programs.dispose();
    this.#staging.close();
    if (this.#ownsDevice && this.#pending === 0) this.#gpu.device.destroy();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  #checkLive(): void {
    if (this.#disposed) throw new errors.DisposedError('the model was disposed');
  }

  /** The first signature with the same tensors. A signature is often the main graph under other names. */
  #baseOf({ tensors }: EngineSignature): EngineSignature {
    const within = (own: number[], all: number[]) => own.every((tensor) => all.includes(tensor));
    const covers = ({ tensors: { inputs, outputs } }: EngineSignature) =>
      within(inputs, tensors.inputs) && within(tensors.inputs, inputs) && within(tensors.outputs, outputs);
    return this.#signatures.find(covers)!;
  }

  async #execute(
    inputs: unknown,
    options: Options | undefined,
    timed: boolean,
  ): Promise<{ outputs: PlacedOutput[]; steps: ProfileStep[] }> {
    this.#checkLive();
    const { signature, values } = arrange(this.#signatures, inputs, options);
    const feeds = signature.inputs.map((info, index) => feedOf(info, values[index]));
    const targets = arrangeTargets(signature.outputs, options?.into);
    this.#checkLive();
    this.#gpu.checkAlive();

    const job = new Job(this.#gpu, this.#compiler, this.#staging);
    const isForeign = feeds.some((feed) => feed.isForeign) || targets.some((target) => target !== undefined);
    this.#pending++;
    try {
      const submit = () => this.#submit(job, signature, feeds, targets, timed);
      const [{ program, ports }, failure] = this.#gpu.watch(submit, isForeign ? errors.InvalidInputError : undefined);
      const [fault, ...copies] = await job.receive(failure);
      checkFault(new Int32Array(fault!), program.dispatches, this.#baseOf(signature));
      const outputs = ports.map(({ dtype, shape }, index) => ({
        name: signature.outputs[index]!.name,
        dtype,
        shape: [...shape],
        ...(targets[index] === undefined && { data: new ARRAYS[dtype](copies.shift()!) }),
      }));
      return { outputs, steps: timed ? stepsOf(program.dispatches, new BigInt64Array(copies[0]!)) : [] };
    } catch (error) {
      if (error instanceof errors.OutOfMemoryError) this.#programs.discard();
      throw error;
    } finally {
      job.release();
      this.#pending--;
      if (this.#disposed) this.dispose();
    }
  }

  #submit(
    job: Job,
    signature: EngineSignature,
    feeds: Feed[],
    targets: unknown[],
    timed: boolean,
  ): { program: RawProgram; ports: Port[] } {
    const base = this.#baseOf(signature);
    const shapes = base.tensors.inputs.map((tensor) => feeds[signature.tensors.inputs.indexOf(tensor)]!.shape);
    const [program, plan] = this.#programs.select(base, shapes);
    const portsOf = (side: 'inputs' | 'outputs', raw: RawBuffer[]) =>
      signature[side].map(({ name, dtype }, index): Port => {
        const { index: buffer, shape } = raw[base.tensors[side].indexOf(signature.tensors[side][index]!)]!;
        return { label: `${side.slice(0, -1)} "${name}"`, dtype, shape, buffer: plan.buffers[buffer]! };
      });
    portsOf('inputs', program.inputs).forEach((port, index) => feeds[index]!.fill(job, port));
    job.encoder.clearBuffer(plan.buffers[0]!);
    const times = timed ? [encodeTimed(job, plan, program.dispatches.length)] : [];
    if (!timed) plan.encode(job.encoder);
    const ports = portsOf('outputs', program.outputs);
    const wanted: [GPUBuffer, number][] = [[plan.buffers[0]!, FAULT_BYTES]];
    ports.forEach((port, index) => {
      if (targets[index] === undefined) wanted.push([port.buffer, portBytes(port)]);
      else deliver(job, port, targets[index]);
    });
    job.submit([...wanted, ...times]);
    return { program, ports };
  }
}

/** Reads what src/gpu/shaders/fault.wgsl wrote. */
function checkFault(
  [failed, origin, index, bound]: Int32Array,
  dispatches: RawDispatch[],
  { inputs }: EngineSignature,
): void {
  if (!failed) return;
  if (bound! < 0) {
    const value =
      bound === WIDE_INPUT
        ? `element ${index} of input "${inputs[origin!]!.name}"`
        : `${dispatches[origin!]!.place}an int64 result`;
    throw new errors.UnsupportedError(`${value} does not fit in 32 bits, which is all that a GPU has`);
  }
  throw new errors.InvalidInputError(
    `${dispatches[origin!]!.place}the index value ${index} is not in [0, ${bound! - 1}]`,
  );
}

/** Gives the buffer and the bytes that will hold the times. */
function encodeTimed(job: Job, plan: Plan, dispatches: number): [GPUBuffer, number] {
  const { device } = job.gpu;
  if (!device.features.has('timestamp-query')) {
    throw new errors.UnsupportedError('a profile on a GPU needs a device with the feature timestamp-query');
  }
  if (dispatches > MAX_TIMED_DISPATCHES) {
    throw new errors.LimitExceededError(
      `a profile of ${dispatches} steps is above the limit of ${MAX_TIMED_DISPATCHES}`,
    );
  }
  const clock = job.keep(device.createQuerySet({ type: 'timestamp', count: 2 * Math.max(dispatches, 1) }));
  const usage = GPUBufferUsage.QUERY_RESOLVE | GPUBufferUsage.COPY_SRC;
  const times = job.keep(device.createBuffer({ size: 8 * clock.count, usage }));
  plan.encode(job.encoder, clock);
  job.encoder.resolveQuerySet(clock, 0, clock.count, times, 0);
  return [times, times.size];
}

const stepsOf = (dispatches: RawDispatch[], nanoseconds: BigInt64Array): ProfileStep[] =>
  dispatches.map(({ name, op, kernel, work }, index) => {
    const ms = Math.max(0, Number(nanoseconds[2 * index + 1]! - nanoseconds[2 * index]!)) / 1e6;
    return { name, op, kernel, ms, work };
  });

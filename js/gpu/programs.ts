// A model's programs, one for each signature at the shapes of its last run, and the weights that they share.
import { LimitExceededError } from '../engine/errors.js';
import type { RawGpuModel, RawProgram } from '../engine/wasm.js';
import type { EngineSignature } from '../model/signatures.js';
import type { Gpu } from './device.js';
import { Plan, sum } from './plan.js';

export class Programs {
  readonly #programs = new Map<EngineSignature, RawProgram>();
  readonly #plans = new Map<EngineSignature, Plan>();
  readonly #weights = new Map<number, GPUBuffer>();
  readonly #gpu: Gpu;
  readonly #memoryLimit: number;
  #raw: RawGpuModel | undefined;

  constructor(gpu: Gpu, raw: RawGpuModel, memoryLimit: number) {
    this.#gpu = gpu;
    this.#raw = raw;
    this.#memoryLimit = memoryLimit;
  }

  /** Of the GPU buffers that the programs need. */
  get bytes(): number {
    return bytesOf([...this.#programs.values()]);
  }

  get shaders(): string[] {
    return [...this.#programs.values()].flatMap(({ shaders }) => shaders);
  }

  /** Compiles a signature for these shapes, or else its declared ones, and uploads the weights that are new. */
  compile(signature: EngineSignature, shapes?: number[][]): RawProgram {
    const program = this.#raw!.compile(
      signature.index,
      shapes && Uint32Array.from(shapes.flatMap((shape) => [shape.length, ...shape])),
    );
    const bytes = bytesOf([...new Map(this.#programs).set(signature, program).values()]);
    if (bytes > this.#memoryLimit) {
      throw new LimitExceededError(`${bytes} bytes of GPU buffers would pass the memory limit of ${this.#memoryLimit}`);
    }
    this.#dropPlan(signature);
    this.#programs.delete(signature);
    this.#sweep(program);
    program.weights.forEach(({ id, bytes: size }, index) => {
      if (this.#weights.has(id)) return;
      const fill = (bytes: ArrayBuffer) => this.#raw!.write_weight(index, new Uint8Array(bytes));
      this.#weights.set(id, this.#gpu.filled(size, GPUBufferUsage.STORAGE, fill));
    });
    this.#programs.set(signature, program);
    return program;
  }

  /** The signature's program, compiled anew if the shapes have changed, with its plan. */
  select(signature: EngineSignature, shapes?: number[][]): [RawProgram, Plan] {
    let program = this.#programs.get(signature);
    if (!program || shapes?.some((shape, index) => String(shape) !== String(program!.inputs[index]!.shape))) {
      program = this.compile(signature, shapes);
    }
    if (!this.#plans.has(signature)) this.#plans.set(signature, new Plan(this.#gpu, program, this.#weights));
    return [program, this.#plans.get(signature)!];
  }

  /** After the GPU ran out of memory, any buffer made since the load may be invalid. The next run makes them anew. */
  discard(): void {
    for (const signature of this.#programs.keys()) this.#dropPlan(signature);
    if (this.#raw) this.#programs.clear();
    this.#sweep();
  }

  /** Frees the file and the constants in wasm, once nothing more will be compiled. */
  freeSource(): void {
    this.#raw?.free();
    this.#raw = undefined;
  }

  dispose(): void {
    this.freeSource();
    this.discard();
    this.#programs.clear();
    this.#sweep();
  }

  #dropPlan(signature: EngineSignature): void {
    this.#plans.get(signature)?.destroy();
    this.#plans.delete(signature);
  }

  /** Frees the weights that no program needs. */
  #sweep(...coming: RawProgram[]): void {
    const needed = weightsOf([...this.#programs.values(), ...coming]);
    for (const [id, buffer] of this.#weights) {
      if (!needed.has(id) && this.#weights.delete(id)) buffer.destroy();
    }
  }
}

const weightsOf = (programs: RawProgram[]): Map<number, number> =>
  new Map(programs.flatMap(({ weights }) => weights.map(({ id, bytes }) => [id, bytes] as const)));

const bytesOf = (programs: RawProgram[]): number =>
  sum([...weightsOf(programs).values()]) + sum(programs.flatMap(({ buffers }) => buffers));

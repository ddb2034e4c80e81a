// A model's programs, one for each entry at the shapes of its last run, and the weights that they share.
import { LimitExceededError } from '../engine/errors.js';
import type { Entry } from '../lite/entries.js';
import type { Gpu } from './device.js';
import { Plan, sum } from './plan.js';
import type { RawGpuModel, RawProgram } from './wasm.js';

export class Programs {
  readonly #programs = new Map<Entry, RawProgram>();
  readonly #plans = new Map<Entry, Plan>();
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
    return [...this.#programs.values()].flatMap(([shaders]) => shaders);
  }

  /** Compiles an entry for these shapes, or else its declared ones, and uploads the weights that are new. */
  compile(entry: Entry, shapes?: number[][]): RawProgram {
    const program = this.#raw!.compile(entry.index, shapes && Uint32Array.from(shapes.flat()));
    const bytes = bytesOf([...new Map(this.#programs).set(entry, program).values()]);
    if (bytes > this.#memoryLimit) {
      throw new LimitExceededError(`${bytes} bytes of GPU buffers would pass the memory limit of ${this.#memoryLimit}`);
    }
    this.#dropPlan(entry);
    this.#programs.delete(entry);
    this.#sweep(program);
    program[2].forEach(([id, size], index) => {
      if (this.#weights.has(id)) return;
      const fill = (bytes: ArrayBuffer) => this.#raw!.write_weight(index, new Uint8Array(bytes));
      this.#weights.set(id, this.#gpu.filled(size, GPUBufferUsage.STORAGE, fill));
    });
    this.#programs.set(entry, program);
    return program;
  }

  /** The entry's program, compiled anew if the shapes have changed, with its plan. */
  select(entry: Entry, shapes?: number[][]): [RawProgram, Plan] {
    let program = this.#programs.get(entry);
    if (!program || shapes?.some((shape, index) => String(shape) !== String(program![4][index]![1]))) {
      program = this.compile(entry, shapes);
    }
    if (!this.#plans.has(entry)) this.#plans.set(entry, new Plan(this.#gpu, program, this.#weights));
    return [program, this.#plans.get(entry)!];
  }

  /** After the GPU ran out of memory, any buffer made since the load may be invalid. The next run makes them anew. */
  discard(): void {
    for (const entry of this.#programs.keys()) this.#dropPlan(entry);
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

  #dropPlan(entry: Entry): void {
    this.#plans.get(entry)?.destroy();
    this.#plans.delete(entry);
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
  new Map(programs.flatMap(([, , weights]) => weights));

const bytesOf = (programs: RawProgram[]): number =>
  sum([...weightsOf(programs).values()]) + sum(programs.flatMap(([, buffers]) => buffers));

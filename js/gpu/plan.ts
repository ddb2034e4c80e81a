// A program's buffers and bind groups on a device.
import type { Gpu } from './device.js';
import type { RawProgram } from './wasm.js';

/** No device asks for more between the ranges that it binds of a uniform buffer. */
const PARAMETER_ALIGNMENT = 256;

const parameterBytes = (words: number[]): number =>
  Math.ceil((4 * words.length) / PARAMETER_ALIGNMENT) * PARAMETER_ALIGNMENT;

export const sum = (numbers: number[]): number => numbers.reduce((total, number) => total + number, 0);

export class Plan {
  /** The first is the one in which shaders report a fault. */
  readonly buffers: GPUBuffer[];
  readonly #parameters: GPUBuffer;
  readonly #dispatches: [GPUComputePipeline, GPUBindGroup, [number, number]][];

  constructor(gpu: Gpu, [shaders, sizes, ids, dispatches]: RawProgram, weights: ReadonlyMap<number, GPUBuffer>) {
    let end = 0;
    const offsets = dispatches.map(([, words]) => (end += parameterBytes(words)) - parameterBytes(words));
    this.#parameters = gpu.filled(end, GPUBufferUsage.UNIFORM, (bytes) => {
      dispatches.forEach(([, words], index) => new Uint32Array(bytes, offsets[index]).set(words));
    });
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    this.buffers = sizes.map((size) => gpu.device.createBuffer({ size, usage }));
    const bound = (place: number) => ({ buffer: place >= 0 ? this.buffers[place]! : weights.get(ids[~place]![0])! });
    this.#dispatches = dispatches.map(([shader, words, places, workgroups], index) => {
      const pipeline = gpu.kernel(shaders[shader]!);
      const parameters = { buffer: this.#parameters, offset: offsets[index], size: parameterBytes(words) };
      return [pipeline, gpu.bind(pipeline, [parameters, ...places.map(bound)]), workgroups];
    });
  }

  /** Records every dispatch. With `clock`, each has a pass of its own, whose start and end are written there. */
  encode(encoder: GPUCommandEncoder, clock?: GPUQuerySet): void {
    let pass: GPUComputePassEncoder | undefined;
    this.#dispatches.forEach(([pipeline, group, workgroups], index) => {
      if (clock || !pass) {
        pass?.end();
        const times = { beginningOfPassWriteIndex: 2 * index, endOfPassWriteIndex: 2 * index + 1 };
        pass = encoder.beginComputePass(clock && { timestampWrites: { querySet: clock, ...times } });
      }
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, group);
      pass.dispatchWorkgroups(...workgroups);
    });
    pass?.end();
  }

  /** Runs that were submitted still finish. */
  destroy(): void {
    for (const buffer of [this.#parameters, ...this.buffers]) buffer.destroy();
  }
}

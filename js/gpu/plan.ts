// A program's buffers and bind groups on a device.
import type { RawPlace, RawProgram } from '../engine/wasm.js';
import type { Gpu } from './device.js';

/** No device asks for more between the ranges that it binds of a uniform buffer. */
const PARAMETER_ALIGNMENT = 256;

const parameterBytes = (words: number[]): number =>
  Math.ceil((4 * words.length) / PARAMETER_ALIGNMENT) * PARAMETER_ALIGNMENT;

export const sum = (numbers: number[]): number => numbers.reduce((total, number) => total + number, 0);

export class Plan {
  /** The first is the one in which shaders report a fault. */
  readonly buffers: GPUBuffer[];
  readonly #parameters: GPUBuffer;
  readonly #dispatches: { pipeline: GPUComputePipeline; group: GPUBindGroup; workgroups: number[] }[];

  constructor(gpu: Gpu, program: RawProgram, weights: ReadonlyMap<number, GPUBuffer>) {
    const { shaders, dispatches } = program;
    let end = 0;
    const offsets = dispatches.map(({ parameters: words }) => (end += parameterBytes(words)) - parameterBytes(words));
    this.#parameters = gpu.filled(end, GPUBufferUsage.UNIFORM, (bytes) => {
      dispatches.forEach(({ parameters: words }, index) => new Uint32Array(bytes, offsets[index]).set(words));
    });
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    this.buffers = program.buffers.map((size) => gpu.device.createBuffer({ size, usage }));
    const bound = ({ is_weight: isWeight, index }: RawPlace) => ({
      buffer: isWeight ? weights.get(program.weights[index]!.id)! : this.buffers[index]!,
    });
    this.#dispatches = dispatches.map(({ shader, parameters: words, bindings, workgroups }, index) => {
      const pipeline = gpu.kernel(shaders[shader]!);
      const parameters = { buffer: this.#parameters, offset: offsets[index], size: parameterBytes(words) };
      return { pipeline, group: gpu.bind(pipeline, [parameters, ...bindings.map(bound)]), workgroups };
    });
  }

  /** Records every dispatch. With `clock`, each has a pass of its own, whose start and end are written there. */
  encode(encoder: GPUCommandEncoder, clock?: GPUQuerySet): void {
    let pass: GPUComputePassEncoder | undefined;
    this.#dispatches.forEach(({ pipeline, group, workgroups }, index) => {
      if (clock || !pass) {
        pass?.end();
        const times = { beginningOfPassWriteIndex: 2 * index, endOfPassWriteIndex: 2 * index + 1 };
        pass = encoder.beginComputePass(clock && { timestampWrites: { querySet: clock, ...times } });
      }
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, group);
      pass.dispatchWorkgroups(workgroups[0]!, workgroups[1]);
    });
    pass?.end();
  }

  /** Runs that were submitted still finish. */
  destroy(): void {
    for (const buffer of [this.#parameters, ...this.buffers]) buffer.destroy();
  }
}

// One submission to the GPU, and the way back for its results.
import type { Gpu } from './device.js';
import { sum } from './plan.js';
import type { Compiler } from './wasm.js';

/** WebGPU copies whole words. */
export const inWords = (bytes: number): number => Math.ceil(bytes / 4) * 4;

/** Buffers to read results through. Each job has its own, so that overlapping ones cannot mix. */
export class Staging {
  #idle: GPUBuffer[] = [];
  #closed = false;

  take(device: GPUDevice, size: number): GPUBuffer {
    const buffer = this.#idle.pop();
    if (buffer && buffer.size >= size) return buffer;
    buffer?.destroy();
    return device.createBuffer({ size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
  }

  /** A few are enough to keep a GPU fed. */
  giveBack(buffer: GPUBuffer): void {
    if (this.#closed || this.#idle.length >= 4) buffer.destroy();
    else this.#idle.push(buffer);
  }

  close(): void {
    this.#closed = true;
    for (const buffer of this.#idle.splice(0)) buffer.destroy();
  }
}

export class Job {
  readonly encoder: GPUCommandEncoder;
  readonly #staging: Staging;
  readonly #kept: { destroy(): void }[] = [];
  readonly #reads: { bytes: number; buffer: GPUBuffer; offset: number }[] = [];

  constructor(
    readonly gpu: Gpu,
    readonly compiler: Compiler,
    staging: Staging,
  ) {
    this.encoder = gpu.device.createCommandEncoder();
    this.#staging = staging;
  }

  /** Has a resource freed with the job. */
  keep<T extends { destroy(): void }>(resource: T): T {
    this.#kept.push(resource);
    return resource;
  }

  /** Submits, with copies of the first bytes of each of these buffers for `receive`. */
  submit(wanted: [GPUBuffer, number][]): void {
    const { device } = this.gpu;
    let [buffer, offset] = [undefined as GPUBuffer | undefined, 0];
    wanted.forEach(([source, bytes], index) => {
      if (!buffer || offset + inWords(bytes) > buffer.size) {
        const rest = sum(wanted.slice(index).map(([, own]) => inWords(own)));
        [buffer, offset] = [this.#staging.take(device, Math.min(rest, device.limits.maxBufferSize)), 0];
      }
      this.encoder.copyBufferToBuffer(source, 0, buffer, offset, inWords(bytes));
      this.#reads.push({ bytes, buffer, offset });
      offset += inWords(bytes);
    });
    device.queue.submit([this.encoder.finish()]);
  }

  /** Waits for the copies. `failure` is what `Gpu.watch` gave for the job. */
  async receive(failure: Promise<Error | undefined>): Promise<ArrayBuffer[]> {
    const buffers = [...new Set(this.#reads.map(({ buffer }) => buffer))];
    const [mapping] = this.gpu.watch(() =>
      Promise.allSettled(buffers.map((buffer) => buffer.mapAsync(GPUMapMode.READ))),
    );
    const refused = (await mapping).find((outcome) => outcome.status === 'rejected');
    const error = (await failure) ?? (refused && this.gpu.lostError(refused.reason));
    // Destroying a device unmaps its buffers.
    if (error || buffers.some(({ mapState }) => mapState !== 'mapped')) {
      buffers.forEach((buffer) => buffer.destroy());
      throw error ?? this.gpu.lostError('it was destroyed');
    }
    const mapped = new Map(buffers.map((buffer) => [buffer, buffer.getMappedRange()]));
    const copies = this.#reads.map(({ buffer, offset, bytes }) => mapped.get(buffer)!.slice(offset, offset + bytes));
    for (const buffer of buffers) {
      buffer.unmap();
      this.#staging.giveBack(buffer);
    }
    return copies;
  }

  /** What was submitted still finishes. */
  release(): void {
    for (const resource of this.#kept.splice(0)) resource.destroy();
  }
}

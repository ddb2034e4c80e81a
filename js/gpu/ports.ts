// Moves a run's inputs into a program's buffers, and its outputs into the caller's.
import { ARRAYS, bytesOf, elementCount } from '../engine/dtype.js';
import { InvalidInputError } from '../engine/errors.js';
import { checkInput, checkShape } from '../model/inputs.js';
import { kindOf } from '../engine/shown.js';
import { checkImage, imageInputOf } from '../model/images.js';
import type { TensorInfo } from '../model/types.js';
import { drawImage, readImage } from './images.js';
import { inWords, type Job } from './job.js';
import type { Port } from './port.js';

export interface Feed {
  shape: number[];
  /** Whether WebGPU can refuse it. */
  isForeign: boolean;
  fill(job: Job, port: Port): void;
}

export const portBytes = ({ dtype, shape }: Port): number => elementCount(shape) * ARRAYS[dtype].BYTES_PER_ELEMENT;

/** Checks an input as far as that can be done without a program. */
export function feedOf(info: TensorInfo, input: unknown): Feed {
  const imageInput = imageInputOf(input);
  if (imageInput) {
    const image = checkImage(info, imageInput);
    return { shape: image.shape, isForeign: true, fill: (job, port) => readImage(job, port, image) };
  }
  const fields = (kindOf(input) === 'Object' ? input : { data: input }) as {
    data?: unknown;
    shape?: ArrayLike<number>;
  };
  if (kindOf(fields.data) !== 'GPUBuffer') {
    const { data, shape } = checkInput(info, input);
    return { shape, isForeign: false, fill: (job, port) => writeBytes(job, port, data) };
  }
  if (fields.shape === undefined && info.shape.includes(-1)) {
    throw new InvalidInputError(`input "${info.name}" is ${info.dtype}[${info.shape}], so it needs a shape`);
  }
  const given = Array.from(fields.shape ?? info.shape);
  const fill = (job: Job, port: Port) => {
    const source = fields.data as GPUBuffer;
    job.encoder.copyBufferToBuffer(source, 0, port.buffer, 0, checkBuffer(source, port, 'COPY_SRC'));
  };
  return { shape: checkShape(info, given, elementCount(given)), isForeign: true, fill };
}

function writeBytes({ gpu: { device } }: Job, { buffer }: Port, data: ArrayBufferView): void {
  if (data.byteLength === 0) return;
  const whole = data.byteLength - (data.byteLength % 4);
  device.queue.writeBuffer(buffer, 0, data.buffer as ArrayBuffer, data.byteOffset, whole);
  if (whole < data.byteLength) {
    const last = new Uint8Array(4);
    last.set(bytesOf(data).subarray(whole));
    device.queue.writeBuffer(buffer, whole, last);
  }
}

/** Gives the bytes to copy. */
function checkBuffer(buffer: GPUBuffer, port: Port, usage: 'COPY_SRC' | 'COPY_DST'): number {
  const bytes = inWords(portBytes(port));
  if (!(buffer.usage & GPUBufferUsage[usage])) {
    throw new InvalidInputError(`the GPUBuffer for ${port.label} needs the usage ${usage}`);
  }
  if (buffer.size < bytes) {
    const type = `${port.dtype}[${port.shape}]`;
    throw new InvalidInputError(
      `${port.label} is ${type}, so it needs a GPUBuffer of ${bytes} bytes, but got ${buffer.size}`,
    );
  }
  return bytes;
}

/** Where the caller wants each output, in the signature's order. Those without a place come back as typed arrays. */
export function arrangeTargets(outputs: readonly TensorInfo[], into: unknown = []): unknown[] {
  const names = outputs.map(({ name }) => name);
  if (Array.isArray(into) && into.length <= names.length) return names.map((_, index) => into[index] ?? undefined);
  if (kindOf(into) === 'Object' && Object.keys(into as object).every((key) => names.includes(key))) {
    const byName = new Map(Object.entries(into as object));
    return names.map((name) => byName.get(name) ?? undefined);
  }
  const quoted = names.map((name) => `"${name}"`).join(', ');
  throw new InvalidInputError(`into must hold places for the outputs (${quoted}), in an array or by name`);
}

export function deliver(job: Job, port: Port, target: unknown): void {
  if (kindOf(target) === 'GPUBuffer') {
    const buffer = target as GPUBuffer;
    job.encoder.copyBufferToBuffer(port.buffer, 0, buffer, 0, checkBuffer(buffer, port, 'COPY_DST'));
  } else {
    drawImage(job, port, kindOf(target) === 'Object' ? (target as { image: unknown }) : { image: target });
  }
}

// A model in a worker. A run's inputs are checked and copied here, before its call returns.
import type { CpuRunOptions } from '../cpu/model.js';
import { bindMembers } from '../engine/bind.js';
import { ARRAYS, bytesOf } from '../engine/dtype.js';
import { DisposedError, InvalidInputError, UnsupportedError } from '../engine/errors.js';
import { checkImage, imageInputOf } from '../model/images.js';
import { checkInput } from '../model/inputs.js';
import { bytesOfPicture, drawn, hasPixels, readingPicture } from '../model/pictures.js';
import { arrange, nameOutputs, type KeyedSignature } from '../model/signatures.js';
import type { ImageInput, Input, Model, ProfileStep, RunOptions, Signature, TensorInfo } from '../model/types.js';
import type { Channel } from './channel.js';
import type { Description, RunRequest, Status, WorkerMethods } from './protocol.js';
import type { Thread } from './start.js';

type Options = CpuRunOptions & { into?: unknown };

/** A clone has lost that. */
function frozen<T>(value: T): T {
  if (typeof value === 'object' && value) Object.values(value).forEach(frozen);
  return Object.freeze(value);
}

export class WorkerModel implements Model {
  readonly device: Model['device'];
  readonly build: string;
  readonly inputs: readonly TensorInfo[];
  readonly outputs: readonly TensorInfo[];
  readonly signatures: Readonly<Record<string, Signature>>;
  readonly #thread: Thread;
  readonly #channel: Channel<WorkerMethods>;
  readonly #signatures: KeyedSignature[];
  #status: Status;
  #pending = 0;
  #disposed = false;

  constructor(thread: Thread, channel: Channel<WorkerMethods>, description: Description) {
    ({ device: this.device, build: this.build, inputs: this.inputs, outputs: this.outputs } = frozen(description));
    this.signatures = description.signatures;
    this.#thread = thread;
    this.#channel = channel;
    const all = [['', description] as const, ...Object.entries(this.signatures)];
    this.#signatures = all.map(([key, { inputs, outputs }], index) => ({ index, key, inputs, outputs }));
    this.#status = description;
    thread.unref?.();
    bindMembers(this);
  }

  get threads(): number {
    return this.#status.threads;
  }

  get threadsObstacle(): string | undefined {
    return this.#status.threadsObstacle;
  }

  get memory(): number {
    return this.#disposed ? 0 : this.#status.memory;
  }

  run = (async (inputs: unknown, options?: Options) => {
    if (options?.into) {
      const place = this.device === 'cpu' ? 'on the CPU' : 'in a worker, which cannot reach your buffers';
      throw new InvalidInputError(`into is for a model on a GPU, but this one runs ${place}`);
    }
    return nameOutputs(inputs, await this.#execute('run', inputs, options));
  }) as Model['run'];

  runSync(): never {
    throw new UnsupportedError('runSync needs a model on the calling thread, but this one runs in a worker');
  }

  async profile(inputs: unknown, options?: RunOptions): Promise<ProfileStep[]> {
    return (await this.#execute('profile', inputs, options)) as ProfileStep[];
  }

  /** If it fails, so do the runs after it, which would otherwise start from the old state. */
  reset(): void {
    this.#checkLive();
    this.#channel.call('reset', undefined).catch((error: unknown) => this.#channel.close(error));
  }

  /** Runs that were started still finish. */
  dispose(): void {
    this.#disposed = true;
    if (this.#pending === 0) this.#thread.terminate();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  #checkLive(): void {
    if (this.#disposed) throw new DisposedError('the model was disposed');
  }

  async #execute(method: RunRequest['method'], given: unknown, options?: Options): Promise<{ name: string }[]> {
    this.#checkLive();
    const { signature, values } = arrange(this.#signatures, given, options);
    const transfer: Transferable[] = [];
    const inputs = signature.inputs.map((info, index) => copyOf(info, values[index], transfer));
    const settings = { signature: signature.index > 0 ? signature.key : undefined, wanted: options?.wanted };
    this.#checkLive();
    this.#pending++;
    this.#thread.ref?.();
    try {
      const { results, status } = await this.#channel.call('run', { method, inputs, options: settings }, transfer);
      this.#status = status;
      return results;
    } finally {
      if (--this.#pending === 0) this.#thread.unref?.();
      if (this.#disposed) this.dispose();
    }
  }
}

/** Checks an input, and gives a copy of it that can be moved to the worker. */
function copyOf(info: TensorInfo, input: unknown, transfer: Transferable[]): Input {
  const imageInput = imageInputOf(input);
  if (imageInput) return copyOfImage(info, imageInput, transfer);
  const { data, shape } = checkInput(info, input);
  const { buffer } = bytesOf(data).slice();
  transfer.push(buffer);
  return { data: new ARRAYS[info.dtype](buffer), shape };
}

function copyOfImage(info: TensorInfo, input: ImageInput, transfer: Transferable[]): ImageInput {
  const { label, picture, shape, conversion } = checkImage(info, input);
  const image = readingPicture(label, () => {
    // A bitmap can stay on the GPU until the worker reads it. Moving it here once shows whether it may be moved.
    if (!hasPixels(picture)) {
      const bitmap = drawn(picture).transferToImageBitmap();
      return structuredClone(bitmap, { transfer: [bitmap] });
    }
    return { data: bytesOfPicture(picture).slice(), width: conversion.x.source, height: conversion.y.source };
  });
  transfer.push('data' in image ? image.data.buffer : image);
  const { fit, range, mean, std, layout } = input;
  // These may be behind a Proxy, which cannot be posted.
  return { image, shape, ...JSON.parse(JSON.stringify({ fit, range, mean, std, layout })) };
}

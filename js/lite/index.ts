// whippet-ml/lite: runs .tflite and .circle models.
import { importAsset } from '../engine/builds.js';
import * as errors from '../engine/errors.js';
import { InvalidInputError } from '../engine/errors.js';
import { shown } from '../engine/shown.js';
import { checkMemoryLimit, loadOnCpu } from './cpu.js';
import { readModel } from './source.js';
import type { LoadOptions, Model, ModelSource } from './types.js';

export type { DType, TypedArray } from '../engine/dtype.js';
export * from '../engine/errors.js';
export type * from './types.js';

function checkChoice(name: string, value: unknown, choices: string[]): void {
  if (value !== undefined && !choices.includes(value as string)) {
    throw new InvalidInputError(`${name} must be one of ${choices.join(', ')}, but is ${shown(value)}`);
  }
}

function checkCallbacks({ onProgress, signal }: LoadOptions): void {
  if (onProgress != null && typeof onProgress !== 'function') {
    throw new InvalidInputError(`onProgress must be a function, but is ${shown(onProgress)}`);
  }
  if (signal != null && typeof signal.throwIfAborted !== 'function') {
    throw new InvalidInputError(`signal must be an AbortSignal, but is ${shown(signal)}`);
  }
}

type Driver = typeof import('../gpu/index.js');

/** Vite gets a copy that imports nothing, for the reason in ../engine/builds.ts. It throws the errors that it is lent. */
async function importDriver(): Promise<Driver> {
  if (import.meta.env?.PROD && !import.meta.env.SSR) {
    const url = new URL('./internal/gpu-driver.js', import.meta.url);
    return (await importAsset<(lent: typeof errors) => Driver>(url)).default(errors);
  } else {
    return import('../gpu/index.js');
  }
}

async function loadOnGpu(file: Promise<Uint8Array>, options: LoadOptions): Promise<Model> {
  // The file may fail before anything awaits it, or after the device has.
  file.catch(() => {});
  return (await importDriver()).loadOnGpu(file, options);
}

/** Loads a model, and refuses here one that could not run. Bytes that are passed in are copied before this returns. */
export async function loadModel(source: ModelSource, options?: LoadOptions): Promise<Model> {
  const settings = { ...options };
  checkChoice('device', settings.device, ['cpu', 'webgpu', 'auto']);
  checkChoice('precision', settings.precision, ['f32', 'f16']);
  checkMemoryLimit(settings);
  checkCallbacks(settings);
  const file = readModel(source, settings);
  if (settings.device === 'webgpu') return loadOnGpu(file, settings);
  if (settings.device !== 'auto' || !(settings.gpuDevice ?? globalThis.navigator?.gpu))
    return loadOnCpu(file, settings);
  // If it is the file that is at fault, the CPU gives the same error.
  return loadOnGpu(file, settings).catch(() => loadOnCpu(file, settings));
}

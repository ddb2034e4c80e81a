// whippet-ml/lite: runs .tflite and .circle models.
import { InvalidInputError, UnsupportedError } from '../engine/errors.js';
import { checkMemoryLimit, loadOnCpu } from './cpu.js';
import { readModel } from './source.js';
import type { LoadOptions, Model, ModelSource } from './types.js';

export type { DType, TypedArray } from '../engine/dtype.js';
export * from '../engine/errors.js';
export type * from './types.js';

function checkChoice(name: string, value: unknown, choices: string[]): void {
  if (value !== undefined && !choices.includes(value as string)) {
    throw new InvalidInputError(`${name} must be one of ${choices.join(', ')}, but is ${String(value)}`);
  }
}

/** Loads a model, and refuses here one that could not run. Bytes that are passed in are copied before this returns. */
export async function loadModel(source: ModelSource, options?: LoadOptions): Promise<Model> {
  const settings = { ...options };
  checkChoice('device', settings.device, ['cpu', 'webgpu', 'auto']);
  checkChoice('precision', settings.precision, ['f32', 'f16']);
  checkMemoryLimit(settings);
  if (settings.device === 'webgpu') throw new UnsupportedError('this build has no WebGPU device');
  return loadOnCpu(readModel(source, settings), settings);
}

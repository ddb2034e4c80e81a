// Checks the options of a load.
import { InvalidInputError } from '../engine/errors.js';
import { kindOf, shown } from '../engine/shown.js';
import type { LoadOptions } from './types.js';

const ADDRESS_SPACE = 2 ** 32 - 1;

export function memoryLimitOf({ memoryLimit = Infinity }: LoadOptions): number {
  if (typeof memoryLimit === 'number' && memoryLimit >= 0) return Math.min(memoryLimit, ADDRESS_SPACE);
  throw new InvalidInputError(`memoryLimit must be a number of bytes, but is ${shown(memoryLimit)}`);
}

export function checkChoice(name: string, value: unknown, choices: string[]): void {
  if (value !== undefined && !choices.includes(value as string)) {
    throw new InvalidInputError(`${name} must be one of ${choices.join(', ')}, but is ${shown(value)}`);
  }
}

function checkShapes(shapes: unknown = {}): void {
  if (kindOf(shapes) !== 'Object') {
    throw new InvalidInputError(`shapes must hold a shape for the name of an input, but is ${kindOf(shapes)}`);
  }
  for (const [name, shape] of Object.entries(shapes as object)) {
    if (!Array.isArray(shape) || !shape.every((dim) => Number.isInteger(dim) && dim >= -1 && dim < 2 ** 31)) {
      throw new InvalidInputError(`the shape of "${name}" must be an array of lengths, with -1 for any length`);
    }
  }
}

export function checkLoadOptions(options: LoadOptions): void {
  const { device, precision, shapes, entry, onProgress, signal } = options;
  checkChoice('device', device, ['cpu', 'webgpu', 'auto']);
  checkChoice('precision', precision, ['f32', 'f16']);
  for (const name of ['worker', 'cache'] as const) {
    if (typeof (options[name] ?? false) === 'boolean') continue;
    throw new InvalidInputError(`${name} must be true or false, but is ${shown(options[name])}`);
  }
  if (options.worker && options.gpuDevice) throw new InvalidInputError('a gpuDevice cannot be shared with a worker');
  memoryLimitOf(options);
  checkShapes(shapes);
  if (entry !== undefined && typeof entry !== 'string') {
    throw new InvalidInputError(`entry must be the name of a model in the bundle, but is ${shown(entry)}`);
  }
  if (onProgress != null && typeof onProgress !== 'function') {
    throw new InvalidInputError(`onProgress must be a function, but is ${shown(onProgress)}`);
  }
  if (signal != null && typeof signal.throwIfAborted !== 'function') {
    throw new InvalidInputError(`signal must be an AbortSignal, but is ${shown(signal)}`);
  }
}

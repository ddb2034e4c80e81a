// What the sparse and ragged kernels share: lists of row numbers, made in JS and applied by the engine.
import { LimitExceededError, OutOfMemoryError } from '../engine/errors.js';
import { convert } from './elements.js';
import { concat } from './joining.js';
import type { Scope, Tensor } from './kernel.js';
import { broadcast } from './views.js';

/** As many as a tensor of 2 GiB holds. */
const MAX_INDICES = 2 ** 29;

/** Zeros, as many as an input's values ask for. */
export function indexArray(length: number): Int32Array {
  if (!(length < MAX_INDICES)) throw new LimitExceededError(`${length} indices are above the limit of ${MAX_INDICES}`);
  try {
    return new Int32Array(length);
  } catch {
    throw new OutOfMemoryError(`out of memory: could not allocate ${length} indices`);
  }
}

export const readIndices = (scope: Scope, x: Tensor): Int32Array =>
  scope.read(convert(scope, x, 'int32')) as Int32Array;

/** These rows of `x`. The row after its last is `fallback`, broadcast. */
export function pickRows(scope: Scope, x: Tensor, rows: Int32Array, fallback?: Tensor): Tensor {
  const extra = fallback ? [broadcast(scope, convert(scope, fallback, x.dtype), [1, ...x.shape.slice(1)])] : [];
  return scope.apply('Gather', [concat(scope, [x, ...extra], 0), scope.write(rows, 'int32')], 0, 0);
}

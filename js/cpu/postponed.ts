// Attention's weights as an output, computed from their operands when they are first read.
import { bytesOf, elementCount, type TypedArray } from '../engine/dtype.js';
import type { Engine } from '../engine/load.js';
import type { RawPostponed } from '../engine/wasm.js';

export function computePostponed({ bindings }: Engine, postponed: RawPostponed, operands: TypedArray): TypedArray {
  const { shape, matrices, queries, keys, transposed, beta } = postponed;
  const weights = new Float32Array(elementCount(shape));
  const size = operands.length / matrices / (queries + keys);
  const part = (array: TypedArray, start: number, length: number) => bytesOf(array.subarray(start, start + length));
  for (let matrix = 0; matrix < matrices; matrix++) {
    const ownQueries = part(operands, matrix * queries * size, queries * size);
    const ownKeys = part(operands, (matrices * queries + matrix * keys) * size, keys * size);
    const ownWeights = part(weights, matrix * queries * keys, queries * keys);
    bindings.weigh(ownQueries, ownKeys, queries, keys, transposed, beta, ownWeights);
  }
  return weights;
}

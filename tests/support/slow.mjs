// A small file whose run takes as long as its input says.
import { node, tensor, writeNamed } from './onnx-names.mjs';

/** Squares a matrix of ones of the given shape, and gives the largest element, which is its side. */
export const SQUARING = writeNamed({
  inputs: { shape: ['int64', 2] },
  weights: { one: tensor('float32', [1, 1], [1]) },
  nodes: [
    node('Expand', 'one shape', 'ones'),
    node('MatMul', 'ones ones', 'square'),
    node('ReduceMax', 'square', 'side'),
  ],
  outputs: { side: ['float32'] },
});

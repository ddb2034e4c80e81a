// A small file whose run takes as long as its input is large.
import { node, writeNamed } from './onnx-names.mjs';

/** Squares a matrix, and gives the largest element. For a matrix of ones, that is its side. */
export const SQUARING = writeNamed({
  inputs: { x: ['float32', 'side', 'side'] },
  nodes: [node('MatMul', 'x x', 'square'), node('ReduceMax', 'square', 'largest')],
  outputs: { largest: ['float32'] },
});

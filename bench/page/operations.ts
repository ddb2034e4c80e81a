// Single operations on small tensors, where the cost of a call outweighs its arithmetic.
import * as tf from '@tensorflow/tfjs-core';
import { noise, type Contestant } from './contestant.js';

const REPEATS = 100;

const operand = (...shape: number[]) => tf.tensor(noise('float32', shape) as Float32Array, shape);

const makeOperands = () => ({
  a: operand(16, 16),
  b: operand(16, 16),
  image: operand(1, 8, 8, 4) as tf.Tensor4D,
  filter: operand(3, 3, 4, 8) as tf.Tensor4D,
});

const OPERATIONS: Record<string, (operands: ReturnType<typeof makeOperands>) => tf.Tensor> = {
  add: ({ a, b }) => tf.add(a, b),
  relu: ({ a }) => tf.relu(a),
  sum: ({ a }) => tf.sum(a, 1),
  softmax: ({ a }) => tf.softmax(a),
  matMul: ({ a, b }) => tf.matMul(a, b),
  conv2d: ({ image, filter }) => tf.conv2d(image, filter, 1, 'same'),
  transpose: ({ a }) => tf.transpose(a),
  concat: ({ a, b }) => tf.concat([a, b], 1),
  slice: ({ a }) => tf.slice(a, [2, 2], [8, 8]),
  chain: ({ a, b }) => tf.tidy(() => tf.mean(tf.sigmoid(tf.mul(tf.sub(a, 0.5), b)), 0)),
};

export const isOperation = (name: string): boolean => Object.hasOwn(OPERATIONS, name);

/** Each result is read, so a backend that defers its work gains nothing by it. */
export function repeatOperation(name: string): Contestant {
  const operands = makeOperands();
  function once() {
    const result = OPERATIONS[name]!(operands);
    const data = result.dataSync();
    result.dispose();
    return data;
  }
  function run() {
    for (let repeat = 1; repeat < REPEATS; repeat++) once();
    return [{ name, data: once() }];
  }
  return { run, repeats: REPEATS };
}

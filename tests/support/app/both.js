// A user's code for the TF.js backend, beside a .tflite model.
import * as tf from '@tensorflow/tfjs-core';
import { getThreadsCount, setThreadsCount } from 'whippet-ml';
import { runLite } from './lite.js';

export async function runBoth(source) {
  setThreadsCount(2);
  await tf.setBackend('wasm');
  const product = await tf.matMul(tf.tensor2d([[1, 2]]), tf.tensor2d([[3], [4]])).data();
  return { tfjs: [tf.getBackend(), getThreadsCount(), ...product], ...(await runLite(source)) };
}

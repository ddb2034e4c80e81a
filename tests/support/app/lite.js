// A user's code for whippet-ml/lite, which the tests of the package run in every kind of project.
import { loadModel } from 'whippet-ml/lite';

export async function runLite(source = '/model.tflite', load = loadModel) {
  const model = await load(source, { threads: 2 });
  const [, scores] = await model.run([Float32Array.from({ length: 128 * 128 * 3 }, (_, at) => Math.sin(at / 50))]);
  const { threads, build } = model;
  model.dispose();
  return { threads, build, scores: [...scores.data.subarray(0, 8)] };
}

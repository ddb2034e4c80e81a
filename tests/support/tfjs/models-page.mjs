// Runs a graph model on a photo, in a browser.
import '@tensorflow/tfjs-backend-cpu';
import { loadGraphModel } from '@tensorflow/tfjs-converter';
import * as tf from '@tensorflow/tfjs-core';
import 'whippet-ml';

/** The photo as the model's input. The cpu backend makes it, so that it is the same for both backends. */
async function prepare({ side, range: [low, high] }, dtype) {
  await tf.setBackend('cpu');
  const pixels = tf.browser.fromPixels(await createImageBitmap(await (await fetch('/photo.jpg')).blob()));
  const scaled = tf.mul(tf.image.resizeBilinear(pixels, [side, side]), (high - low) / 255);
  return tf.cast(tf.add(scaled, low), dtype).data();
}

/** The outputs, as bytes in base64, of the second run: a backend may then reuse what it made for the first. */
export async function outputsOn(backend, spec) {
  const url = `/models/${spec.name}.json`;
  const values = await prepare(spec, spec.dtype);
  if (!(await tf.setBackend(backend))) throw new Error(`the backend ${backend} did not start`);
  const model = await loadGraphModel(url);
  const run = async (input) => [await model[spec.isDynamic ? 'executeAsync' : 'execute'](input, spec.outputs)].flat();
  const input = tf.tensor(values, [1, spec.side, spec.side, 3], spec.dtype);
  if (backend !== 'cpu') await Promise.all((await run(tf.reverse(input, 1))).map((output) => output.data()));
  const outputs = await run(input);
  const encode = (output) => new Uint8Array(Float32Array.from(output.dataSync()).buffer).toBase64();
  const results = outputs.map((output) => ({ dtype: output.dtype, shape: output.shape, base64: encode(output) }));
  tf.dispose([input, outputs]);
  model.dispose();
  return results;
}

import layers from '@tensorflow/tfjs-layers';
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertSameResults, Random, tf } from '../../support/tfjs/differential.mjs';

const {
  conv2d,
  depthwiseConv2d,
  batchNormalization,
  maxPooling2d,
  averagePooling2d,
  flatten,
  dense,
  embedding,
  globalAveragePooling1d,
} = layers.layers;

/** The loss of each epoch, from the same first weights on every backend. */
async function losses(backend, { stack, examples }, epochs) {
  await tf.setBackend(backend);
  const random = new Random(2);
  const model = layers.sequential({ layers: stack() });
  for (const weight of model.trainableWeights) {
    if (weight.shape.length > 1) weight.write(tf.mul(random.tensor(weight.shape), 0.1));
  }
  model.compile({ optimizer: tf.train.momentum(0.05, 0.9), loss: 'sparseCategoricalCrossentropy' });
  const labels = random.list(32, (at) => at % 2);
  const { history } = await model.fit(examples(random, labels), tf.tensor1d(labels), {
    epochs,
    batchSize: 16,
    shuffle: false,
    verbose: 0,
  });
  return history.loss;
}

const TASKS = {
  'a conv net to tell rows from columns': {
    stack: () => [
      conv2d({ inputShape: [12, 12, 1], filters: 6, kernelSize: 3, padding: 'same', activation: 'relu' }),
      batchNormalization(),
      maxPooling2d({ poolSize: 2 }),
      depthwiseConv2d({ kernelSize: 3, padding: 'same' }),
      conv2d({ filters: 4, kernelSize: 3, strides: 2, padding: 'same', activation: 'elu' }),
      averagePooling2d({ poolSize: 2, strides: 1 }),
      flatten(),
      dense({ units: 2, activation: 'softmax' }),
    ],
    examples: (random, labels) =>
      tf.tensor(
        labels.flatMap((label) => random.list(144, (at) => ((label ? at : Math.floor(at / 12)) % 2) + random.float())),
        [32, 12, 12, 1],
      ),
  },
  'an embedding to tell odd words from even ones': {
    stack: () => [
      embedding({ inputDim: 40, outputDim: 64, inputLength: 10 }),
      globalAveragePooling1d({}),
      dense({ units: 2, activation: 'softmax' }),
    ],
    examples: (random, labels) =>
      tf.tensor(labels.map((label) => random.list(10, () => 2 * random.int(0, 19) + label))),
  },
};

for (const [name, task] of Object.entries(TASKS)) {
  test(`model.fit trains ${name}, in step with the cpu backend`, async () => {
    const [expected, got] = [await losses('cpu', task, 3), await losses('wasm', task, 30)];
    const asResult = (values) => [{ dtype: 'float32', shape: [3], values: values.slice(0, 3) }];
    assertSameResults(asResult(got), asResult(expected), 1e-3, 'the losses');
    assert.ok(got.at(-1) < got[0] / 10, `the loss went from ${got[0]} to ${got.at(-1)}`);
  });
}

// Fails each allocation in turn, through each entry.
import tf from '@tensorflow/tfjs-core';
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { failEachAllocation } from '../../support/heap.mjs';
import 'whippet-ml';
import { createCore } from 'whippet-ml/core';
import { loadModel } from 'whippet-ml/lite';
import { cases } from '../../support/cases/index.mjs';

tf.env().set('PROD', true);
await tf.setBackend('wasm');

/** The first case of each of these. */
const MODELS = [
  /^CONV_2D.*int8/,
  /^DENSIFY/,
  /^UNIDIRECTIONAL_SEQUENCE_LSTM/,
  /^TFLite_Detection_PostProcess/,
  /^WHILE whose value grows/,
  /^WHILE around an IF/,
  /^READ_VARIABLE/,
  /^UNIQUE/,
].map((pattern) => cases.find(({ name }) => pattern.test(name)));

test('in a load and a first run', async () => {
  for (const { name, bytes, inputs } of MODELS) {
    const errors = await failEachAllocation(async () => {
      const model = await loadModel(bytes);
      return model.run(inputs).finally(() => model.dispose());
    });
    assert.ok(errors > 20, name);
  }
});

test('in a run that plans, after which the model gives what it would have given', async () => {
  for (const { name, bytes, inputs } of MODELS.filter((model) => model.name.startsWith('WHILE'))) {
    let model = await loadModel(bytes);
    const expected = await model.run(inputs);
    const renew = async () => {
      assert.deepEqual(await model.run(inputs), expected);
      model.dispose();
      model = await loadModel(bytes);
    };
    assert.ok((await failEachAllocation(() => model.run(inputs), renew)) > 20, name);
    model.dispose();
  }
});

test('in kernels of the raw entry points, which leave the outputs as they were', async () => {
  const core = await createCore();
  const ramp = Float32Array.from({ length: 72 }, (_, at) => Math.sin(at));
  const [image, filter] = [
    { id: 0, shape: [1, 6, 6, 2] },
    { id: 1, shape: [3, 3, 2, 4] },
  ];
  const reset = () => [0, 1, 2, 3].forEach((id) => core.register_tensor(id, ramp));
  reset();
  for (const [name, inputs, outputs, attrs] of [
    ['Conv2D', [image, filter], [2], { strides: 1, pad: 'same' }],
    ['TopK', [image], [2, 3], { k: 1 }],
    ['Einsum', [image, image], [0], { equation: 'abcd,abed->ce' }],
  ]) {
    const work = () => {
      try {
        core.kernel(name, inputs, outputs, attrs);
      } catch (error) {
        for (const id of outputs) assert.deepEqual(core.read(id), ramp);
        assert.equal(core.num_tensors(), 4);
        throw error;
      }
      return outputs.map(core.read);
    };
    assert.ok((await failEachAllocation(work, reset)) > 1, name);
  }
  core.dispose();
});

test('in TF.js kernels, at once or deferred', async () => {
  const wave = (...shape) => tf.reshape(tf.sin(tf.range(0, tf.util.sizeFromShape(shape))), shape);
  const layer = (x) => tf.mean(tf.maxPool(tf.relu(tf.conv2d(x, wave(3, 3, 4, 8), 1, 'same')), 2, 2, 'valid'), 3);
  const before = [tf.memory().numTensors, tf.backend().numDataIds()];
  for (const compute of [
    () => tf.matMul(wave(2, 3), wave(3, 2)),
    () => tf.concat(tf.split(wave(6, 2), 3), 1),
    () => layer(wave(1, 48, 48, 4)),
    () => tf.spectral.rfft(wave(2, 12)),
  ]) {
    assert.ok((await failEachAllocation(() => tf.tidy(() => compute().dataSync()))) > 5, String(compute));
    assert.deepEqual([tf.memory().numTensors, tf.backend().numDataIds()], before, String(compute));
  }
});

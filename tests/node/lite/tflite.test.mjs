// whippet-ml/tflite, as a user of @tensorflow/tfjs-tflite calls it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import '@tensorflow/tfjs-backend-cpu';
import * as tf from '@tensorflow/tfjs-core';
import * as tflite from '../../../dist/tflite.js';
import { F32, input, ints, node, one, quantized, tensor } from '../../support/cases/define.mjs';
import { checkModel } from '../../support/golden.mjs';
import { made } from '../../support/lite.mjs';
import { models } from '../../support/models.mjs';
import { readRecords } from '../../support/records.mjs';

async function load(t, source, options) {
  const model = await tflite.loadTFLiteModel(source, options);
  t.after(() => model.dispose());
  return model;
}

const named = (name) => ({ ...input(F32, [-1, 2]), name });
const difference = () => made([node('SUB', [named('a'), named('b')], named('rest'))]).bytes.buffer;
const identity = (type) => made([node('RESHAPE', [input(type, [4]), ints(4)], type)]).bytes;

test('the door has the functions of the model API', async (t) => {
  tflite.setWasmPath('anywhere/');
  assert.deepEqual(await tflite.getWasmFeatures(), { simd: true, multiThreading: true });
  assert.deepEqual(['uint8', 'float64', 'bool'].map(tflite.getDTypeFromTFLiteType), ['int32', F32, 'bool']);
  const model = await load(t, difference(), { numThreads: -1 });
  assert.ok(model instanceof tflite.TFLiteModel);
  assert.deepEqual(model.outputs, [{ name: 'rest', dtype: F32, shape: [1, 2] }]);
  assert.throws(() => model.execute(), { code: 'UNSUPPORTED' });
  model.dispose();
  assert.throws(() => model.predict([tf.zeros([1, 2]), tf.zeros([1, 2])]), { code: 'DISPOSED' });
});

test('predict takes an array or a map, gives a tensor at once, and leaks none', async (t) => {
  const [model, a, b] = [await load(t, difference()), tf.tensor([5, 9, 0, 0], [2, 2]), tf.tensor([[1, 2]])];
  const before = tf.memory().numTensors;
  for (const inputs of [[a, b], { b, a }]) {
    assert.deepEqual(
      tf.tidy(() => model.predict(inputs).arraySync()),
      [
        [4, 7],
        [-1, -2],
      ],
    );
  }
  assert.equal(tf.memory().numTensors, before);
  assert.throws(() => model.predict(a), { code: 'INVALID_INPUT', message: /takes 2 inputs/ });
  assert.throws(() => model.predict([a, tf.zeros([2])]), { message: /"b" is float32\[-1,2\], but got shape \[2\]/ });
  assert.throws(() => model.predict([a, [1, 2]]), { message: /"b" is float32, so it needs a tf.Tensor/ });
});

test('several outputs come by name, and agree with LiteRT', async (t) => {
  const model = await load(t, models.face_detection_short_range(), { numThreads: 2 });
  const run = ([{ data, shape }]) => {
    const outputs = model.predict(tf.tensor(data, shape));
    assert.deepEqual(Object.keys(outputs), ['regressors', 'classificators']);
    return Object.values(outputs).map((output) => ({
      dtype: output.dtype,
      shape: output.shape,
      data: output.dataSync(),
    }));
  };
  assert.deepEqual(await checkModel({ run }, readRecords('models').face_detection_short_range[1]), []);
});

test('integers pass as int32, as they are stored', async (t) => {
  for (const type of [quantized('uint8', 0.5, 3), quantized('int8', 2, -1), 'int16', 'uint32', 'int64', 'uint64']) {
    const model = await load(t, identity(type));
    assert.deepEqual(model.predict(tf.tensor([0, 1, 9, 127], [4], 'int32')).dataSync(), Int32Array.of(0, 1, 9, 127));
    assert.throws(() => model.predict(tf.zeros([4])), { message: /needs a tf.Tensor of int32, but got float32/ });
  }
  const wide = await load(t, made([node('MUL', [input('int64', []), one('int64', 2 ** 40)], 'int64')]).bytes);
  assert.throws(() => wide.predict(tf.scalar(1, 'int32')), { message: /holds 1099511627776, which int32 cannot/ });
});

test('an integer that its input cannot hold is refused', async (t) => {
  for (const [dtype, value] of [
    ['uint8', 256],
    ['int8', 200],
    ['uint32', -1],
    ['uint64', -1],
  ]) {
    const model = await load(t, identity(dtype));
    const message = `input "t0" is ${dtype}, which cannot hold ${value}`;
    assert.throws(() => model.predict(tf.tensor([0, value, 0, 0], [4], 'int32')), { code: 'INVALID_INPUT', message });
  }
});

test('float16 passes as float32, and bool as bool', async (t) => {
  const halves = (await load(t, identity('float16'))).predict(tf.tensor([-1.5, 2049, 1e5, 2 ** -24]));
  assert.deepEqual(halves.dataSync(), Float32Array.of(-1.5, 2048, Infinity, 2 ** -24));
  const flags = (await load(t, identity('bool'))).predict(tf.tensor([true, false, false, true]));
  assert.deepEqual([flags.dtype, flags.arraySync()], ['bool', [1, 0, 0, 1]]);
});

test('a profile is kept if it is asked for', async (t) => {
  const { bytes } = made([node('EXP', [input(F32, [2])], tensor(F32, [2], { name: 'powers' }))]);
  const [plain, profiled] = [await load(t, bytes), await load(t, bytes, { enableProfiling: true })];
  [plain, profiled].forEach((model) => model.predict(tf.zeros([2])));
  const [{ nodeExecMs, ...names }] = profiled.getProfilingResults();
  assert.deepEqual([plain.getProfilingResults(), names], [[], { nodeType: 'EXP', nodeName: 'powers' }]);
  assert.ok(nodeExecMs >= 0);
  assert.match(profiled.getProfilingSummary(), /^EXP +\d+\.\d+ ms$/);
});

test('a tensor may leave out the last axes of length 1, and the model may be behind a Proxy', async (t) => {
  const model = new Proxy(await load(t, made([node('NEG', [input(F32, [1, 1])], F32)]).bytes), {});
  for (const x of [tf.tensor([3]), tf.scalar(3)]) assert.deepEqual(model.predict(x).arraySync(), [[-3]]);
});

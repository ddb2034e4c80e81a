// MediaPipe's .task bundles.
import { zipSync } from 'fflate';
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { loadModel } from '../../../dist/lite.js';
import { F32, input, node } from '../../support/cases/define.mjs';
import { load, made } from '../../support/lite.mjs';

const [neg, abs] = ['NEG', 'ABS'].map((op) => made([node(op, [input(F32, [2])], F32)]).bytes);
const bundle = (members, level = 0) => Buffer.concat([Buffer.alloc(2), zipSync(members, { level })]);
const several = bundle({ 'neg.tflite': neg, 'inner.task': bundle({ 'abs.tflite': abs, 'neg.tflite': abs }) });
const run = async (t, ...args) => [...(await load(t, ...args)).runSync([Float32Array.of(-1, 2)])[0].data];

test('the only model of a bundle opens, stored or deflated', async (t) => {
  for (const level of [0, 6]) {
    const members = {
      'geometry.binarypb': new Uint8Array(9),
      'a.tflite': neg,
      '__MACOSX/._a.tflite': new Uint8Array(9),
    };
    assert.deepEqual(await run(t, bundle(members, level)), [1, -2]);
  }
});

test('entry chooses by a path, or by its last part', async (t) => {
  assert.deepEqual(await run(t, several, { entry: 'neg.tflite' }), [1, -2]);
  assert.deepEqual(await run(t, several, { entry: 'abs.tflite' }), [1, 2]);
  assert.deepEqual(await run(t, several, { entry: 'inner.task/neg.tflite' }), [1, 2]);
});

test('otherwise the error lists the models', async () => {
  const message = /one of "neg.tflite", "inner.task\/abs.tflite", "inner.task\/neg.tflite"$/;
  for (const entry of [undefined, 'other'])
    await assert.rejects(loadModel(several, { entry }), { code: 'INVALID_INPUT', message });
  await assert.rejects(loadModel(neg, { entry: 'neg.tflite' }), { message: /not a .task bundle/ });
});

test('a bundle that is cut short, or unpacks without end, is refused', async () => {
  await assert.rejects(loadModel(several.subarray(0, 300)), { code: 'INVALID_MODEL', message: /cut short/ });
  await assert.rejects(loadModel(bundle({ 'a.tflite': new Uint8Array(1 << 22) }, 6)), { code: 'LIMIT_EXCEEDED' });
});

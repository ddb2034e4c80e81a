// What every entry has in common: the errors, disposal, and the care of the user's bytes.
import tf from '@tensorflow/tfjs-core';
import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { test } from 'node:test';
import * as backend from 'whippet-ml';
import * as raw from 'whippet-ml/core';
import * as lite from 'whippet-ml/lite';
import * as tflite from 'whippet-ml/tflite';
import { F32, graph, input, node, tensor } from '../../support/cases/define.mjs';
import { writeModel } from '../../support/model.mjs';

const CODES = {
  DeviceLostError: 'DEVICE_LOST',
  DisposedError: 'DISPOSED',
  InvalidInputError: 'INVALID_INPUT',
  InvalidModelError: 'INVALID_MODEL',
  LimitExceededError: 'LIMIT_EXCEEDED',
  OutOfMemoryError: 'OUT_OF_MEMORY',
  UnsupportedError: 'UNSUPPORTED',
};
const { DisposedError, InvalidInputError, InvalidModelError, LimitExceededError, UnsupportedError, WhippetError } =
  lite;

tf.env().set('PROD', true);
await tf.setBackend('wasm');

const single = (op) => writeModel(graph([node(op, [input(F32, [3]), tensor(F32, [3], { data: [10, 20, 30] })], F32)]));
const ADDER = single('ADD');
const [GIVEN, SUMS] = [Float32Array.of(1, 2, 3), Float32Array.of(11, 22, 33)];

test('every entry exports the same error classes, to import and to require', () => {
  const required = ['', '/core', '/lite', '/tflite'].map((entry) =>
    createRequire(import.meta.url)(`whippet-ml${entry}`),
  );
  for (const entry of [backend, raw, lite, tflite, ...required]) {
    assert.equal(entry.WhippetError, WhippetError);
    for (const [name, code] of Object.entries(CODES)) {
      const error = new entry[name]('why');
      assert.ok(error instanceof lite[name] && error instanceof WhippetError && error instanceof Error);
      assert.deepEqual([error.name, error.code, error.message], [name, code, 'why']);
    }
  }
});

test('every entry throws them', async () => {
  for (const load of [lite.loadModel, tflite.loadTFLiteModel]) {
    await assert.rejects(load(ADDER.subarray(0, 100)), InvalidModelError);
    await assert.rejects(load(single('SKIP_GRAM')), UnsupportedError);
    await assert.rejects(load(7), InvalidInputError);
  }
  const core = await raw.createCore();
  assert.throws(() => core.read(7), InvalidInputError);
  assert.throws(() => core.kernel('Nothing', [], []), UnsupportedError);
  assert.throws(() => core.register_tensor(0, new Float32Array(2 ** 29)), LimitExceededError);
  assert.throws(() => core.register_tensor(0, new Float32Array(2 ** 30)), LimitExceededError);
  assert.equal(core.num_tensors(), 0);
  assert.throws(() => tf.gather([1, 2], [2]), InvalidInputError);
  assert.throws(() => tf.fill([2 ** 16, 2 ** 16], 1), LimitExceededError);
  assert.throws(() => tf.fill([2 ** 28], 'text'), LimitExceededError);
});

test('any value in the place of any argument gives a result or a typed error', async () => {
  const detached = new Float32Array(3);
  structuredClone(detached.buffer, { transfer: [detached.buffer] });
  const values = [
    undefined,
    null,
    true,
    -1,
    0.5,
    NaN,
    2 ** 53,
    1n,
    Symbol('odd'),
    () => {},
    [],
    [[]],
    [null],
    Array(1),
  ];
  values.push({}, Object.create(null), new Map(), detached, detached.buffer, new DataView(new ArrayBuffer(12)));
  const [core, model, wrapped] = await Promise.all([
    raw.createCore(),
    lite.loadModel(ADDER),
    tflite.loadTFLiteModel(ADDER),
  ]);
  const options = ['device', 'precision', 'memoryLimit', 'onProgress', 'signal'];
  const calls = [
    (value) => lite.loadModel(value),
    (value) => lite.loadModel(ADDER, value),
    ...options.map((name) => (value) => lite.loadModel(ADDER, { [name]: value })),
    (value) => value !== 2 ** 53 && lite.loadModel(ADDER, { threads: value }),
    (value) => model.run(value),
    (value) => model.run([value]),
    (value) => model.run([{ data: value }]),
    (value) => model.run([{ data: GIVEN, shape: value }]),
    (value) => model.run([{ data: GIVEN, shape: [value] }]),
    (value) => model.run([GIVEN], value),
    (value) => model.run([GIVEN], { signature: value }),
    (value) => tflite.loadTFLiteModel(ADDER, value),
    (value) => wrapped.predict(value),
    (value) => wrapped.predict([value]),
    (value) => raw.createCore(value),
    (value) => core.register_tensor(value, GIVEN),
    (value) => core.register_tensor(1, value),
    (value) => core.register_tensor(0, GIVEN, value),
    (value) => core.kernel(value, [0], [1]),
    (value) => core.kernel('Neg', value, [1]),
    (value) => core.kernel('Neg', [value], [1]),
    (value) => core.kernel('Neg', [{ id: 0, shape: value }], [1]),
    (value) => core.kernel('Neg', [0], value),
    (value) => core.kernel('Sum', [0], [1], value),
    (value) => core.kernel('Sum', [0], [1], { axis: value, keepDims: value }),
    (value) => core.read(value),
    (value) => core.dispose_data(value),
    (value) => backend.setThreadsCount(value),
  ];
  const untyped = [];
  for (const [index, call] of calls.entries()) {
    for (const [at, value] of values.entries()) {
      try {
        await call(value);
      } catch (error) {
        if (!(error instanceof WhippetError)) untyped.push(`call ${index}, ${call}, with value ${at}: ${error}`);
      }
    }
  }
  assert.deepEqual(untyped, []);
  assert.deepEqual((await model.run([GIVEN]))[0].data, SUMS);
  assert.deepEqual(core.read(0), GIVEN);
});

test('use after dispose is an error, and a second dispose is harmless', async () => {
  const [core, model, wrapped] = await Promise.all([
    raw.createCore(),
    lite.loadModel(ADDER),
    tflite.loadTFLiteModel(ADDER),
  ]);
  const x = tf.tensor(GIVEN);
  for (const owner of [core, model, wrapped, x]) owner.dispose();
  // These take the memory that was just freed.
  const [next, y] = [await lite.loadModel(ADDER), tf.tensor(GIVEN)];
  for (const owner of [core, model, wrapped, x]) owner.dispose();
  for (const use of [
    () => core.register_tensor(0, GIVEN),
    () => core.kernel('Neg', [0], [1]),
    () => core.read(0),
    () => core.dispose_data(0),
    () => core.num_tensors(),
    () => core.num_operators(),
    () => model.run([GIVEN]),
    () => model.profile([GIVEN]),
    () => model.reset(),
    () => wrapped.predict(y),
    () => tf.neg(x),
  ]) {
    await assert.rejects(async () => use(), DisposedError, String(use));
  }
  assert.deepEqual((await next.run([y.dataSync()]))[0].data, SUMS);
});

/** The bytes of `view`, `offset` bytes into a larger buffer that is otherwise full of ones. */
function placed(view, offset, Memory) {
  const bytes = new Uint8Array(new Memory(view.byteLength + 100)).fill(255);
  bytes.set(new Uint8Array(view.buffer, view.byteOffset, view.byteLength), offset);
  return [bytes.buffer, offset, view.length];
}

test("a model's bytes may lie anywhere, and may change as soon as the call returns", async () => {
  for (const Memory of [ArrayBuffer, SharedArrayBuffer]) {
    const whole = new Uint8Array(new Memory(ADDER.length));
    whole.set(ADDER);
    for (const source of [
      new Uint8Array(...placed(ADDER, 3, Memory)),
      new DataView(...placed(ADDER, 1, Memory)),
      Buffer.from(...placed(ADDER, 7, Memory)),
      whole.buffer,
    ]) {
      const [loading, wrapping] = [lite.loadModel(source), tflite.loadTFLiteModel(source)];
      new Uint8Array(source.buffer ?? source).fill(0);
      assert.deepEqual((await (await loading).run([GIVEN]))[0].data, SUMS);
      assert.deepEqual((await wrapping).predict(tf.tensor(GIVEN)).dataSync(), SUMS);
    }
  }
});

test('so may inputs, and outputs are copies', async () => {
  const [core, model] = await Promise.all([raw.createCore(), lite.loadModel(ADDER)]);
  for (const Memory of [ArrayBuffer, SharedArrayBuffer]) {
    for (const length of [3, 30_000]) {
      const values = Float32Array.from({ length }, (_, at) => at + 1);
      const view = new Float32Array(...placed(values, 12, Memory));
      core.register_tensor(0, view);
      const [running, negated] = [model.run([view.subarray(0, 3)]), tf.neg(tf.tensor(view))];
      view.fill(0);
      const reads = [async () => (await running)[0].data, () => core.read(0), () => tf.neg(negated).dataSync()];
      const [sums, ...copies] = await Promise.all(reads.map((read) => read()));
      await model.run([view.subarray(0, 3)]);
      assert.deepEqual([sums, ...copies], [SUMS, values, values]);
      for (const data of [sums, ...copies]) {
        assert.ok(data.buffer instanceof ArrayBuffer && data.buffer.byteLength === data.byteLength);
      }
    }
  }
  const flags = Buffer.from(...placed(Uint8Array.of(0, 1, 2), 5, ArrayBuffer));
  core.register_tensor(0, flags);
  assert.deepEqual(
    [[...core.read(0)], [...flags]],
    [
      [0, 1, 1],
      [0, 1, 2],
    ],
  );
});

// A model in a worker has the API and the errors of one on the calling thread.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { root } from '../../../scripts/toolchain.mjs';
import { loadModel } from '../../../dist/lite.js';
import { env, InferenceSession, Tensor } from '../../../dist/ort.js';
import { MODEL } from '../../support/app.mjs';
import { F32, constant, graph, input, node, variable } from '../../support/cases/define.mjs';
import { noisy } from '../../support/images.mjs';
import { load, made, valuesOf } from '../../support/lite.mjs';
import { writeModel } from '../../support/model.mjs';
import * as onnx from '../../support/onnx-names.mjs';
import { temporaryProject } from '../../support/package.mjs';
import { SQUARING } from '../../support/slow.mjs';

const both = (t, source, options) =>
  Promise.all([false, true].map((worker) => load(t, source, { ...options, worker })));
const failureOf = (promise) =>
  promise.then(assert.fail, (error) => [error.constructor, error.name, error.code, error.message]);
const GATHER = made([node('GATHER', [input(F32, [3], [5, 6, 7]), input('int32', [1], [1])], F32)]);

test('it describes itself and runs as one here does, with threads and images, behind a Proxy', async (t) => {
  const [here, there] = await both(t, MODEL, { threads: 2 });
  const members = ['inputs', 'outputs', 'signatures', 'device', 'build', 'threads', 'threadsObstacle'];
  for (const member of members) assert.deepEqual(there[member], here[member], member);
  assert.ok(there.threads === 2 && Object.isFrozen(there.inputs[0].shape));
  const image = noisy(300, 200);
  for (const inputs of [[image], { input: { image, fit: 'cover', mean: new Proxy([0.1, 0.2, 0.3], {}) } }]) {
    assert.deepEqual(await new Proxy(there, {}).run(inputs), await here.run(inputs));
  }
  assert.equal(there.memory, here.memory);
  const steps = async (model) => (await model.profile([image])).map(({ op, name }) => op + name);
  assert.deepEqual(await steps(there), await steps(here));
});

test('signatures are chosen by key and by names', async (t) => {
  const [x, y] = [input(F32, [1]), input(F32, [1])];
  const [main, other] = [graph([node('NEG', [x], F32)]), graph([node('SQUARE', [y], F32)])];
  const signatures = { square: { graph: other, inputs: { y }, outputs: { z: other.outputs[0] } } };
  const model = await load(t, writeModel(main, { signatures }), { worker: true });
  const three = Float32Array.of(3);
  assert.deepEqual(valuesOf(await model.run([three])), [[-3]]);
  assert.deepEqual(valuesOf(await model.run([three], { signature: 'square' })), [[9]]);
  assert.equal((await model.run({ y: three })).z.data[0], 9);
});

test('a failed run gives the same class and message, and the model goes on', async (t) => {
  const [here, there] = await both(t, GATHER.bytes);
  const [table] = GATHER.inputs;
  for (const args of [
    [[table, Int32Array.of(3)]],
    [[table]],
    [[table, () => {}]],
    [{ a: table }],
    [[table, noisy(0, 0)]],
    [GATHER.inputs, { signature: 'none' }],
    [GATHER.inputs, { into: [] }],
  ]) {
    assert.deepEqual(await failureOf(there.run(...args)), await failureOf(here.run(...args)));
  }
  assert.deepEqual(valuesOf(await there.run(GATHER.inputs)), [[6]]);
  assert.throws(() => there.runSync(GATHER.inputs), { code: 'UNSUPPORTED', message: /runs in a worker/ });
});

test('a failed load gives the same class and message', async () => {
  const bytes = fs.readFileSync(MODEL);
  for (const [source, options] of [
    [bytes.subarray(0, 1000)],
    ['missing.tflite'],
    [bytes, { memoryLimit: 1000 }],
    [bytes, { threads: 0 }],
    [bytes, { shapes: { none: [1] } }],
    [bytes, { device: 'webgpu' }],
    [bytes, { signal: AbortSignal.abort(new RangeError('enough')) }],
    [made([node('FlexSvd', [input(F32, [1])], F32)]).bytes],
  ]) {
    const failure = (worker) => failureOf(loadModel(source, { ...options, worker }));
    assert.deepEqual(await failure(true), await failure(false));
  }
  await assert.rejects(loadModel(bytes, { worker: 'yes' }), /worker must be true or false/);
  await assert.rejects(loadModel(bytes, { worker: true, gpuDevice: {} }), /cannot be shared with a worker/);
});

test('overlapping runs and a reset keep their order, and an input may be reused at once', async (t) => {
  const weights = [constant(F32, [1, 1], [1]), constant(F32, [1, 1], [1]), constant(F32, [1], [0])];
  const sum = made([node('RNN', [input(F32, [1, 1]), ...weights, variable(F32, [1, 1])], F32)]);
  const model = await load(t, sum.bytes, { worker: true });
  const value = new Float32Array(1);
  const run = (own) => model.run([value.fill(own)]);
  const runs = [run(1), run(2), (model.reset(), run(4)), run(8)];
  model.dispose();
  assert.deepEqual((await Promise.all(runs)).flatMap(valuesOf), [[1], [3], [4], [12]]);
  assert.equal(model.memory, 0);
  await assert.rejects(run(1), { code: 'DISPOSED' });
});

test('external weights come from beside the model, under two spellings, or their absence is named', async (t) => {
  const weight = (location) => ({ dtype: 'float32', shape: [1], external: { location } });
  const bytes = onnx.writeNamed({
    inputs: { x: [F32, 1] },
    weights: { a: weight('w.data'), b: weight('./w.data') },
    nodes: [onnx.node('Sum', 'x a b', 'y')],
    outputs: { y: [F32, 1] },
  });
  const folder = temporaryProject();
  fs.writeFileSync(path.join(folder, 'model.onnx'), bytes);
  fs.writeFileSync(path.join(folder, 'w.data'), Float32Array.of(10));
  const model = await load(t, path.join(folder, 'model.onnx'), { worker: true });
  assert.deepEqual(valuesOf(await model.run([Float32Array.of(1)])), [[21]]);
  await assert.rejects(loadModel(bytes, { worker: true }), { code: 'INVALID_INPUT', message: /keeps weights in/ });
});

test('dispose gives the memory back to the system', async () => {
  const bytes = onnx.writeNamed({
    inputs: { shape: ['int64', 2] },
    weights: { one: onnx.tensor(F32, [1, 1], [1]), axis: onnx.tensor('int64', [], [0]) },
    nodes: [
      onnx.node('Expand', 'one shape', 'ones'),
      onnx.node('CumSum', 'ones axis', 'sums'),
      onnx.node('ReduceMax', 'sums', 'side'),
    ],
    outputs: { side: [F32] },
  });
  const model = await loadModel(bytes, { worker: true, threads: 2 });
  assert.deepEqual(valuesOf(await model.run([BigInt64Array.of(7000n, 7000n)])), [[7000]]);
  const held = process.memoryUsage.rss();
  model.dispose();
  const freed = () => held - process.memoryUsage.rss();
  for (let tries = 0; tries < 200 && freed() < 150e6; tries++) await sleep(50);
  assert.ok(freed() >= 150e6, `${freed()} bytes were freed`);
});

test('a run keeps the process alive, and an idle model does not', () => {
  const program = `require('whippet-ml/lite').loadModel(${JSON.stringify(MODEL)}, { worker: true, threads: 2 })
    .then((model) => model.run([new Float32Array(128 * 128 * 3)])).then(([, { shape }]) => console.log(shape.join()))`;
  const printed = execFileSync(process.execPath, ['-e', program], { cwd: root, encoding: 'utf8', timeout: 120_000 });
  assert.equal(printed, '1,896,1\n');
});

test('with env.wasm.proxy a session leaves the thread free, and gives the outputs that are fetched', async (t) => {
  t.after(() => delete env.wasm.proxy);
  env.wasm.proxy = true;
  const session = await InferenceSession.create(SQUARING);
  const feeds = { x: new Tensor(new Float32Array(1e6).fill(1), [1000, 1000]) };
  const running = session.run(feeds, ['largest']);
  assert.equal(await Promise.race([running, new Promise((resolve) => setImmediate(resolve, 'free'))]), 'free');
  assert.deepEqual([...(await running).largest.data], [1000]);
  await session.release();
  await assert.rejects(session.run(feeds), { code: 'DISPOSED' });
});

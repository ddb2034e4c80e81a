import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { env, InferenceSession, Tensor } from '../../../dist/ort.js';
import { node, tensor, writeNamed } from '../../support/onnx-names.mjs';
import { temporaryProject } from '../../support/package.mjs';

const table = tensor('float32', [3], [10, 20, 30]);
const graph = {
  inputs: { x: ['float32', 'batch', 3], index: ['int64', []] },
  weights: { table },
  nodes: [node('Add', 'x table', 'sum'), node('Gather', 'table index', 'picked')],
  outputs: { sum: ['float32', 'batch', 3], picked: ['float32', []] },
};
const bytes = writeNamed(graph);
const session = await InferenceSession.create(bytes);

const feeds = { x: new Tensor('float32', [1, 2, 3], [1, 3]), index: new Tensor('int64', [1], []) };
const EXPECTED = { sum: [11, 22, 33], picked: [20] };
const valuesOf = (results) => Object.fromEntries(Object.entries(results).map(([name, { data }]) => [name, [...data]]));
const refuses = (promise, message) => assert.rejects(promise, { code: 'INVALID_INPUT', message });

test('create takes bytes, a buffer, part of a buffer, and a path', async () => {
  const padded = new Uint8Array([9, 9, ...bytes, 9]).buffer;
  const file = path.join(temporaryProject(), 'model.onnx');
  fs.writeFileSync(file, bytes);
  const calls = [[bytes.buffer], [padded, 2, bytes.length, {}], [padded.slice(0, -1), 2], [file, {}]];
  for (const args of calls)
    assert.deepEqual(valuesOf(await (await InferenceSession.create(...args)).run(feeds)), EXPECTED);
  await refuses(InferenceSession.create(padded, 4, bytes.length), /bytes at offset 4/);
  await refuses(InferenceSession.create(bytes, 'wasm'), /the options must be an object/);
});

test('a session describes its ports', () => {
  assert.ok(session instanceof InferenceSession);
  assert.deepEqual(
    [session.inputNames, session.outputNames],
    [
      ['x', 'index'],
      ['sum', 'picked'],
    ],
  );
  assert.deepEqual(session.inputMetadata, [
    { name: 'x', isTensor: true, type: 'float32', shape: ['batch', 3] },
    { name: 'index', isTensor: true, type: 'int64', shape: [] },
  ]);
  assert.deepEqual(session.outputMetadata[0].shape, ['batch', 3]);
});

test('results are tensors that no later run changes, and may be empty', async () => {
  const first = await session.run(feeds, { logSeverityLevel: 2 });
  const { sum } = await session.run({ ...feeds, x: new Tensor('float32', [], [0, 3]) });
  assert.ok(first.sum instanceof Tensor);
  assert.deepEqual([valuesOf(first), first.picked.dims, sum.dims], [EXPECTED, [], [0, 3]]);
});

test('a feed may be of any class, a scalar may have dims, and the session may be behind a Proxy', async () => {
  const index = { type: 'int64', data: BigInt64Array.of(1n), dims: [1] };
  assert.deepEqual(valuesOf(await new Proxy(session, {}).run({ ...feeds, index })), EXPECTED);
});

test('an output that is not fetched is not computed', async () => {
  const wild = { ...feeds, index: new Tensor('int64', [99], []) };
  for (const fetches of [['sum'], { sum: null }]) {
    assert.deepEqual(valuesOf(await session.run(wild, fetches, {})), { sum: EXPECTED.sum });
  }
  await refuses(session.run(wild), /99/);
  assert.deepEqual(valuesOf(await session.run(feeds)), EXPECTED);
});

test('a tensor in the fetches is filled', async () => {
  const sum = new Tensor(new Float32Array(3), [1, 3]);
  assert.equal((await session.run(feeds, { sum })).sum, sum);
  assert.deepEqual([...sum.data], EXPECTED.sum);
  await refuses(session.run(feeds, { sum: sum.reshape([3]) }), /is float32\[1,3\], but .* is float32\[3\]/);
});

test('a wrong call is refused by name', async () => {
  await refuses(session.run({ x: feeds.x }), 'input "index" is missing from the feeds');
  await refuses(session.run({ ...feeds, y: feeds.x }), 'the model has no input "y"; it has "x", "index"');
  await refuses(session.run({ ...feeds, index: new Tensor('int32', [1]) }), /Tensor of int64, but got one of int32/);
  await refuses(session.run({ ...feeds, x: feeds.x.data }), /Tensor of float32, but got Float32Array/);
  await refuses(session.run({ ...feeds, x: feeds.x.reshape([3, 1]) }), /but got shape \[3,1\]/);
  await refuses(session.run([feeds.x]), /the feeds must be an object/);
  await refuses(session.run(feeds, ['total']), /no output "total"/);
  await refuses(session.run(feeds, []), /must name an output/);
  await refuses(session.run(feeds, { terminate: true }), /terminate/);
});

test('float16 and float64 pass in and out', async () => {
  const halves = { type: 'float16', given: Uint16Array.of(0x3c00), doubled: Uint16Array.of(0x4000) };
  const doubles = { type: 'float64', given: Float64Array.of(0.1), doubled: Float64Array.of(0.2) };
  for (const { type, given, doubled } of [halves, doubles]) {
    const model = writeNamed({ inputs: { x: [type, 1] }, nodes: [node('Add', 'x x', 'y')], outputs: { y: [type, 1] } });
    const { y } = await (await InferenceSession.create(model)).run({ x: new Tensor(type, given) });
    assert.deepEqual({ ...y }, { ...new Tensor(type, doubled) });
  }
});

test('freeDimensionOverrides fixes a dimension, and externalData supplies weights', async () => {
  const external = { location: 'weights.bin', offset: 0, length: 12 };
  const own = await InferenceSession.create(writeNamed({ ...graph, weights: { table: { ...table, external } } }), {
    freeDimensionOverrides: { batch: 1, absent: 5 },
    externalData: [{ path: './weights.bin', data: new Uint8Array(table.data.buffer) }],
  });
  assert.deepEqual(own.inputMetadata[0].shape, [1, 3]);
  assert.deepEqual(valuesOf(await own.run(feeds)), EXPECTED);
  await refuses(InferenceSession.create(bytes, { freeDimensionOverrides: { batch: -1 } }), /"batch" a length/);
});

test("a session takes its threads from env or its options, and accepts ORT's tuning", async (t) => {
  t.after(() => delete env.wasm.numThreads);
  Object.assign(env.wasm, { numThreads: 1, simd: true, proxy: false, wasmPaths: '/nowhere/' });
  const tuning = {
    executionProviders: ['cuda', { name: 'wasm' }],
    graphOptimizationLevel: 'all',
    intraOpNumThreads: 0,
  };
  const tuned = await InferenceSession.create(bytes, tuning);
  assert.deepEqual([tuned.threads, tuned.device, tuned.gpuObstacle], [1, 'cpu', undefined]);
  assert.equal((await InferenceSession.create(bytes, { intraOpNumThreads: 2 })).threads, 2);
  assert.equal(env.versions.web, undefined);
});

test('without WebGPU, a session that asks for it runs on the CPU, and says why', async () => {
  const own = await InferenceSession.create(bytes, { executionProviders: ['webgpu'] });
  assert.deepEqual([own.device, own.gpuObstacle], ['cpu', 'this environment has no WebGPU']);
  assert.deepEqual(valuesOf(await own.run(feeds)), EXPECTED);
});

test('a released session refuses to run, and its results last', async () => {
  for (const release of [(own) => own.release(), (own) => own.handler.dispose()]) {
    const own = await InferenceSession.create(bytes);
    const results = await own.run(feeds);
    await release(own);
    await own.release();
    await assert.rejects(own.run(feeds), { code: 'DISPOSED' });
    assert.deepEqual(valuesOf(results), EXPECTED);
  }
});

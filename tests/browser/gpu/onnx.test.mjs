// whippet-ml/ort in a page: on WebGPU, and with pictures.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { openPage } from '../../support/gpu/session.mjs';
import { node, tensor, writeNamed } from '../../support/onnx-names.mjs';

const inPage = openPage();

/** Calls `work` in the page with the entry's exports, and a session that has asked for WebGPU. */
const withSession = (graph, work) =>
  inPage(
    `async (tools, bytes) => {
      const ort = await import('/dist/ort.js');
      const open = (provider) => ort.InferenceSession.create(new Uint8Array(bytes), { executionProviders: [provider] });
      return (${work})({ ...tools, ...ort, open, session: await open('webgpu') });
    }`,
    [...writeNamed(graph)],
  );

const ramp = (...shape) =>
  tensor(
    'float32',
    shape,
    Array.from({ length: shape.reduce((count, dim) => count * dim) }, (_, at) => Math.sin(at)),
  );

test('masked attention over embeddings agrees with the CPU at each length, with ids from either end', async () => {
  const graph = {
    inputs: { ids: ['int64', 1, 'length'], mask: ['int64', 1, 'length'] },
    weights: { table: ramp(10, 8), gain: ramp(8), one: tensor('int64', [], [1]), huge: tensor('float32', [], [-1e4]) },
    nodes: [
      node('Gather', 'table ids', 'embedded'),
      node('LayerNormalization', 'embedded gain', 'x'),
      node('Transpose', 'x', 'keys', { perm: [0, 2, 1] }),
      node('MatMul', 'x keys', 'scores'),
      node('Sub', 'one mask', 'hidden'),
      node('Cast', 'hidden', 'isHidden', { to: 1 }),
      node('Mul', 'isHidden huge', 'penalty'),
      node('Add', 'scores penalty', 'masked'),
      node('Softmax', 'masked', 'weights'),
      node('MatMul', 'weights x', 'y'),
    ],
    outputs: { y: ['float32'] },
  };
  const { places, errors } = await withSession(graph, async ({ session, open, Tensor, errorOf }) => {
    const cpu = await open('wasm');
    const errors = [];
    for (const ids of [
      [3, -1, 9, -10, 0],
      [7, 0],
    ]) {
      const row = (values) => new Tensor('int64', values, [1, ids.length]);
      const feeds = { ids: row(ids), mask: row(ids.map((id) => Number(id !== 0))) };
      const outputs = async (own) =>
        [(await own.run(feeds)).y].map(({ type, dims, data }) => ({ dtype: type, shape: dims, data }));
      errors.push(errorOf(await outputs(session), await outputs(cpu)));
    }
    return { places: [session.device, session.gpuObstacle ?? null, cpu.device], errors };
  });
  assert.deepEqual(places, ['webgpu', null, 'cpu']);
  assert.ok(Math.max(...errors) < 1e-5, `${errors}`);
});

test('an int64 result beyond 32 bits moves the session to the CPU, and is right', async () => {
  for (const [op, small, large] of [
    ['Add', '3', '4000000000'],
    ['Sub', '-7', '-4000000000'],
    ['Mul', '-10', '4000000000000000000'],
  ]) {
    const inputs = { a: ['int64', 'count'], b: ['int64', 'count'] };
    const graph = { inputs, weights: {}, nodes: [node(op, 'a b', 'y')], outputs: { y: ['int64'] } };
    const work = `async ({ session, Tensor }) => {
      const run = async (a, b) => [String((await session.run({ a: new Tensor('int64', [a]), b: new Tensor('int64', [b]) })).y.data), session.device];
      return [await run(-2, 5), await run(${op === 'Sub' ? -2e9 : 2e9}, 2e9), session.gpuObstacle];
    }`;
    const [first, second, obstacle] = await withSession(graph, work);
    assert.deepEqual(
      [first, second],
      [
        [small, 'webgpu'],
        [large, 'cpu'],
      ],
    );
    assert.match(obstacle, /an int64 result does not fit in 32 bits/);
  }
});

test('a model with an operator that has no shader runs on the CPU, and says so', async () => {
  const graph = { inputs: { x: ['float32', 3] }, nodes: [node('NonZero', 'x', 'y')], outputs: { y: ['int64'] } };
  const [device, obstacle, found] = await withSession(graph, async ({ session, Tensor }) => {
    const { y } = await session.run({ x: new Tensor('float32', [0, 4, 5]) });
    return [session.device, session.gpuObstacle, String(y.data)];
  });
  assert.deepEqual([device, found], ['cpu', '1,2']);
  assert.match(obstacle, /NonZero/);
});

test('buffers on the shared device are feeds and places for outputs', async () => {
  const graph = { inputs: { x: ['float32', 2] }, nodes: [node('Neg', 'x', 'y')], outputs: { y: ['float32', 2] } };
  const result = await withSession(graph, async ({ session, open, env, Tensor }) => {
    const usage = GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    const y = Tensor.fromGpuBuffer((await env.webgpu.device).createBuffer({ size: 8, usage }), { dims: [2] });
    const first = await session.run({ x: new Tensor('float32', [1, -2]) }, { y });
    const second = await (await open('webgpu')).run({ x: first.y });
    return [first.y.location, ...second.y.data];
  });
  assert.deepEqual(result, ['gpu-buffer', 1, -2]);
});

test('a picture becomes a tensor, and a picture again', async () => {
  const results = await inPage(async () => {
    const { Tensor } = await import('/dist/ort.js');
    const picture = new ImageData(Uint8ClampedArray.of(255, 0, 51, 255, 102, 153, 204, 255), 2, 1);
    const shown = ({ type, dims, data }) => `${type}[${dims}] ${[...data].map((value) => Number(value.toFixed(3)))}`;
    const plain = await Tensor.fromImage(picture);
    const choices = [
      { tensorFormat: 'BGR', tensorLayout: 'NHWC', dataType: 'uint8' },
      { norm: { bias: -51, mean: [51, 51, 102] } },
    ];
    const others = await Promise.all(choices.map((options) => Tensor.fromImage(picture, options)));
    const resized = await Tensor.fromImage(picture, { resizedWidth: 4, resizedHeight: 3 });
    const tensors = [plain, await Tensor.fromImage(plain.toDataURL()), ...others];
    return [...tensors.map(shown), String(resized.dims), String(plain.toImageData().data)];
  });
  assert.deepEqual(results, [
    'float32[1,3,1,2] 1,0.4,0,0.6,0.2,0.8',
    'float32[1,3,1,2] 1,0.4,0,0.6,0.2,0.8',
    'uint8[1,1,2,3] 51,0,255,204,153,102',
    'float32[1,3,1,2] 4,1,-1,2,0,1.5',
    '1,3,3,4',
    '255,0,51,255,102,153,204,255',
  ]);
});

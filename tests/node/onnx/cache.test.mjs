// The key-value cache that stays in the engine, on a decoder whose every value is known.
import assert from 'node:assert/strict';
import test from 'node:test';
import { heap } from '../../support/heap.mjs';
import { node, tensor, writeNamed } from '../../support/onnx-names.mjs';

const { InferenceSession, Tensor } = await import('../../../dist/ort.js');
const { loadModel } = await import('../../../dist/lite.js');

const [HEADS, SIZE, LAYERS] = [2, 512, 4];
const CACHE = ['float32', 1, HEADS, 'length', SIZE];
const identity = tensor(
  'float32',
  [SIZE, SIZE],
  Array.from({ length: SIZE * SIZE }, (_, at) => at % (SIZE + 1) === 0),
);

/** It appends the token to the cache, and gives the sum of all that the cache holds, with `memory` added. */
const decoder = {
  nodes: [
    ...Array.from({ length: LAYERS }, (_, at) => node('MatMul', `${at ? `x${at}` : 'token'} identity`, `x${at + 1}`)),
    node('Concat', `past x${LAYERS}`, 'grown', { axis: 2 }),
    node('ReduceSum', 'grown two', 'sums'),
    node('Add', 'sums memory', 'shifted'),
    node('MatMul', 'shifted identity', 'total'),
  ],
  outputs: { total: ['float32'], grown: ['float32'] },
};
const ports = {
  inputs: { token: ['float32', 1, HEADS, 'tokens', SIZE], past: CACHE, memory: ['float32', 1, HEADS, 1, SIZE] },
  weights: { identity, two: tensor('int64', [1], [2]) },
};
const plain = writeNamed({ ...ports, ...decoder });
const merged = writeNamed({
  ...ports,
  nodes: [
    node('ReduceMin', 'token', 'least', { keepdims: 0 }),
    node('Equal', 'least least', 'choice'),
    node('If', 'choice', 'a b', { then_branch: decoder, else_branch: decoder }),
    node('Identity', 'a', 'total'),
    node('Identity', 'b', 'grown'),
  ],
  outputs: decoder.outputs,
});

/** Each token's row holds the token, and 100 more in the second head. */
const valuesOf = (tokens) =>
  Float32Array.from([0, 100].flatMap((head) => tokens.flatMap((token) => Array(SIZE).fill(token + head))));
const rows = (tokens) => new Tensor('float32', valuesOf(tokens), [1, HEADS, tokens.length, SIZE]);
const ZEROS = new Tensor('float32', new Float32Array(HEADS * SIZE), [1, HEADS, 1, SIZE]);

async function start(t, bytes = plain) {
  const session = await InferenceSession.create(bytes, { intraOpNumThreads: 1 });
  t.after(() => session.release());
  const step = (past, token, memory = ZEROS) => session.run({ token: rows([token]), past, memory });
  return { session, step };
}

/** Counts the bytes that are copied into typed arrays, or sliced out of them, while `work` runs. */
async function bytesCopied(t, work) {
  const prototype = Object.getPrototypeOf(Uint8Array.prototype);
  const [set, slice] = ['set', 'slice'].map((name) => t.mock.method(prototype, name));
  await work();
  t.mock.restoreAll();
  const copied = [...set.mock.calls.map((call) => call.arguments[0]), ...slice.mock.calls.map((call) => call.result)];
  return copied.reduce((sum, array) => sum + (array.byteLength ?? 0), 0);
}

for (const [name, bytes] of Object.entries({ 'a decoder': plain, 'a decoder under an If': merged })) {
  test(`${name} keeps every state that it gave, and copies none`, async (t) => {
    const { step } = await start(t, bytes);
    const states = [rows([])];
    const grow = async (count) => {
      for (let left = count; left > 0; left--) states.push((await step(states.at(-1), states.length)).grown);
    };
    await grow(40);
    assert.ok((await bytesCopied(t, () => grow(1))) < 6 * HEADS * SIZE * 4);
    await grow(3);
    const tokens = states.map((_, at) => at + 1);
    states.forEach(({ data }, length) => assert.deepEqual(data, valuesOf(tokens.slice(0, length))));
  });

  test(`${name} plans only the nodes that see the length, and copies the cache only to grow it`, async (t) => {
    const model = await loadModel(bytes, { threads: 1 });
    t.after(() => model.dispose());
    const inputs = (length) =>
      [rows([1]), rows(Array(length).fill(2)), ZEROS].map(({ data, dims }) => ({ data, shape: dims }));
    for (const length of [5, 6, 7]) await model.run(inputs(length));
    const kernels = (await model.profile(inputs(8))).map(({ kernel }) => kernel);
    assert.match(kernels.join(' '), /(MatMul ){4}Plan Concat Reduce (View )*Binary MatMul/);
    const cacheCopies = (await model.profile(inputs(20))).filter(({ work }) => work === HEADS * 21 * SIZE);
    assert.deepEqual(
      cacheCopies.map(({ kernel }) => kernel),
      [],
    );
    assert.equal((await model.run(inputs(9)))[0].data[0], 19);
  });
}

test('a state may be used twice, as in a beam search', async (t) => {
  const { step } = await start(t);
  const prompt = (await step(rows([1, 2]), 3)).grown;
  const [left, right] = [await step(prompt, 10), await step(prompt, 20)];
  const [further, other] = [await step(left.grown, 5), await step(right.grown, 7)];
  assert.deepEqual([further.total.data[0], other.total.data[0]], [21, 33]);
  assert.deepEqual(further.grown.data, valuesOf([1, 2, 3, 10, 5]));
  assert.deepEqual(right.grown.data, valuesOf([1, 2, 3, 20]));
  assert.deepEqual(prompt.data, valuesOf([1, 2, 3]));
});

test('a state may be changed, replaced, disposed, or outlive its session', async (t) => {
  const { session, step } = await start(t);
  const first = (await step(rows([1]), 2)).grown;
  const second = (await step(first, 3)).grown;
  second.data[0] = 50;
  const third = await step(second, 4);
  assert.equal(third.total.data[0], 59);
  assert.deepEqual(first.data, valuesOf([1, 2]));
  const replaced = (await step(rows([1]), 2)).grown;
  replaced.data = valuesOf([7, 8]);
  const { total, grown } = await step(replaced, 1);
  assert.equal(total.data[0], 16);
  const last = (await step(grown, 1)).grown;
  grown.dispose();
  await assert.rejects(step(grown, 1), { code: 'DISPOSED' });
  await session.release();
  assert.deepEqual(Object.assign({}, last).data, valuesOf([7, 8, 1, 1]));
  assert.deepEqual(third.grown.data.subarray(SIZE), valuesOf([1, 2, 3, 4]).subarray(SIZE));
});

test('an output may feed two inputs, another session, or many runs, and survives a failed run', async (t) => {
  const [{ session, step }, other] = [await start(t), await start(t)];
  const { total: kept } = await step(rows([2]), 3);
  for (const token of [1, 2]) assert.equal((await step(rows([]), token, kept)).total.data[0], 5 + token);
  await assert.rejects(session.run({ token: rows([1]), past: kept, memory: rows([1, 2]) }), { code: 'INVALID_INPUT' });
  assert.equal((await step(kept, 1, kept)).total.data[0], 11);
  assert.equal((await other.step((await step(rows([2]), 3)).grown, 4)).total.data[0], 9);
});

test('states that nobody disposes leave nothing in the engine', async (t) => {
  const { step } = await start(t);
  const generate = async () => {
    let past = rows([]);
    for (let token = 0; token < 24; token++) past = (await step(past, token)).grown;
    return heap.live();
  };
  await generate();
  const live = await generate();
  for (let round = 0; round < 20; round++) assert.ok((await generate()) <= live + 4096);
});

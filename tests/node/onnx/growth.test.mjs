// The cache that attention appends to in place, against the formula.
import assert from 'node:assert/strict';
import test from 'node:test';
import { failEachAllocation, heap } from '../../support/heap.mjs';
import { node, tensor, writeNamed } from '../../support/onnx-names.mjs';

const { InferenceSession, Tensor } = await import('../../../dist/ort.js');
const { loadModel } = await import('../../../dist/lite.js');

const [BATCH, HEADS, SIZE, LAYERS] = [2, 3, 64, 4];
const PAST = ['float32', BATCH, HEADS, 'length', SIZE];
const identity = tensor(
  'float32',
  [SIZE, SIZE],
  Array.from({ length: SIZE * SIZE }, (_, at) => at % (SIZE + 1) === 0),
);

/** The keys are the tokens, and the values their negatives. The last node fails if `row` is out of range. */
const decoder = (...more) => ({
  nodes: [
    node('Neg', 'tokens', 'negated'),
    node('Attention', 'tokens tokens negated - keys values', 'y0 all_keys all_values'),
    ...Array.from({ length: LAYERS }, (_, at) => node('MatMul', `y${at} identity`, `y${at + 1}`)),
    node('Gather', `y${LAYERS} row`, 'y'),
    ...more,
  ],
  outputs: { y: ['float32'], all_keys: ['float32'], all_values: ['float32'] },
});
const ports = {
  inputs: { tokens: ['float32', BATCH, HEADS, 'count', SIZE], keys: PAST, values: PAST, row: ['int32', 1] },
  weights: { identity },
  opset: 23,
};
const plain = writeNamed({ ...ports, ...decoder() });
const merged = writeNamed({
  ...ports,
  nodes: [
    node('Equal', 'row row', 'choice'),
    node('If', 'choice', 'a b c', { then_branch: decoder(), else_branch: decoder() }),
    ...['y', 'all_keys', 'all_values'].map((name, at) => node('Identity', 'abc'[at], name)),
  ],
  outputs: decoder().outputs,
});

const valueAt = (token, head, channel) => Math.fround(Math.sin(token * 12.9 + head * 7.1 + channel * channel));
const range = (length) => Array.from({ length }, (_, at) => at);

function rows(tokens, sign = 1) {
  const values = range(BATCH * HEADS).flatMap((head) =>
    tokens.flatMap((token) => range(SIZE).map((channel) => sign * valueAt(token, head, channel))),
  );
  return new Tensor('float32', Float32Array.from(values), [BATCH, HEADS, tokens.length, SIZE]);
}

const stateOf = (tokens) => ({ all_keys: rows(tokens), all_values: rows(tokens, -1) });

/** What the last of the tokens gives, for each head of the batch's second sequence. */
function attended(tokens) {
  return range(HEADS).flatMap((own) => {
    const row = (token) => range(SIZE).map((channel) => valueAt(token, HEADS + own, channel));
    const [query, keys] = [row(tokens.at(-1)), tokens.map(row)];
    const weights = keys.map((key) => Math.exp(key.reduce((sum, value, at) => sum + value * query[at], 0) / 8));
    const total = weights.reduce((a, b) => a + b);
    return range(SIZE).map((channel) => -keys.reduce((sum, key, at) => sum + weights[at] * key[channel], 0) / total);
  });
}

function assertIsAfter(state, tokens) {
  const { data, dims } = state.y;
  const last = range(HEADS).flatMap((head) => [...data.subarray(0, (head + 1) * dims[2] * SIZE).subarray(-SIZE)]);
  attended(tokens).forEach((value, at) => assert.ok(Math.abs(last[at] - value) < 1e-5, `${last[at]} for ${value}`));
  for (const [name, { data: values }] of Object.entries(stateOf(tokens))) assert.deepEqual(state[name].data, values);
}

async function start(t, bytes) {
  const session = await InferenceSession.create(bytes, { intraOpNumThreads: 1 });
  t.after(() => session.release());
  const step = ({ all_keys: keys, all_values: values }, tokens, row = 1) =>
    session.run({ tokens: rows(tokens), keys, values, row: new Tensor('int32', [row]) });
  async function write(count) {
    const states = [stateOf([])];
    for (const token of range(count)) states.push(await step(states.at(-1), [token]));
    return states;
  }
  return { session, step, write };
}

for (const [name, bytes] of Object.entries({ 'a decoder': plain, 'a decoder under an If': merged })) {
  test(`${name} keeps every state as it outgrows its room, and after its session`, async (t) => {
    const { session, write } = await start(t, bytes);
    const states = await write(70);
    assertIsAfter(states[40], range(40));
    await session.release();
    states.slice(1).forEach((state, at) => assertIsAfter(state, range(at + 1)));
  });

  test(`${name} may go on from a state twice, by several tokens, and after a failed run`, async (t) => {
    const { step, write } = await start(t, bytes);
    const state = (await write(10)).at(-1);
    await assert.rejects(step(state, [50], BATCH), { code: 'INVALID_INPUT' });
    const left = await step(state, [60]);
    const [further, right] = [await step(left, [61, 62]), await step(state, [70])];
    assertIsAfter(await step(right, [71]), [...range(10), 70, 71]);
    assertIsAfter(further, [...range(10), 60, 61, 62]);
    assertIsAfter(left, [...range(10), 60]);
    assertIsAfter(state, range(10));
  });

  test(`${name} holds its cache once`, async (t) => {
    const { write } = await start(t, bytes);
    const live = async (count) => (await write(count), heap.live());
    const [short, long] = [await live(250), await live(500)];
    const added = 2 * BATCH * HEADS * 256 * SIZE * 4;
    assert.ok(long - short < 1.2 * added, `${long - short} bytes for ${added} of cache`);
  });
}

test('a later node may read the whole cache, or its state before the token', async (t) => {
  const sum = (name) => node('ReduceSum', name, `${name}_sum`);
  const { nodes, outputs } = decoder(sum('all_keys'), sum('values'));
  const totals = { all_keys_sum: ['float32'], values_sum: ['float32'] };
  const { write } = await start(t, writeNamed({ ...ports, nodes, outputs: { ...outputs, ...totals } }));
  const total = (tokens) => rows(tokens).data.reduce((a, b) => a + b, 0);
  for (const [at, state] of (await write(20)).slice(1).entries()) {
    assertIsAfter(state, range(at + 1));
    assert.ok(Math.abs(state.all_keys_sum.data[0] - total(range(at + 1))) < 1e-3);
    assert.ok(Math.abs(state.values_sum.data[0] + total(range(at))) < 1e-3);
  }
});

test('the cache is appended to, and arrays go in and out whole', async (t) => {
  const model = await loadModel(plain, { threads: 1 });
  t.after(() => model.dispose());
  const inputs = (length) => [
    ...[rows([length]), ...Object.values(stateOf(range(length)))].map(({ data, dims }) => ({ data, shape: dims })),
    Int32Array.of(1),
  ];
  for (const length of [5, 6, 7]) await model.run(inputs(length));
  const kernels = (await model.profile(inputs(8))).map(({ kernel }) => kernel);
  assert.match(kernels.join(' '), /Plan Unary Append Append Attention MatMul/);
  for (const length of [8, 8, 30, 3]) {
    const [y, all_keys, all_values] = (await model.run(inputs(length))).map(({ data, shape }) => ({
      data,
      dims: shape,
    }));
    assertIsAfter({ y, all_keys, all_values }, range(length + 1));
  }
});

test('a full heap loses no state', async (t) => {
  const { step, write } = await start(t, plain);
  await write(20);
  const before = stateOf(range(15));
  async function outgrowRoom() {
    const state = await step(before, [15]);
    try {
      return (await step(state, [16])).all_keys.data;
    } finally {
      assertIsAfter(state, range(16));
    }
  }
  assert.ok((await failEachAllocation(outgrowRoom)) > 0);
});

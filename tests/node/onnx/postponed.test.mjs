// Attention's weights as an output, which whippet-ml/ort computes only if they are read.
import assert from 'node:assert/strict';
import test from 'node:test';
import { node, tensor, writeNamed } from '../../support/onnx-names.mjs';

const { InferenceSession, Tensor } = await import('../../../dist/ort.js');
const { loadModel } = await import('../../../dist/lite.js');

const [HEADS, QUERIES, KEYS, SIZE] = [3, 300, 350, 8];
const WEIGHT_BYTES = 4 * HEADS * QUERIES * KEYS;

const SPELLINGS = {
  'a plain product': [node('Transpose', 'k', 'kt', { perm: [0, 1, 3, 2] }), node('MatMul', 'q kt', 'scores')],
  'a divided product': [
    node('Transpose', 'k', 'kt', { perm: [0, 1, 3, 2] }),
    node('MatMul', 'q kt', 'products'),
    node('Div', 'products three', 'scores'),
  ],
  'keys that are stored by columns': [node('Reshape', 'k columns', 'kt'), node('MatMul', 'q kt', 'scores')],
};

const modelOf = (nodes) =>
  writeNamed({
    inputs: { q: ['float32', 1, HEADS, 'queries', SIZE], k: ['float32', 1, HEADS, KEYS, SIZE] },
    weights: {
      three: tensor('float32', [], [3]),
      columns: tensor('int64', [4], [1, HEADS, SIZE, KEYS]),
      mask: tensor(
        'float32',
        [KEYS],
        Array.from({ length: KEYS }, (_, at) => -(at % 3)),
      ),
    },
    nodes: [...nodes, node('Softmax', 'scores', 'weights'), node('MatMul', 'weights k', 'y')],
    outputs: { y: ['float32'], weights: ['float32'] },
  });

function feeds(phase) {
  const waves = (length) => {
    const data = Float32Array.from({ length: HEADS * length * SIZE }, (_, at) => Math.sin(phase + at * length));
    return new Tensor('float32', data, [1, HEADS, length, SIZE]);
  };
  return { q: waves(QUERIES), k: waves(KEYS) };
}

/** whippet-ml/lite computes every output in its run. */
async function assertRight(bytes, given, results) {
  const model = await loadModel(bytes, { threads: 1 });
  const expected = await model.run([given.q, given.k].map(({ data, dims }) => ({ data, shape: dims })));
  model.dispose();
  for (const { name, shape, data } of expected) {
    assert.deepEqual(results[name].dims, shape);
    assert.equal(results[name].data.length, data.length);
    const worst = results[name].data.reduce((most, value, at) => Math.max(most, Math.abs(value - data[at])), 0);
    assert.ok(worst < 2e-6, `${name} is off by ${worst}`);
  }
}

async function bytesCopiedOut(t, work) {
  const slice = t.mock.method(Object.getPrototypeOf(Uint8Array.prototype), 'slice');
  await work();
  t.mock.restoreAll();
  return slice.mock.calls.reduce((sum, { result }) => sum + result.byteLength, 0);
}

for (const [name, nodes] of Object.entries(SPELLINGS)) {
  test(`the weights of ${name} are right after other runs, and after the session's release`, async (t) => {
    const bytes = modelOf(nodes);
    const session = await InferenceSession.create(bytes);
    const results = [];
    const copied = await bytesCopiedOut(t, async () => {
      for (const phase of [0, 1]) results.push(await session.run(feeds(phase)));
    });
    assert.ok(copied < WEIGHT_BYTES / 2, `${copied} bytes`);
    await session.release();
    for (const phase of [0, 1]) await assertRight(bytes, feeds(phase), results[phase]);
  });
}

test('once they have been read, later runs compute them', async (t) => {
  const bytes = modelOf(SPELLINGS['a divided product']);
  const session = await InferenceSession.create(bytes);
  t.after(() => session.release());
  await assertRight(bytes, feeds(0), await session.run(feeds(0)));
  let results;
  assert.ok((await bytesCopiedOut(t, async () => (results = await session.run(feeds(1))))) >= WEIGHT_BYTES);
  await assertRight(bytes, feeds(1), results);
});

test("they fill a tensor of the caller's", async (t) => {
  const bytes = modelOf(SPELLINGS['a plain product']);
  const session = await InferenceSession.create(bytes);
  t.after(() => session.release());
  const weights = new Tensor('float32', new Float32Array(WEIGHT_BYTES / 4), [1, HEADS, QUERIES, KEYS]);
  const { y } = await session.run(feeds(0), { y: null, weights });
  await assertRight(bytes, feeds(0), { y, weights });
});

test('masked weights are computed in the run', async (t) => {
  const bytes = modelOf([...SPELLINGS['a divided product'].slice(0, 2), node('Add', 'products mask', 'scores')]);
  const session = await InferenceSession.create(bytes);
  t.after(() => session.release());
  await assertRight(bytes, feeds(0), await session.run(feeds(0)));
});

// What a file declares of its inputs and outputs, and what the caller may change of that.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { loadModel } from 'whippet-ml/lite';
import { F32, graph, input, node, quantized, tensor } from '../../support/cases/define.mjs';
import { load } from '../../support/lite.mjs';
import { writeModel } from '../../support/model.mjs';

const named = (name, shape) => ({ ...input(F32, shape), name });
const plain = ({ shape, data }) => [shape, [...data]];

test("a signature's outputs are in the subgraph's order", async (t) => {
  const x = named('x', [1]);
  const nodes = [node('NEG', [x], F32), node('SQUARE', [x], F32)];
  const main = graph(nodes, { outputs: nodes.map(({ outputs }) => outputs[0]) });
  const outputs = { a_square: main.outputs[1], b_negated: main.outputs[0] };
  const model = await load(t, writeModel(main, { signatures: { both: { graph: main, inputs: { x }, outputs } } }));
  const results = await model.run([Float32Array.of(3)], { signature: 'both' });
  assert.deepEqual(
    results.map(({ name, data }) => [name, data[0]]),
    [
      ['b_negated', -3],
      ['a_square', 9],
    ],
  );
});

test('an operator that is missing refuses only the signatures that need it', async (t) => {
  const [x, y] = [named('x', [2]), named('y', [2])];
  const [train, infer] = [graph([node('FlexReluGrad', [x], F32)]), graph([node('RELU', [y], F32)])];
  const signatures = {
    train: { graph: train, inputs: { x }, outputs: { loss: train.outputs[0] } },
    infer: { graph: infer, inputs: { x: y }, outputs: { y: infer.outputs[0] } },
  };
  const model = await load(t, writeModel(train, { signatures }));
  const values = Float32Array.of(-1, 2);
  await assert.rejects(model.run([values], { signature: 'train' }), {
    code: 'UNSUPPORTED',
    message: 'the signature "train" needs what Whippet does not have: the TensorFlow operator FlexReluGrad',
  });
  await assert.rejects(model.run([values]), { code: 'UNSUPPORTED', message: /main graph needs .* FlexReluGrad$/ });
  assert.deepEqual([...(await model.run({ x: values }, { signature: 'infer' })).y.data], [0, 2]);
});

test('shapes resizes an input that the file declares fixed', async (t) => {
  const bytes = writeModel(graph([node('RELU', [named('x', [1, 2])], tensor(F32, [1, 2]))]));
  const data = Float32Array.of(-1, 2, 3, -4);
  const rows = await load(t, bytes, { shapes: { x: [-1, 2] } });
  assert.deepEqual(
    [rows.inputs[0].shape, rows.outputs[0].shape],
    [
      [-1, 2],
      [-1, -1],
    ],
  );
  assert.deepEqual(plain((await rows.run([data]))[0]), [
    [2, 2],
    [0, 2, 3, 0],
  ]);
  const fixed = await load(t, bytes, { shapes: { x: [4] } });
  assert.deepEqual(fixed.outputs[0].shape, [4]);
  assert.deepEqual(plain((await fixed.run([data]))[0]), [[4], [0, 2, 3, 0]]);
  for (const [shapes, message] of [
    [{ y: [1] }, 'shapes names "y", but the model\'s inputs are "x"'],
    [{ x: [1.5] }, /must be an array of lengths/],
    [[[1]], /must hold a shape for the name of an input/],
  ]) {
    await assert.rejects(loadModel(bytes, { shapes }), { code: 'INVALID_INPUT', message });
  }
});

test('an input of unknown rank takes any shape', async (t) => {
  const model = await load(t, writeModel(graph([node('NEG', [named('x', [])], F32)])));
  assert.equal(model.inputs[0].anyRank, true);
  for (const shape of [[2], [1, 2, 1]]) {
    assert.deepEqual(plain((await model.run([{ data: Float32Array.of(1, 2), shape }]))[0]), [shape, [-1, -2]]);
  }
  assert.deepEqual(plain((await model.run([Float32Array.of(1)]))[0]), [[], [-1]]);
  await assert.rejects(model.run([new Float32Array(2)]), { code: 'INVALID_INPUT', message: /pass { data, shape }/ });
  await assert.rejects(model.run([{ data: new Float32Array(1), shape: Array(40).fill(1) }]), {
    code: 'LIMIT_EXCEEDED',
  });
});

test('a value that is quantized to fewer than 8 bits is clamped to them', async (t) => {
  for (const [dtype, expected] of [
    ['int4', [-4, -1, 0, 3.5, 3.5]],
    ['uint4', [0, 0, 0, 5, 7.5]],
    ['int2', [-1, -1, 0, 0.5, 0.5]],
  ]) {
    const quantize = node('QUANTIZE', [named('x', [5])], tensor(quantized(dtype, 0.5), [5]));
    const model = await load(t, writeModel(graph([quantize, node('DEQUANTIZE', quantize.outputs, F32)])));
    assert.deepEqual([...(await model.run([Float32Array.of(-50, -1, 0, 5, 50)]))[0].data], expected, dtype);
  }
});

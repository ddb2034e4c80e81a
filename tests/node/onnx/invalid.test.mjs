// Nodes that could only be run by a guess at what they mean.
import assert from 'node:assert/strict';
import test from 'node:test';
import { loadModel, WhippetError } from '../../../dist/lite.js';
import { node, tensor, writeNamed } from '../../support/onnx-names.mjs';

const zeros = (dtype, shape) => tensor(dtype, shape, Array(shape.reduce((count, dim) => count * dim, 1)).fill(0));
const floats = (...shape) => zeros('float32', shape);
const ints = (...values) => tensor('int64', [values.length], values);

/** The first of the `operands` is fed, and the others are weights. */
function refuses(what, message, op, operands, { outputs = 'y', opset, ...attributes } = {}) {
  test(`${op} with ${what} is refused`, async () => {
    const names = operands.map((operand, at) => (operand ? `x${at}` : '-'));
    const weights = Object.fromEntries(operands.flatMap((own, at) => (own && at > 0 ? [[names[at], own]] : [])));
    const [x] = operands;
    const nodes = [node(op, names.join(' '), outputs, attributes)];
    const bytes = writeNamed({
      inputs: { x0: [x.dtype, x.shape] },
      weights,
      nodes,
      outputs: { y: ['float32'] },
      opset,
    });
    await assert.rejects(
      loadModel(bytes).then((model) => model.run([x]).finally(() => model.dispose())),
      (error) => error instanceof WhippetError && message.test(error.message),
    );
  });
}

refuses('a flag of 2', /keepdims must be 0 or 1, but is 2/, 'ReduceSum', [floats(2, 3)], { keepdims: 2 });
refuses('a power of 0', /p must be positive/, 'LpNormalization', [floats(2, 3)], { p: 0 });
refuses('too few labels', /labels .* do not fit/, 'SoftmaxCrossEntropyLoss', [floats(3, 5), ints(0, 1)]);
refuses('an axis twice', /axes \[1,1\] repeat/, 'Slice', [floats(2, 3), ints(0, 1), ints(2, 3), ints(1, -1)]);
refuses('too short a shape', /does not fit 2 axes/, 'CenterCropPad', [floats(4, 4), ints(2)]);
refuses('uneven parts', /into 2 equal parts/, 'Split', [floats(5)], { outputs: 'y z', opset: 13 });
refuses('a window of two axes', /window must have rank 1/, 'STFT', [floats(1, 64, 1), ints(4), floats(8, 2)]);

const body = {
  inputs: { a: ['float32'], b: ['float32'] },
  nodes: [node('Add', 'a b', 'sum')],
  outputs: { sum: ['float32'] },
};
refuses('unequal lengths', /differ in length: \[2,3\]/, 'Scan', [floats(2, 4), floats(4, 3)], {
  body,
  num_scan_inputs: 2,
  scan_input_axes: [0, 1],
});

const layer = [floats(2, 1, 3), floats(1, 8, 3), floats(1, 8, 2)];
refuses('biases of one axis', /biases must have rank 1/, 'LSTM', [...layer, floats(16)]);
refuses('peepholes of one axis', /peepholes must have rank 1/, 'LSTM', [...layer, null, null, null, null, floats(6)]);

const angles = [floats(1, 2, 2), floats(1, 2, 2)];
refuses('an odd head', /turned in pairs/, 'RotaryEmbedding', [floats(1, 1, 2, 5), ...angles], { opset: 23 });

const GROUPED = 'com.microsoft.GroupQueryAttention';
const heads = { num_heads: 1, kv_num_heads: 1 };
const lengths = [tensor('int32', [1], [1]), tensor('int32', [], [2])];
const grouped = (keys) => [floats(1, 2, 8), floats(1, keys, 8), floats(1, keys, 8), null, null, ...lengths];
refuses('too few keys', /2 queries cannot have 1 new keys/, GROUPED, grouped(1), heads);
refuses('no keys and no past', /a past of 0 cannot hold a total of 2/, GROUPED, grouped(0), heads);
refuses('an empty window', /local_window_size cannot be 0/, GROUPED, grouped(2), { ...heads, local_window_size: 0 });

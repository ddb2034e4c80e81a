// The memory of one layer of attention, which the file spells out in its parts, at two lengths. It runs in Node.
//
//   node bench/attention-memory.mjs
import { requireBuild } from '../scripts/toolchain.mjs';
import { node, tensor, writeNamed } from '../tests/support/onnx-names.mjs';

const [HEADS, SIZE] = [12, 64];
const OPERAND = ['float32', 1, HEADS, 'length', SIZE];

requireBuild();
const { loadModel } = await import('../dist/lite.js');
const bytes = writeNamed({
  inputs: { queries: OPERAND, keys: OPERAND, values: OPERAND },
  weights: { scale: tensor('float32', [], [1 / Math.sqrt(SIZE)]) },
  nodes: [
    node('Transpose', 'keys', 'columns', { perm: [0, 1, 3, 2] }),
    node('MatMul', 'queries columns', 'products'),
    node('Mul', 'products scale', 'scores'),
    node('Softmax', 'scores', 'weights'),
    node('MatMul', 'weights values', 'attended'),
  ],
  outputs: { attended: ['float32'] },
});

const mebibytes = (count) => Number((count / 2 ** 20).toFixed(1));
const rows = [];
for (const tokens of [128, 1280]) {
  const model = await loadModel(bytes, { threads: 1 });
  const operand = { data: new Float32Array(HEADS * tokens * SIZE), shape: [1, HEADS, tokens, SIZE] };
  await model.run([operand, operand, operand]);
  rows.push({ tokens, 'MiB in all': mebibytes(model.memory), 'MiB of all scores': mebibytes(4 * HEADS * tokens ** 2) });
  model.dispose();
}
console.table(rows);

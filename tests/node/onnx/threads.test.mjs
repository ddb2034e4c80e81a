// Products in blocks and attention give the same bits on any number of threads.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { loadModel } from '../../../dist/lite.js';
import { floats, weight } from '../../support/against-ort.mjs';
import { writeOnnx } from '../../support/onnx.mjs';

async function isSteady(node) {
  const inputs = node.inputs.filter((input) => input.isFed);
  const outputs = [{ dtype: 'float32' }];
  const bytes = writeOnnx({ nodes: [{ ...node, outputs }], inputs, outputs }, { opset: 23 });
  const results = [];
  for (const threads of [1, 2, 3]) {
    const model = await loadModel(bytes, { threads });
    results.push((await model.run(inputs.map(({ data }) => Float32Array.from(data))))[0].data);
    model.dispose();
  }
  for (const result of results.slice(1)) assert.deepEqual(result, results[0]);
}

for (const rows of [1, 50]) {
  for (const level of [0, 4]) {
    test(`MatMulNBits, ${rows} rows, accuracy_level ${level}`, () =>
      isSteady({
        op: 'MatMulNBits',
        domain: 'com.microsoft',
        inputs: [floats(rows, 512), weight('uint8', [1001, 16, 16]), weight('float32', [1001, 16])],
        attributes: { K: 512, N: 1001, bits: 4, block_size: 32, accuracy_level: level },
      }));
  }
  test(`Attention, ${rows} queries`, () =>
    isSteady({
      op: 'Attention',
      inputs: [floats(1, 9, rows, 32), floats(1, 3, 401, 32), floats(1, 3, 401, 32)],
      attributes: { is_causal: Number(rows > 1) },
    }));
}

// Every operator, in both formats, against LiteRT.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { loadModel } from '../../../dist/lite.js';
import { cases } from '../../support/cases/index.mjs';
import { retyped } from '../../support/cases/types.mjs';
import { assertClose, expectedOutputs, readRecords } from '../../support/records.mjs';

const FLOAT_TOLERANCE = 1e-5;

/** A float16 may be off by its last bit. */
function allowance({ dtype, quantization }, steps) {
  if (dtype === 'float32' || dtype === 'complex64') return (value) => FLOAT_TOLERANCE * Math.max(Math.abs(value), 1);
  return () => (quantization || dtype === 'float16' ? steps : 0);
}

async function check(testCase) {
  const { bytes, circle, inputs, runs, steps = 1 } = testCase;
  const expected = expectedOutputs(testCase);
  for (const file of new Set([bytes, circle])) {
    const model = await loadModel(file, { threads: 1 });
    // The second round reuses the plans, and shows that a reset leaves nothing behind.
    for (let round = 0; round < 2; round++) {
      const outputs = [];
      for (let run = 0; run < runs; run++) outputs.push(...(await model.run(inputs)));
      assert.equal(outputs.length, expected.length);
      outputs.forEach((output, index) =>
        assertClose(output, expected[index], allowance(model.outputs[index % model.outputs.length], steps)),
      );
      model.reset();
    }
    model.dispose();
  }
}

const runByLitert = readRecords('types');
for (const testCase of [...cases, ...retyped.filter(({ name }) => name in runByLitert)]) {
  test(testCase.name, () => check(testCase));
}

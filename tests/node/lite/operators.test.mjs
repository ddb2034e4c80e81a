// Every operator, in both formats, against LiteRT.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { loadModel } from '../../../dist/lite.js';
import { cases } from '../../support/cases/index.mjs';
import { assertClose, expectedOutputs } from '../../support/records.mjs';

const FLOAT_TOLERANCE = 1e-5;

for (const testCase of cases) {
  const { name, bytes, circle, inputs, runs, steps = 1 } = testCase;
  test(name, async () => {
    const expected = expectedOutputs(testCase);
    for (const file of new Set([bytes, circle])) {
      const model = await loadModel(file, { threads: 1 });
      // The second round reuses the plans, and shows that a reset leaves nothing behind.
      for (let round = 0; round < 2; round++) {
        const outputs = [];
        for (let run = 0; run < runs; run++) outputs.push(...(await model.run(inputs)));
        assert.equal(outputs.length, expected.length);
        outputs.forEach((output, index) => {
          const { dtype, quantization } = model.outputs[index % model.outputs.length];
          const float = dtype === 'float32' || dtype === 'complex64';
          assertClose(output, expected[index], (value) =>
            float ? FLOAT_TOLERANCE * Math.max(Math.abs(value), 1) : quantization ? steps : 0,
          );
        });
        model.reset();
      }
      model.dispose();
    }
  });
}

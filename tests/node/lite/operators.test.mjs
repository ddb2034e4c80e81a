// Every operator, in both formats, against LiteRT.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { loadModel } from '../../../dist/lite.js';
import { cases } from '../../support/cases/index.mjs';
import { retyped } from '../../support/cases/types.mjs';
import { allowance, assertClose, expectedOutputs, readRecords } from '../../support/records.mjs';
import { OPERATOR_CODES, OPTIONS } from '../../support/schema.mjs';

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

const nodes = cases.flatMap(({ nodes }) => nodes);

test('every operator in the docs has a case, and the docs count them right', () => {
  const page = fs.readFileSync(new URL('../../../docs/operators.md', import.meta.url), 'utf8');
  const listed = [...page.split('## The table')[1].matchAll(/^\| `([\w.]+)`/gm)].map(([, op]) => op);
  assert.deepEqual(new Set(nodes.map(({ op }) => op)), new Set(listed));
  assert.match(page, new RegExp(`may use ${listed.filter((op) => op in OPERATOR_CODES).length} of the 172`));
});

test('every option has a case', () => {
  const isSet = (op, option) => nodes.some((node) => node.op === op && node.options?.[option] !== undefined);
  const unset = Object.entries(OPTIONS).flatMap(([op, { fields }]) =>
    fields.filter(([option]) => !isSet(op, option)).map(([option]) => `${op} ${option}`),
  );
  // The first and the last are refused, and the schema has deprecated the others.
  assert.deepEqual(unset, [
    'LSTM kernel_type',
    'RESIZE_BILINEAR new_height',
    'RESIZE_BILINEAR new_width',
    'UNIDIRECTIONAL_SEQUENCE_LSTM diagonal_recurrent_tensors',
  ]);
});

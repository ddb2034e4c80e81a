// Models with TensorFlow's operators, against what Keras and TensorFlow give: see scripts/convert-flex.py.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { gunzipSync } from 'node:zlib';
import { loadModel } from '../../../dist/lite.js';
import { F32, constant, input, ints, node, one, tensor } from '../../support/cases/define.mjs';
import { load, made, valuesOf } from '../../support/lite.mjs';
import { typed } from '../../support/model.mjs';
import { assertClose } from '../../support/records.mjs';

const FOLDER = new URL('../../fixtures/flex/', import.meta.url);
const read = (file) => gunzipSync(fs.readFileSync(new URL(`${file}.gz`, FOLDER)));
const withArray = (port) => ({ ...port, data: typed(port.dtype, port.data) });

for (const name of new Set(fs.readdirSync(FOLDER).map((file) => file.split('.')[0]))) {
  test(`${name} gives what TensorFlow does`, async (t) => {
    const model = await load(t, read(`${name}.tflite`));
    const runs = JSON.parse(read(`${name}.json`));
    for (const { input: given, outputs } of [...runs, runs[0]]) {
      const found = await model.run([withArray(given)]);
      assert.equal(found.length, outputs.length);
      found.forEach((output, at) =>
        assertClose(output, withArray(outputs[at]), (value) => 1e-5 * Math.max(Math.abs(value), 1)),
      );
    }
  });
}

test('a loop over a list copies neither the list nor its input in each trip', async (t) => {
  // If it did, this would move hundreds of GB, and pass the limit on work.
  const model = await load(t, read('gru_any_length.tflite'));
  const [{ shape }] = await model.run([{ data: new Float32Array(8 * 50_000 * 3), shape: [8, 50_000, 3] }]);
  assert.deepEqual(shape, [8, 3]);
});

/** Gives `apply(name, ...inputs)`, which adds an operator on a list and gives its list, and the nodes so far. */
function lists() {
  const nodes = [];
  const add = (op, inputs, outputs = 'variant') => (
    nodes.push(node(`Flex${op}`, inputs, outputs)),
    nodes.at(-1).outputs[0]
  );
  return { nodes, add };
}
const floats = (shape, ...values) => constant(F32, shape, values);
const ANY = one('int32', -1);

test('the other operators on lists', async (t) => {
  const { nodes, add } = lists();
  const [x, place] = [input(F32, [2, 2]), input('int32', [])];
  const whole = add('TensorListFromTensor', [x, ANY]);
  const pushed = add('TensorListPushBack', [
    add('EmptyTensorList', [ANY, ANY]),
    add('TensorListGetItem', [whole, place, ANY], F32),
  ]);
  const scattered = add('TensorListScatterV2', [x, ints(2, 0), ANY, one('int32', 4)]);
  const changed = [
    pushed,
    add('TensorListResize', [scattered, one('int32', 3)]),
    add('TensorListScatterIntoExistingList', [pushed, x, ints(1, 1)]),
    add('TensorListSetItem', [add('TensorListScatter', [x, ints(1, 0), ANY]), place, floats([2], 7, 8)]),
    add('TensorListPopBack', [whole, ANY], ['variant', F32]),
    add('TensorListReserve', [ints(2), one('int32', 1)]),
  ];
  const popped = nodes.at(-2).outputs[1];
  const outputs = [...changed.map((list) => add('TensorListStack', [list, ANY], F32)), popped];
  const model = await load(t, made(nodes, { inputs: [x, place], outputs }).bytes);
  const run = (index) => model.run([Float32Array.of(1, 2, 3, 4), Int32Array.of(index)]);
  assert.deepEqual(valuesOf(await run(1)), [
    [3, 4],
    [3, 4, 0, 0, 1, 2],
    [3, 4, 3, 4],
    [3, 4, 7, 8],
    [1, 2],
    [0, 0],
    [3, 4],
  ]);
  await assert.rejects(run(2), { code: 'INVALID_INPUT', message: /index value 2/ });
});

test('a list is refused if its items differ in shape, or if it is an output', async () => {
  const { nodes, add } = lists();
  const list = add('TensorListPushBack', [
    add('TensorListFromTensor', [input(F32, [1, 2]), ANY]),
    floats([3], 1, 2, 3),
  ]);
  await assert.rejects(loadModel(made(nodes).bytes), { message: /inputs and outputs of type variant/ });
  add('TensorListStack', [list, ANY], F32);
  await assert.rejects(loadModel(made(nodes).bytes), { code: 'UNSUPPORTED', message: /shapes \[2\] and \[3\]/ });
});

test('each Flex operator in the docs loads', async () => {
  const page = fs.readFileSync(new URL('../../../docs/operators.md', import.meta.url), 'utf8');
  const names = [
    ...page
      .split('## Flex operators')[1]
      .split('\n## ')[0]
      .matchAll(/`([A-Z][a-z]\w*)`/g),
  ].map(([, name]) => name);
  assert.ok(names.length > 90);
  const nodes = names.map((name) => node(`Flex${name}`, [input(F32, [1])], F32));
  await assert.rejects(loadModel(made(nodes).bytes), ({ message }) => !message.includes('the TensorFlow operator'));
});

test('a Flex operator that is a builtin gives its values', async (t) => {
  const [x, y] = [input('int16', [2]), tensor('int16')];
  const nodes = [node('FlexAddV2', [x, x], y), node('FlexBitwiseAnd', [y, one('int16', 6)], 'int16')];
  assert.deepEqual(valuesOf(await (await load(t, made(nodes).bytes)).run([Int16Array.of(1, 7)])), [[2, 6]]);
});

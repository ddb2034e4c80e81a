// What a loaded model offers: its ports, runs, signatures, state and profile.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as lite from '../../../dist/lite.js';
import { accumulator } from '../../support/cases/control.mjs';
import { F32, build, graph, input, ints, node, tensor } from '../../support/cases/define.mjs';
import { noise } from '../../support/golden.mjs';
import { load, made, valuesOf } from '../../support/lite.mjs';
import { writeModel } from '../../support/model.mjs';
import { models } from '../../support/models.mjs';

const named = (name, shape) => ({ ...input(F32, shape), name });
const difference = (shape) => made([node('SUB', [named('a', shape), named('b', [2])], named('a - b', shape))]).bytes;
const PAIR = Float32Array.of(1, 2);

test('the entry exports three functions and the errors', () => {
  assert.deepEqual(
    Object.keys(lite).filter((name) => !name.endsWith('Error')),
    ['drawMask', 'loadModel', 'pictureMap'],
  );
});

test('a run takes and gives arrays, or names', async (t) => {
  const model = await load(t, difference([1, 2]));
  assert.deepEqual([model.device, model.signatures], ['cpu', {}]);
  assert.deepEqual(model.inputs[0], { name: 'a', dtype: F32, shape: [1, 2] });
  const [a, output] = [
    Float32Array.of(5, 9),
    { name: 'a - b', dtype: F32, shape: [1, 2], data: Float32Array.of(4, 7) },
  ];
  assert.deepEqual(await model.run([a, { data: PAIR, shape: [2] }]), [output]);
  assert.deepEqual(await model.run({ b: PAIR, a }), { 'a - b': output });
});

test('inputs are read at once, and outputs belong to the caller', async (t) => {
  const [model, a] = [await load(t, difference([2])), Float32Array.of(5, 9)];
  const first = model.run([a, PAIR]);
  const second = model.run([a.fill(0), PAIR]);
  model.dispose();
  assert.deepEqual(valuesOf([...(await first), ...(await second)]), [
    [4, 7],
    [-1, -2],
  ]);
  assert.equal((await first)[0].data.buffer.byteLength, 8);
});

test('a dynamic dimension takes any length, given or inferred', async (t) => {
  const model = await load(t, difference([-1, 2]));
  assert.deepEqual(
    [model.inputs[0].shape, model.outputs[0].shape],
    [
      [-1, 2],
      [-1, 2],
    ],
  );
  // More lengths than plans are kept.
  for (const rows of [3, 0, 1, 3, ...Array.from({ length: 20 }, (_, at) => 5 * at), 3]) {
    const data = Float32Array.from({ length: 2 * rows }, (_, at) => at);
    const [output] = await model.run([rows % 2 ? data : { data, shape: [rows, 2] }, PAIR]);
    assert.deepEqual([output.shape, output.data], [[rows, 2], data.map((value, at) => value - PAIR[at % 2])]);
  }
});

test('a wrong input is named, with what it needs and what it got', async (t) => {
  const [fixed, rows, free] = await Promise.all(
    [
      [2, 2],
      [-1, 2],
      [-1, -1],
    ].map((shape) => load(t, difference(shape))),
  );
  const four = new Float32Array(4);
  for (const [model, inputs, message] of [
    [fixed, [four], 'the model takes 2 inputs ("a", "b"), but got 1'],
    [fixed, four, 'the model takes 2 inputs ("a", "b") in an array or by name, but got Float32Array'],
    [fixed, { a: four, c: PAIR }, 'the model takes 2 inputs ("a", "b"), but got "a", "c"'],
    [fixed, [new Uint8Array(4), PAIR], 'input "a" is float32[2,2], so it needs Float32Array, but got Uint8Array'],
    [fixed, [four, [1, 2]], 'input "b" is float32[2], so it needs Float32Array, but got Array'],
    [fixed, [PAIR, PAIR], 'input "a" is float32[2,2], so it needs 4 values, but got 2'],
    [
      fixed,
      [{ data: four, shape: [4, 1] }, PAIR],
      /^input "a" is float32\[2,2\], but got shape \[4,1\]\. .* option shapes$/,
    ],
    [rows, [new Float32Array(3), PAIR], 'input "a" is float32[-1,2], so it needs a multiple of 2 values, but got 3'],
    [rows, [{ data: four, shape: [3, 2] }, PAIR], /and shape \[3,2\] needs 6 values, but got 4/],
    [free, [four, PAIR], 'input "a" is float32[-1,-1], so it needs a shape: pass { data, shape }'],
    [free, [{ data: four, shape: [1, 4] }, PAIR], /^node 0 \(SUB\): .*\[1,4\].*\[2\]/],
  ]) {
    await assert.rejects(model.run(inputs), { code: 'INVALID_INPUT', message });
    assert.deepEqual(valuesOf(await model.run([{ data: four, shape: [2, 2] }, PAIR])), [[-1, -2, -1, -2]]);
  }
});

test('each signature runs its own subgraph, under its own names', async (t) => {
  const [a, b, x] = [named('serving_a:0', [2]), named('serving_b:0', [2]), named('x:0', [-1])];
  const [main, other] = [graph([node('SUB', [a, b], F32)]), graph([node('NEG', [x], tensor(F32, [-1]))])];
  const signatures = {
    subtract: { graph: main, inputs: { right: b, left: a }, outputs: { rest: main.outputs[0] } },
    negate: { graph: other, inputs: { x }, outputs: { y: other.outputs[0] } },
  };
  const [model, left] = [await load(t, writeModel(main, { signatures })), Float32Array.of(5, 9)];
  assert.deepEqual(Object.keys(model.signatures), ['subtract', 'negate']);
  assert.deepEqual(model.signatures.negate.inputs, [{ name: 'x', dtype: F32, shape: [-1] }]);
  for (const options of [{ signature: 'subtract' }, undefined]) {
    assert.deepEqual([...(await model.run({ left, right: PAIR }, options)).rest.data], [4, 7]);
  }
  // The file lists `right` first. LiteRT's positional calls follow the subgraph.
  assert.deepEqual(
    model.signatures.subtract.inputs.map(({ name }) => name),
    ['left', 'right'],
  );
  assert.deepEqual(valuesOf(await model.run([left, PAIR], { signature: 'subtract' })), [[4, 7]]);
  assert.deepEqual([...(await model.run({ x: left }, { signature: 'negate' })).y.data], [-5, -9]);
  const message = 'the model has no signature "add"; it has "subtract", "negate"';
  await assert.rejects(model.run({}, { signature: 'add' }), { code: 'INVALID_INPUT', message });
});

test('state lasts from run to run, until a reset, and each model has its own', async (t) => {
  const { bytes } = build(accumulator());
  const [model, twin] = [await load(t, bytes), await load(t, bytes)];
  const total = async (of) => valuesOf(await of.run([Float32Array.of(10, 10, 10)]))[1];
  await total(model);
  assert.deepEqual(
    [await total(model), await total(twin)],
    [
      [21, 22, 23],
      [11, 12, 13],
    ],
  );
  model.reset();
  assert.deepEqual(await total(model), [11, 12, 13]);
});

test('random operators without a seed differ between models and between runs', async (t) => {
  const { bytes } = made([node('RANDOM_UNIFORM', [ints(8)], F32)]);
  const [model, twin] = [await load(t, bytes), await load(t, bytes)];
  const draws = valuesOf([...(await model.run([])), ...(await model.run([])), ...(await twin.run([]))]);
  assert.equal(new Set(draws.map(String)).size, 3);
});

test('a profile has a time for each step, under the names in the file', async (t) => {
  const model = await load(t, models.face_detection_short_range());
  const steps = await model.profile(model.inputs.map(noise));
  assert.ok(steps.every(({ ms, name, kernel }) => ms >= 0 && name && kernel));
  assert.ok(['CONV_2D', 'MAX_POOL_2D', 'CONCATENATION'].every((op) => steps.some((step) => step.op === op)));
  // The model has 31 million multiply-adds.
  assert.ok(steps.reduce((sum, { work }) => sum + work, 0) > 25e6);
});

test('a disposed model refuses to run, and can be disposed again', async (t) => {
  const model = await load(t, difference([2]));
  model[Symbol.dispose]();
  await assert.rejects(model.run([PAIR, PAIR]), { code: 'DISPOSED' });
  assert.throws(() => model.reset(), { code: 'DISPOSED' });
  assert.equal(model.memory, 0);
});

test('runSync gives the outputs at once, also behind a Proxy', async (t) => {
  const model = new Proxy(
    await load(t, made([node('NEG', [{ ...input(F32, [2]), name: 'x' }], F32)]).bytes, { threads: 1 }),
    {},
  );
  const x = Float32Array.of(1, -2);
  assert.deepEqual([...model.runSync([x])[0].data], [-1, 2]);
  assert.deepEqual(model.runSync({ x }), await model.run({ x }));
  assert.deepEqual([model.threads, model.memory > 0, (await model.profile([x])).length], [1, true, 1]);
  model.reset();
  model.dispose();
  assert.throws(() => model.runSync([x]), { code: 'DISPOSED' });
});

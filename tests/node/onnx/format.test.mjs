// What ONNX's node cases do not reach: files, functions, control flow, shapes, fusions and refusals.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import test from 'node:test';
import { loadModel } from '../../../dist/lite.js';
import { load, valuesOf } from '../../support/lite.mjs';
import { float } from '../../support/onnx.mjs';
import { node, tensor, writeNamed } from '../../support/onnx-names.mjs';

const [FLOAT32, FLOAT16] = [1, 10];
const floats = (...values) => Float32Array.from(values);
const ints = (...values) => tensor('int64', [values.length], values);
const wave = (...shape) =>
  tensor(
    'float32',
    shape,
    Array.from({ length: shape.reduce((a, b) => a * b) }, (_, at) => Math.sin(at * at)),
  );
const VECTOR = { inputs: { x: ['float32', 'length'] }, outputs: { y: ['float32'] } };
const kernelsOf = async (model, inputs) =>
  (await model.profile(inputs)).map(({ kernel }) => kernel).filter((kernel) => kernel !== 'Plan');

function externalModel(...places) {
  const weights = places.map((external, at) => [`w${at}`, { dtype: 'float32', shape: [2], external }]);
  const nodes = [node('Sum', `x ${weights.map(([name]) => name).join(' ')}`, 'y')];
  return writeNamed({ ...VECTOR, weights: Object.fromEntries(weights), nodes });
}

test('weights in several files are found beside the model, or given', async (t) => {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'whippet-'));
  t.after(() => fs.rmSync(folder, { recursive: true }));
  const bytes = externalModel({ location: 'a.data', offset: 3, length: 8 }, { location: './more/b.data' });
  const externalData = [
    { path: 'a.data', data: Buffer.concat([Buffer.alloc(3), Buffer.from(floats(10, 20).buffer)]) },
    { path: 'more/b.data', data: Buffer.from(floats(100, 200).buffer) },
  ];
  fs.mkdirSync(path.join(folder, 'more'));
  for (const file of [...externalData, { path: 'model.onnx', data: bytes }])
    fs.writeFileSync(path.join(folder, file.path), file.data);
  for (const model of [await load(t, path.join(folder, 'model.onnx')), await load(t, bytes, { externalData })]) {
    assert.deepEqual(valuesOf(await model.run([floats(1, 2)])), [[111, 222]]);
  }
  await assert.rejects(loadModel(bytes), /keeps weights in "a\.data"/);
  const short = externalData.map((file) => ({ ...file, data: file.data.subarray(0, 6) }));
  await assert.rejects(loadModel(bytes, { externalData: short }), { code: 'INVALID_MODEL' });
});

test("an external path cannot leave the model's folder", async (t) => {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'whippet-'));
  t.after(() => fs.rmSync(folder, { recursive: true }));
  const [secret, file] = [path.join(folder, 'secret'), path.join(folder, 'inner', 'model.onnx')];
  fs.mkdirSync(path.dirname(file));
  fs.writeFileSync(secret, floats(1, 2));
  for (const location of ['../secret', 'a/../../secret', '..\\secret', secret, `file://${secret}`, `/${secret}`]) {
    fs.writeFileSync(file, externalModel({ location }));
    await assert.rejects(loadModel(file), { code: 'INVALID_MODEL', message: /inside the model's folder/ }, location);
  }
  fs.writeFileSync(file, externalModel({ location: '%2e%2e/secret' }));
  await assert.rejects(loadModel(file), { code: 'INVALID_MODEL' });
});

test('functions take attributes from their calls, and call each other', async (t) => {
  const leak = {
    op: 'own.Leak',
    inputs: 'a',
    outputs: 'b',
    attributes: 'slope',
    nodes: [node('LeakyRelu', 'a', 'b', { alpha: { ref: 'slope', kind: 'float' } })],
  };
  const calls = [node('own.Leak', 'a', 'm', { slope: 0.5 }), node('own.Leak', 'm', 'b', { slope: float(4) })];
  const functions = [leak, { op: 'own.Twice', inputs: 'a', outputs: 'b', nodes: calls }];
  const model = await load(t, writeNamed({ ...VECTOR, functions, nodes: [node('own.Twice', 'x', 'y')] }));
  assert.deepEqual(valuesOf(await model.run([floats(-3, 5)])), [[-6, 5]]);
});

test("a graph as a function's attribute is refused", async () => {
  const given = { ref: 'branch', kind: 'graph' };
  const nodes = [node('Equal', 'a a', 'is'), node('If', 'is', 'b', { then_branch: given, else_branch: given })];
  const functions = [{ op: 'own.Choose', inputs: 'a', outputs: 'b', attributes: 'branch', nodes }];
  const branch = { nodes: [node('Neg', 'x', 'negated')], outputs: { negated: ['float32'] } };
  const bytes = writeNamed({ ...VECTOR, functions, nodes: [node('own.Choose', 'x', 'y', { branch })] });
  await assert.rejects(loadModel(bytes), { code: 'UNSUPPORTED', message: /graph as its attribute branch/ });
});

test('a function that calls itself, or calls that multiply, are refused', async () => {
  const level = (at, next) => ({
    op: `own.F${at}`,
    inputs: 'a',
    outputs: 'b',
    nodes: [...'abcdefgh'].map((name, step) =>
      node(next, step ? name + name : 'a', step < 7 ? 'bcdefgh'[step].repeat(2) : 'b'),
    ),
  });
  const multiplying = Array.from({ length: 10 }, (_, at) => level(at, at < 9 ? `own.F${at + 1}` : 'Neg'));
  for (const functions of [[level(0, 'own.F0')], multiplying]) {
    await assert.rejects(loadModel(writeNamed({ ...VECTOR, functions, nodes: [node('own.F0', 'x', 'y')] })), {
      code: 'LIMIT_EXCEEDED',
    });
  }
});

test('a loop that ends on its data captures values, and stacks its trips', async (t) => {
  const choose = (op) => ({ nodes: [node(op, 'value step', 'chosen')], outputs: { chosen: ['float32'] } });
  const body = {
    inputs: { trip: ['int64', []], going: ['bool', []], value: ['float32', 1] },
    nodes: [
      node('Less', 'value ten', 'small'),
      node('If', 'small', 'next', { then_branch: choose('Mul'), else_branch: choose('Add') }),
      node('Less', 'next limit', 'more'),
      node('Identity', 'next', 'seen'),
    ],
    outputs: { more: ['bool'], next: ['float32'], seen: ['float32'] },
  };
  const model = await load(
    t,
    writeNamed({
      inputs: { x: ['float32', 1], step: ['float32', 1], limit: ['float32', 1] },
      weights: { ten: tensor('float32', [], [10]), yes: tensor('bool', [], [1]) },
      nodes: [node('Loop', '- yes x', 'last all', { body })],
      outputs: { last: ['float32'], all: ['float32'] },
    }),
  );
  assert.deepEqual(valuesOf(await model.run([floats(1), floats(3), floats(32)])), [[33], [3, 9, 27, 30, 33]]);
  assert.deepEqual(valuesOf(await model.run([floats(6), floats(2), floats(13)])), [[14], [12, 14]]);
});

test('shapes may depend on data, and be empty', async (t) => {
  const nodes = [
    node('NonZero', 'x', 'places'),
    node('Squeeze', 'places zero', 'picks'),
    node('Gather', 'x picks', 'y'),
  ];
  const model = await load(t, writeNamed({ ...VECTOR, weights: { zero: ints(0) }, nodes }));
  for (const x of [[0, 4, 0, 5], [0, 0, 0, 0], [1, 2, 0, 3], []]) {
    assert.deepEqual(valuesOf(await model.run([floats(...x)])), [x.filter(Boolean)]);
  }
});

test('a backward slice that ends at the largest integer runs to the start', async (t) => {
  const nodes = [node('Slice', 'x start end axis step', 'y')];
  for (const end of [2 ** 31 - 1, 2n ** 63n - 1n]) {
    const weights = { start: ints(-2), end: ints(end), axis: ints(0), step: ints(-1) };
    const model = await load(t, writeNamed({ ...VECTOR, weights, nodes }));
    assert.deepEqual(valuesOf(await model.run([floats(1, 2, 3, 4)])), [[3, 2, 1]]);
  }
});

test('a transposed convolution of an empty signal is a stride shorter than that of one sample', async (t) => {
  const nodes = [node('ConvTranspose', 'x w b', 'y', { strides: [2] })];
  const weights = { w: wave(1, 1, 5), b: tensor('float32', [1], [7]) };
  const model = await load(t, writeNamed({ ...VECTOR, inputs: { x: ['float32', 1, 1, 'length'] }, weights, nodes }));
  assert.deepEqual(valuesOf(await model.run([{ data: floats(), shape: [1, 1, 0] }])), [[7, 7, 7]]);
});

test('an initializer that is listed as an input needs no value', async (t) => {
  const inputs = { x: ['float32', 2], w: ['float32', 2] };
  const model = await load(
    t,
    writeNamed({ ...VECTOR, inputs, weights: { w: tensor('float32', [2], [1, 2]) }, nodes: [node('Add', 'x w', 'y')] }),
  );
  assert.deepEqual(valuesOf(await model.run([floats(10, 20)])), [[11, 22]]);
});

test('a round trip through float16 rounds', async (t) => {
  const nodes = [node('Cast', 'x', 'half', { to: FLOAT16 }), node('Cast', 'half', 'y', { to: FLOAT32 })];
  const model = await load(t, writeNamed({ ...VECTOR, nodes }));
  assert.deepEqual(valuesOf(await model.run([floats(2049, 1e6)])), [[2048, Infinity]]);
});

test('one error lists all that is missing', async () => {
  const nodes = [node('Det', 'x', 'a'), node('own.Magic', 'a', 'b'), node('Relu', 'b', 'y', { colour: 1 })];
  await assert.rejects(loadModel(writeNamed({ ...VECTOR, nodes })), {
    code: 'UNSUPPORTED',
    message: /Det, own\.Magic, Relu with the attribute colour/,
  });
});

test('shape arithmetic leaves no step', async (t) => {
  const nodes = [
    node('Shape', 'x', 'dims'),
    node('Div', 'dims two', 'half'),
    node('Concat', 'two half', 'shape', { axis: 0 }),
    node('Reshape', 'x shape', 'rows'),
    node('Relu', 'rows', 'y'),
  ];
  const model = await load(t, writeNamed({ ...VECTOR, weights: { two: ints(2) }, nodes }));
  assert.deepEqual(await kernelsOf(model, [new Float32Array(6)]), ['Unary']);
  assert.deepEqual((await model.run([new Float32Array(10)]))[0].shape, [2, 5]);
});

test('a dimension is picked from a shape by any index', async (t) => {
  const pick = async (index, fed = []) => {
    const nodes = [node('Shape', 'x', 'dims'), node('Gather', 'dims index', 'y'), node('Unsqueeze', 'y axes', 'z')];
    const model = await load(
      t,
      writeNamed({
        inputs: { x: ['float32', 'rows', 3, 4], ...(!index && { index: ['int32', []] }) },
        weights: { axes: ints(0), ...(index && { index }) },
        nodes,
        outputs: { y: ['int64'], z: ['int64'] },
      }),
    );
    const outputs = await model.run([new Float32Array(24), ...fed]);
    return outputs.map(({ shape, data }) => `${shape}: ${data.join()}`);
  };
  assert.deepEqual(await pick(tensor('int64', [], [0])), [': 2', '1: 2']);
  assert.deepEqual(await pick(tensor('int32', [], [-1])), [': 4', '1: 4']);
  assert.deepEqual(await pick(ints(2, 0)), ['2: 4,2', '1,2: 4,2']);
  assert.deepEqual(await pick(undefined, [Int32Array.of(-2)]), [': 3', '1: 3']);
  await assert.rejects(pick(tensor('int64', [], [3])), /3 is out of range/);
});

test('a CNN that splits, resizes and joins is transposed only at its ends', async (t) => {
  const graph = {
    inputs: { x: ['float32', 1, 8, 4, 5] },
    weights: {
      w: wave(8, 8, 1, 1),
      v: wave(4, 4, 1, 1),
      u: wave(3, 8, 1, 1),
      scales: tensor('float32', [4], [1, 1, 2, 2]),
    },
    nodes: [
      node('Conv', 'x w', 'a'),
      node('Split', 'a', 'left right', { axis: 1, num_outputs: 2 }),
      node('Conv', 'right v', 'b'),
      node('Add', 'b left', 'c'),
      node('Concat', 'left c', 'd', { axis: 1 }),
      node('Resize', 'd - scales', 'e', { mode: 'nearest' }),
      node('Sigmoid', 'e', 'f'),
      node('Conv', 'f u', 'y'),
    ],
    outputs: { y: ['float32'] },
  };
  const model = await load(t, writeNamed(graph));
  const x = wave(1, 8, 4, 5).data;
  const views = (await model.profile([x])).filter(({ kernel }) => kernel === 'View').map(({ op }) => op);
  assert.deepEqual(views, ['Conv', 'Split', 'Split', 'Resize', 'Resize', 'Conv']);

  const conv = ({ data }, from, out) =>
    Array.from({ length: out }, (_, row) =>
      from.reduce((sum, value, at) => sum + value * data[row * from.length + at], 0),
    );
  const [{ data }] = await model.run([x]);
  for (let pixel = 0; pixel < 80; pixel++) {
    const source = Math.floor(pixel / 20) * 5 + ((pixel % 10) >> 1);
    const a = conv(
      graph.weights.w,
      Array.from({ length: 8 }, (_, channel) => x[20 * channel + source]),
      8,
    );
    const d = [...a.slice(0, 4), ...conv(graph.weights.v, a.slice(4), 4).map((value, at) => value + a[at])];
    const y = conv(
      graph.weights.u,
      d.map((value) => 1 / (1 + Math.exp(-value))),
      3,
    );
    y.forEach((value, channel) => assert.ok(Math.abs(data[80 * channel + pixel] - value) < 1e-5));
  }
});

for (const [product, dtype, zero, dims, weightDims, attributes] of [
  ['MatMulInteger', 'int8', 0, [2, 5, 19], [19, 11]],
  ['MatMulInteger', 'uint8', 113, [1, 19], [19, 40]],
  ['ConvInteger', 'uint8', 140, [2, 6, 17], [9, 6, 3], { pads: [1, 1] }],
  ['ConvInteger', 'uint8', 99, [1, 5, 6, 7], [9, 5, 3, 3], { pads: [1, 0, 2, 1], strides: [2, 1] }],
]) {
  test(`${product} of [${dims}] by ${dtype}, quantized as it comes, is one step with the same result`, async (t) => {
    const graph = {
      inputs: { x: ['float32', ...dims] },
      weights: {
        w: tensor(
          dtype,
          weightDims,
          [...wave(...weightDims).data].map((value) => 1000 * value),
        ),
        w_zero: tensor(dtype, [], [zero]),
        w_scale: tensor('float32', [], [0.02]),
      },
      nodes: [
        node('DynamicQuantizeLinear', 'x', 'q scale zero'),
        node(product, 'q w zero w_zero', 'sums', attributes),
        node('Cast', 'sums', 'floats', { to: FLOAT32 }),
        node('Mul', 'scale w_scale', 'step'),
        node('Mul', 'floats step', 'y'),
      ],
      outputs: { y: ['float32'] },
    };
    const fused = await load(t, writeNamed(graph));
    const parts = await load(t, writeNamed({ ...graph, outputs: { floats: ['float32'], step: ['float32'] } }));
    for (const shift of [0.3, -2]) {
      const x = wave(...dims).data.map((value) => value + shift);
      assert.equal((await kernelsOf(fused, [x])).filter((kernel) => kernel !== 'View').length, 1);
      const [[got], [sums, [step]]] = [valuesOf(await fused.run([x])), valuesOf(await parts.run([x]))];
      sums.forEach((sum, at) => assert.ok(Math.abs(got[at] - sum * step) <= 1e-6 * Math.abs(sum * step), `at ${at}`));
    }
  });
}

test('weights that are dequantized for a float product stay bytes where they can', async (t) => {
  const COLUMNS = 19;
  for (const [dtype, depth, rows, axis, count, hasZeros, kernel] of [
    ['uint8', 48, 1, 1, 1, true, 'BlockMatMul'],
    ['uint8', 16, 2, 1, 1, false, 'BlockMatMul'],
    ['int8', 32, 7, 1, COLUMNS, true, 'BlockMatMul'],
    ['int8', 32, 1, -1, COLUMNS, false, 'BlockMatMul'],
    ['int8', 32, 1, 0, 32, true, 'MatMul'],
    ['uint8', 20, 1, 1, 1, true, 'MatMul'],
  ]) {
    const bytes = (length) => Array.from({ length }, (_, at) => ((at * 89 + 7) % 256) - (dtype === 'int8' ? 128 : 0));
    const [stored, zeros] = [bytes(depth * COLUMNS), hasZeros ? bytes(count) : Array(count).fill(0)];
    // Powers of two and small integers make every sum exact.
    const scales = Array.from({ length: count }, (_, at) => 2 ** -(at % 3));
    const x = Float32Array.from({ length: rows * depth }, (_, at) => (at % 7) - 3);
    const shape = count === 1 ? [] : [count];
    const file = writeNamed({
      inputs: { x: ['float32', 1, rows, depth] },
      outputs: { y: ['float32'] },
      weights: {
        stored: tensor(dtype, [depth, COLUMNS], stored),
        scales: tensor('float32', shape, scales),
        zeros: tensor(dtype, shape, zeros),
      },
      nodes: [
        node('DequantizeLinear', `stored scales${hasZeros ? ' zeros' : ''}`, 'real', { axis }),
        node('MatMul', 'x real', 'y'),
      ],
    });
    const expected = Array(rows * COLUMNS).fill(0);
    for (const [at, value] of stored.entries()) {
      const [step, column] = [Math.floor(at / COLUMNS), at % COLUMNS];
      const own = (axis === 0 ? step : column) % count;
      const real = (value - zeros[own]) * scales[own];
      for (let row = 0; row < rows; row++) expected[row * COLUMNS + column] += x[row * depth + step] * real;
    }
    const model = await load(t, file);
    assert.deepEqual(valuesOf(await model.run([x])), [expected]);
    assert.deepEqual(await kernelsOf(model, [x]), [kernel]);
  }
});

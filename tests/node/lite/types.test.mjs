// Inputs and outputs of every dtype, and the casts between them.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { loadModel } from '../../../dist/lite.js';
import { F32, input, node, quantized } from '../../support/cases/define.mjs';
import { load, made, valuesOf } from '../../support/lite.mjs';
import { ARRAYS, typed } from '../../support/model.mjs';

const DTYPES = Object.keys(ARRAYS).filter((dtype) => !['complex64', 'float64'].includes(dtype));
const INTEGERS = DTYPES.filter((dtype) => dtype.includes('int'));

const VALUES = [1, 0, 9, 127];
const STORED = { bool: [1, 0, 1, 1], float16: [0x3c00, 0, 0x4880, 0x57f0] };
const FLAGS = { float16: [0x3c00, 0, 0x3c00, 0x3c00] };

async function cast(t, from, to, values) {
  const { bytes, circle, inputs } = made([node('CAST', [input(from, [1, values.length], values)], to)]);
  const outputs = await Promise.all([bytes, circle].map(async (file) => (await load(t, file)).run(inputs)));
  assert.deepEqual(outputs[0], outputs[1]);
  const [{ dtype, shape, data }] = outputs[0];
  assert.deepEqual([dtype, shape], [to, [1, values.length]]);
  return data;
}

for (const from of DTYPES) {
  test(`${from} is cast to every dtype`, async (t) => {
    for (const to of DTYPES) {
      const wanted = from === 'bool' ? (FLAGS[to] ?? STORED.bool) : (STORED[to] ?? VALUES);
      assert.deepEqual(await cast(t, from, to, STORED[from] ?? VALUES), typed(to, wanted));
    }
  });
}

test('an integer wraps when it is cast, and a float is cut toward zero and saturates', async (t) => {
  for (const to of INTEGERS) {
    const [bits, signed] = [8 * ARRAYS[to].BYTES_PER_ELEMENT, to[0] === 'i'];
    const wide = [-1n, 2n ** 63n - 2n, 0x1_8000_8081n];
    const wrapped = wide.map((value) => BigInt[signed ? 'asIntN' : 'asUintN'](bits, value));
    assert.deepEqual(await cast(t, 'int64', to, wide), typed(to, wrapped));
    const max = 2n ** BigInt(bits - signed) - 1n;
    const ends = [2, signed ? -2 : 0, max, signed ? -max - 1n : 0, max];
    assert.deepEqual(await cast(t, F32, to, [2.9, -2.9, 1e30, -1e30, NaN]), typed(to, ends));
  }
  assert.deepEqual(await cast(t, 'uint64', F32, [2n ** 64n - 1n]), Float32Array.of(2 ** 64));
  assert.deepEqual(await cast(t, 'int64', 'bool', [2n ** 40n]), Uint8Array.of(1));
  assert.deepEqual(await cast(t, F32, 'bool', [0.25, -0]), Uint8Array.of(1, 0));
});

test('a cast to an unknown type fails at load', async () => {
  const { bytes, circle } = made([node('CAST', [input(F32, [4])], { dtype: 99 })]);
  for (const file of [bytes, circle]) {
    await assert.rejects(loadModel(file), { code: 'UNSUPPORTED', message: /CAST on an unknown type/ });
  }
});

test('a model tells the scale and the zero point of its inputs and outputs', async (t) => {
  const [x, y] = [input(quantized('uint8', 0.5, 3), [2]), quantized('int16', 0.25)];
  const model = await load(t, made([node('QUANTIZE', [x], y)]).bytes);
  assert.deepEqual(model.inputs, [
    { name: 't0', dtype: 'uint8', shape: [2], quantization: { scale: 0.5, zeroPoint: 3 } },
  ]);
  assert.deepEqual(model.outputs, [
    { name: 't1', dtype: 'int16', shape: [2], quantization: { scale: 0.25, zeroPoint: 0 } },
  ]);
  assert.deepEqual(valuesOf(await model.run([Uint8ClampedArray.of(0, 255)])), [[-6, 504]]);
});

test('any byte but 0 is true', async (t) => {
  const model = await load(t, made([node('LOGICAL_NOT', [input('bool', [3])], 'bool')]).bytes);
  assert.deepEqual(valuesOf(await model.run([Uint8Array.of(0, 2, 255)])), [[1, 0, 0]]);
});

test('EXP is right where float32 ends', async (t) => {
  const model = await load(t, made([node('EXP', [input(F32, [4])], F32)]).bytes);
  const [[huge, tiny, large, small]] = valuesOf(await model.run([Float32Array.of(100, -100, 88, -87)]));
  assert.deepEqual([huge, tiny], [Infinity, Math.fround(Math.exp(-100))]);
  assert.ok(Math.abs(large / Math.exp(88) - 1) < 1e-6 && Math.abs(small / Math.exp(-87) - 1) < 1e-6);
});

test('GATHER refuses an index out of range, of any type, and then runs on', async (t) => {
  for (const dtype of ['int32', 'int64', F32]) {
    const { bytes, circle, inputs } = made([node('GATHER', [input(F32, [3], [5, 6, 7]), input(dtype, [1])], F32)]);
    for (const file of [bytes, circle]) {
      const model = await load(t, file);
      for (const index of [3, -1, dtype === 'int64' ? 2 ** 32 : 2 ** 30, ...(dtype === F32 ? [NaN] : [])]) {
        const refused = { code: 'INVALID_INPUT', message: /node 0 \(GATHER\): the index .* is not in \[0, 2\]/ };
        await assert.rejects(model.run([inputs[0], typed(dtype, [index])]), refused);
      }
      assert.deepEqual(valuesOf(await model.run([inputs[0], typed(dtype, [2])])), [[7]]);
    }
  }
});

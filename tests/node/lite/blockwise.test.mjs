// TFLite's blockwise weights.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { F32, tensor } from '../../support/cases/define.mjs';
import { load, valuesOf } from '../../support/lite.mjs';
import { writeModel } from '../../support/model.mjs';

const BLOCKWISE = 2;
const list = (length, value) => Array.from({ length }, (_, at) => value(at));
const LEVELS = list(3 * 64, (at) => ((7 * at + (at >> 4)) % 16) - 8);
const SCALES = [0.5, 2, 1, 0.25, 4, 1];
const HALVES = [0x3800, 0x4000, 0x3c00, 0x3400, 0x4400, 0x3c00];
const REALS = LEVELS.map((level, at) => level * SCALES[at >> 5]);

/** The scales are tensor 1, as the first input of a node that only gives them a place in the file. */
function blockwise(op, x, { more = [], options, blockSize = 32, zeroPoints = -1 } = {}) {
  const quant = { scale: [], details: [BLOCKWISE, [1, zeroPoints, blockSize]] };
  const y = tensor(F32);
  const nodes = [
    { op: 'DEQUANTIZE', inputs: [tensor('float16', [3, 2], { data: HALVES })], outputs: [tensor(F32)] },
    { op, inputs: [x, tensor('int4', [3, 64], { data: LEVELS, quant }), ...more], outputs: [y], options },
  ];
  return writeModel({ nodes, inputs: [x], outputs: [y] });
}

test('FULLY_CONNECTED with blockwise weights', async (t) => {
  // Each block has 127, so rounding to 8 bits keeps these.
  const x = list(5 * 64, (at) => (at % 32 === 0 ? 127 : ((at * 37) % 201) - 100));
  const bias = [1, -2, 3];
  const more = [tensor(F32, [3], { data: bias })];
  const model = await load(
    t,
    blockwise('FULLY_CONNECTED', tensor(F32, [5, 64]), { more, options: { activation: 'RELU' } }),
  );
  const sum = (row, unit) => list(64, (at) => x[64 * row + at] * REALS[64 * unit + at]).reduce((a, b) => a + b);
  const expected = list(15, (at) => Math.max(0, sum(Math.floor(at / 3), at % 3) + bias[at % 3]));
  assert.deepEqual(valuesOf(await model.run([Float32Array.from(x)])), [expected]);
});

test('EMBEDDING_LOOKUP in a blockwise table', async (t) => {
  const model = await load(t, blockwise('EMBEDDING_LOOKUP', tensor('int32', [2])));
  assert.deepEqual(valuesOf(await model.run([Int32Array.of(2, 0)])), [[...REALS.slice(128), ...REALS.slice(0, 64)]]);
});

test('blockwise weights that cannot be used are refused', async (t) => {
  const x = tensor(F32, [1, 64]);
  await assert.rejects(load(t, blockwise('FULLY_CONNECTED', x, { blockSize: 16 })), /6 scales for blocks of 16/);
  await assert.rejects(load(t, blockwise('FULLY_CONNECTED', x, { zeroPoints: 1 })), /other than symmetric int4/);
  await assert.rejects(load(t, blockwise('ADD', x)), /ADD on blockwise quantization/);
});

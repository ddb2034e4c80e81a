// Calls every TF.js kernel with seeded operands and attributes, few of which fit each other.
import tf from '@tensorflow/tfjs-core';
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { WhippetError } from 'whippet-ml';
import { dice } from '../../support/damage.mjs';

const ROUNDS = 60 * Number(process.env.WHIPPET_ROUNDS ?? 1);

tf.env().set('PROD', true);
await tf.setBackend('wasm');

/** Lengths that make a tensor quick to compute, or too large to start on. */
const LENGTHS = [0, 1, 1, 1, 2, 2, 2, 3, 4];
const EXTREMES = [-1, -2, 2 ** 29 + 1, 2 ** 30, 2 ** 31 - 1, -(2 ** 31)];
const JUNK = [undefined, null, NaN, Infinity, 0.5, 2 ** 32, 'text', [], [[]], [null], {}, 1n];
const WORDS = {
  pad: ['same', 'valid', 1],
  dataFormat: [undefined, undefined, 'NCHW'],
  dimRoundingMode: [undefined, 'ceil'],
  dtype: ['float32', 'int32', 'bool', 'string', 'complex64'],
  mode: ['reflect', 'symmetric'],
  activation: ['linear', 'relu', 'prelu', 'leakyrelu'],
  method: ['bilinear', 'nearest'],
  interpolation: ['bilinear', 'nearest'],
  fillMode: ['constant', 'reflect', 'wrap', 'nearest'],
  side: ['left', 'right'],
  equation: ['ab,bc->ac', 'aa->a', 'abc,abc->', 'a,b->ab', '->'],
  rowPartitionTypes: [['ROW_SPLITS'], ['FIRST_DIM_SIZE', 'VALUE_ROWIDS']],
  ...Object.fromEntries(
    ['pattern', 'rewrite', 'separator', 'leftPad', 'rightPad'].map((name) => [name, ['', 'a', '(']]),
  ),
};
/** How long a list is, if not as long as the rank. */
const PAIRS = /^(size|cropSize|outputShape|strides|dilations|filterSize|center)$/;
const LISTS = /shape$|^(perm|reps|begin|end|dims|numOrSizeSplits|nGramWidths)$/i;

function randomCall(random) {
  const integer = () => random.pick(random.below(12) ? LENGTHS : EXTREMES);
  const list = (length, item) => Array.from({ length }, item);
  const rank = random.pick([0, 1, 1, 2, 2, 3, 4, 4, 4, 5]);
  const base = list(rank, () => random.pick(LENGTHS));
  const operand = () => {
    const others = [
      [],
      base.slice(0, 1),
      base.slice(-1),
      [random.pick(LENGTHS), 4],
      base.map(() => random.pick(LENGTHS)),
    ];
    const shape = random.below(2) ? base : random.pick(others);
    const dtype = random.pick([
      'float32',
      'float32',
      'float32',
      'int32',
      'int32',
      'int32',
      'bool',
      'string',
      'complex64',
    ]);
    const value = {
      float32: () => (random.below(4) ? integer() : random.float()),
      int32: integer,
      bool: () => random.below(2),
      string: () => random.pick(['', 'a b']),
    }[dtype];
    return value ? tf.tensor(list(tf.util.sizeFromShape(shape), value), shape, dtype) : tf.zeros(shape, dtype);
  };
  const attribute = (name) => {
    if (random.below(25) === 0) return random.pick(JUNK);
    if (name in WORDS) return random.pick(WORDS[name]);
    if (/^(paddings|crops)$/.test(name)) return list(random.pick([rank, 1]), () => list(2, integer));
    if (LISTS.test(name) || (PAIRS.test(name) && random.below(2)))
      return list(random.pick([rank, rank, 1, 2]), integer);
    return integer();
  };
  const lazy = (make, made = {}) =>
    new Proxy(made, { get: (_, name) => (name in made ? made[name] : (made[name] = make(name))) });
  const input = (name) =>
    /Splits$|Tensors$/.test(name) && name !== 'dataSplits' ? list(1 + random.below(2), operand) : operand();
  return { inputs: lazy(input), list: list(1 + random.below(3), operand), attrs: lazy(attribute) };
}

test('every kernel gives a result or a typed error, and leaves nothing behind', (t) => {
  const [backend, witness] = [tf.backend(), tf.tensor([1, 2, 3])];
  const counts = { RAN: 0 };
  for (const { kernelName, kernelFunc } of tf.getKernelsForBackend('wasm')) {
    const takesList = /^(AddN|Concat|Einsum|Pack)$/.test(kernelName);
    for (let round = 0; round < ROUNDS; round++) {
      const what = `${kernelName} ${round}`;
      tf.tidy(() => {
        const { inputs, list, attrs } = randomCall(dice(what));
        try {
          for (const { dataId, shape, dtype } of [
            kernelFunc({ backend, inputs: takesList ? list : inputs, attrs }),
          ].flat()) {
            const count = tf.util.sizeFromShape(shape) * (dtype === 'complex64' ? 2 : 1);
            try {
              assert.equal(backend.readSync(dataId).length, count, what);
            } finally {
              backend.disposeData(dataId);
            }
          }
          counts.RAN++;
        } catch (error) {
          assert.ok(error instanceof WhippetError, `${what}: ${error.stack}`);
          counts[error.code] = (counts[error.code] ?? 0) + 1;
        }
      });
      assert.equal(backend.numDataIds(), 1, what);
    }
  }
  t.diagnostic(JSON.stringify(counts));
  assert.ok(counts.RAN > 40 * ROUNDS && counts.INVALID_INPUT > 40 * ROUNDS);
  assert.deepEqual(witness.arraySync(), [1, 2, 3]);
});

// Runs the same seeded problem on the cpu backend and on ours, and compares dtypes, shapes and values.
import '@tensorflow/tfjs-backend-cpu';
import tf from '@tensorflow/tfjs-core';
import assert from 'node:assert/strict';
import { test } from 'node:test';
import 'whippet-ml';

export { tf };

// Silences the cpu backend's advice to install a native one.
tf.env().set('PROD', true);
await tf.setBackend('wasm');

export const DTYPES = ['float32', 'int32', 'bool'];

const SPECIAL = [NaN, Infinity, -Infinity, 0, -0, 1, -1];

export class Random {
  #state;

  constructor(seed) {
    this.#state = Math.imul(seed + 1, 0x9e3779b1) | 1;
    /** Every other problem is large enough for the backend to defer it. */
    this.large = seed % 2 === 1;
  }

  /** From 0 up to 1. */
  float() {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return (this.#state >>> 0) / 2 ** 32;
  }

  /** Both ends included. */
  int(min, max) {
    return min + Math.floor(this.float() * (max - min + 1));
  }

  bool() {
    return this.float() < 0.5;
  }

  pick(choices) {
    return choices[this.int(0, choices.length - 1)];
  }

  list(length, item) {
    return Array.from({ length }, (_, at) => item(at));
  }

  shuffled(items) {
    const keyed = items.map((item) => [this.float(), item]);
    return keyed.sort(([a], [b]) => a - b).map(([, item]) => item);
  }

  /** Of rank up to 8. A small one is sometimes empty, if it may be. */
  shape({ minRank = 0, maxRank = 8, empty = true } = {}) {
    const shape = this.list(this.int(this.large ? Math.max(minRank, 1) : minRank, maxRank), () => this.int(1, 3));
    const at = this.int(0, shape.length - 1);
    if (this.large) shape[at] *= Math.ceil(8300 / tf.util.sizeFromShape(shape));
    else if (empty && shape.length && this.float() < 0.25) shape[at] = 0;
    return shape;
  }

  /** A shape that broadcasts to `shape`. */
  within(shape) {
    return shape.slice(this.int(0, shape.length)).map((dim) => (this.bool() ? dim : 1));
  }

  /** Floats are from -4 to 4, with NaN and infinities among them if `special`. */
  tensor(shape, dtype = 'float32', special = false) {
    const value = {
      float32: () => (special && this.float() < 0.15 ? this.pick(SPECIAL) : this.float() * 8 - 4),
      int32: () => this.int(-9, 9),
      bool: () => this.int(0, 1),
      string: () => this.pick(['', 'a', 'b', 'ab', 'é', 'zebra']),
    }[dtype];
    const values = this.list(tf.util.sizeFromShape(shape), value);
    return tf.tensor(dtype === 'float32' ? Float32Array.from(values) : values, shape, dtype);
  }

  indices(shape, min, max) {
    return tf.tensor(
      Int32Array.from(this.list(tf.util.sizeFromShape(shape), () => this.int(min, max))),
      shape,
      'int32',
    );
  }
}

/** The results of `compute` on a backend, as plain data. It must leave nothing behind there. */
async function resultsOn(backend, compute) {
  await tf.setBackend(backend);
  const before = tf.backend().numDataIds();
  const tensors = tf.tidy(() => {
    const result = compute();
    return result instanceof tf.Tensor ? [result] : Object.values(result).flat();
  });
  const results = tensors.map((tensor) => ({ dtype: tensor.dtype, shape: tensor.shape, values: tensor.dataSync() }));
  tf.dispose(tensors);
  if (backend === 'wasm') assert.equal(tf.backend().numDataIds(), before, 'data ids were leaked');
  return results;
}

/** Floats may differ by `tolerance`, scaled up for expected values above 1. NaN and infinities must match exactly. */
export function assertSameResults(got, expected, tolerance, what) {
  const types = (results) => results.map(({ dtype, shape }) => `${dtype}[${shape}]`);
  assert.deepEqual(types(got), types(expected), `${what}: got ${types(got)}, not ${types(expected)}`);
  expected.forEach(({ dtype, shape, values }, output) => {
    assert.equal(got[output].values.length, tf.util.sizeFromShape(shape) * (dtype === 'complex64' ? 2 : 1), what);
    const isFloat = dtype === 'float32' || dtype === 'complex64';
    got[output].values.forEach((value, at) => {
      // The cpu backend leaves any number in an integer or bool tensor.
      const wanted = dtype === 'bool' ? values[at] & 255 : dtype === 'int32' ? values[at] | 0 : values[at];
      const isNear =
        isFloat && Number.isFinite(wanted) && Math.abs(value - wanted) <= tolerance * Math.max(Math.abs(wanted), 1);
      if (!(isNear || value === wanted || Object.is(value, wanted))) {
        assert.fail(`${what}: element ${at} of output ${output}, ${dtype}[${shape}], is ${value}, not ${wanted}`);
      }
    });
  });
}

/**
 * A test of `rounds` problems. `problem(random, isReference)` gives a tensor, or a list or record of them.
 * Where the cpu backend is wrong or lacks a case, the reference computes TensorFlow's definition in another way.
 */
export function differential(name, problem, { rounds = 24, tolerance = 2e-5 } = {}) {
  test(name, async () => {
    for (let seed = 0; seed < rounds * Number(process.env.WHIPPET_ROUNDS ?? 1); seed++) {
      const expected = await resultsOn('cpu', () => problem(new Random(seed), true));
      const got = await resultsOn('wasm', () => problem(new Random(seed), false));
      assertSameResults(got, expected, tolerance, `seed ${seed}`);
    }
  });
}

/** Runs a kernel without the checks and casts of its op. */
export const run = (name, inputs, attrs = {}) => tf.engine().runKernel(name, inputs, attrs);

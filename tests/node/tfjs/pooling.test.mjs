// Pooling where the cpu backend and tfjs-core's own tests are wrong, against its definition.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Random, run, tf } from '../../support/tfjs/differential.mjs';

/** An average is linear, so a step of 1 gives its derivative but for rounding. */
function finiteDifferences(loss, x) {
  const base = loss(x).arraySync();
  const stepped = (at) => tf.add(x, tf.reshape(tf.oneHot(at, x.size, 1, 0, 'float32'), x.shape));
  return Array.from({ length: x.size }, (_, at) => tf.tidy(() => loss(stepped(at)).arraySync()) - base);
}

for (const [name, axes] of [
  ['AvgPool', 2],
  ['AvgPool3D', 3],
]) {
  test(`the gradient of ${name} agrees with finite differences`, () => {
    for (let seed = 0; seed < 40; seed++) {
      const random = new Random(seed);
      tf.tidy(() => {
        const pad = random.pick(['same', 'same', 'valid', 1]);
        const filterSize = random.list(axes, () => random.int(pad === 1 ? 2 : 1, 3));
        const attrs = { filterSize, strides: filterSize.map((size) => random.int(1, size)), pad };
        if (pad === 1) attrs.dimRoundingMode = 'floor';
        const input = random.tensor([random.int(1, 2), ...random.list(axes, () => random.int(3, 4)), random.int(1, 2)]);
        const dy = random.tensor(run(name, { x: input }, attrs).shape);
        const expected = finiteDifferences((x) => tf.sum(tf.mul(run(name, { x }, attrs), dy)), input);
        run(`${name}Grad`, { dy, input }, attrs)
          .dataSync()
          .forEach((value, at) => {
            const problem = `${JSON.stringify(attrs)} of [${input.shape}]`;
            assert.ok(Math.abs(value - expected[at]) < 2e-4, `${problem}: [${at}] is ${value}, not ${expected[at]}`);
          });
      });
    }
  });
}

test('the gradient of a padded average of ones adds up to that average', () => {
  const x = tf.ones([1, 3, 3, 1]);
  const total = tf.sum(run('AvgPoolGrad', { dy: x, input: x }, { filterSize: 3, strides: 1, pad: 'same' }));
  assert.ok(Math.abs(total.arraySync() - 9) < 1e-5);
});

test('a window of one pixel is no identity where padding and strides only cancel out', () => {
  const x = tf.reshape(tf.range(1, 10), [1, 3, 3, 1]);
  const around = (empty) => Float32Array.from({ length: 9 }, (_, at) => (at === 4 ? 5 : empty));
  assert.deepEqual(tf.maxPool(x, 1, 2, 1, 'floor').dataSync(), around(-Infinity));
  assert.deepEqual([...tf.avgPool(x, 1, 2, 1, 'floor').dataSync()], [...around(NaN)]);
});

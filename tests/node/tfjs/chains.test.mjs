// Sequences that the backend records and fuses. They run twice, the second time by a cached plan with new weights.
import { differential, tf } from '../../support/tfjs/differential.mjs';

const vector = (random, x) => random.tensor([x.shape[3]]);

/** Scaled so that values stay near 1. */
const weights = (random, shape) => tf.mul(random.tensor(shape), 0.4 / Math.sqrt(shape[0] * shape[1] * shape[2]));

const LAYERS = [
  (x, plan, data) => tf.conv2d(x, weights(data, [1, 1, x.shape[3], plan.int(5, 20)]), 1, 'same'),
  (x, plan, data) =>
    tf.conv2d(
      tf.pad(
        x,
        [
          [0, 0],
          [1, 1],
          [0, 2],
          [0, 0],
        ],
        plan.int(0, 1),
      ),
      weights(data, [3, 3, x.shape[3], 8]),
      1,
      'valid',
    ),
  (x, plan, data) => tf.depthwiseConv2d(x, weights(data, [3, 3, x.shape[3], 1]), 1, 'same'),
  (x, plan, data) =>
    tf.fused.conv2d({
      x,
      filter: weights(data, [1, 1, x.shape[3], 12]),
      strides: 1,
      pad: 'same',
      bias: data.tensor([12]),
      activation: plan.pick(['linear', 'relu6']),
    }),
  (x, plan, data) =>
    tf.reshape(
      tf.matMul(tf.reshape(x, [-1, x.shape[3]]), tf.squeeze(weights(data, [1, 1, x.shape[3], 9]))),
      x.shape.with(3, 9),
    ),
  (x, plan, data) => tf.add(x, tf.conv2d(x, weights(data, [1, 1, x.shape[3], x.shape[3]]), 1, 'same')),
  (x, plan, data) => tf.add(x, vector(data, x)),
  (x, plan, data) => tf.mul(x, tf.mul(vector(data, x), 0.3)),
  (x, plan, data) => tf.sub(data.tensor([]), x),
  (x, plan, data) =>
    tf.batchNorm(x, vector(data, x), tf.add(tf.abs(vector(data, x)), 4), vector(data, x), vector(data, x)),
  (x, plan, data) => tf.prelu(x, tf.mul(vector(data, x), 0.2)),
  (x, plan) => plan.pick([tf.relu, tf.relu6, tf.sigmoid, tf.tanh, tf.elu, tf.leakyRelu])(x),
  (x, plan, data) => tf.minimum(tf.maximum(x, -1), data.int(1, 3)),
  (x) => tf.mul(tf.mul(x, tf.relu6(tf.add(x, 3))), 1 / 6),
  (x) => tf.mul(x, tf.sigmoid(x)),
  (x) => tf.mul(tf.mul(x, 0.5), tf.add(tf.erf(tf.div(x, Math.SQRT2)), 1)),
  (x) => tf.mul(x, tf.sigmoid(tf.mean(x, [1, 2], true))),
  (x) => {
    const { mean, variance } = tf.moments(x, 3, true);
    return tf.mul(tf.sub(x, mean), tf.rsqrt(tf.add(variance, 0.1)));
  },
  (x) => tf.div(tf.exp(tf.sub(x, tf.max(x, 3, true))), tf.sum(tf.exp(tf.sub(x, tf.max(x, 3, true))), 3, true)),
  (x) => tf.transpose(tf.relu(tf.transpose(x, [0, 3, 1, 2])), [0, 2, 3, 1]),
  (x) =>
    tf.pad(tf.maxPool(x, 2, 1, 'same'), [
      [0, 0],
      [0, 0],
      [0, 0],
      [0, 3],
    ]),
];

differential(
  'random networks, some of whose intermediates are kept or read',
  (data) => {
    const seed = data.int(0, 1e6);
    return [0, 1].map(() => {
      const plan = new data.constructor(seed);
      let x = data.tensor([1, ...(data.large ? [24, 22] : [3, 4]), 16]);
      const kept = [];
      for (let depth = 0; depth < 8; depth++) {
        const previous = x;
        x = tf.tidy(() => plan.pick(LAYERS)(previous, plan, data));
        if (plan.float() < 0.2) kept.push(previous);
        else previous.dispose();
        if (plan.float() < 0.05) x.dataSync();
      }
      return [x, ...kept];
    });
  },
  { rounds: 40, tolerance: 3e-4 },
);

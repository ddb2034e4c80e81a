import { differential, DTYPES, run, tf } from '../../support/tfjs/differential.mjs';

const someAxes = (random, rank) =>
  random
    .shuffled([...Array(rank).keys()])
    .slice(random.int(0, rank))
    .sort();
/** Long sums are rounded in another order. */
const SUMS = { tolerance: 1e-3 };

differential(
  'sum and mean',
  (random) => {
    const x = random.tensor(random.shape({ empty: false }), random.pick(DTYPES), !random.large);
    const [axes, keepDims] = [someAxes(random, x.rank), random.bool()];
    return [tf.sum(x, axes, keepDims), tf.mean(x, axes, keepDims), tf.sum(x)];
  },
  SUMS,
);

differential('max, min, all and any', (random) => {
  const x = random.tensor(random.shape({ empty: false }), random.pick(DTYPES), true);
  const [axes, keepDims] = [someAxes(random, x.rank), random.bool()];
  const mask = tf.cast(x, 'bool');
  return [
    tf.max(x, axes, keepDims),
    tf.min(x, axes, keepDims),
    tf.all(mask, axes, keepDims),
    tf.any(mask, axes, keepDims),
  ];
});

differential('an empty axis gives the identity', (random, isReference) => {
  const rest = random.list(random.int(0, 3), () => random.int(0, 3));
  const x = random.tensor([0, ...rest]);
  const mask = tf.cast(x, 'bool');
  if (isReference) return [0, 1, -Infinity, Infinity, NaN, true, false].map((value) => tf.fill(rest, value));
  return [tf.sum(x, 0), tf.prod(x, 0), tf.max(x, 0), tf.min(x, 0), tf.mean(x, 0), tf.all(mask, 0), tf.any(mask, 0)];
});

differential('prod and the scans', (random) => {
  const shape = random.shape({ minRank: 1 });
  const x = random.tensor(random.large ? [...shape.slice(0, 7), 2] : shape, random.pick(DTYPES), true);
  const scan = [random.large ? x.rank - 1 : random.int(0, x.rank - 1), random.bool(), random.bool()];
  return [tf.prod(x, scan[0], random.bool()), tf.cumsum(x, ...scan), tf.cumprod(x, ...scan)];
});

differential('argMax and argMin', (random) => {
  const x = random.tensor(random.shape({ minRank: 1, empty: false }), random.pick(DTYPES), true);
  const axis = random.int(-x.rank, x.rank - 1);
  return [tf.argMax(x, axis), tf.argMin(x, axis)];
});

differential(
  'softmax and its relatives',
  (random) => {
    const x = random.tensor(random.shape({ minRank: 1, empty: false }), 'float32', !random.large);
    return [tf.softmax(x), tf.logSoftmax(x), tf.logSumExp(x, -1)];
  },
  { rounds: 16 },
);

differential('batchNorm, with moments for each sample too', (random, isReference) => {
  const x = random.tensor(random.shape({ minRank: 1, maxRank: 5 }));
  const shape = random.within(x.shape);
  const [mean, variance] = [random.tensor(shape), tf.add(tf.abs(random.tensor(shape)), 0.1)];
  const [offset, scale] = [0, 1].map(() => (random.bool() ? random.tensor(shape) : undefined));
  if (!isReference) return tf.batchNorm(x, mean, variance, offset, scale, 0.01);
  return tf.add(tf.mul(tf.div(tf.sub(x, mean), tf.sqrt(tf.add(variance, 0.01))), scale ?? 1), offset ?? 0);
});

differential(
  'local response normalization and its gradient',
  (random) => {
    const x = random.tensor([2, random.large ? 40 : 2, 9, random.int(1, 13)]);
    const attrs = { depthRadius: random.pick([0, 1, 2, 20]), bias: 1.5, alpha: 0.3, beta: random.pick([0.5, 0.75]) };
    const y = run('LRN', { x }, attrs);
    return [y, run('LRNGrad', { x, y, dy: random.tensor(x.shape) }, attrs)];
  },
  { rounds: 10 },
);

differential(
  'topk, unique and searchSorted',
  (random) => {
    const x = random.tensor(random.shape({ minRank: 1, maxRank: 4, empty: false }), random.pick(DTYPES));
    const sorted = tf.reverse(tf.topk(x, x.shape.at(-1)).values, -1);
    const searched = tf.searchSorted(sorted, random.tensor(x.shape, x.dtype), random.pick(['left', 'right']));
    const top = tf.topk(x, random.int(1, x.shape.at(-1)));
    return [top.values, top.indices, searched, ...Object.values(tf.unique(x, random.int(0, x.rank - 1)))];
  },
  { rounds: 12 },
);

differential('unique strings', (random) => tf.unique(random.tensor([12], 'string')), { rounds: 3 });

differential('non-maximum suppression', (random) => {
  const count = random.int(0, 60);
  const corners = random.tensor([count, 2]);
  const boxes = tf.concat([corners, tf.add(corners, random.tensor([count, 2]))], 1);
  const options = [boxes, random.tensor([count]), random.int(1, 40), random.float(), random.pick([-Infinity, 0.5])];
  return [
    tf.image.nonMaxSuppression(...options),
    Object.values(tf.image.nonMaxSuppressionPadded(...options, random.bool())),
    Object.values(tf.image.nonMaxSuppressionWithScore(...options.slice(0, 4), 0.5, random.pick([0, 0.5]))),
  ];
});

// Numbers that a careless rewrite or a detour through float32 would get wrong. The tensors are large enough to be fused.
import { differential, run, tf } from '../../support/tfjs/differential.mjs';

const floats = (shape, at) =>
  tf.tensor(
    Float32Array.from({ length: tf.util.sizeFromShape(shape) }, (_, index) => at(index)),
    shape,
  );
const once = (name, problem) => differential(name, problem, { rounds: 1, tolerance: 1e-6 });

const nearTenMillion = () => floats([128, 64], (at) => 1e7 + (at % 11));
const product = (x) => tf.matMul(x, tf.eye(64));
const specials = () => floats([128, 64], (at) => [Infinity, -Infinity, NaN, 2, -3, 0, 100][at % 7]);

once('batchNorm of a large mean', () => [
  tf.batchNorm(tf.tensor([[1e7 + 2]]), tf.tensor([1e7]), tf.tensor([100])),
  tf.batchNorm(product(nearTenMillion()), tf.fill([64], 1e7), tf.fill([64], 100), tf.ones([64]), tf.fill([64], 3)),
]);

once('batchNorm whose scale and variance would overflow together', () =>
  tf.batchNorm(tf.tensor([[0], [1e-10]]), [0], [1e-30], [1], [1e30], 1e-30),
);

once('min-max scaling with a large offset', () => tf.clipByValue(tf.div(tf.sub(nearTenMillion(), 1e7), 10), 0, 1));

once('a large mean after a product', () => tf.mul(tf.sub(product(nearTenMillion()), 1e7), 0.1));

once('an infinite factor after a product', () =>
  tf.mul(tf.add(product(tf.fill([128, 64], -0.25)), tf.ones([64])), tf.fill([64], Infinity)),
);

once('factors after a product that would overflow or underflow together', () =>
  [1e25, 1e-25].map((factor) => tf.mul(tf.mul(product(tf.fill([128, 64], 1 / factor)), factor), factor)),
);

once('spelled-out GELU, PReLU and softmax keep their NaNs', () => {
  const x = specials();
  const slopes = floats([64], (at) => [0.25, NaN, Infinity][at % 3]);
  const powers = tf.exp(floats([128, 64], (at) => at % 100));
  return [
    tf.mul(tf.mul(x, 0.5), tf.add(tf.erf(tf.div(x, Math.SQRT2)), 1)),
    tf.add(tf.relu(x), tf.mul(tf.mul(slopes, tf.sub(x, tf.abs(x))), 0.5)),
    tf.sub(tf.relu(x), tf.mul(slopes, tf.relu(tf.neg(x)))),
    tf.div(powers, tf.sum(powers, 1, true)),
  ];
});

differential('masks add up to counts', (random) => {
  const shape = random.shape({ empty: false });
  const [a, b, c] = random.list(3, () => random.tensor(shape, 'bool'));
  const counts = tf.addN([a, b, c]);
  const truth = (mask) => tf.notEqual(tf.cast(mask, 'int32'), 0);
  return [
    tf.sum(tf.add(a, b)),
    tf.cast(tf.sub(a, b), 'float32'),
    [counts, tf.mul(counts, counts), tf.square(counts), tf.neg(counts), tf.max(counts), tf.greater(counts, a)],
    [tf.logicalAnd(counts, a), tf.logicalOr(counts, a), tf.logicalNot(counts), tf.all(counts)].map(truth),
  ];
});

const large = (random, shape) => random.indices(shape, 2 ** 28, 2 ** 28 + 9);

differential('pooling and dilation of integers above 2 ** 24', (random) => {
  const x = large(random, [2, random.int(3, random.large ? 40 : 6), 5, random.int(1, 24)]);
  const attrs = { filterSize: random.int(2, 3), strides: random.int(1, 2), pad: random.pick(['same', 'valid']) };
  const output = run('MaxPool', { x }, attrs);
  const filter = random.tensor([2, 2, x.shape[3]], 'int32');
  return [
    output,
    [x, tf.neg(x)].map((signed) => run('AvgPool', { x: signed }, attrs)),
    run('MaxPoolWithArgmax', { x }, attrs),
    run('MaxPoolGrad', { dy: random.tensor(output.shape), input: x, output }, attrs),
    run('Dilation2D', { x, filter }, { ...attrs, dilations: 1 }),
  ];
});

differential('convolutions of integers above 2 ** 24', (random) => {
  const x = random.indices([2, 4, 5, 2], 2 ** 24, 2 ** 24 + 9);
  const filter = random.indices([2, 3, 2, 3], -3, 3);
  const attrs = { strides: random.int(1, 2), pad: random.pick(['same', 'valid']), dilations: 1, dataFormat: 'NHWC' };
  return [
    run('Conv2D', { x, filter }, attrs),
    run('DepthwiseConv2dNative', { x, filter }, attrs),
    tf.conv3d(tf.expandDims(x), tf.stack([filter, filter]), attrs.strides, attrs.pad),
  ];
});

differential('warps of integers above 2 ** 24', (random) => {
  // The second range holds the bits of NaNs.
  const image = random.pick([large(random, [1, 5, 6, 3]), random.indices([1, 5, 6, 3], 0x7f800001, 0x7f800009)]);
  const transforms = tf.tensor([[1, 0, 0.25, 0, 1, random.int(0, 4) / 2, 0, 0]]);
  const attrs = { interpolation: random.pick(['nearest', 'bilinear']), fillMode: 'constant', fillValue: 2 ** 24 + 1 };
  return [
    run('Transform', { image, transforms }, attrs),
    run('RotateWithOffset', { image }, { radians: random.float() * 7, fillValue: 2 ** 24 + 1, center: 0.5 }),
  ];
});

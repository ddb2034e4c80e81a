// Small inputs of the kinds that users have reported against @tensorflow/tfjs-backend-wasm.
import { differential, run, tf } from '../../support/tfjs/differential.mjs';

const pattern = (shape, shift) =>
  Array.from({ length: tf.util.sizeFromShape(shape) }, (_, at) => ((at * 7 + shift * 5 + (at >> 2)) % 23) - 11);
const floats = (shape, shift = 0) =>
  tf.tensor(
    pattern(shape, shift).map((value) => value / 4 + 0.125),
    shape,
  );
const integers = (shape) => tf.tensor(pattern(shape, 0), shape, 'int32');
const indices = (values) => tf.tensor(values, undefined, 'int32');
const reported = (name, problem) => differential(name, problem, { rounds: 1 });

reported('grad conv2d filter', () =>
  run(
    'Conv2DBackpropFilter',
    { x: floats([1, 5, 5, 2]), dy: floats([1, 5, 5, 3], 1) },
    { strides: 1, pad: 'same', dataFormat: 'NHWC', filterShape: [3, 3, 2, 3] },
  ),
);
reported('unsortedSegmentSum', () => tf.unsortedSegmentSum(floats([5, 2]), indices([1, 0, 1, 2, 0]), 3));
reported('complex multiply', () => {
  const z = tf.complex(floats([3]), floats([3], 1)),
    y = tf.mul(z, z);
  return [tf.real(y), tf.imag(y)];
});
reported('gather batchDims=1', () => tf.gather(floats([3, 5]), indices([[4], [0], [2]]), 1, 1));
reported('depthwise 1x3 stride 2 same', () =>
  tf.depthwiseConv2d(floats([1, 4, 4, 2]), floats([1, 3, 2, 1], 1), 2, 'same'),
);
reported('conv2d stride > kernel same', () => tf.conv2d(floats([1, 7, 4, 2]), floats([2, 1, 2, 3], 1), [4, 2], 'same'));
reported('conv2d 1x1 stride 2 same (ResNet shortcut)', () =>
  tf.conv2d(floats([1, 6, 6, 2]), floats([1, 1, 2, 3], 1), 2, 'same'),
);
reported('conv2d 1x1 explicit pad', () =>
  tf.conv2d(floats([1, 3, 3, 2]), floats([1, 1, 2, 3], 1), 1, 1, 'NHWC', 1, 'floor'),
);
reported('maxPool 1x1 strided valid', () => tf.maxPool(floats([1, 5, 5, 2]), 1, 2, 'valid'));
reported('maxPool 1x1 stride 4x3 same', () => tf.maxPool(floats([1, 6, 5, 2]), 1, [4, 3], 'same'));
reported('maxPool 1x1 stride 4x3 valid', () => tf.maxPool(floats([1, 6, 5, 2]), 1, [4, 3], 'valid'));
reported('maxPool stride > window', () => tf.maxPool(floats([1, 8, 8, 2]), 2, 3, 'valid'));
reported('avgPool stride > window', () => tf.avgPool(floats([1, 8, 8, 2]), 2, 3, 'valid'));
reported('sum int32', () => tf.sum(integers([300])));
reported('erf', () => tf.erf(floats([9])));
reported('log1p', () => tf.log1p(tf.abs(floats([9]))));
reported('pow(1, NaN)', (_, isReference) => (isReference ? tf.tensor1d([1, NaN]) : tf.pow([1, 2], [NaN, NaN])));
reported('stringSplit', () => {
  const r = tf.string.stringSplit(['a b', 'c'], ' ');
  return [r.indices, r.values, r.shape];
});
reported('conv2d NCHW', () => tf.conv2d(floats([1, 2, 5, 5]), floats([3, 3, 2, 3], 1), 2, 'valid', 'NCHW'));
reported('conv2d with changing input shapes', () => {
  const w = floats([3, 3, 2, 3], 1);
  return [9, 4, 12, 3, 9].map((n) => tf.conv2d(floats([1, n, n + 1, 2]), w, 1, 'same'));
});
reported('dense layer, 5 hand-written SGD steps', () => {
  const w = tf.variable(floats([4, 2], 1)),
    x = floats([6, 4]),
    y = floats([6, 2], 3),
    bias = floats([2], 2);
  for (let n = 0; n < 5; n++)
    w.assign(tf.sub(w, tf.mul(0.01, tf.matMul(x, tf.sub(tf.fused.matMul({ a: x, b: w, bias }), y), true))));
  const r = tf.add(w, 0);
  w.dispose();
  return r;
});

reported('matMul weight, then the same weight reshaped', () => {
  const w = floats([2, 3], 1);
  return [tf.matMul(floats([1, 2]), w), tf.matMul(floats([1, 3]), tf.reshape(w, [3, 2]))];
});

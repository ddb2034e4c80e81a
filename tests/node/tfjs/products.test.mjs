import { differential, run, tf } from '../../support/tfjs/differential.mjs';

const SUMS = { tolerance: 3e-4 };
const ACTIVATIONS = ['linear', 'relu', 'relu6', 'elu', 'prelu', 'leakyrelu', 'sigmoid'];

const activation = (random, slopes) => ({
  activation: random.pick(ACTIVATIONS),
  preluActivationWeights: random.tensor(slopes),
  leakyreluAlpha: 0.3,
});

differential(
  'matMul, with batches broadcast on both sides',
  (random, isReference) => {
    const batch = random.list(random.int(0, 4), () => random.int(1, 3));
    const [m, k, n] = random.list(3, () => (random.large ? random.int(9, 30) : random.int(0, 5)));
    const [transposeA, transposeB, dtype] = [
      random.bool(),
      random.bool(),
      random.pick(['float32', 'float32', 'int32']),
    ];
    const a = random.tensor([...random.within(batch), ...(transposeA ? [k, m] : [m, k])], dtype, !random.large);
    const b = random.tensor([...random.within(batch), ...(transposeB ? [n, k] : [k, n])], dtype);
    if (!isReference) return tf.matMul(a, b, transposeA, transposeB);
    const common = tf.backend_util.assertAndGetBroadcastShape(a.shape.slice(0, -2), b.shape.slice(0, -2));
    if (m * k * n === 0) return tf.zeros([...common, m, n], dtype);
    return tf.matMul(
      ...[a, b].map((x) => tf.broadcastTo(x, [...common, ...x.shape.slice(-2)])),
      transposeA,
      transposeB,
    );
  },
  { ...SUMS, rounds: 60 },
);

differential(
  'fused matMul broadcasts its bias and slopes',
  (random) => {
    const [m, k, n] = random.list(3, () => random.int(1, random.large ? 50 : 5));
    const [a, b] = [
      random.tensor([2, m, k]),
      random.tensor(
        random.pick([
          [k, n],
          [2, k, n],
        ]),
      ),
    ];
    const bias = random.pick([undefined, [n], random.within([2, m, n])]);
    return tf.fused.matMul({
      a,
      b,
      bias: bias && random.tensor(bias),
      ...activation(random, random.within([2, m, n])),
    });
  },
  { ...SUMS, rounds: 60 },
);

differential(
  'a weight under several shapes and biases',
  (random) => {
    const size = random.large ? 24 : 2;
    const weight = random.tensor([size, size * 3]);
    const product = (b, transposeB) =>
      tf.fused.matMul({
        a: random.tensor([9, b.shape[transposeB ? 1 : 0]]),
        b,
        transposeB,
        bias: random.tensor([b.shape[transposeB ? 0 : 1]]),
      });
    const image = (channels) => random.tensor([1, 6, 6, channels]);
    return [
      [weight, weight, tf.reshape(weight, [size * 3, size])].flatMap((b) => [product(b, false), product(b, true)]),
      [
        [1, 3, size, size],
        [3, 1, size, size],
        [1, 1, size * 3, size],
      ].flatMap((shape) => [
        tf.conv2d(image(shape[2]), tf.reshape(weight, shape), 1, 'same'),
        tf.depthwiseConv2d(image(shape[2]), tf.reshape(weight, shape), 1, 'same'),
        tf.conv2dTranspose(image(size), tf.reshape(weight, shape), [1, 12, 12, shape[2]], 2, 'same'),
      ]),
    ];
  },
  { ...SUMS, rounds: 2 },
);

const EQUATIONS =
  'ij,jk->ik ij,kj->ki bij,bjk->bik ij->ji ij-> i,i-> i,j->ij ij,ij->ij abc,cd->abd bhqd,bhkd->bhqk ijk,jl->li ij,->ij';

differential(
  'einsum',
  (random) => {
    const sizes = {};
    return EQUATIONS.split(' ').map((equation) => {
      const shapes = equation
        .split('->')[0]
        .split(',')
        .map((term) => [...term].map((label) => (sizes[label] ??= random.int(1, random.large ? 9 : 3))));
      return tf.einsum(equation, ...shapes.map((shape) => random.tensor(shape)));
    });
  },
  { ...SUMS, rounds: 6 },
);

/** Strides may be larger than the window, and padding may be uneven or rounded up. */
function sliding(random, { dilated = true } = {}) {
  const window = [random.int(1, 4), random.int(1, 4)];
  const isDilated = dilated && random.float() < 0.25;
  const steps = [random.int(1, isDilated ? 2 : 5), random.int(1, 3)];
  const edges = [[0, 0], ...window.map((size) => [random.int(0, size - 1), random.int(0, size - 1)]), [0, 0]];
  const pad = random.pick(['same', 'valid', edges]);
  const shape = [
    random.int(1, 2),
    ...random.list(2, () => random.int(10, random.large ? 20 : 11)),
    random.int(1, random.large ? 13 : 3),
  ];
  const dimRoundingMode = pad === edges ? random.pick(['floor', 'ceil', 'round']) : undefined;
  return {
    shape,
    window,
    attrs: {
      strides: isDilated ? 1 : steps,
      dilations: isDilated ? steps : 1,
      pad,
      dimRoundingMode,
      dataFormat: 'NHWC',
    },
  };
}

const toFirst = (x) => tf.transpose(x, [0, 3, 1, 2]);
const channelsFirst = ({ pad, ...attrs }) => ({
  ...attrs,
  dataFormat: 'NCHW',
  pad: Array.isArray(pad) ? [pad[0], pad[3], pad[1], pad[2]] : pad,
});

for (const [name, fusedName] of [
  ['Conv2D', 'FusedConv2D'],
  ['DepthwiseConv2dNative', 'FusedDepthwiseConv2D'],
]) {
  const problem = (random, options) => {
    const { shape, window, attrs } = sliding(random, options);
    const outputs = name === 'Conv2D' ? random.int(1, 13) : random.int(1, 2);
    return [random.tensor(shape), random.tensor([...window, shape[3], outputs]), attrs];
  };

  differential(
    `${name} in both formats`,
    (random, isReference) => {
      const [x, filter, attrs] = problem(random);
      const y = run(name, { x, filter }, attrs);
      return [y, isReference ? toFirst(y) : run(name, { x: toFirst(x), filter }, channelsFirst(attrs))];
    },
    { ...SUMS, rounds: 40 },
  );

  differential(
    `${name} of empty batches, integers, NaN and infinities`,
    (random) => {
      const [{ shape }, filter, attrs] = problem(random);
      const integers = run(
        name,
        { x: random.tensor(shape, 'int32'), filter: random.tensor(filter.shape, 'int32') },
        attrs,
      );
      return [
        integers,
        ...[shape, shape.with(0, 0)].map((dims) =>
          run(name, { x: random.tensor(dims, 'float32', true), filter }, attrs),
        ),
      ];
    },
    { ...SUMS, rounds: 8 },
  );

  differential(
    `${fusedName} broadcasts its bias and slopes`,
    (random, isReference) => {
      const [x, filter, attrs] = problem(random);
      const { shape } = run(name, { x, filter }, attrs);
      const { preluActivationWeights, ...rest } = activation(
        random,
        random.pick([[], [shape[3]], [1, 1, shape[3]], shape.slice(1)]),
      );
      const bias = random.pick([undefined, [shape[3]], random.within(shape)]);
      const y = run(
        fusedName,
        { x, filter, bias: bias && random.tensor(bias), preluActivationWeights },
        { ...attrs, ...rest },
      );
      const vectors = { filter, bias: random.tensor([shape[3]]), preluActivationWeights: random.tensor([shape[3]]) };
      const first = isReference
        ? toFirst(run(fusedName, { x, ...vectors }, { ...attrs, ...rest }))
        : run(fusedName, { x: toFirst(x), ...vectors }, { ...channelsFirst(attrs), ...rest });
      return [y, first];
    },
    { ...SUMS, rounds: 30 },
  );

  differential(
    `the gradients of ${name}`,
    (random, isReference) => {
      const [x, filter, options] = problem(random, { dilated: false });
      const dy = random.tensor(run(name, { x, filter }, options).shape);
      const gradients = (image, errors, attrs) => [
        run(`${name}BackpropInput`, { dy: errors, filter }, { ...attrs, inputShape: image.shape }),
        run(`${name}BackpropFilter`, { x: image, dy: errors }, { ...attrs, filterShape: filter.shape }),
      ];
      const [dx, dFilter] = gradients(x, dy, options);
      return [
        dx,
        dFilter,
        isReference ? [toFirst(dx), dFilter] : gradients(toFirst(x), toFirst(dy), channelsFirst(options)),
      ];
    },
    { tolerance: 1e-3, rounds: 30 },
  );
}

differential(
  'a number pads both axes of a window that is not square',
  (random, isReference) => {
    const [x, filter, pad] = [
      random.tensor([1, 9, 8, 2]),
      random.tensor([random.int(1, 3), random.int(1, 4), 2, 3]),
      random.int(0, 3),
    ];
    const edges = [
      [0, 0],
      [pad, pad],
      [pad, pad],
      [0, 0],
    ];
    return tf.conv2d(
      x,
      filter,
      [random.int(1, 3), random.int(1, 3)],
      isReference ? edges : pad,
      'NHWC',
      1,
      random.pick(['floor', 'ceil']),
    );
  },
  SUMS,
);

differential(
  'the depthwise gradient with padding beyond the window',
  (random) => {
    const [x, filter] = [random.tensor([1, 5, 5, 3]), random.tensor([2, 2, 3, 1])];
    const attrs = { strides: random.int(1, 3), dilations: 1, pad: random.int(2, 4), inputShape: x.shape };
    const dy = random.tensor(run('DepthwiseConv2dNative', { x, filter }, attrs).shape);
    return run('DepthwiseConv2dNativeBackpropInput', { dy, filter }, attrs);
  },
  { ...SUMS, rounds: 8 },
);

differential(
  'the filter gradient of a batch that is unfolded in parts',
  (random, isReference) => {
    const [x, dy] = [random.tensor([5, 1, 2000, 4]), random.tensor([5, 1, 2000, 1])];
    // The cpu backend's own kernel is too slow for a window this wide. Its convolution by dy is the same sum.
    const filter = [1, 255, 4, 1];
    if (!isReference) return run('Conv2DBackpropFilter', { x, dy }, { strides: 1, pad: 'same', filterShape: filter });
    const padded = tf.transpose(
      tf.pad(x, [
        [0, 0],
        [0, 0],
        [127, 127],
        [0, 0],
      ]),
      [3, 1, 2, 0],
    );
    return tf.transpose(tf.conv2d(padded, tf.transpose(dy, [1, 2, 0, 3]), 1, 'valid'), [1, 2, 0, 3]);
  },
  { tolerance: 1e-2, rounds: 1 },
);

differential(
  'conv3d and its gradients',
  (random) => {
    const window = random.list(3, () => random.int(1, 3));
    const x = random.tensor([
      random.int(1, 2),
      ...random.list(3, () => random.int(5, 7)),
      random.int(1, random.large ? 6 : 2),
    ]);
    const filter = random.tensor([...window, x.shape[4], random.int(1, 5)]);
    // The cpu backend pads by a negative amount when a stride is larger than the window.
    const pad = random.pick(['same', 'valid']);
    const strides = window.map((size) => random.int(1, pad === 'same' ? size : 4));
    const y = tf.conv3d(x, filter, strides, pad);
    const dy = random.tensor(y.shape);
    return [
      y,
      tf.conv3d(x, filter, 1, pad, 'NDHWC', [2, 1, 2]),
      tf.conv3dTranspose(dy, filter, x.shape, strides, pad),
      run('Conv3DBackpropFilterV2', { x, dy }, { strides, pad, filterShape: filter.shape }),
    ];
  },
  { tolerance: 1e-3, rounds: 16 },
);

differential(
  'pooling, and the gradient of the maximum',
  (random) => {
    const { shape, window, attrs } = sliding(random, { dilated: false });
    const options = { ...attrs, filterSize: window };
    // Integers make ties, which must go to the first maximum.
    const x = tf.cast(random.tensor(shape, 'int32'), 'float32');
    const [output, average] = [run('MaxPool', { x }, options), run('AvgPool', { x }, options)];
    const floored = { ...options, dimRoundingMode: undefined, includeBatchInIndex: random.bool() };
    const positions = run('MaxPoolWithArgmax', { x }, floored);
    return [
      output,
      average,
      positions,
      ['MaxPool', 'AvgPool'].map((name) => run(name, { x: random.tensor(shape, 'float32', true) }, floored)),
      ['int32', 'bool'].map((dtype) => run('MaxPool', { x: random.tensor(shape, dtype) }, floored)),
      run('MaxPoolGrad', { dy: random.tensor(output.shape), input: x, output }, options),
    ];
  },
  { rounds: 40 },
);

differential(
  '3-D pooling, and the gradient of the maximum',
  (random) => {
    // The cpu backend's gradient of the maximum is right only for windows of equal height and width.
    const filterSize = [random.int(1, 3), ...Array(2).fill(random.int(2, 3))];
    const pad = random.pick(['same', 'valid', 1]);
    if (pad === 1) filterSize[0] = 2;
    const strides = filterSize.map((size) => random.int(1, pad === 'same' ? size : 4));
    const input = random.tensor([
      random.int(1, 2),
      ...random.list(3, () => random.int(4, 7)),
      random.int(1, random.large ? 21 : 2),
    ]);
    const attrs = { filterSize, strides, pad };
    const output = run('MaxPool3D', { x: input }, attrs);
    const dy = random.tensor(output.shape);
    return [output, run('AvgPool3D', { x: input }, attrs), run('MaxPool3DGrad', { dy, input, output }, attrs)];
  },
  { rounds: 12 },
);

differential(
  'dilation2d and its gradients',
  (random) => {
    const { shape, window, attrs } = sliding(random);
    const options = { ...attrs, pad: random.pick(['same', 'valid']), dimRoundingMode: undefined };
    const dtype = random.pick(['float32', 'int32']);
    const [x, filter] = [shape, [...window, shape[3]]].map((dims) => tf.cast(random.tensor(dims, 'int32'), dtype));
    const y = run('Dilation2D', { x, filter }, options);
    const dy = tf.cast(random.tensor(y.shape, 'int32'), dtype);
    return [y, ...['Input', 'Filter'].map((of) => run(`Dilation2DBackprop${of}`, { x, filter, dy }, options))];
  },
  { rounds: 12 },
);

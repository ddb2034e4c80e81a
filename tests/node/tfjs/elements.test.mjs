import { differential, DTYPES, run, tf } from '../../support/tfjs/differential.mjs';

const UNARY = `Abs Acos Acosh Asin Asinh Atan Atanh Ceil ClipByValue Cos Cosh Elu Erf Exp Expm1 Floor IsFinite IsInf IsNan
  LeakyRelu Log Log1p Neg Reciprocal Relu Relu6 Round Rsqrt Selu Sigmoid Sign Sin Sinh Softplus Sqrt Square Step Tan Tanh`;
const ATTRS = { alpha: 0.3, clipValueMin: -1.5, clipValueMax: 2 };

/** These round to 1 in float32 well before they do in a double, which shows once they are truncated. */
const SATURATING = ['Erf', 'Tanh'];

for (const name of UNARY.split(/\s+/)) {
  differential(
    `${name} of floats`,
    (random) => run(name, { x: random.tensor(random.shape(), 'float32', true) }, ATTRS),
    { rounds: 6 },
  );
  differential(
    `${name} of integers and bools`,
    (random) =>
      [
        random.indices(random.shape(), ...(SATURATING.includes(name) ? [-3, 3] : [-9, 9])),
        random.tensor([9], 'bool'),
      ].map((x) => run(name, { x }, ATTRS)),
    { rounds: 4 },
  );
}

function operands(random, dtype, special) {
  const shape = random.shape();
  return random.shuffled([shape, random.within(shape)]).map((dims) => random.tensor(dims, dtype, special));
}

const BINARY = `Add Atan2 Equal Greater GreaterEqual Less LessEqual Maximum Minimum Multiply NotEqual RealDiv
  SquaredDifference Sub`;

for (const name of BINARY.split(/\s+/)) {
  differential(
    `${name} broadcasts every dtype`,
    (random) => {
      const [a, b] = operands(random, random.pick(DTYPES), true);
      return run(name, { a, b });
    },
    { rounds: 14 },
  );
}

differential('operands broadcast on both sides', (random) => {
  const shape = random.shape();
  return tf.sub(random.tensor(random.within(shape)), random.tensor(random.within(shape)));
});

differential('floorDiv and mod', (random) => {
  // Quarters divide exactly.
  const [a, b] = operands(random, 'int32');
  return [
    [a, b],
    [tf.mul(a, 0.25), tf.mul(b, 0.25)],
  ].flatMap(([x, y]) => [tf.floorDiv(x, y), tf.mod(x, y)]);
});

differential('pow, with 1 to any power and -1 to an infinite one being 1', (random, isReference) => {
  const [a, b] = operands(random, 'float32', true);
  const isOne = tf.logicalOr(tf.equal(a, 1), tf.logicalAnd(tf.equal(a, -1), tf.isInf(b)));
  return isReference && isOne.size ? tf.where(isOne, 1, tf.pow(a, b)) : tf.pow(a, b);
});

differential('integers keep all their bits', (random) => {
  const shape = random.shape();
  const [a, b] = [0, 1].map(() => random.indices(shape, -(2 ** 30), 2 ** 30));
  const clipped = tf.clipByValue(a, -(2 ** 29) - 1, 2 ** 29 + 1);
  const power = tf.pow(random.indices(shape, -6, 6), random.indices(shape, 0, 11));
  return [
    tf.add(a, b),
    tf.maximum(a, b),
    tf.floorDiv(a, b),
    tf.mod(a, b),
    tf.neg(a),
    tf.relu(a),
    tf.bitwiseAnd(a, b),
    clipped,
    power,
  ];
});

differential('logical operators', (random) => {
  const [a, b] = operands(random, 'bool');
  return [tf.logicalAnd(a, b), tf.logicalOr(a, b), tf.logicalNot(a), tf.logicalXor(a, b)];
});

differential('the LogicalXor kernel', (random, isReference) => {
  const [a, b] = operands(random, 'bool');
  return isReference ? tf.logicalXor(a, b) : run('LogicalXor', { a, b });
});

differential('casts', (random) => {
  const x = random.tensor(random.shape(), random.pick(DTYPES), true);
  return DTYPES.map((dtype) => tf.cast(x, dtype));
});

differential('where', (random) => {
  const shape = random.shape({ empty: false });
  const [a, b] = [shape, random.within(shape)].map((dims) => random.tensor(dims, random.pick(DTYPES), true));
  return tf.where(random.tensor(random.within(shape), 'bool'), a, b);
});

differential('addN', (random) => {
  const [shape, dtype] = [random.shape(), random.pick(DTYPES)];
  return tf.addN(random.list(random.int(1, 4), () => random.tensor(shape, dtype, true)));
});

differential('prelu broadcasts its slopes', (random) => tf.prelu(...operands(random, random.pick(DTYPES), true)));

differential('the gradient of elu', (random) => {
  const shape = random.shape();
  return run('EluGrad', { dy: random.tensor(shape), y: random.tensor(shape, 'float32', true) });
});

differential(
  'strings compare',
  (random) => {
    const [a, b] = operands(random, 'string');
    return [tf.equal, tf.notEqual, tf.less, tf.lessEqual, tf.greater, tf.greaterEqual].map((compare) => compare(a, b));
  },
  { rounds: 6 },
);

const complex = (random, shape) => tf.complex(random.tensor(shape), random.tensor(shape));

differential(
  'complex arithmetic',
  (random, isReference) => {
    const shape = random.shape({ minRank: 1, empty: false });
    const [a, small] = [complex(random, shape), random.within(shape)];
    // The cpu backend cannot add axes to a complex operand.
    const operand = (x) => (isReference ? tf.broadcastTo(x, shape) : x);
    const b = tf.complex(operand(random.tensor(small)), operand(random.tensor(small)));
    const cast = tf.cast(random.tensor(shape), 'complex64');
    return [
      tf.add(a, b),
      tf.sub(a, b),
      tf.mul(a, b),
      tf.mul(a, operand(tf.scalar(2))),
      tf.abs(a),
      tf.real(a),
      tf.imag(a),
      tf.onesLike(a),
      cast,
    ];
  },
  { rounds: 8 },
);

differential(
  'Fourier transforms of any length',
  (random) => {
    const shape = [random.int(1, 3), random.pick([2, 3, 7, 8, 12, 31, 64])];
    const x = complex(random, shape);
    return [tf.spectral.fft(x), tf.spectral.ifft(x), tf.spectral.rfft(tf.real(x)), tf.spectral.irfft(x)];
  },
  { rounds: 12, tolerance: 1e-4 },
);

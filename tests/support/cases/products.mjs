// Convolutions and matrix products, with every form of weights.
import { F32, KINDS, constant, graph, input, ints, node, quantized, single, tensor } from './define.mjs';

const scales = (count, unit) => Array.from({ length: count }, (_, channel) => unit * (1 + channel / 3));
const times = (factor, scale) => (Array.isArray(scale) ? scale.map((each) => factor * each) : factor * scale);

/** For each form, the types of the data, the weights, the bias and the output. The channels are `count` along `axis`. */
function forms(count, axis) {
  const byChannel = (dtype, unit) => quantized(dtype, scales(count, unit), 0, axis);
  const integer = (kind, weights, bias = 'int32') => {
    const [x, , y] = KINDS[kind];
    return [x, weights, quantized(bias, times(x.quant.scale, weights.quant.scale)), y];
  };
  return {
    float32: [F32, F32, F32, F32],
    int8: integer('int8', byChannel('int8', 0.002)),
    'int8 with one scale': integer('int8', quantized('int8', 0.003)),
    uint8: integer('uint8', quantized('uint8', 0.003, 131)),
    int16x8: integer('int16', byChannel('int8', 0.002), 'int64'),
    int4: integer('int8', byChannel('int4', 0.04)),
    hybrid: [F32, byChannel('int8', 0.002), F32, F32],
    'hybrid with one scale': [F32, quantized('int8', 0.003), F32, F32],
    'hybrid int4': [F32, byChannel('int4', 0.04), F32, F32],
  };
}

const biasOf = (type, count) => constant(type, [count], type.quant && { from: -4000, to: 4000 });

function product(
  title,
  kinds,
  [data, filter, axis],
  options,
  { bias = true, arrange = (operands) => operands, ...more } = {},
) {
  const count = filter.at(axis);
  return kinds.map((kind) => {
    const [x, weights, terms, y] = forms(count, axis)[kind];
    const operands = [input(x, data), constant(weights, filter), bias ? biasOf(terms, count) : null];
    return single(`${title}, ${kind}`, arrange(operands), y, options, more);
  });
}

const INTEGER = ['float32', 'int8', 'uint8'];
const ALL = [...INTEGER, 'int8 with one scale', 'int16x8', 'int4'];
const HYBRID = ['hybrid', 'hybrid with one scale'];
const STRIDED = { padding: 'SAME', stride_w: 2, stride_h: 3, activation: 'RELU' };
const DILATED = {
  padding: 'VALID',
  stride_w: 1,
  stride_h: 1,
  dilation_w: 3,
  dilation_h: 2,
  activation: 'RELU_N1_TO_1',
};
const VOLUME = { stride_d: 2, stride_w: 1, stride_h: 3, dilation_d: 1, dilation_w: 2, dilation_h: 1 };
const withShape = (...shape) => ({
  arrange: ([x, weights, bias]) => [ints(...shape), weights, x, ...(bias ? [bias] : [])],
});

/** Its weights come through the nodes that `make` gives. */
function computedWeights(name, make) {
  const nodes = make([4, 8]);
  const weights = nodes.at(-1).outputs[0];
  return { name, graph: graph([...nodes, node('FULLY_CONNECTED', [input(F32, [2, 8]), weights, null], F32)]) };
}

/** Four rows of blocks of 1 by 4, or of single values. */
const BLOCKS = {
  order: [0, 1, 2],
  blocks: [1],
  levels: [4, [Int32Array.of(0, 1, 1, 3, 4), Int32Array.of(1, 0, 1, 0)], 4],
};
const SINGLES = { order: [0, 1], levels: [4, [Uint8Array.of(0, 2, 2, 3, 5), Uint16Array.of(0, 7, 3, 1, 2)]] };
const sparse = (dtype, shape, sparsity, count) =>
  tensor(dtype, shape, {
    sparsity,
    fill: Array.from({ length: count }, (_, at) => (dtype === F32 ? at / 4 - 1.1 : 0x3800 + 99 * at)),
  });

function shuffled() {
  const values = Array.from({ length: 48 }, (_, at) => Math.sin(at));
  const [x, rows] = [input(F32, [1, 3]), values.map((_, at) => values[(at % 3) * 16 + Math.floor(at / 3)])];
  const like = graph([node('FULLY_CONNECTED', [x, constant(F32, [16, 3], rows), null], F32)]);
  return single(
    'FULLY_CONNECTED shuffled',
    [x, constant(F32, [16, 3], values), null],
    F32,
    { weights_format: 127 },
    { like },
  );
}

/** Whippet widens these weights, where LiteRT rounds the data to 8 bits. */
function widenedDepthwise() {
  const [x, weights, bias] = [
    input(F32, [1, 5, 5, 3]),
    constant(forms(3, 3).hybrid[1], [1, 3, 3, 3]),
    constant(F32, [3]),
  ];
  const real = tensor(F32, weights.shape);
  const like = graph([node('DEQUANTIZE', [weights], real), node('DEPTHWISE_CONV_2D', [x, real, bias], F32, STRIDED)]);
  return single('DEPTHWISE_CONV_2D, hybrid', [x, weights, bias], F32, STRIDED, { like });
}

function fusedTanh() {
  const [operands, sums] = [[input(F32, [2, 3]), constant(F32, [4, 3]), null], tensor(F32)];
  const like = graph([node('FULLY_CONNECTED', operands, sums), node('TANH', [sums], F32)]);
  return single('FULLY_CONNECTED with TANH', operands, F32, { activation: 'TANH' }, { like });
}

export default [
  product('CONV_2D strided', [...ALL, ...HYBRID], [[2, 5, 6, 3], [4, 3, 2, 3], 0], STRIDED),
  product('CONV_2D dilated', INTEGER, [[1, 7, 6, 3], [4, 3, 2, 3], 0], DILATED),
  product('CONV_2D in groups', ['float32', 'int8'], [[1, 4, 4, 6], [4, 2, 2, 3], 0], STRIDED),
  single(
    'CONV_2D with a filter that is an input',
    [input(F32, [1, 4, 4, 2]), input(F32, [3, 2, 2, 2]), input(F32, [3])],
    F32,
    STRIDED,
  ),
  product('DEPTHWISE_CONV_2D strided', ALL, [[2, 5, 6, 3], [1, 3, 2, 3], 3], { ...STRIDED, depth_multiplier: 1 }),
  product('DEPTHWISE_CONV_2D multiplied', INTEGER, [[1, 7, 6, 2], [1, 3, 2, 6], 3], {
    ...DILATED,
    depth_multiplier: 3,
  }),
  widenedDepthwise(),
  product(
    'TRANSPOSE_CONV SAME',
    [...INTEGER, 'int16x8'],
    [[1, 2, 3, 3], [2, 4, 3, 3], 0],
    STRIDED,
    withShape(1, 6, 5, 2),
  ),
  product(
    'TRANSPOSE_CONV VALID',
    INTEGER,
    [[2, 2, 2, 3], [2, 2, 3, 3], 0],
    { padding: 'VALID', stride_w: 2, stride_h: 1 },
    { ...withShape(2, 3, 5, 2), bias: false },
  ),
  product('FULLY_CONNECTED', [...ALL, ...HYBRID, 'hybrid int4'], [[2, 2, 10], [5, 20], 0], { activation: 'RELU6' }),
  product(
    'FULLY_CONNECTED that keeps dimensions',
    INTEGER,
    [[2, 2, 9], [5, 9], 0],
    { keep_num_dims: true },
    { bias: false },
  ),
  product('FULLY_CONNECTED asymmetric', HYBRID, [[3, 16], [5, 16], 0], { asymmetric: true }),
  shuffled(),
  fusedTanh(),
  single(
    'FULLY_CONNECTED sparse',
    [input(F32, [2, 8]), sparse(F32, [4, 8], BLOCKS, 16), constant(F32, [4])],
    F32,
    {},
    { kernels: 'optimized' },
  ),
  computedWeights('DENSIFY of blocks', (shape) => [
    node('DENSIFY', [sparse(F32, shape, BLOCKS, 16)], tensor(F32, shape)),
  ]),
  computedWeights('DENSIFY of float16', (shape) => {
    const dense = tensor('float16', shape);
    return [
      node('DENSIFY', [sparse('float16', shape, SINGLES, 5)], dense),
      node('DEQUANTIZE', [dense], tensor(F32, shape)),
    ];
  }),
  computedWeights('FULLY_CONNECTED with transposed weights', (shape) => [
    node('TRANSPOSE', [constant(F32, [8, 4]), ints(1, 0)], tensor(F32, shape)),
  ]),
  ['float32', 'int8', 'int16'].map((kind) => {
    const [a, b, y] = KINDS[kind];
    return [
      single(`BATCH_MATMUL broadcast, ${kind}`, [input(a, [2, 1, 3, 4]), input(b, [2, 4, 2])], y),
      single(`BATCH_MATMUL adj_x, ${kind}`, [input(a, [2, 4, 3]), constant(b, [4, 2])], y, { adj_x: true }),
      single(`BATCH_MATMUL adj_y, ${kind}`, [input(a, [3, 4]), constant(b, [2, 2, 4])], y, { adj_y: true }),
    ];
  }),
  [false, true].map((asymmetric) =>
    single(
      `BATCH_MATMUL hybrid ${asymmetric ? 'a' : ''}symmetric`,
      [input(F32, [2, 3, 8]), constant(quantized('int8', 0.01), [8, 4])],
      F32,
      { asymmetric },
    ),
  ),
  single('CONV_3D SAME', [input(F32, [2, 4, 4, 3, 2]), constant(F32, [3, 2, 2, 2, 2]), constant(F32, [2])], F32, {
    ...VOLUME,
    padding: 'SAME',
    activation: 'RELU',
  }),
  single('CONV_3D VALID', [input(F32, [1, 6, 6, 3, 2]), constant(F32, [2, 2, 2, 2, 3])], F32, {
    ...VOLUME,
    padding: 'VALID',
    dilation_d: 3,
    dilation_h: 2,
  }),
  single(
    'CONV_3D_TRANSPOSE SAME',
    [ints(1, 4, 5, 3, 2), constant(F32, [3, 3, 2, 2, 3]), input(F32, [1, 2, 2, 3, 3]), constant(F32, [2])],
    F32,
    { ...VOLUME, padding: 'SAME', activation: 'RELU6' },
  ),
  single(
    'CONV_3D_TRANSPOSE VALID',
    [ints(2, 5, 2, 4, 1), constant(F32, [2, 2, 2, 1, 2]), input(F32, [2, 2, 1, 2, 2])],
    F32,
    { ...VOLUME, padding: 'VALID', dilation_d: 2 },
  ),
];

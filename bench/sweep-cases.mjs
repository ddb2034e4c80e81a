// One-node models of realistic sizes, by family: each operator, in each type, along each axis.
import {
  F32,
  KINDS,
  constant,
  each,
  input,
  ints,
  pairs,
  quantized,
  single,
  variable,
} from '../tests/support/cases/define.mjs';

const IMAGE = [1, 56, 56, 32];
const AXES = [1, 2, 3];
const FLOATS = 'float32 int8 uint8 int16';
const NUMBERS = `${FLOATS} int32 int64`;
const POSITIVE = { from: 1, to: 3 };

/** `make(op, a, b, output)` gives the cases of one operator in one kind of type. */
const all = (ops, kinds, make) => ops.split(' ').flatMap((op) => each(kinds, (...types) => make(op, ...types)));
const alongAxes = (op, make) => AXES.map((axis) => single(`${op} along ${axis}`, ...make(axis)));
const resized = (axis, len) => IMAGE.with(axis, len);

const unary = (op, x, _, y) => single(op, [input(x, IMAGE, POSITIVE)], y);

/** `types(a, b, output)` gives those of the second operand and of the output. */
const binary =
  (types) =>
  (op, ...given) => {
    const [second, output] = types(...given);
    const shapes = { '': IMAGE, ' by channel': [32], ' by pixel': [1, 56, 56, 1], ' by one': [] };
    return Object.entries(shapes).map(([title, shape]) =>
      single(op + title, [input(given[0], IMAGE), input(second, shape, POSITIVE)], output),
    );
  };
const arithmetic = binary((_, b, y) => [b, y]);
const sameScale = binary((a) => [a, a]);
const reduction = (rescales) => (op, x, _, y) =>
  alongAxes(op, (axis) => [[input(x, IMAGE), ints(axis)], rescales ? y : x]);

const SAME = { padding: 'SAME', stride_w: 1, stride_h: 1 };
const pool = (op, x) =>
  [1, 2].map((stride) =>
    single(`${op} with stride ${stride}`, [input(x, IMAGE)], x, {
      ...SAME,
      stride_w: stride,
      stride_h: stride,
      filter_width: 3,
      filter_height: 3,
    }),
  );

/** With `depth` multiply-adds for each output. */
function product(title, data, filter, depth, options, arrange = (operands) => operands) {
  const count = title.startsWith('DEPTHWISE') ? filter.at(-1) : filter[0];
  return each('float32 int8 uint8 int16', (x, _, y, kind) => {
    const weights = kind === F32 ? F32 : kind === 'uint8' ? quantized('uint8', 0.003, 131) : quantized('int8', 0.003);
    const bias = kind === F32 ? F32 : quantized(kind === 'int16' ? 'int64' : 'int32', x.quant.scale * 0.003);
    return single(title, arrange([input(x, data), constant(weights, filter), constant(bias, [count])]), y, options, {
      depth,
    });
  });
}

function lstm(cells) {
  const gates = (...shape) => Array.from({ length: 4 }, () => constant(F32, shape, { from: -0.1, to: 0.1 }));
  const weights = [...gates(cells, cells), ...gates(cells, cells), null, null, null, ...gates(cells), null, null];
  const inputs = [input(F32, [1, 100, cells]), ...weights, variable(F32, [1, cells]), variable(F32, [1, cells])];
  return single(
    `UNIDIRECTIONAL_SEQUENCE_LSTM of ${cells}, float32`,
    inputs,
    F32,
    { activation: 'TANH' },
    { depth: 8 * cells },
  );
}

const DILATED = { ...SAME, dilation_w: 2, dilation_h: 2 };
const CASTS = ['float32', 'int32', 'int64', 'int16', 'uint8', 'bool'];

/** A family's operators do about the same work, so each is compared with the fastest in its type. */
export const FAMILIES = {
  arithmetic: () => [
    all('ADD SUB MUL SQUARED_DIFFERENCE DIV PRELU', NUMBERS, arithmetic),
    all('MAXIMUM MINIMUM', NUMBERS, sameScale),
    all(
      'LESS EQUAL GREATER_EQUAL',
      NUMBERS,
      binary((a) => [a, 'bool']),
    ),
    all('FLOOR_DIV FLOOR_MOD', 'float32 int32', sameScale),
    all('LOGICAL_AND LOGICAL_OR EQUAL', 'bool', sameScale),
    all('SELECT_V2', NUMBERS, (op, x) => single(op, [input('bool', IMAGE), input(x, IMAGE), input(x, IMAGE)], x)),
    all('RELU RELU6 ABS NEG SQUARE SIGN FLOOR CEIL ROUND LEAKY_RELU HARD_SWISH', NUMBERS, unary),
    all('LOGICAL_NOT', 'bool', unary),
  ],
  functions: () => [
    all('EXP LOG LOGISTIC TANH GELU ELU SIN COS SQRT RSQRT', FLOATS, unary),
    all('POW ATAN2', 'float32', (op) => single(op, [input(F32, IMAGE, POSITIVE), input(F32, IMAGE)], F32)),
    all('SOFTMAX LOG_SOFTMAX L2_NORMALIZATION', 'float32', (op) =>
      [32, 1024].map((len) =>
        single(`${op} of ${len}`, [input(F32, [100_352 / len, len])], F32, op === 'SOFTMAX' ? { beta: 1 } : {}),
      ),
    ),
  ],
  conversions: () => [
    CASTS.flatMap((from) =>
      CASTS.filter((to) => to !== from).map((to) =>
        single(`CAST from ${from} to ${to}, any`, [input(from, IMAGE)], to),
      ),
    ),
    ['int8', 'uint8', 'int16'].flatMap((kind) => [
      single(`QUANTIZE to ${kind}, any`, [input(F32, IMAGE)], KINDS[kind][0]),
      single(`QUANTIZE within ${kind}, any`, [input(KINDS[kind][0], IMAGE)], KINDS[kind][1]),
      single(`DEQUANTIZE from ${kind}, any`, [input(KINDS[kind][0], IMAGE)], F32),
    ]),
  ],
  reductions: () => [
    all('SUM MEAN REDUCE_PROD', NUMBERS, reduction(true)),
    all('REDUCE_MAX REDUCE_MIN', NUMBERS, reduction(false)),
    all('REDUCE_ANY REDUCE_ALL', 'bool', reduction(false)),
    all('ARG_MAX', NUMBERS, (op, x) =>
      alongAxes(op, (axis) => [[input(x, IMAGE), ints(axis)], 'int32', { output_type: 2 }]),
    ),
    all('CUMSUM', 'float32 int32 int64', reduction(false)),
  ],
  windows: () => [
    all('MAX_POOL_2D AVERAGE_POOL_2D', FLOATS, pool),
    all('RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR', FLOATS, (op, x) => single(op, [input(x, IMAGE), ints(112, 112)], x)),
  ],
  movement: () => [
    all('CONCATENATION', NUMBERS, (op, x) =>
      alongAxes(op, (axis) => [[input(x, IMAGE), input(x, IMAGE)], x, { axis }]),
    ),
    all('SLICE', NUMBERS, (op, x) =>
      alongAxes(op, (axis) => [[input(x, IMAGE), ints(...[0, 0, 0, 0].with(axis, 1)), ints(...resized(axis, 30))], x]),
    ),
    all('PAD', NUMBERS, (op, x) =>
      alongAxes(op, (axis) => [[input(x, IMAGE), pairs(...IMAGE.map((_, at) => (at === axis ? [2, 2] : [0, 0])))], x]),
    ),
    all('GATHER', NUMBERS, (op, x) =>
      alongAxes(op, (axis) => [[input(x, IMAGE), constant('int32', [32], { from: 0, to: 31 })], x, { axis }]),
    ),
    all('REVERSE_V2', NUMBERS, reduction(false)),
    all('TRANSPOSE', NUMBERS, (op, x) =>
      [
        [0, 3, 1, 2],
        [0, 2, 1, 3],
      ].map((order) => single(`${op} to ${order.join('')}`, [input(x, IMAGE), ints(...order)], x)),
    ),
    all('DEPTH_TO_SPACE SPACE_TO_DEPTH', NUMBERS, (op, x) => single(op, [input(x, IMAGE)], x, { block_size: 2 })),
  ],
  products: () => [
    product('CONV_2D pointwise', IMAGE, [64, 1, 1, 32], 32, SAME),
    product('CONV_2D with stride 2', IMAGE, [64, 3, 3, 32], 288, { ...SAME, stride_w: 2, stride_h: 2 }),
    product('CONV_2D dilated', IMAGE, [32, 3, 3, 32], 288, DILATED),
    product('CONV_2D on 3 channels', [1, 112, 112, 3], [16, 3, 3, 3], 27, SAME),
    product('CONV_2D in 4 groups', IMAGE, [32, 3, 3, 8], 72, SAME),
    product('CONV_2D in 8 groups', IMAGE, [32, 3, 3, 4], 36, SAME),
    product(
      'TRANSPOSE_CONV',
      IMAGE,
      [16, 2, 2, 32],
      32,
      { ...SAME, stride_w: 2, stride_h: 2 },
      ([x, weights, bias]) => [ints(1, 112, 112, 16), weights, x, bias],
    ),
    product('FULLY_CONNECTED', [64, 384], [384, 384], 384),
    product('FULLY_CONNECTED of one row', [1, 384], [384, 384], 384),
    [64, 256].map(lstm),
  ],
  depthwise: () => [
    product('DEPTHWISE_CONV_2D', IMAGE, [1, 3, 3, 32], 9, { ...SAME, depth_multiplier: 1 }),
    product('DEPTHWISE_CONV_2D of 5 by 5', IMAGE, [1, 5, 5, 32], 25, { ...SAME, depth_multiplier: 1 }),
    product('DEPTHWISE_CONV_2D dilated', IMAGE, [1, 3, 3, 32], 9, { ...DILATED, depth_multiplier: 1 }),
    product('DEPTHWISE_CONV_2D with stride 2', IMAGE, [1, 3, 3, 32], 9, {
      ...SAME,
      stride_w: 2,
      stride_h: 2,
      depth_multiplier: 1,
    }),
    product('DEPTHWISE_CONV_2D times 2', IMAGE, [1, 3, 3, 64], 9, { ...SAME, depth_multiplier: 2 }),
    product('DEPTHWISE_CONV_2D times 8', [1, 56, 56, 3], [1, 3, 3, 24], 9, { ...SAME, depth_multiplier: 8 }),
  ],
};

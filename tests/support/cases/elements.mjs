// Functions of each element, and changes of type.
import { F32, constant, each, graph, input, ints, node, quantized, single, tensor } from './define.mjs';

const SHAPE = [2, 3, 3];
const POSITIVE = { float32: { from: 0.1, to: 4 }, int8: { from: 1 }, uint8: { from: 130 }, int16: { from: 3000 } };
/** LiteRT fixes the scale of these outputs. */
export const UNIT = {
  int8: quantized('int8', 1 / 256, -128),
  uint8: quantized('uint8', 1 / 256),
  int16: quantized('int16', 2 ** -15),
};
export const SIGNED_UNIT = {
  int8: quantized('int8', 1 / 128),
  uint8: quantized('uint8', 1 / 128, 128),
  int16: UNIT.int16,
};

const unary = (ops, kinds, { values = {}, outputs = {}, options, more } = {}) =>
  ops
    .split(' ')
    .map((op) =>
      each(kinds, (x, _, y, kind) => single(op, [input(x, SHAPE, values[kind])], outputs[kind] ?? y, options, more)),
    );

const binary = (ops, kinds, { output, divisors = {} } = {}) =>
  ops
    .split(' ')
    .map((op) =>
      each(kinds, (a, b, y, kind) => single(op, [input(a, [2, 1, 3]), input(b, [3, 1], divisors[kind])], output ?? y)),
    );

const NONZERO = { float32: { from: 0.5 }, int32: [3, -7, 2], int8: { from: 60 }, uint8: { from: 200 } };
const SMALL = { from: -2, to: 2 };
const EXP = [-1.3, -1, -0.3, 0, 0.1, 0.5, 1, 1.1];

/** The Exp of `EXP`, for real ranges as a converter would find them. */
function quantizedExp(name, dtype, [inputScale, inputZero], output) {
  const stored = EXP.map((real) => Math.round(real / inputScale) + inputZero);
  return single(
    `EXP ${name}`,
    [input(quantized(dtype, inputScale, inputZero), [1, 2, 2, 2], stored)],
    quantized(dtype, ...output),
  );
}

function halfPrecision() {
  const [x, y, wide, sum] = [input('float16', SHAPE), input('float16', SHAPE), [tensor(F32), tensor(F32)], tensor(F32)];
  const like = graph([
    node('CAST', [x], wide[0]),
    node('CAST', [y], wide[1]),
    node('ADD', wide, sum),
    node('CAST', [sum], 'float16'),
  ]);
  return single('ADD of float16', [x, y], 'float16', {}, { like });
}

const PER_ROW = quantized('int8', [0.02, 0.5], [3, -9]);

export default [
  unary('ABS RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1 HARD_SWISH ELU GELU EXP', 'float32 int8'),
  unary('RELU RELU6 RELU_N1_TO_1 HARD_SWISH GELU', 'uint8'),
  unary('ABS RELU RELU6 EXP', 'int16'),
  unary('ABS NEG SIGN', 'int32'),
  unary('CEIL FLOOR ROUND NEG SIGN SQUARE SIN COS', 'float32'),
  unary('LOG RSQRT', 'float32 int8', { values: POSITIVE }),
  unary('SQRT', 'float32 int8', { values: POSITIVE }),
  unary('LOG', 'int16', { values: POSITIVE }),
  unary('LOGISTIC', 'float32 int8 uint8', { outputs: UNIT }),
  unary('TANH', 'float32 int8 uint8', { outputs: SIGNED_UNIT }),
  unary('LEAKY_RELU', 'float32 int8 uint8 int16', { options: { alpha: 0.3 } }),
  unary('LOGICAL_NOT', 'bool'),
  single('GELU by tanh', [input(F32, SHAPE)], F32, { approximate: true }),
  single('ROUND of ties', [input(F32, [4], [0.5, 1.5, -2.5, 3.5])], F32),
  single('EXP at its ends', [input(F32, [7], [0, 1, -1, 100, -100, 0.01, -0.01])], F32),
  quantizedExp('symmetric int8', 'int8', [1.3 / 128, 0], [3.01 / 128, 0]),
  quantizedExp('asymmetric int8', 'int8', [2.4 / 255, 10], [3.01 / 255, -128]),
  quantizedExp('symmetric int16', 'int16', [1.3 / 32768, 0], [3.01 / 32768, 0]),

  binary('ADD SUB MUL', 'float32 int32 int64 int8 uint8 int16'),
  binary('DIV', 'float32 int32 uint8', { divisors: NONZERO }),
  binary('FLOOR_DIV FLOOR_MOD', 'float32 int32', { divisors: NONZERO }),
  binary('SQUARED_DIFFERENCE', 'float32 int32 int8'),
  binary('LOGICAL_AND LOGICAL_OR', 'bool'),
  binary('BITWISE_XOR', 'int32'),
  binary('LESS LESS_EQUAL GREATER GREATER_EQUAL EQUAL NOT_EQUAL', 'float32 int8 uint8', { output: 'bool' }),
  ['LESS', 'LESS_EQUAL', 'GREATER', 'GREATER_EQUAL', 'EQUAL', 'NOT_EQUAL'].map((op) =>
    each('int32 int64', (x) => single(op, [input(x, SHAPE, SMALL), input(x, [3], SMALL)], 'bool')),
  ),
  ['MAXIMUM', 'MINIMUM'].map((op) =>
    each('float32 int32 int8 uint8 int16', (x) => single(op, [input(x, SHAPE), input(x, [3])], x)),
  ),
  ['ADD', 'SUB', 'MUL', 'DIV'].map((op) =>
    ['RELU', 'RELU6', 'RELU_N1_TO_1'].map((activation) =>
      each(op === 'DIV' ? 'float32' : 'float32 int8', (a, b, y) =>
        single(`${op} with ${activation}`, [input(a, SHAPE), constant(b, SHAPE)], y, { activation }),
      ),
    ),
  ),
  ['ADD', 'MULTIPLY', 'MAXIMUM', 'MINIMUM'].map((op) =>
    single(`STABLEHLO_${op}`, [input(F32, SHAPE), input(F32, SHAPE)], F32),
  ),
  single('STABLEHLO_AND', [input('int32', SHAPE), input('int32', SHAPE)], 'int32'),
  single('STABLEHLO_SHIFT_LEFT', [input('int32', SHAPE), input('int32', SHAPE, { from: 0 })], 'int32'),
  single('RIGHT_SHIFT', [input('int32', SHAPE), input('int32', [3], [0, 1, 3])], 'int32'),
  single('POW', [input(F32, SHAPE, POSITIVE.float32), input(F32, [3])], F32),
  single('POW of integers', [input('int32', SHAPE), ints(0, 2, 3)], 'int32'),
  single('ATAN2', [input(F32, SHAPE), input(F32, SHAPE)], F32),
  single('MUL of complex numbers', [input('complex64', [3]), input('complex64', [3])], 'complex64'),
  halfPrecision(),
  each('float32 int32', (x) => single('ADD_N', [input(x, SHAPE), input(x, SHAPE), input(x, SHAPE)], x)),
  each('float32 int8 uint8', (x, slopes, y) =>
    single('PRELU', [input(x, [1, 2, 3, 3]), constant(slopes, [1, 1, 3])], y),
  ),
  each('float32 int8 bool', (x) => [
    single('SELECT', [input('bool', SHAPE), input(x, SHAPE), input(x, SHAPE)], x),
    single('SELECT by rows', [input('bool', [2], [0, 1]), input(x, [2, 2]), input(x, [2, 2])], x),
    single('SELECT_V2', [input('bool', [3], [0, 1, 1]), input(x, SHAPE), input(x, [3, 1])], x),
  ]),

  single('CAST beyond the range', [input(F32, [5], [1e10, -1e10, NaN, -2.7, 2.7])], 'int32'),
  single('CAST of integers that wrap', [input('int32', [3], [300, -300, 127])], 'int8'),
  single('CAST to float16', [input(F32, SHAPE)], 'float16'),
  single('CAST of int4', [constant('int4', [5])], F32),
  single('CAST to complex64', [input(F32, [3])], 'complex64'),
  each('int8 uint8 int16', (x, other) => [
    single('DEQUANTIZE', [input(x, SHAPE)], F32),
    single('QUANTIZE', [input(F32, SHAPE)], x),
    single('QUANTIZE again', [input(x, SHAPE)], other),
  ]),
  single('QUANTIZE from uint8 to int8', [input(quantized('uint8', 0.5, 3), SHAPE)], quantized('int8', 0.5, -125)),
  single('QUANTIZE by channel', [input(F32, SHAPE)], tensor(PER_ROW, SHAPE)),
  single('DEQUANTIZE by channel', [constant(PER_ROW, SHAPE)], F32),
  single('DEQUANTIZE of float16', [constant('float16', SHAPE)], F32),
  single('DEQUANTIZE of int4', [constant(quantized('int4', 0.25), [3, 3])], F32),
  single('FAKE_QUANT', [input(F32, SHAPE)], F32, { min: -0.9, max: 1.3, num_bits: 4 }),
  single(
    'FAKE_QUANT narrow',
    [input(F32, [4], [-3, -0.4, 0.6, 3])],
    F32,
    { min: -1, max: 1, num_bits: 2, narrow_range: true },
    { expected: [{ shape: [4], values: [-1, 0, 1, 1] }] },
  ),
  single('BITCAST', [input(F32, [3])], 'int32'),
  single('BITCAST to narrower', [input('uint32', [3])], 'uint16'),
  single('BITCAST to wider', [input('int8', [2, 4])], 'int32'),
  ['REAL', 'IMAG', 'COMPLEX_ABS'].map((op) => single(op, [input('complex64', [2, 3])], F32)),
  single('RFFT2D', [input(F32, [2, 3, 9]), ints(4, 8)], 'complex64'),
  single('RFFT2D of rows', [input(F32, [2, 1, 6]), ints(1, 8)], 'complex64'),
];

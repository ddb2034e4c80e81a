// Pooling, resizing, and what works along axes.
import { F32, each, input, ints, one, quantized, single } from './define.mjs';
import { SIGNED_UNIT, UNIT } from './elements.mjs';

const IMAGE = [1, 5, 7, 2];
const WINDOW = { stride_w: 3, stride_h: 2, filter_width: 2, filter_height: 3 };
const LOGS = { int8: quantized('int8', 1 / 16, 127), uint8: quantized('uint8', 1 / 16, 255) };

const pools = (op, kinds) =>
  each(kinds, (x) => [
    single(`${op} SAME`, [input(x, IMAGE)], x, { ...WINDOW, padding: 'SAME' }),
    single(`${op} VALID with an activation`, [input(x, IMAGE)], x, {
      ...WINDOW,
      padding: 'VALID',
      activation: 'RELU_N1_TO_1',
    }),
  ]);

const resizes = (op, kinds) =>
  each(kinds, (x) =>
    [undefined, 'align_corners', 'half_pixel_centers'].map((mode) =>
      single(`${op} ${mode ?? 'plain'}`, [input(x, [1, 3, 7, 1]), ints(5, 4)], x, mode && { [mode]: true }),
    ),
  );

const reductions = (op, kinds, rescales, values) =>
  each(kinds, (x, _, y, kind) => [
    single(op, [input(x, [2, 3, 2, 3], values?.[kind]), ints(1, 2)], rescales ? y : x),
    single(`${op} that keeps its axes`, [input(x, [2, 3, 2], values?.[kind]), ints(-1, 0, 2)], rescales ? y : x, {
      keep_dims: true,
    }),
  ]);

export default [
  pools('AVERAGE_POOL_2D', 'float32 int8 uint8 int16'),
  pools('MAX_POOL_2D', 'float32 int8 uint8 int16'),
  pools('L2_POOL_2D', 'float32'),
  resizes('RESIZE_BILINEAR', 'float32 int8 uint8'),
  resizes('RESIZE_NEAREST_NEIGHBOR', 'float32 int8'),
  reductions('MEAN', 'float32 int32 int8 uint8 int16', true),
  reductions('SUM', 'float32 int64 int8 uint8', true),
  reductions('REDUCE_PROD', 'float32 int32', true),
  reductions('REDUCE_MAX', 'float32 int8 uint8'),
  reductions('REDUCE_MIN', 'float32 int32 int16'),
  reductions('REDUCE_ANY', 'bool', false, { bool: { from: 0, to: 0.2 } }),
  reductions('REDUCE_ALL', 'bool', false, { bool: { from: 0.8, to: 1 } }),
  single('MEAN over axes that are an input', [input(F32, [2, 3, 4]), input('int32', [2], [0, 2])], F32),
  single('SUM over no axes', [input(F32, [2, 3]), ints()], F32),
  ['ARG_MAX', 'ARG_MIN'].map((op) =>
    each('float32 int32 int8 uint8', (x) => [
      single(op, [input(x, [2, 5, 3]), ints(1)], 'int32', { output_type: 'int32' }),
      single(`${op} as int64`, [input(x, [3, 5]), one('int32', -1)], 'int64', { output_type: 'int64' }),
    ]),
  ),
  [{}, { exclusive: true }, { reverse: true }].map((options) =>
    each('float32 int64', (x) =>
      single(`CUMSUM ${Object.keys(options)}`.trim(), [input(x, [3, 4]), one('int32', -2)], x, options),
    ),
  ),
  each('float32 int8 uint8', (x, _, y, kind) => [
    single('SOFTMAX', [input(x, [3, 5])], UNIT[kind] ?? y, { beta: 1.7 }),
    single('LOG_SOFTMAX', [input(x, [3, 5])], LOGS[kind] ?? y),
    single('L2_NORMALIZATION', [input(x, [1, 1, 3, 5])], SIGNED_UNIT[kind] ?? y),
  ]),
  single(
    'L2_NORMALIZATION with RELU',
    [input(F32, [1, 2], [-3, 4])],
    F32,
    { activation: 'RELU' },
    { expected: [{ shape: [1, 2], values: [0, 0.8] }] },
  ),
  single(
    'LOCAL_RESPONSE_NORMALIZATION',
    [input(F32, [1, 1, 2, 7])],
    F32,
    { radius: 2, bias: 1.5, alpha: 0.7, beta: 0.6 },
    { kernels: 'optimized' },
  ),
];

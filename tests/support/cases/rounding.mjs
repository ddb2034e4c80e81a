// Quantized operators on enough values to meet the places where LiteRT's fixed-point arithmetic strays.
import { constant, each, input, ints, quantized, single } from './define.mjs';
import { SIGNED_UNIT, UNIT } from './elements.mjs';

const ROWS = [12, 8];
const WIDE = quantized('int16', 0.00031);

export default [
  each('int16', (x, _, y) => [
    single('LOGISTIC', [input(WIDE, ROWS)], UNIT.int16),
    // Whippet computes the function, and LiteRT's table is that far from it.
    single('TANH', [input(x, ROWS)], SIGNED_UNIT.int16, {}, { steps: 2 }),
    single('GELU', [input(WIDE, ROWS)], y),
    single('RSQRT', [input(x, ROWS, { from: 1, to: 9000 })], y),
    single('LOG near zero', [input(x, ROWS, { from: 1, to: 400 })], y),
    single('SOFTMAX', [input(WIDE, ROWS)], UNIT.int16, { beta: 1 }),
    single('SOFTMAX of a long row', [input(x, [1, 96])], UNIT.int16, { beta: 1.7 }),
    single('PRELU', [input(x, ROWS), constant(quantized('int8', 0.01), [8])], y),
    single('QUANTIZE to int32', [input(x, ROWS)], quantized('int32', 1.7e-8)),
  ]),
  each('int8', (x) => single('SOFTMAX to int16', [input(x, ROWS)], quantized('int16', 2 ** -16, -32768), { beta: 1 })),
  each('int8 int16', (x) =>
    [undefined, 'align_corners', 'half_pixel_centers'].map((mode) =>
      single(
        `RESIZE_BILINEAR of a long row, ${mode ?? 'plain'}`,
        [input(x, [1, 2, 13, 1]), ints(3, 47)],
        x,
        mode && { [mode]: true },
      ),
    ),
  ),
];

// Operators that move elements, or deal in shapes.
import { F32, constant, each, graph, input, ints, node, one, pairs, single, tensor } from './define.mjs';

const MOVED = 'float32 int8 uint8';
const BOX = [2, 3, 4];

const strided = (title, begin, end, strides, options, kinds = 'float32') =>
  each(kinds, (x) =>
    single(`STRIDED_SLICE ${title}`, [input(x, BOX), ints(...begin), ints(...end), ints(...strides)], x, options),
  );

/** Flattens all but the first axis, as converters do it for a batch of any size. */
function dynamicFlatten() {
  const x = { ...input(F32, [-1, 2, 3]), given: [4, 2, 3] };
  const [shape, batch, target] = [tensor('int32', [3]), tensor('int32'), tensor('int32', [2])];
  const nodes = [
    node('SHAPE', [x], shape, { out_type: 'int32' }),
    node('STRIDED_SLICE', [shape, ints(0), ints(1), ints(1)], batch, { shrink_axis_mask: 1 }),
    node('PACK', [batch, one('int32', 6)], target, { values_count: 2 }),
    node('RESHAPE', [x, target], F32),
  ];
  return { name: 'RESHAPE by shape arithmetic', graph: graph(nodes) };
}

export default [
  each(MOVED, (x) => [
    single('RESHAPE', [input(x, BOX), ints(4, -1)], x),
    single('SQUEEZE', [input(x, [1, 2, 1, 3, 1])], x, { squeeze_dims: [0, -1] }),
    single('TRANSPOSE', [input(x, BOX), ints(2, 0, 1)], x),
    single('SLICE', [input(x, BOX), ints(1, 0, 1), ints(1, -1, 2)], x),
    single('REVERSE_V2', [input(x, BOX), ints(1)], x),
    single('SPLIT', [one('int32', -1), input(x, BOX)], [x, x], { num_splits: 2 }),
    single('SPLIT_V', [input(x, BOX), ints(1, -1, 1), one('int32', 2)], [x, x, x], { num_splits: 3 }),
    single('UNPACK', [input(x, BOX)], [x, x, x], { num: 3, axis: 1 }),
    single('PACK', [input(x, [2, 3]), input(x, [2, 3])], x, { values_count: 2, axis: -2 }),
    single('CONCATENATION', [input(x, [2, 1, 2]), constant(x, [2, 3, 2])], x, { axis: -2 }),
    single('PAD', [input(x, [1, 2, 2, 1]), pairs([0, 0], [1, 2], [0, 1], [1, 0])], x),
    single('PADV2', [input(x, [2, 2]), pairs([1, 0], [1, 2]), constant(x, [1])], x),
    single('MIRROR_PAD', [input(x, [3, 3]), pairs([2, 0], [1, 2])], x, { mode: 'REFLECT' }),
    single('TILE', [input(x, [2, 3]), ints(2, 2)], x),
    single('DEPTH_TO_SPACE', [input(x, [1, 2, 1, 18])], x, { block_size: 3 }),
    single('SPACE_TO_DEPTH', [input(x, [1, 4, 2, 3])], x, { block_size: 2 }),
    single('SPACE_TO_BATCH_ND', [input(x, [2, 3, 4, 1]), ints(2, 3), pairs([1, 0], [0, 2])], x),
    single('BATCH_TO_SPACE_ND', [input(x, [12, 2, 2, 1]), ints(2, 3), pairs([1, 0], [0, 2])], x),
  ]),
  single('RESHAPE by its options', [input(F32, BOX)], F32, { new_shape: [-1, 2, 2] }),
  single('RESHAPE to a scalar, the old way', [input(F32, [1])], F32, { new_shape: [0] }),
  single('RESHAPE by an input', [input(F32, BOX), input('int32', [2], [3, 8])], F32),
  single('RESHAPE of nothing', [input(F32, [0, 4]), ints(-1, 2)], F32),
  dynamicFlatten(),
  single('SQUEEZE of every axis', [input(F32, [1, 2, 1])], F32),
  single('EXPAND_DIMS', [input(F32, [2, 3]), one('int32', -2)], F32),
  single('TRANSPOSE by negative axes', [input('int64', [2, 1, 2, 1, 3]), ints(-1, 3, 0, 1, -3)], 'int64'),
  single('SLICE from an input', [input(F32, BOX), input('int32', [3], [1, 1, 2]), ints(1, 2, 2)], F32),
  single('SLICE of a size that is an input', [input(F32, BOX), ints(0, 1, 1), input('int32', [3], [-1, 1, 2])], F32),
  strided('plain', [0, -3, 1], [2, 9, -1], [1, 2, 1], {}, MOVED),
  strided('backward', [1, -1, 9], [-9, 0, 0], [-1, -1, -2], {}),
  strided('begin_mask', [1, 1, 1], [2, 3, -9], [1, 1, -1], { begin_mask: 6 }, MOVED),
  strided('end_mask', [0, 1, 2], [1, 2, 1], [1, 1, -1], { end_mask: 5 }, MOVED),
  strided('ellipsis_mask', [0, 1], [0, 3], [1, 1], { ellipsis_mask: 1 }, MOVED),
  strided('new_axis_mask', [1, 0, 1], [2, 0, 3], [1, 1, 1], { new_axis_mask: 2 }, MOVED),
  strided('shrink_axis_mask', [-1, 0, 2], [0, 3, 3], [1, 1, 1], { shrink_axis_mask: 5 }, MOVED),
  strided('with all masks', [1, 0, 0, 1], [2, 0, 0, 0], [1, 1, 1, 2], {
    shrink_axis_mask: 1,
    ellipsis_mask: 2,
    new_axis_mask: 4,
    begin_mask: 8,
    end_mask: 8,
  }),
  strided('offset', [1, 1, 1], [1, 2, 2], [1, 1, 1], { offset: true }),
  strided('to nothing', [1], [1], [1], {}),
  single('REVERSE_V2 of two axes', [input('int32', BOX), ints(1, 2)], 'int32'),
  each('uint8', (a, b, y) =>
    single('CONCATENATION that rescales', [input(a, [2, 2]), input(b, [2, 3])], y, { axis: 1 }),
  ),
  single(
    'CONCATENATION of many',
    Array.from({ length: 30 }, () => input(F32, [1])),
    F32,
  ),
  single(
    'CONCATENATION with RELU',
    [input(F32, [1], [-1]), input(F32, [1], [2])],
    F32,
    { activation: 'RELU' },
    { expected: [{ shape: [2], values: [0, 2] }] },
  ),
  single('MIRROR_PAD symmetric', [input(F32, [2, 3]), pairs([2, 1], [0, 3])], F32, { mode: 'SYMMETRIC' }),
  single('SPACE_TO_BATCH_ND of a sequence', [input(F32, [1, 5, 2]), ints(3), pairs([0, 1])], F32),
  single('BATCH_TO_SPACE_ND of a sequence', [input(F32, [3, 2, 2]), ints(3), pairs([0, 1])], F32),
  single('DILATE', [input(F32, [2, 3]), ints(3, 2), one(F32, 7)], F32),
  single('STABLEHLO_PAD', [input(F32, [2, 3]), one(F32, 7)], F32, {
    edge_padding_low: [1, -1],
    edge_padding_high: [0, 2],
    interior_padding: [1, 2],
  }),
  single('DYNAMIC_UPDATE_SLICE', [input(F32, [3, 4]), input(F32, [2, 2]), input('int32', [2], [5, 1])], F32),
  single('BROADCAST_TO', [input(F32, [3, 1]), ints(2, 3, 2)], F32),
  single('BROADCAST_ARGS', [ints(3, 1), input('int32', [3], [2, 1, 5])], 'int32'),
  single('SHAPE', [input(F32, BOX)], 'int64', { out_type: 'int64' }),
  single('RANK', [input(F32, BOX)], 'int32'),
  each('float32 int64', (x) => [
    single('FILL', [ints(2, 3), input(x, [])], x),
    single('ZEROS_LIKE', [input(x, [2, 2])], x),
  ]),
  single('RANGE', [one('int32', 10), input('int32', [], [-3]), one('int32', -4)], 'int32'),
  single('RANGE of floats', [one(F32, 0), one(F32, 0.9), one(F32, 0.3)], F32),
  single('MATRIX_DIAG', [input(F32, [2, 3])], F32),
  single('MATRIX_SET_DIAG wide', [input(F32, BOX), input(F32, [2, 3])], F32),
  single('MATRIX_SET_DIAG tall', [input('int32', [4, 2]), input('int32', [2])], 'int32'),
];

// Operators that pick, place or find by index.
import { F32, constant, each, graph, input, ints, node, one, quantized, single, tensor } from './define.mjs';

const PICKS = [1, 2, 3, 0, 1, 4, 2, 3, 1];
const BOXES = [0, 0, 1, 1, 0, 0.1, 1, 1.1, 0, -0.1, 1, 0.9, 0, 10, 1, 11, 0, 10.1, 1, 11.1, 0, 100, 1, 101];
const suppression = (iou) => [
  input(F32, [6, 4], BOXES),
  input(F32, [6], [0.9, 0.75, 0.6, 0.95, 0.5, 0.3]),
  one('int32', 5),
  one(F32, iou),
  one(F32, 0.2),
];

/** Floats are truncated. LiteRT has no such indices. */
function floatIndices(type, values) {
  const [x, indices, whole] = [input('float16', [1, 1, 5, 1]), input(type, [9], values), tensor('int32')];
  const like = graph([node('CAST', [indices], whole), node('GATHER', [x, whole], 'float16', { axis: 2 })], {
    inputs: [x, indices],
  });
  return single(`GATHER of float16 by ${type}`, [x, indices], 'float16', { axis: 2 }, { like });
}

/** Later nodes take their shapes from how many elements were found. */
function maskedMean() {
  const [x, mask, places, picked] = [input(F32, [3, 4]), tensor('bool'), tensor('int64'), tensor(F32)];
  const nodes = [
    node('GREATER', [x, one(F32, 0)], mask),
    node('WHERE', [mask], places),
    node('GATHER_ND', [x, places], picked),
    node('MEAN', [picked, ints(0)], F32),
  ];
  return { name: 'WHERE before other nodes', graph: graph(nodes, { outputs: [picked, nodes.at(-1).outputs[0]] }) };
}

export default [
  each('float32 int64 int8 uint8 int16 bool', (x) =>
    single('GATHER', [input(x, [2, 5, 2]), input('int32', [3, 3], PICKS)], x, { axis: 1 }),
  ),
  single('GATHER by int64', [constant(F32, [5, 2]), input('int64', [9], PICKS)], F32),
  single('GATHER by a scalar', [input(F32, [2, 5]), one('int32', 3)], F32, { axis: -1 }),
  single('GATHER in batches', [input(F32, [3, 2, 5]), input('int32', [3, 3], PICKS)], F32, { axis: 2, batch_dims: 1 }),
  single('GATHER in batches from the end', [input(F32, [3, 5]), input('int32', [3, 3], PICKS)], F32, {
    axis: 1,
    batch_dims: -1,
  }),
  floatIndices('int32', PICKS),
  floatIndices(
    F32,
    PICKS.map((pick) => pick + 0.1),
  ),
  each('float32 int8', (x) => single('GATHER_ND', [input(x, [3, 4, 2]), input('int32', [2, 2], [2, 1, 0, 3])], x)),
  single('EMBEDDING_LOOKUP', [input('int32', [9], PICKS), constant(F32, [5, 2])], F32),
  single('EMBEDDING_LOOKUP hybrid', [input('int32', [9], PICKS), constant(quantized('int8', 0.1), [5, 2])], F32),
  ['int8', 'int4'].map((dtype) =>
    single(
      `EMBEDDING_LOOKUP by row, ${dtype}`,
      [input('int32', [9], PICKS), constant(quantized(dtype, [0.1, 0.2, 0.3, 0.4, 0.5]), [5, 2])],
      F32,
    ),
  ),
  single(
    'HASHTABLE_LOOKUP',
    [input('int32', [4], [7, -9, 99, -2]), ints(-2, 3, 7), constant(F32, [3, 2])],
    [F32, 'uint8'],
  ),
  single('ONE_HOT', [input('int32', [3], [2, -1, 0]), one('int32', 3), one(F32, 5), one(F32, -1)], F32, { axis: -1 }),
  single(
    'ONE_HOT on an inner axis',
    [input('int64', [2, 2], [2, 7, 0, 1]), one('int32', 3), one('int32', 1), one('int32', 0)],
    'int32',
    { axis: 1 },
  ),
  single('REVERSE_SEQUENCE', [input(F32, [3, 4, 2]), input('int32', [3], [3, 0, 4])], F32, { seq_dim: 1 }),
  single('REVERSE_SEQUENCE time first', [input(F32, [4, 1, 3]), input('int64', [3], [3, 1, 4])], F32, {
    seq_dim: 0,
    batch_dim: 2,
  }),
  each('float32 int32', (x) => [
    single('SCATTER_ND', [input('int32', [3, 1], [2, 0, 2]), input(x, [3, 2]), ints(4, 2)], x),
    single('SPARSE_TO_DENSE', [input('int32', [2, 2], [0, 1, 2, 2]), ints(3, 3), input(x, [2]), one(x, 9)], x),
    single('SEGMENT_SUM', [input(x, [4, 2]), input('int32', [4], [0, 0, 1, 2])], x),
    ...['SUM', 'PROD', 'MAX', 'MIN'].map((kind) =>
      single(`UNSORTED_SEGMENT_${kind}`, [input(x, [5, 2]), input('int32', [5], [2, 0, -1, 2, 0]), ints(4)], x),
    ),
    single('BUCKETIZE', [input(x, [6], [-3, -1, 0, 1, 2, 7])], 'int32', { boundaries: [-1, 0.5, 2] }),
  ]),
  single('SPARSE_TO_DENSE of one value', [input('int32', [2], [1, 3]), ints(5), one(F32, 2), one(F32, 0)], F32),
  each('float32 int8 uint8 int64', (x) => single('TOPK_V2', [input(x, [2, 7]), one('int32', 3)], [x, 'int32'])),
  single('UNIQUE', [input(F32, [7], [3, 1, 3, 2, 1, 5, 3])], [F32, 'int32']),
  single('UNIQUE with int64 indices', [input('int32', [5], [4, 4, 0, 4, 1])], ['int32', 'int64'], {
    idx_out_type: 'int64',
  }),
  single('WHERE', [input('bool', [2, 3, 2])], 'int64'),
  single('WHERE of a constant', [constant(F32, [4], [0, 2, 0, -1])], 'int64'),
  single('WHERE that finds nothing', [input('bool', [2, 2], [0, 0, 0, 0])], 'int64'),
  maskedMean(),
  single('NON_MAX_SUPPRESSION_V4', suppression(0.5), ['int32', 'int32']),
  single('NON_MAX_SUPPRESSION_V5', [...suppression(0.95), one(F32, 0.5)], ['int32', F32, 'int32']),
];

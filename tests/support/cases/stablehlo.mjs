// StableHLO's gather, scatter and window. LiteRT takes their outputs' ranks from the file.
import { F32, graph, input, node, one, single, tensor } from './define.mjs';

/** The subgraph that combines two values by `op`, or takes the second. */
function combiner(op, dtype = F32) {
  const pair = [tensor(dtype), tensor(dtype)];
  return op ? graph([node(op, pair, dtype)], { inputs: pair }) : graph([], { inputs: pair, outputs: [pair[1]] });
}

const gather = (title, indices, shape, options) =>
  single(`STABLEHLO_GATHER ${title}`, [input(F32, [3, 4, 2]), indices], tensor(F32, shape), options);

const scatter = (title, indices, updates, options) =>
  single(`STABLEHLO_SCATTER ${title}`, [input(F32, [3, 4, 2]), indices, input(F32, updates)], F32, options);

const window = (title, x, initial, op, options) =>
  single(`STABLEHLO_REDUCE_WINDOW ${title}`, [x, one(x.dtype, initial)], x.dtype, {
    body: combiner(op, x.dtype),
    ...options,
  });

const WINDOWS = { inner: [2, 3], collapsed: [0], axes: [1, 0], vector_axis: 2 };
const starts = () => input('int64', [2, 3, 2], [0, 0, 1, 0, 2, 1, 0, 1, 3, 1, 0, 9]);

export default [
  gather('of windows', starts(), [2, 3, 2, 2], { ...WINDOWS, sizes: [1, 2, 2] }),
  gather('along an axis', input('int32', [5, 1], [3, -2, 0, 1, 7]), [3, 5, 2], {
    inner: [0, 2],
    collapsed: [1],
    axes: [1],
    vector_axis: 1,
    sizes: [3, 1, 2],
  }),
  gather('by columns', input('int32', [2, 3], [2, 0, 1, 1, 0, 1]), [2, 3], {
    inner: [0],
    collapsed: [0, 2],
    axes: [0, 2],
    vector_axis: 0,
    sizes: [1, 2, 1],
  }),
  ['ADD', 'MULTIPLY', 'MAXIMUM', 'MINIMUM'].map((op) =>
    scatter(`by ${op}`, starts(), [2, 3, 2, 2], { ...WINDOWS, body: combiner(`STABLEHLO_${op}`) }),
  ),
  scatter('that replaces', input('int32', [2, 1], [3, 1]), [3, 2, 2], {
    inner: [0, 2],
    collapsed: [1],
    axes: [1],
    vector_axis: 1,
    sorted: false,
    unique: true,
    body: combiner(),
  }),
  window('as a running sum', input('int32', [2, 5]), 0, 'STABLEHLO_ADD', { sizes: [1, 5], padding: [0, 0, 4, 0] }),
  window('from a value', input(F32, [4, 3]), 0.5, 'MUL', { sizes: [2, 2], padding: [1, 0, 0, 1] }),
  window('with every option', input(F32, [5, 6]), -1, 'STABLEHLO_MAXIMUM', {
    sizes: [2, 3],
    strides: [3, 2],
    spreads: [2, 1],
    dilations: [1, 2],
    padding: [2, -1, 0, 3],
  }),
];

// Layers large enough for each of the GPU's tilings, with sizes that end inside a tile. The shared cases are too small.
import { F32, build, constant, graph, input, ints, node, one, pairs, quantized, tensor } from '../cases/define.mjs';

/** `make(x, apply)` adds the nodes. They come between two copies, so that in f16 they read and write halves. */
function layer(name, shape, make) {
  const nodes = [];
  const apply = (op, operands, options, type = F32) => {
    nodes.push(node(op, operands, tensor(type), options));
    return nodes.at(-1).outputs[0];
  };
  apply('REVERSE_V2', [make(apply('REVERSE_V2', [input(F32, shape), ints(-1)]), apply), ints(-1)]);
  return build({ name, graph: graph(nodes) });
}

const floats = (...shape) => constant(F32, shape);
const strides = (stride_h, stride_w, more) => ({ padding: 'SAME', stride_h, stride_w, ...more });
const conv = (filter, options) => (x, apply) => apply('CONV_2D', [x, floats(...filter), floats(filter[0])], options);
const depthwise = (filter, options) => (x, apply) =>
  apply('DEPTHWISE_CONV_2D', [x, floats(1, ...filter), floats(filter[2])], options);
const dense = (units, depth) => (x, apply) => apply('FULLY_CONNECTED', [x, floats(units, depth), floats(units)]);
const transposed = (shape, filter, options) => (x, apply) =>
  apply('TRANSPOSE_CONV', [ints(...shape), floats(...filter), x, floats(filter[0])], options);
const product = (shape, options) => (x, apply) => apply('BATCH_MATMUL', [x, input(F32, shape)], options);
const unary = (op, options) => (x, apply) => apply(op, [x], options);
const reduce = (op, axes) => (x, apply) => apply(op, [x, ints(...axes)], { keep_dims: true });
const pool = (op, size, options) => unary(op, { filter_height: size[0], filter_width: size[1], ...options });

/** Batch norm, PReLU, a residual and a gate: as many operands as an epilogue can have. */
const longEpilogue = (channels) => (x, apply) => {
  const sums = conv([channels, 1, 1, channels], strides(1, 1))(x, apply);
  const leaked = apply('PRELU', [apply('MUL', [sums, floats(channels)]), floats(1, 1, channels)]);
  return apply('MAXIMUM', [apply('MUL', [apply('SUB', [x, leaked]), x]), floats(channels)]);
};

function layerNorm(x, apply) {
  const mean = (of) => apply('MEAN', [of, ints(-1)], { keep_dims: true });
  const centre = mean(x);
  const factor = apply('RSQRT', [apply('ADD', [mean(apply('SQUARED_DIFFERENCE', [x, centre])), one(F32, 1e-5)])]);
  return apply('ADD', [apply('MUL', [apply('MUL', [apply('SUB', [x, centre]), factor]), floats(200)]), floats(200)]);
}

export const layers = [
  layer('staged in wide tiles', [2070, 36], dense(124, 36)),
  layer('staged, with a window and odd channels', [2, 67, 63, 5], conv([30, 3, 3, 5], strides(2, 2))),
  layer('staged, in groups', [1, 33, 33, 16], conv([56, 2, 3, 8], strides(1, 1, { dilation_h: 2, dilation_w: 3 }))),
  layer('staged, in batches', [3, 4, 90, 33], product([4, 60, 33], { adj_y: true })),
  layer('wide tiles', [1, 75, 75, 8], conv([24, 1, 1, 8], strides(1, 1, { activation: 'RELU6' }))),
  layer('tall tiles', [1, 150, 150, 3], conv([12, 3, 3, 3], strides(2, 2))),
  layer('tall tiles in teams', [1, 7, 7, 260], conv([100, 2, 2, 260], strides(1, 1))),
  layer('one row in teams', [1, 1001], dense(37, 1001)),
  layer('computed weights, as they are', [3, 9, 16], product([3, 16, 12])),
  layer('transposed, in tall tiles', [1, 33, 35, 8], transposed([1, 66, 70, 16], [16, 3, 4, 8], strides(2, 2))),
  layer('transposed, to one channel', [2, 40, 47, 6], transposed([2, 80, 141, 1], [1, 2, 3, 6], strides(2, 3))),
  layer('8-bit weights', [1, 9, 9, 8], (x, apply) => {
    const weights = constant(quantized('int8', 0.01), [1, 3, 3, 8]);
    return apply('DEPTHWISE_CONV_2D', [x, weights, floats(8)], strides(1, 1));
  }),
  layer('a long epilogue', [1, 5, 5, 8], longEpilogue(8)),
  layer('a long epilogue of odd channels', [1, 5, 5, 7], longEpilogue(7)),
  layer('depthwise', [2, 29, 31, 64], depthwise([3, 3, 64], strides(1, 1))),
  layer('depthwise, strided', [1, 14, 17, 8], depthwise([5, 5, 8], strides(2, 2))),
  layer('depthwise, past its window', [1, 9, 23, 5], depthwise([2, 2, 10], strides(1, 3, { padding: 'VALID' }))),
  layer('depthwise, dilated', [1, 9, 13, 4], depthwise([3, 3, 4], strides(1, 2, { dilation_h: 3, dilation_w: 2 }))),
  layer('a mean of images', [2, 96, 90, 8], reduce('MEAN', [1, 2])),
  layer('a maximum of rows', [70, 1031], reduce('REDUCE_MAX', [1])),
  layer('a minimum of everything', [3, 5000], reduce('REDUCE_MIN', [0, 1])),
  layer('a pool of whole images', [2, 64, 70, 4], pool('AVERAGE_POOL_2D', [64, 70], strides(64, 70))),
  layer('a large pool', [1, 20, 21, 12], pool('MAX_POOL_2D', [13, 12], strides(7, 7))),
  layer('a softmax of long rows', [3, 1001], unary('SOFTMAX', { beta: 1 })),
  layer('a softmax of many rows', [500, 128], unary('SOFTMAX', { beta: 1 })),
  layer('layer normalization', [2, 9, 200], layerNorm),
  layer('a concatenation of quads', [5, 8], (x, apply) => apply('CONCATENATION', [x, floats(5, 4), x], { axis: 1 })),
  layer('padding by quads', [1, 3, 3, 8], (x, apply) => apply('PAD', [x, pairs([0, 0], [1, 1], [0, 2], [4, 8])])),
  layer('a resize of quads', [2, 7, 5, 8], (x, apply) =>
    apply('RESIZE_BILINEAR', [x, ints(15, 13)], { half_pixel_centers: true }),
  ),
  layer('embeddings', [3, 8], (x, apply) =>
    apply('ADD', [x, apply('GATHER', [floats(50, 8), input('int32', [3], [49, 0, 7])])]),
  ),
];

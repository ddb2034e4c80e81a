// Small models of several nodes, which the passes rewrite. The cases of one operator never reach that code.
import { F32, build, constant, each, graph, input, ints, node, one, pairs, quantized } from './cases/define.mjs';

const SAME = { padding: 'SAME', stride_w: 1, stride_h: 1 };

/** Each step makes a node from the last output and the first input. */
function sequence(name, first, ...steps) {
  const nodes = [];
  for (const step of steps) nodes.push(step(nodes.at(-1)?.outputs[0] ?? first, first));
  return { name, graph: graph(nodes) };
}

function layers(type) {
  const [weights, terms] = type.quant ? [quantized(type.dtype, 0.003), quantized('int32', 0.00006)] : [F32, F32];
  const product = (op, filter, outputs, options) => (x) =>
    node(op, [x, constant(weights, filter), constant(terms, [outputs])], type, { ...SAME, ...options });
  return {
    conv: (filter, options) => product('CONV_2D', filter, filter[0], options),
    depthwise: (filter, options) => product('DEPTHWISE_CONV_2D', filter, filter[3], options),
    pad: (x) => node('PAD', [x, pairs([0, 0], [1, 2], [1, 2], [0, 0])], type),
    residual: (x, first) => node('ADD', [x, first], type),
    swish: (x) => node('HARD_SWISH', [x], type),
  };
}

const unary = (op) => (x) => node(op, [x], F32);
const by = (op, value) => (x) => node(op, [x, one(F32, value)], F32);
const withFirst = (op) => (x, first) => node(op, [first, x], F32);
const along = (op) => (x) => node(op, [x, ints(-1)], F32, { keep_dims: true });
const transpose = (order) => (x) => node('TRANSPOSE', [x, ints(...order)], F32);
const rows = () => input(F32, [2, 3, 5]);

export const fusable = [
  each('float32 int8 uint8', (type) => {
    const { conv, depthwise, pad, residual, swish } = layers(type);
    const [image, strided] = [(...shape) => input(type, [1, ...shape]), { padding: 'VALID', stride_w: 2, stride_h: 2 }];
    return [
      sequence(
        'a bottleneck',
        image(17, 5, 4),
        conv([9, 1, 1, 4]),
        swish,
        depthwise([1, 3, 3, 9]),
        conv([4, 1, 1, 9]),
        residual,
      ),
      sequence('a padded depthwise layer', image(6, 5, 4), pad, depthwise([1, 3, 3, 4], strided), conv([7, 1, 1, 4])),
      sequence('a padded convolution', image(6, 5, 4), pad, conv([7, 3, 3, 4], strided), swish),
      sequence('a dense 3 by 3 layer', image(7, 6, 16), conv([16, 3, 3, 16]), residual),
    ];
  }),
  sequence('a gate', rows(), by('ADD', 3), unary('RELU6'), withFirst('MUL'), by('DIV', 6)),
  sequence('a swish', rows(), unary('LOGISTIC'), withFirst('MUL'), by('MINIMUM', 2), by('MAXIMUM', -1)),
  sequence('a norm', rows(), unary('SQUARE'), along('MEAN'), by('ADD', 1e-5), unary('RSQRT'), withFirst('MUL')),
  sequence('transposes', rows(), transpose([0, 2, 1]), unary('TANH'), transpose([0, 2, 1]), withFirst('SUB')),
  sequence(
    'a product of a transpose',
    rows(),
    transpose([0, 2, 1]),
    withFirst('BATCH_MATMUL'),
    by('MUL', 2),
    unary('SOFTMAX'),
  ),
]
  .flat()
  .map(build);

/** The nodes that `formula(apply, x)` makes, where `apply(op, ...inputs)` adds one and gives its output. */
function fromFormula([name, formula]) {
  const nodes = [];
  const apply = (op, ...inputs) => {
    const operands = inputs.map((operand) => (typeof operand === 'number' ? one(F32, operand) : operand));
    nodes.push(op === 'MEAN' ? along(op)(operands[0]) : node(op, operands, F32));
    return nodes.at(-1).outputs[0];
  };
  formula(apply, rows());
  return build({ name, graph: graph(nodes) });
}

const perChannel = () => constant(F32, [5]);

/** Formulas that become operators which no file names. */
export const spelledOut = Object.entries({
  'PReLU by a minimum': (f, x) => f('ADD', f('RELU', x), f('MUL', perChannel(), f('MINIMUM', x, 0))),
  'PReLU by an absolute value': (f, x) => f('ADD', f('RELU', x), f('MUL', perChannel(), f('SUB', x, f('ABS', x)))),
  'a ramp': (f, x) => f('DIV', f('RELU6', f('ADD', x, 3)), 6),
  "Keras's layer normalization"(f, x) {
    const mean = f('MEAN', x);
    const variance = f('MEAN', f('SQUARED_DIFFERENCE', x, mean));
    const scale = f('MUL', f('RSQRT', f('ADD', variance, 1e-3)), perChannel());
    return f('ADD', f('MUL', x, scale), f('SUB', perChannel(), f('MUL', mean, scale)));
  },
}).map(fromFormula);

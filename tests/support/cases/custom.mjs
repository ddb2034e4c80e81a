// Custom operators, and Circle's own.
import { flexMap } from '../flatbuffer.mjs';
import { F32, constant, graph, input, ints, node, one, quantized, single, tensor } from './define.mjs';

/** Collects the nodes of a graph that stands in for an operator that LiteRT lacks. */
function equivalent(inputs, compute) {
  const nodes = [];
  compute((op, operands, options) => (nodes.push(node(op, operands, F32, options)), nodes.at(-1).outputs[0]));
  return { like: graph(nodes, { inputs: inputs.filter((tensor) => tensor.feed) }) };
}

/** `x / sqrt(mean(x * x) + epsilon)` */
function normalized(apply, x, axes) {
  const mean = apply('MEAN', [apply('SQUARE', [x]), ints(...axes)], { keep_dims: true });
  return apply('MUL', [x, apply('RSQRT', [apply('ADD', [mean, one(F32, 0.25)])])]);
}

function instanceNorm(title, shape, axes, perChannel) {
  const inputs = [input(F32, shape), constant(F32, [3]), constant(F32, [3])];
  const like = equivalent(inputs, (apply) => {
    const [x, gain, offset] = inputs.map((operand, index) =>
      index ? apply('RESHAPE', [operand, ints(...perChannel)]) : operand,
    );
    const centred = apply('SUB', [x, apply('MEAN', [x, ints(...axes)], { keep_dims: true })]);
    apply('ADD', [apply('MUL', [normalized(apply, centred, axes), gain]), offset], { activation: 'RELU' });
  });
  return single(`INSTANCE_NORM of ${title}`, inputs, F32, { epsilon: 0.25, activation: 'RELU' }, like);
}

function rmsNorm() {
  const inputs = [input(F32, [2, 2, 5]), constant(F32, [5])];
  const like = equivalent(inputs, (apply) => apply('MUL', [normalized(apply, inputs[0], [2]), inputs[1]]));
  return single('RMS_NORM', inputs, F32, { epsilon: 0.25 }, like);
}

function rope(title, mode, partners, signs) {
  const inputs = [input(F32, [1, 2, 2, 4]), input(F32, [1, 1, 2, 4]), input(F32, [1, 1, 2, 4])];
  const like = equivalent(inputs, (apply) => {
    const turned = apply('MUL', [
      apply('GATHER', [inputs[0], ints(...partners)], { axis: 3 }),
      constant(F32, [4], signs),
    ]);
    apply('ADD', [apply('MUL', [turned, inputs[1]]), apply('MUL', [inputs[0], inputs[2]])]);
  });
  return single(`ROPE of ${title}`, inputs, F32, { mode }, like);
}

const [SAME, VALID] = [1, 2];
const pooling = (padding, ...sizes) => Int32Array.of(padding, ...sizes, 0, 0, 0, 0, 0);

function transposeBias(title, padding, shape) {
  const [x, filter, bias] = [input(F32, [1, 2, 4, 3]), constant(F32, [2, 2, 4, 3]), constant(F32, [2])];
  const options = { padding: title, stride_w: 2, stride_h: 1 };
  const like = graph([node('TRANSPOSE_CONV', [ints(...shape), filter, x, bias], F32, options)]);
  return single(`Convolution2DTransposeBias ${title}`, [x, filter, bias], F32, Int32Array.of(padding, 2, 1), { like });
}

function poolAndUnpool() {
  const [pooled, options] = [[tensor(F32, [1, 2, 2, 2]), tensor(F32, [1, 2, 2, 2])], pooling(VALID, 2, 2, 2, 2)];
  const nodes = [
    node('MaxPoolingWithArgmax2D', [input(F32, [1, 4, 4, 2])], pooled, options),
    node('MaxUnpooling2D', pooled, tensor(F32, [1, 4, 4, 2]), options),
  ];
  return { name: 'MaxUnpooling2D after its pooling', graph: graph(nodes), kernels: 'xnnpack' };
}

function detection(title, options, [codes, scores, anchors] = [F32, F32, F32]) {
  const real = codes === F32;
  const inputs = [
    input(codes, [1, 24, 4]),
    input(scores, [1, 24, 4], real ? { from: 0, to: 1 } : Array.from({ length: 96 }, (_, at) => (at * 37) % 251)),
    constant(anchors, [24, 4], real ? { from: 0.3, to: 0.7 } : { from: 75, to: 175 }),
  ];
  const fixed = {
    num_classes: 3,
    nms_iou_threshold: 0.3,
    nms_score_threshold: 0.4,
    y_scale: 10,
    x_scale: 8,
    h_scale: 5,
    w_scale: 4.5,
  };
  const all = { ...fixed, max_detections: 4, max_classes_per_detection: 1, ...options };
  return single(`TFLite_Detection_PostProcess ${title}`, inputs, [F32, F32, F32, F32], flexMap(all), {
    kernels: 'optimized',
  });
}

export default [
  instanceNorm('images', [2, 2, 3, 3], [1, 2], [3]),
  instanceNorm('sequences', [2, 3, 4], [2], [3, 1]),
  rmsNorm(),
  // The scale is 1/2, so the first head weighs the first two keys as 3 to 1, and the second alike. The third is masked.
  single(
    'odml.scaled_dot_product_attention',
    [
      input(F32, [1, 1, 2, 4], [2 * Math.log(3), 0, 0, 0, 0, 0, 0, 0]),
      input(F32, [1, 3, 1, 4], [1, 0, 0, 0, 0, 1, 0, 0, 9, 9, 9, 9]),
      input(F32, [1, 3, 1, 4], [4, 0, 8, 0, 0, 4, 8, 0, 9, 9, 9, 9]),
      input(F32, [1, 1, 1, 3], [0, 0, -1e9]),
    ],
    F32,
    {},
    { expected: [{ shape: [1, 1, 2, 4], values: [3, 1, 8, 0, 2, 2, 8, 0] }] },
  ),
  rope('halves', 0, [2, 3, 0, 1], [-1, -1, 1, 1]),
  rope('neighbours', 1, [1, 0, 3, 2], [-1, 1, -1, 1]),
  transposeBias('SAME', SAME, [1, 2, 8, 2]),
  transposeBias('VALID', VALID, [1, 3, 10, 2]),
  poolAndUnpool(),
  single(
    'MaxPoolingWithArgmax2D',
    [input(F32, [1, 2, 5, 1], [1, 9, 2, -4, -7, 3, 4, 8, -5, -6])],
    [F32, F32],
    pooling(SAME, 3, 2, 3, 2),
    {
      expected: [
        { shape: [1, 1, 2, 1], values: [9, -4] },
        { shape: [1, 1, 2, 1], values: [1.1, 0.1] },
      ],
    },
  ),
  detection('fast'),
  detection('with two classes a box', { max_classes_per_detection: 2, max_detections: 3 }),
  detection('by class', { use_regular_nms: true, detections_per_class: 2, max_detections: 5 }),
  detection('by class, with room to spare', { use_regular_nms: true, nms_score_threshold: 0.95, max_detections: 12 }),
  detection('of uint8', {}, [quantized('uint8', 0.02, 128), quantized('uint8', 1 / 256), quantized('uint8', 0.004)]),
];

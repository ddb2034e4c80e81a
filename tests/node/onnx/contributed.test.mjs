// ONNX Runtime's own fused and quantized operators, against onnxruntime-web.
import { agrees, fed, floats, scalar, weight } from '../../support/against-ort.mjs';
import { float } from '../../support/onnx.mjs';

const F32 = 'float32';
const wide = (...shape) => fed(F32, shape, { from: -4, to: 4 });
const scales = (...shape) => weight(F32, shape, { from: 0.002, to: 0.01 });

agrees('Gelu', [wide(3, 7)]);
agrees('BiasGelu', [wide(3, 7), weight(F32, [7])]);
agrees('FastGelu', [wide(3, 7)]);
agrees('FastGelu, with a bias', [wide(3, 7), weight(F32, [7])]);
agrees('QuickGelu', [wide(3, 7)]);
agrees('QuickGelu, with a slope', [wide(3, 7)], { alpha: 0.6 });

for (const [activation, parameters] of [
  ['Relu'],
  ['Tanh'],
  ['Sigmoid'],
  ['LeakyRelu', [0.2]],
  ['Clip', [-0.5, 1]],
  ['HardSigmoid', [0.3, 0.4]],
]) {
  const inputs = [floats(1, 4, 6, 5), weight(F32, [6, 2, 3, 3]), weight(F32, [6])];
  const attributes = { activation, group: 2, pads: [1, 0, 1, 2] };
  if (parameters) attributes.activation_params = Float32Array.from(parameters);
  agrees(`FusedConv, ${activation}`, inputs, attributes);
}
agrees(
  'FusedConv, with a residual',
  [floats(1, 4, 6, 5), weight(F32, [6, 4, 1, 1]), weight(F32, [6]), floats(1, 6, 6, 5)],
  { activation: 'Relu' },
);
agrees('FusedGemm', [floats(5, 3), weight(F32, [4, 5]), weight(F32, [4])], {
  activation: 'LeakyRelu',
  activation_alpha: 0.2,
  alpha: 0.5,
  beta: float(2),
  transA: 1,
  transB: 1,
});
agrees('FusedMatMul', [floats(2, 5, 3), floats(4, 5)], { alpha: 0.5, transA: 1, transB: 1 });
agrees('FusedMatMul, batches transposed', [floats(3, 2, 6, 5), floats(4, 2, 6, 5)], {
  transBatchA: 1,
  transBatchB: 1,
  transB: 1,
});
for (const mode of ['bilinear', 'nearest', 'bicubic']) {
  for (const padding of ['zeros', 'border', 'reflection']) {
    const inputs = [floats(2, 3, 4, 5), fed(F32, [2, 3, 6, 2], { from: -1.3, to: 1.3 })];
    agrees(`GridSample, ${mode}, ${padding}`, inputs, {
      mode,
      padding_mode: padding,
      align_corners: Number(padding === 'border'),
    });
  }
}

for (const dtype of ['uint8', 'int8']) {
  const zero = (offset) => scalar(dtype, offset + (dtype === 'uint8' ? 128 : 0));
  const quantization = (scale, offset) => [scalar(F32, scale), zero(offset)];
  const operand = (...shape) => [fed(dtype, shape), ...quantization(0.031, -9)];
  const result = quantization(0.047, 5);
  // A value near a tie may round either way.
  const bytes = (title, inputs, attributes) =>
    agrees(`${title}, ${dtype}`, inputs, attributes, { outputs: [dtype], steps: 1 });

  agrees(`QuantizeLinear, ${dtype}`, [wide(2, 3, 4), scales(3), weight(dtype, [3])], { axis: 1 }, { outputs: [dtype] });
  agrees(`DequantizeLinear, ${dtype}`, [fed(dtype, [2, 3, 4]), scales(3), weight(dtype, [3])], { axis: 1 });
  bytes('QLinearAdd', [...operand(2, 3, 4), ...operand(3, 1), ...result]);
  bytes('QLinearMul', [...operand(2, 3, 4), ...operand(4), ...result]);
  bytes('QLinearLeakyRelu', [...operand(5, 9), ...result], { alpha: 0.2 });
  bytes('QLinearSigmoid', [...operand(5, 9), ...quantization(1 / 256, -128)]);
  for (const opset of [11, 13]) {
    bytes(`QLinearSoftmax, opset ${opset}`, [...operand(2, 3, 4), ...quantization(1 / 256, -128)], { axis: 1, opset });
  }
  bytes('QLinearConcat', [...result, ...operand(2, 3), fed(dtype, [2, 4]), ...result], { axis: -1 });
  for (const last of [0, 1]) {
    const inputs = [...operand(2, 5, 6, 7), ...result];
    bytes(`QLinearGlobalAveragePool, channels_last ${last}`, inputs, { channels_last: last });
    const window = { kernel_shape: [3, 2], strides: [2, 1], pads: [1, 0, 1, 1], count_include_pad: last };
    bytes(`QLinearAveragePool, channels_last ${last}`, inputs, { channels_last: last, ...window });
  }

  const matrix = (shape, columns) => [weight(dtype, shape), scales(...columns), weight(dtype, columns)];
  for (const columns of [[], [6]]) {
    const title = (op) => `${op}, ${dtype}, scales [${columns}]`;
    const data = () => [fed('uint8', [4, 9]), scalar(F32, 0.02), scalar('uint8', 120)];
    agrees(title('DynamicQuantizeMatMul'), [wide(2, 4, 9), ...matrix([9, 6], columns), weight(F32, [6])]);
    const [[a, aScale, aZero], [b, bScale, bZero]] = [data(), matrix([9, 6], columns)];
    agrees(title('MatMulIntegerToFloat'), [a, b, aScale, bScale, aZero, bZero, weight(F32, [6])]);
    const gemm = [...data(), ...matrix([6, 9], columns), weight('int32', [6])];
    agrees(title('QGemm, to floats'), gemm, { transB: 1, alpha: 0.5 });
    agrees(
      title('QGemm'),
      [...gemm, scalar(F32, 0.1), scalar('uint8', 130)],
      { transB: 1 },
      { outputs: ['uint8'], steps: 1 },
    );
  }

  for (const [direction, ways] of [
    ['forward', 1],
    ['bidirectional', 2],
  ]) {
    const parameters = () => [scales(ways), weight(dtype, [ways], Array(ways).fill(dtype === 'uint8' ? 128 : 0))];
    const weights = [weight(dtype, [ways, 6, 20]), weight(dtype, [ways, 5, 20]), weight(F32, [ways, 40])];
    const inputs = [
      floats(4, 2, 6),
      ...weights,
      null,
      floats(ways, 2, 5),
      floats(ways, 2, 5),
      null,
      ...parameters(),
      ...parameters(),
    ];
    // ONNX Runtime rounds the data and the state to 8 bits, and Whippet need not.
    agrees(
      `DynamicQuantizeLSTM, ${dtype}, ${direction}`,
      inputs,
      { direction, hidden_size: 5 },
      { outputs: [F32, F32, F32], tolerance: 2e-2 },
    );
  }
}

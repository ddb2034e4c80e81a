// The custom operators on sound, on activations and on landmarks.
import { flexMap } from '../flatbuffer.mjs';
import { F32, constant, input, single } from './define.mjs';

const spectrogram = (title, shape, options) =>
  single(`AudioSpectrogram ${title}`, [input(F32, shape, { from: -0.5, to: 0.5 })], F32, flexMap(options));

const MFCC = {
  lower_frequency_limit: 20,
  upper_frequency_limit: 4000,
  filterbank_channel_count: 8,
  dct_coefficient_count: 5,
};

/** The definition: the sign of each term is the parity of the bits that its row and column share. */
function hadamard(shape, size) {
  const values = Array.from({ length: shape.reduce((a, b) => a * b) }, (_, at) => ((at * at) % 11) - 5);
  const sign = (bits) => (bits ? -sign(bits & (bits - 1)) : 1);
  const turned = (_, at) =>
    values
      .slice(at - (at % size))
      .slice(0, size)
      .reduce((sum, value, column) => sum + value * sign(column & at), 0) / Math.sqrt(size);
  return single(
    `aeq.hadamard_rotation of ${size}`,
    [input(F32, shape, values)],
    F32,
    flexMap({ hadamard_size: size }),
    { expected: [{ shape, values: values.map(turned) }] },
  );
}

/** Takes (x, y) to (3 - 2y, 1 + x). */
const turn = () => input(F32, [1, 4, 4], [0, -2, 0, 3, 1, 0, 0, 1, 0, 0, 1, 0, 0, 0, 0, 1]);

export default [
  spectrogram('squared', [4, 1], { window_size: 4, stride: 4, magnitude_squared: true }),
  spectrogram('of two channels', [30, 2], { window_size: 10, stride: 7, magnitude_squared: false }),
  single('Mfcc', [input(F32, [1, 2, 65], { from: 0, to: 3 }), constant('int32', [1], [16000])], F32, flexMap(MFCC)),
  hadamard([2, 8], 4),
  hadamard([1, 2, 128], 128),
  // The first two landmarks point down, and the others span x from 1 to 5 and y from 2 to 4.
  single(
    'Landmarks2TransformMatrix',
    [input(F32, [1, 4, 3], [0, 0, 9, 0, 5, 9, 1, 2, 9, 5, 4, 9])],
    F32,
    flexMap({
      left_rotation_idx: 0,
      right_rotation_idx: 1,
      subset_idxs: [2, 3],
      target_rotation_radians: 0,
      scale_x: 2,
      scale_y: 1.5,
      output_width: 4,
      output_height: 2,
    }),
    { expected: [{ shape: [1, 4, 4], values: [0, -3, 0, 6, 1, 0, 0, 1, 0, 0, 1, 0, 0, 0, 0, 1] }] },
  ),
  single('TransformLandmarks', [input(F32, [1, 2, 3], [1, 2, 7, 0, -1, 8]), turn()], F32, undefined, {
    expected: [{ shape: [1, 2, 3], values: [-1, 2, 7, 5, 1, 8] }],
  }),
  // The crop's first row is at x = 1.5 and y = 1, 2 and 3. Its second is at x = -0.5.
  single(
    'TransformTensorBilinear',
    [input(F32, [1, 3, 3, 1], [1, 2, 3, 4, 5, 7, 8, 9, 13]), turn()],
    F32,
    flexMap({ output_width: 3, output_height: 2 }),
    {
      expected: [{ shape: [1, 2, 3, 1], values: [6, 11, 0, 0, 0, 0] }],
    },
  ),
];

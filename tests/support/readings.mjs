// What a user reads from a model that has seen a photo, and how far that may be from LiteRT's reading.
//
// Noise tells little about these models: they answer it with near ties, or with the same output every time.
import fs from 'node:fs';
import { PNG } from 'pngjs';
import { fileFromWheel } from '../../scripts/toolchain.mjs';
import { ARRAYS } from './model.mjs';

/** Each `read` takes a model's outputs, and each `agrees` two readings. */
const topClass = {
  read([{ data }]) {
    const score = data.reduce((best, value) => Math.max(best, value));
    return { top: data.indexOf(score), score };
  },
  // In steps of 1/256. LiteRT's own kernels are up to 6 apart.
  agrees: (got, want) => got.top === want.top && Math.abs(got.score - want.score) <= 8,
};

const keypoints = {
  read: ([{ data }]) => Array.from({ length: data.length / 3 }, (_, at) => [...data.subarray(3 * at, 3 * at + 3)]),
  agrees(got, want) {
    const confident = [...want.keys()].filter((at) => want[at][2] >= 0.5);
    // As a share of the image. Its heat maps have 48 cells to a side, and a peak may move to the next one.
    const isNear = ([y, x, score], [wantedY, wantedX]) => Math.hypot(y - wantedY, x - wantedX) < 0.03 && score >= 0.3;
    return confident.length >= 4 && confident.every((at) => isNear(got[at], want[at]));
  },
};

/** A letter for the class of each of about 1,000 pixels. An odd stride spreads them over the columns. */
const mask = {
  read([{ data }]) {
    const stride = Math.ceil(data.length / 1000) | 1;
    const classes = data.filter((_, at) => at % stride === 0);
    return String.fromCharCode(...Array.from(classes, (value) => 97 + Math.round(Number(value))));
  },
  // On a quantized model, LiteRT's own kernels disagree about 1% to 2% of the pixels.
  agrees: (got, want) =>
    new Set(want).size > 1 && [...want].filter((letter, at) => got[at] !== letter).length <= 0.03 * want.length,
};

const bestDetection = {
  read: ([boxes, classes, scores, count]) => ({
    box: [...boxes.data.subarray(0, 4)],
    label: classes.data[0],
    score: scores.data[0],
    count: count.data[0],
  }),
  agrees: (got, want) =>
    got.label === want.label &&
    got.count === want.count &&
    Math.abs(got.score - want.score) <= 0.03 &&
    want.box.every((edge, at) => Math.abs(got.box[at] - edge) <= 0.02),
};

const presence = {
  read: ([, { data }]) => data[0],
  agrees: (got, want) => want > 0.5 && Math.abs(got - want) <= 1e-4,
};

const SUBJECTS = [
  { names: /^mobilenet_v\d_\d/, photo: 'coffee', ...topClass },
  { names: /^(mlperf_vww_int8|person_detect_int8_fixed)/, photo: 'astronaut', ...topClass },
  { names: /^movenet/, photo: 'astronaut', ...keypoints },
  { names: /^(selfie_segmentation|deeplab)/, photo: 'astronaut', ...mask },
  { names: /^traffic_ssd/, photo: 'astronaut', ...bestDetection },
  { names: /^pose_landmark_lite/, photo: 'astronaut', ...presence },
];

/** The `photo` for the model of this name, with `read` and `agrees`, if it has one. */
export const subjectOf = (name) => SUBJECTS.find(({ names }) => names.test(name));

/** The photo as the first input, each of whose pixels is the mean of those it covers. Other inputs are zero. */
export function photoInputs(photo, [{ dtype, shape }, ...others]) {
  const png = PNG.sync.read(fs.readFileSync(fileFromWheel('scikit-image==0.25.2', `skimage/data/${photo}.png`)));
  const [, height, width, channels] = shape;
  const covered = (at, length, source) => [Math.floor((at * source) / length), Math.ceil(((at + 1) * source) / length)];
  const data = ARRAYS[dtype].from({ length: height * width * channels }, (_, at) => {
    const pixel = Math.floor(at / channels);
    const [top, bottom] = covered(Math.floor(pixel / width), height, png.height);
    const [left, right] = covered(pixel % width, width, png.width);
    // Green stands for gray.
    const channel = channels === 1 ? 1 : at % channels;
    let sum = 0;
    for (let y = top; y < bottom; y++)
      for (let x = left; x < right; x++) sum += png.data[4 * (y * png.width + x) + channel];
    const value = Math.round(sum / (bottom - top) / (right - left));
    return dtype === 'float32' ? value / 255 : dtype === 'int8' ? value - 128 : value;
  });
  const zeros = (port) => new ARRAYS[port.dtype](port.shape.reduce((count, dim) => count * dim, 1));
  return [{ data, shape }, ...others.map((port) => ({ data: zeros(port), shape: port.shape }))];
}

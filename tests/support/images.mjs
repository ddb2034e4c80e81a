// Pictures, and what they should put in a tensor, worked out the slow way. It runs in Node and in a page.
import { graph, input } from './cases/define.mjs';
import { writeModel } from './model.mjs';

/** Gives its input back. `type` is a dtype, or what `quantized` gives. */
export function echo(type, shape, metadata) {
  const x = input(type, shape);
  return writeModel(graph([], { inputs: [x], outputs: [x] }), { metadata });
}

/** `color(x, y, channel)` gives each byte. */
export const pictureOf = (width, height, color) => ({
  width,
  height,
  data: new Uint8ClampedArray(4 * width * height).map((_, at) =>
    color((at >> 2) % width, Math.floor((at >> 2) / width), at % 4),
  ),
});

/** Opaque noise. */
export const noisy = (width, height) =>
  pictureOf(width, height, (x, y, channel) =>
    channel === 3 ? 255 : (Math.imul(x * 7919 + y * 104729 + channel * 31 + 1, 2654435761) ** 2 % 251) + 2,
  );

/** For each of `target` pixels, the source pixels that it takes, with their weights. */
function weightsAlong(source, target, scale) {
  const length = scale ? Math.max(Math.round(source * scale), 1) : target;
  const [start, step] = [Math.trunc((target - length) / 2), source / length];
  return Array.from({ length: target }, (_, pixel) => {
    if (pixel < start || pixel >= start + length) return [];
    const distance = (tap) => Math.abs(tap + 0.5 - (pixel - start + 0.5) * step) / Math.max(step, 1);
    const taps = Array.from({ length: source }, (_, tap) => [tap, 1 - distance(tap)]).filter(([, own]) => own > 0);
    const total = taps.reduce((sum, [, own]) => sum + own, 0);
    return taps.map(([tap, own]) => [tap, own / total]);
  });
}

/** The tensor's values, each `value(color, channel)` of a color from 0 to 1. */
export function expected(picture, { width, height, channels, layout = 'nhwc', fit }, value = (color) => color) {
  const scale = { contain: Math.min, cover: Math.max }[fit]?.(width / picture.width, height / picture.height);
  const [columns, rows] = [weightsAlong(picture.width, width, scale), weightsAlong(picture.height, height, scale)];
  return Array.from({ length: width * height * channels }, (_, at) => {
    const pixel = layout === 'nchw' ? at % (width * height) : Math.floor(at / channels);
    const channel = layout === 'nchw' ? Math.floor(at / (width * height)) : at % channels;
    let sum = 0;
    for (const [y, down] of rows[Math.floor(pixel / width)]) {
      for (const [x, across] of columns[pixel % width]) {
        sum += down * across * picture.data[4 * (y * picture.width + x) + channel];
      }
    }
    return value(sum / 255, channel);
  });
}

export const shapeOf = ({ width, height, channels, layout }) =>
  layout === 'nchw' ? [1, channels, height, width] : [1, height, width, channels];

/** The largest difference, which is huge for a NaN or another length. */
export function distance(got, wanted) {
  const worst = wanted.reduce((most, value, at) => Math.max(most, Math.abs(Number(got[at]) - value)), 0);
  return got.length === wanted.length && worst >= 0 ? worst : Number.MAX_VALUE;
}

/** Seeded sizes of a picture and of a tensor, in every layout and fit. */
export function problems(count) {
  let state = 7;
  const upTo = (most) => 1 + ((state = (state * 48271) % 2147483647) % most);
  return Array.from({ length: count }, (_, at) => ({
    size: at % 4 === 3 ? [upTo(5), upTo(5)] : [upTo(150), upTo(90)],
    target: {
      width: upTo(24),
      height: upTo(24),
      channels: upTo(4),
      layout: at % 2 ? 'nchw' : 'nhwc',
      fit: ['stretch', 'contain', 'cover'][at % 3],
    },
  }));
}

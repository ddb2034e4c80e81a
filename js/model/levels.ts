// What a tensor stores for a color.
import { InvalidInputError } from '../engine/errors.js';
import { shown } from '../engine/shown.js';
import type { ImageOptions, TensorInfo } from './types.js';

/** For each channel, a color from 0 to 1 is stored as `color * scale + offset`. */
export interface Levels {
  scale: number[];
  offset: number[];
}

type Stored = Pick<TensorInfo, 'dtype' | 'quantization' | 'normalization'>;

const listed = (value: unknown): string => (Array.isArray(value) ? `[${value.map(shown)}]` : shown(value));

const ofRange = ([black, white]: readonly number[]): Levels => ({
  scale: Array(4).fill(white! - black!),
  offset: Array(4).fill(black),
});

/** One number for all channels, or one for each. Gives four, or none if they are not that. */
function perChannel(given: unknown, channels: number, isValid: (value: number) => boolean): number[] | undefined {
  const values = [given].flat() as number[];
  if (![1, channels].includes(values.length) || !values.every((own) => Number.isFinite(own) && isValid(own))) return;
  return [0, 1, 2, 3].map((channel) => values[channel] ?? values[0]!);
}

function ofMoments({ mean = 0, std = 1 }: ImageOptions, channels: number): Levels | undefined {
  const means = perChannel(mean, channels, (value) => Math.abs(value) <= 1);
  const stds = perChannel(std, channels, (value) => value > 0);
  return means && stds && { scale: stds.map((own) => 1 / own), offset: stds.map((own, at) => -means[at]! / own) };
}

/** `label` names the tensor in an error. */
export function levelsOf(label: string, info: Stored, channels: number, options: ImageOptions): Levels {
  const { dtype, quantization, normalization } = info;
  const { range, mean, std } = options;
  if (dtype === 'complex64') throw new InvalidInputError(`${label} is complex64, which cannot hold an image`);
  const isInteger = dtype.includes('int');
  const usual = !isInteger ? [0, 1] : dtype === 'int8' ? [-128, 127] : [0, 255];
  let real: Levels | undefined;
  if (mean !== undefined || std !== undefined) {
    if (range) throw new InvalidInputError(`${label} takes either a range, or a mean and a std`);
    real = ofMoments(options, channels);
    if (!real) {
      throw new InvalidInputError(
        `the mean and the std of ${label} must be those of colors from 0 to 1, each one number or ${channels}, but are ${listed(mean)} and ${listed(std)}`,
      );
    }
  } else if (range != null) {
    if (!Array.isArray(range) || range.length !== 2 || !range.every(Number.isFinite) || range[0] === range[1]) {
      throw new InvalidInputError(`the range of ${label} must be two different numbers, but is ${listed(range)}`);
    }
    // The whole span of a byte means stored values, on a quantized tensor too.
    if (!dtype.endsWith('int8') || String(range) !== String(usual)) real = ofRange(range);
  } else if (normalization && (quantization || !isInteger)) {
    real = ofMoments(normalization, channels);
  }
  if (!real || !isInteger || !quantization) return real ?? ofRange(usual);
  return {
    scale: real.scale.map((own) => own / quantization.scale),
    offset: real.offset.map((own) => own / quantization.scale + quantization.zeroPoint),
  };
}

// Checks an input that is an image, and works out how it fills its tensor. Every device shares this.
import { elementCount } from '../engine/dtype.js';
import { InvalidInputError, LimitExceededError } from '../engine/errors.js';
import { kindOf } from '../engine/shown.js';
import type { RawConversion } from '../engine/wasm.js';
import { checkShape, listOf } from './inputs.js';
import { layoutOf, place, shapeFor } from './layout.js';
import { levelsOf } from './levels.js';
import { drawn, isPicture, isResponsive, readingPicture, sizeOf } from './pictures.js';
import type { ImageInput, TensorInfo } from './types.js';

/** Of a picture and of a tensor's image. It is the most that a canvas has, and keeps every position in 32 bits. */
const MAX_SIDE = 32767;

export interface Image {
  /** For messages: `input "image"`. */
  label: string;
  picture: unknown;
  shape: number[];
  conversion: RawConversion;
}

/** The input with its options, if it is an image. */
export function imageInputOf(input: unknown): ImageInput | undefined {
  const fields = kindOf(input) === 'Object' ? (input as Partial<ImageInput>) : {};
  if (fields.image !== undefined) return input as ImageInput;
  return fields.shape === undefined && isPicture(input) ? ({ image: input } as ImageInput) : undefined;
}

/** The shape of the tensor that a picture fills, and where the picture lies in it. */
export function geometryOf(info: TensorInfo, input: ImageInput) {
  const label = `input "${info.name}"`;
  const size = readingPicture(label, () => sizeOf(input.image));
  if (info.anyRank && input.shape === undefined) {
    throw new InvalidInputError(`${label} is of any shape, so it needs one: pass { image, shape }`);
  }
  const given = input.shape === undefined ? shapeFor(info.shape, size, input) : listOf(input.shape);
  const shape = checkShape(info, given, elementCount(given));
  const layout = layoutOf(label, shape, input);
  const side = Math.max(...size, layout.width, layout.height);
  if (side > MAX_SIDE) {
    throw new LimitExceededError(`an image's side of ${side} pixels, for ${label}, is above the limit of ${MAX_SIDE}`);
  }
  return { label, shape, layout, ...place(size, layout, input) };
}

export function checkImage(info: TensorInfo, input: ImageInput): Image {
  const { image } = input;
  if (!isPicture(image)) {
    const kinds = 'a video, an image, a canvas, or { data, width, height } of RGBA bytes';
    throw new InvalidInputError(`input "${info.name}" needs ${kinds}, but got ${kindOf(image)}`);
  }
  const { label, shape, layout, x, y } = geometryOf(info, input);
  const conversion = { ...layout, ...levelsOf(label, info, layout.channels, input), x, y };
  if (!isResponsive(image)) return { label, picture: image, shape, conversion };
  // Only the browser knows its pixels, so the browser resamples it.
  const picture = readingPicture(label, () => drawn(image, [x.length, y.length]));
  const resampled = { x: { ...x, source: x.length }, y: { ...y, source: y.length } };
  return { label, picture, shape, conversion: { ...conversion, ...resampled } };
}

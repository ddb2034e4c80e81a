// Converts between a tensor and a picture, in a browser.
import { InvalidInputError } from '../engine/errors.js';
import { kindOf, shown } from '../engine/shown.js';
import type { ImageFormat, TensorFromImageDataOptions, TensorToImageDataOptions } from './image-options.js';

export type Picture = ImageData | HTMLImageElement | ImageBitmap | string;

interface Values {
  data: ArrayLike<unknown>;
  dims: readonly number[];
}

/** For each of a tensor's channels, its place in a pixel and its normalization. */
function channelsOf(format: ImageFormat, norm: TensorToImageDataOptions['norm']) {
  if (!['RGB', 'RGBA', 'BGR', 'RBG'].includes(format)) {
    throw new InvalidInputError(`the format of a picture must be RGB, RGBA, BGR or RBG, but is ${shown(format)}`);
  }
  return [...format].map((letter) => {
    const color = 'RGBA'.indexOf(letter);
    const pick = (given: number | number[] | undefined) => (typeof given === 'number' ? given : given?.[color]);
    return { color, bias: pick(norm?.bias) ?? 0, mean: pick(norm?.mean) ?? 255 };
  });
}

async function decode(picture: Picture): Promise<ImageBitmap> {
  if (typeof picture !== 'string') return createImageBitmap(picture);
  const response = await fetch(picture);
  if (!response.ok) throw new InvalidInputError(`could not fetch the picture ${picture}: HTTP ${response.status}`);
  return createImageBitmap(await response.blob());
}

async function pixelsOf(picture: Picture, options: TensorFromImageDataOptions): Promise<ImageData> {
  const { resizedWidth, resizedHeight } = options;
  if (kindOf(picture) === 'ImageData' && !resizedWidth && !resizedHeight) return picture as ImageData;
  const bitmap = await decode(picture);
  const width = resizedWidth ?? bitmap.width;
  const height = resizedHeight ?? bitmap.height;
  const context = new OffscreenCanvas(width, height).getContext('2d')!;
  context.drawImage(bitmap, 0, 0, width, height);
  bitmap.close();
  return context.getImageData(0, 0, width, height);
}

export async function readPicture(picture: Picture, options: TensorFromImageDataOptions = {}): Promise<Values> {
  const format = options.tensorFormat ?? (kindOf(picture) === 'HTMLImageElement' ? 'RGBA' : 'RGB');
  const keepsColors = options.dataType === 'uint8';
  const channels = channelsOf(format, keepsColors ? { mean: 1 } : options.norm);
  const { data: colors, width, height } = await pixelsOf(picture, options);
  const pixels = width * height;
  const isPlanar = options.tensorLayout !== 'NHWC';
  const data = new (keepsColors ? Uint8Array : Float32Array)(pixels * channels.length);
  const stride = isPlanar ? 1 : channels.length;
  channels.forEach(({ color, bias, mean }, channel) => {
    const start = isPlanar ? channel * pixels : channel;
    for (let at = 0; at < pixels; at++) data[start + at * stride] = (colors[4 * at + color]! + bias) / mean;
  });
  return { data, dims: isPlanar ? [1, channels.length, height, width] : [1, height, width, channels.length] };
}

/** As in ORT, a color is `(value - bias) * mean`. */
export function toImageData({ data, dims }: Values, options: TensorToImageDataOptions = {}): ImageData {
  const isPlanar = options.tensorLayout !== 'NHWC';
  const [count = 0, height = 0, width = 0] = isPlanar ? dims.slice(1) : [dims[3], dims[1], dims[2]];
  const channels = channelsOf(options.format ?? 'RGB', options.norm);
  if (dims.length !== 4 || count < channels.length || count > 4) {
    const layout = `${options.format ?? 'RGB'} in ${isPlanar ? 'NCHW' : 'NHWC'}`;
    throw new InvalidInputError(`a tensor of shape [${dims}] is not a picture of ${layout}`);
  }
  const image = new ImageData(width, height);
  const pixels = width * height;
  const colors = image.data.fill(255);
  const stride = isPlanar ? 1 : count;
  channels.forEach(({ color, bias, mean }, channel) => {
    const start = isPlanar ? channel * pixels : channel;
    for (let at = 0; at < pixels; at++) colors[4 * at + color] = (Number(data[start + at * stride]) - bias) * mean;
  });
  return image;
}

export function toDataUrl(image: ImageData): string {
  const canvas = Object.assign(document.createElement('canvas'), { width: image.width, height: image.height });
  canvas.getContext('2d')!.putImageData(image, 0, 0);
  return canvas.toDataURL();
}

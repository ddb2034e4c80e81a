// The kinds of picture that an input takes: their sizes, and their bytes.
import { bytesOf } from '../engine/dtype.js';
import { InvalidInputError } from '../engine/errors.js';
import { kindOf } from '../engine/shown.js';
import type { Pixels } from './types.js';

const VIDEOS = ['VideoFrame', 'HTMLVideoElement'];
const STILLS = ['GPUTexture', 'ImageBitmap', 'ImageData', 'HTMLImageElement', 'HTMLCanvasElement', 'OffscreenCanvas'];
/** A video's `readyState` once it has a frame. */
const HAVE_CURRENT_DATA = 2;

/** The members of every kind, of which a picture has some. */
type AnyPicture = Partial<HTMLVideoElement & HTMLImageElement & VideoFrame & Pixels>;

export const isVideo = (value: unknown): boolean => VIDEOS.includes(kindOf(value));

const isPlain = (value: unknown): value is Pixels =>
  kindOf(value) === 'Object' &&
  (value as AnyPicture).width !== undefined &&
  /^Uint8(Clamped)?Array$/.test(kindOf((value as AnyPicture).data));

export const isPicture = (value: unknown): boolean =>
  isVideo(value) || STILLS.includes(kindOf(value)) || isPlain(value);

/** Whether its bytes are at hand. */
export const hasPixels = (picture: unknown): picture is Pixels => isPlain(picture) || kindOf(picture) === 'ImageData';

/** Names the input in whatever `read` throws, as for a closed frame or an image from another origin. */
export function readingPicture<T>(label: string, read: () => T): T {
  try {
    return read();
  } catch (cause) {
    const reason = (cause as Error).message;
    throw new InvalidInputError(`the image for ${label} cannot be read: ${reason}`, { cause });
  }
}

/** Throws for a picture that has nothing to show, of which a canvas would draw nothing and say nothing. */
export function sizeOf(picture: unknown): [width: number, height: number] {
  const own = picture as AnyPicture;
  const width = own.videoWidth ?? own.naturalWidth ?? own.displayWidth ?? own.width!;
  const height = own.videoHeight ?? own.naturalHeight ?? own.displayHeight ?? own.height!;
  if (own.complete === false || own.readyState! < HAVE_CURRENT_DATA) throw new Error('it has not loaded');
  if (![width, height].every((side) => Number.isInteger(side) && side > 0)) {
    throw new Error(`it has ${width} by ${height} pixels`);
  }
  if (hasPixels(own) && own.data.length !== 4 * width * height) {
    throw new Error(`${width} by ${height} pixels of RGBA are ${4 * width * height} bytes, not ${own.data.length}`);
  }
  return [width, height];
}

/** Whether the browser chose among sources. The natural size is then divided by a density, which nothing tells. */
export const isResponsive = (picture: unknown): boolean =>
  kindOf(picture) === 'HTMLImageElement' &&
  ((picture as AnyPicture).srcset !== '' || kindOf((picture as AnyPicture).parentElement) === 'HTMLPictureElement');

/** A new canvas with the picture on it. */
export function drawn(
  picture: unknown,
  [width, height] = sizeOf(picture),
  willReadFrequently = false,
): OffscreenCanvas {
  if (kindOf(picture) === 'GPUTexture') throw new Error('a GPUTexture needs a model on its GPUDevice');
  const canvas = new OffscreenCanvas(width, height);
  const context = canvas.getContext('2d', { willReadFrequently })!;
  context.imageSmoothingQuality = 'high';
  if (hasPixels(picture)) context.putImageData(picture as ImageData, 0, 0);
  else context.drawImage(picture as CanvasImageSource, 0, 0, width, height);
  return canvas;
}

/** Its RGBA bytes in sRGB. They may be the caller's own. */
export function bytesOfPicture(picture: unknown): Uint8Array {
  if (
    hasPixels(picture) &&
    (picture as ImageData).colorSpace !== 'display-p3' &&
    picture.data.BYTES_PER_ELEMENT === 1
  ) {
    return bytesOf(picture.data);
  }
  const canvas = drawn(picture, undefined, true);
  const { data } = canvas.getContext('2d')!.getImageData(0, 0, canvas.width, canvas.height);
  // Frees it without waiting for a garbage collection.
  canvas.width = 0;
  return bytesOf(data);
}

// Takes a model's results back to the picture that they came from.
import { elementCount } from '../engine/dtype.js';
import { InvalidInputError } from '../engine/errors.js';
import { kindOf, shown } from '../engine/shown.js';
import { fromHalf } from '../model/half.js';
import { geometryOf, imageInputOf } from '../model/images.js';
import { layoutOf, place } from '../model/layout.js';
import { levelsOf } from '../model/levels.js';
import type { ImageInput, MaskOptions, Output, Picture, PictureMap, TensorInfo } from '../model/types.js';

/** Takes one of `model.inputs`, and what a run is given for it. Of the picture, only the size is read. */
export function pictureMap(info: TensorInfo, input: Picture | ImageInput): PictureMap {
  const placed = geometryOf(info, imageInputOf(input) ?? { image: input as Picture });
  const back = ({ source, target, start, length }: typeof placed.x, fraction: number) =>
    ((fraction * target - start) * source) / length;
  const point: PictureMap['point'] = ({ x, y }) => ({ x: back(placed.x, x), y: back(placed.y, y) });
  const box: PictureMap['box'] = ({ x, y, width, height }) => {
    const [near, far] = [point({ x, y }), point({ x: x + width, y: y + height })];
    return { ...near, width: far.x - near.x, height: far.y - near.y };
  };
  return { point, box };
}

/** Replaces all that a 2D canvas shows with one color, whose opacity is the mask. */
export function drawMask(
  canvas: { readonly width: number; readonly height: number; getContext(kind: '2d'): unknown },
  mask: Pick<Output, 'dtype' | 'shape' | 'data'>,
  options: MaskOptions = {},
): void {
  const context = canvas?.getContext?.('2d') as CanvasRenderingContext2D | null | undefined;
  if (!context) throw new InvalidInputError(`a mask needs a canvas with a 2D context, but got ${kindOf(canvas)}`);
  if (!ArrayBuffer.isView(mask?.data) || mask.data.length !== elementCount(mask.shape ?? [])) {
    throw new InvalidInputError('a mask must be an output of a run, with its dtype, shape and data');
  }
  const layout = layoutOf('the mask', mask.shape, options, Infinity);
  const { width, height, channels, isPlanar } = layout;
  const { channel = channels === 1 ? 0 : undefined, color = [255, 255, 255] } = options;
  if (channel === undefined || !Number.isInteger(channel) || channel < 0 || channel >= channels) {
    throw new InvalidInputError(
      `channel must be one of the mask's, from 0 to ${channels - 1}, but is ${shown(channel)}`,
    );
  }
  if (!Array.isArray(color) || color.length !== 3) throw new InvalidInputError('color must be [red, green, blue]');
  const { scale, offset } = levelsOf('the mask', mask, 1, { range: options.range });
  const { x, y } = place([canvas.width, canvas.height], layout, options);

  const pixels = new ImageData(width, height);
  const { data } = pixels;
  new Uint32Array(data.buffer).fill(new Uint32Array(Uint8ClampedArray.of(...color, 0).buffer)[0]!);
  const [first, step] = isPlanar ? [channel * width * height, 1] : [channel, channels];
  const [values, decode] = [mask.data, mask.dtype === 'float16' ? fromHalf : Number];
  const [clear, gain] = [offset[0]!, 255 / scale[0]!];
  for (let at = 0; at < width * height; at++) data[4 * at + 3] = (decode(values[first + at * step]!) - clear) * gain;
  const source = new OffscreenCanvas(width, height);
  source.getContext('2d')!.putImageData(pixels, 0, 0);

  // Only the part that the picture covered is drawn, so that a letterbox does not bleed into its edge.
  const [left, top] = [Math.max(x.start, 0), Math.max(y.start, 0)];
  const [partWidth, partHeight] = [Math.min(x.length, width), Math.min(y.length, height)];
  context.save();
  context.globalCompositeOperation = 'copy';
  context.scale(x.source / x.length, y.source / y.length);
  context.drawImage(source, left, top, partWidth, partHeight, left - x.start, top - y.start, partWidth, partHeight);
  context.restore();
}

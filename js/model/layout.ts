// Which axes of a tensor are an image's, and where a picture lies in them.
import { InvalidInputError } from '../engine/errors.js';
import type { RawPlacement } from '../engine/wasm.js';
import { checkChoice } from './options.js';
import type { ImageOptions } from './types.js';

export interface Layout {
  width: number;
  height: number;
  channels: number;
  /** Whether one channel follows another. */
  isPlanar: boolean;
}

/** Where an input is given no other shape, a batch holds one picture, and an open side follows from the picture's. */
export function shapeFor(declared: readonly number[], [width, height]: number[], options: ImageOptions): number[] {
  const shape = [...declared];
  const { y, x, channel } = axesOf(shape, options);
  const scale = shape[x]! > 0 ? shape[x]! / width! : shape[y]! > 0 ? shape[y]! / height! : 1;
  // The first of three axes is more often a batch than the channels.
  const open = { [x]: width! * scale, [y]: height! * scale, [channel]: channel > 0 ? 3 : 1 };
  return shape.map((dim, axis) => (dim < 0 ? Math.max(Math.round(open[axis] ?? 1), 1) : dim));
}

/** The axis of the channels is -1 if there is none. An open length is -1 too. */
function axesOf(shape: readonly number[], { layout }: ImageOptions): { y: number; x: number; channel: number } {
  checkChoice('layout', layout, ['nhwc', 'nchw']);
  const rank = shape.length;
  const [first, , last] = shape.slice(-3).map((dim) => (dim < 0 ? Infinity : dim));
  if (rank < 3) return { y: rank - 2, x: rank - 1, channel: -1 };
  const isPlanar = layout ? layout === 'nchw' : last! > 4 && (first! <= last! || first === Infinity);
  return isPlanar ? { channel: rank - 3, y: rank - 2, x: rank - 1 } : { y: rank - 3, x: rank - 2, channel: rank - 1 };
}

/** `label` names the tensor in an error. */
export function layoutOf(label: string, shape: readonly number[], options: ImageOptions, maxChannels = 4): Layout {
  const { y, x, channel } = axesOf(shape, options);
  const [height = 1, width = 1, channels = 1] = [shape[y], shape[x], shape[channel]];
  if (shape.includes(0) || shape.slice(0, -3).some((dim) => dim !== 1) || channels > maxChannels) {
    const limit = maxChannels < Infinity ? ` of 1 to ${maxChannels} channels` : '';
    throw new InvalidInputError(`${label} has shape [${shape}], which is not that of one image${limit}`);
  }
  return { width, height, channels, isPlanar: channel < y };
}

/** Where a picture of that size lies in a tensor's image: in the middle, on whole pixels. */
export function place(size: number[], layout: Layout, { fit }: ImageOptions): { x: RawPlacement; y: RawPlacement } {
  checkChoice('fit', fit, ['stretch', 'contain', 'cover']);
  const scales = [layout.width / size[0]!, layout.height / size[1]!];
  const common = fit === 'contain' ? Math.min(...scales) : fit === 'cover' ? Math.max(...scales) : undefined;
  const along = (source: number, target: number): RawPlacement => {
    const length = common ? Math.max(Math.round(source * common), 1) : target;
    return { source, target, start: Math.trunc((target - length) / 2), length };
  };
  return { x: along(size[0]!, layout.width), y: along(size[1]!, layout.height) };
}

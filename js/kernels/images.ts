// Kernels that scale, crop and warp images, and one that draws them.
import type { DType } from '../engine/dtype.js';
import { UnsupportedError } from '../engine/errors.js';
import { choice, expectRank, fail, flag, integers, number, refuse, show } from './attrs.js';
import { fill, range } from './creation.js';
import { binary, cast, convert, storeAs, toFloat, toReal, unary } from './elements.js';
import { segmentSum } from './indexing.js';
import { kernel, type Attrs, type Kernel, type Scope, type Shape, type Tensor } from './kernel.js';
import { moveAxis, reshape } from './views.js';

const resize = (scope: Scope, x: Tensor, bilinear: boolean, size: Shape, attrs: Attrs): Tensor =>
  scope.apply('Resize', [x], bilinear, size, flag(attrs, 'alignCorners'), flag(attrs, 'halfPixelCenters'));

/** Gives each row of `dy` back to the rows that it came from, and then each column. Resizing a ramp says which. */
const resizeGradient = (bilinear: boolean): Kernel =>
  kernel(['images', 'dy'], (scope, [images, dy], attrs) => {
    expectRank(images.shape, 4, 'the images');
    if (dy.shape.length !== 4 || dy.shape[0] !== images.shape[0] || dy.shape[3] !== images.shape[3]) {
      fail(`dy ${show(dy.shape)} does not fit the images ${show(images.shape)}`);
    }
    const dx = [1, 2].reduce(
      (gradient, along) => {
        const [length, rows] = [images.shape[along]!, moveAxis(scope, gradient, along, 0)];
        const ramp = reshape(range(scope, length, 'float32'), [1, length, 1, 1]);
        const sources = reshape(resize(scope, ramp, bilinear, [dy.shape[along]!, 1], attrs), [dy.shape[along]!]);
        const giveTo = (targets: Tensor, shares?: Tensor) => {
          const parts = shares ? binary(scope, 'Mul', rows, reshape(shares, [dy.shape[along]!, 1, 1, 1])) : rows;
          return segmentSum(scope, parts, cast(scope, targets, 'int32'), length);
        };
        if (!bilinear) return moveAxis(scope, giveTo(sources), 0, along);
        const lower = unary(scope, 'Floor', sources);
        const share = binary(scope, 'Sub', sources, lower);
        const toLower = giveTo(lower, unary(scope, 'Affine', share, [-1, 1]));
        return moveAxis(scope, binary(scope, 'Add', toLower, giveTo(unary(scope, 'Ceil', sources), share)), 0, along);
      },
      bilinear ? toFloat(scope, dy) : toReal(scope, dy),
    );
    return bilinear ? dx : cast(scope, dx, images.dtype);
  });

/** The images, which are float32 or int32, and the pixel around them. */
function withBackground(scope: Scope, images: Tensor, value: number): Tensor[] {
  expectRank(images.shape, 4, 'the images');
  return [images, fill(scope, [images.shape[3]!], value, images.dtype)];
}

function cropAndResize(scope: Scope, [images, boxes, indices]: [Tensor, Tensor, Tensor], attrs: Attrs): Tensor {
  const inputs = withBackground(scope, toFloat(scope, images), number(attrs, 'extrapolationValue', 0));
  inputs.push(toFloat(scope, boxes), convert(scope, indices, 'int32'));
  const bilinear = choice(attrs, 'method', ['bilinear', 'nearest']) === 'bilinear';
  return scope.apply('Crop', inputs, integers(attrs, 'cropSize', 1), bilinear);
}

const BEYOND = { constant: 'Constant', nearest: 'Nearest', reflect: 'Reflect', wrap: 'Wrap' } as const;

function transform(scope: Scope, [images, transforms]: [Tensor, Tensor], attrs: Attrs): Tensor {
  const inputs = [
    ...withBackground(scope, toReal(scope, images), number(attrs, 'fillValue', 0)),
    toFloat(scope, transforms),
  ];
  const size = integers(attrs, 'outputShape', 0, images.shape.slice(1, 3));
  const bilinear = choice(attrs, 'interpolation', ['nearest', 'bilinear']) === 'bilinear';
  const beyond = BEYOND[choice(attrs, 'fillMode', ['constant', 'nearest', 'reflect', 'wrap'])];
  return storeAs(scope, scope.apply('Project', inputs, size, bilinear, beyond), images.dtype);
}

/** `count` numbers, from a list or from one for all. */
function numbers(attrs: Attrs, name: string, count: number, fallback: number): number[] {
  const value = attrs[name];
  if (!Array.isArray(value)) return Array<number>(count).fill(number(attrs, name, fallback));
  const list = Array.from({ length: count }, (_, at) => value[at]);
  return list.every((item) => typeof item === 'number') ? list : refuse(name, `a number or ${count} of them`, value);
}

const OPAQUE = 255;

function rotate(scope: Scope, [images]: [Tensor], attrs: Attrs): Tensor {
  const isColour = Array.isArray(attrs['fillValue']);
  const inputs = withBackground(scope, toReal(scope, images), isColour ? 0 : number(attrs, 'fillValue', 0));
  const [, height, width, channels] = images.shape;
  if (isColour) {
    inputs[1] = scope.write(
      [...numbers(attrs, 'fillValue', Math.min(channels!, 3), 0), OPAQUE].slice(0, channels),
      inputs[0]!.dtype as DType,
    );
  }
  const [radians, [x, y]] = [number(attrs, 'radians'), numbers(attrs, 'center', 2, 0.5)];
  return storeAs(
    scope,
    scope.apply('Rotate', inputs, Math.sin(radians), Math.cos(radians), x! * width!, y! * height!),
    images.dtype,
  );
}

interface DrawOptions {
  contextOptions?: { contextType?: string; contextAttributes?: object };
  imageOptions?: { alpha?: number };
}

/** Has no output, since `tf.browser.draw` would never dispose it. */
function draw(scope: Scope, [image]: [Tensor], attrs: Attrs): [] {
  const canvas = attrs['canvas'] as HTMLCanvasElement | undefined;
  const { contextOptions, imageOptions } = (attrs['options'] ?? {}) as DrawOptions;
  const type = contextOptions?.contextType ?? '2d';
  // In TF.js, a backend's name also stands for its own kind of context.
  if (type !== '2d' && type !== 'wasm')
    throw new UnsupportedError(`Context type ${type} is not supported by the wasm backend.`);
  if (typeof canvas?.getContext !== 'function') refuse('canvas', 'a canvas', canvas);
  const context = canvas.getContext('2d', contextOptions?.contextAttributes) as CanvasRenderingContext2D | null;
  if (!context) fail('the canvas has no 2d context');
  const [height, width, depth = 1, extra] = image.shape;
  if (!height || !width || extra !== undefined || ![1, 3, 4].includes(depth))
    fail(`shape ${show(image.shape)} is no image`);
  const [values, white] = [scope.read(image), image.dtype === 'float32' ? 1 : OPAQUE];
  const stray = values.find((value) => value < 0 || value > white);
  if (stray !== undefined)
    fail(`values of type ${image.dtype} must be in the range [0 - ${white}], but one is ${stray}`);
  const pixels = context.createImageData(width, height);
  const alpha = OPAQUE * (imageOptions?.alpha ?? 1);
  for (let at = 0; at < pixels.data.length; at++) {
    const channel = at & 3;
    const value = values[(at >> 2) * depth + (depth === 1 ? 0 : channel)]! * (OPAQUE / white);
    pixels.data[at] = Math.round(channel === 3 && depth < 4 ? alpha : value);
  }
  [canvas.width, canvas.height] = [width, height];
  context.putImageData(pixels, 0, 0);
  return [];
}

export const IMAGES = {
  CropAndResize: kernel(['image', 'boxes', 'boxInd'], cropAndResize),
  Draw: kernel(['image'], draw),
  ResizeBilinear: kernel(['images'], (scope, [images], attrs) =>
    resize(scope, toFloat(scope, images), true, integers(attrs, 'size', 0), attrs),
  ),
  ResizeBilinearGrad: resizeGradient(true),
  ResizeNearestNeighbor: kernel(['images'], (scope, [images], attrs) =>
    resize(scope, images, false, integers(attrs, 'size', 0), attrs),
  ),
  ResizeNearestNeighborGrad: resizeGradient(false),
  RotateWithOffset: kernel(['image'], rotate),
  Transform: kernel(['image', 'transforms'], transform),
};

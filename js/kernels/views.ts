// Kernels that only give their input another shape, or read it in another order.
import { elementCount } from '../engine/dtype.js';
import type { Axis } from '../engine/ops.js';
import { ANY, axes, axis, choice, expectRank, fail, integer, integers, show } from './attrs.js';
import { kernel, TAKES_STRINGS, type Attrs, type Scope, type Shape, type Tensor } from './kernel.js';
import { byPlace, stringTensor } from './strings.js';

export function reshape(x: Tensor, shape: Shape): Tensor {
  return x.strings ? stringTensor(x.strings, shape) : { id: x.id, dtype: x.dtype, shape };
}

/** The shape with `count` dimensions from `at` replaced. */
export const spliced = (shape: Shape, at: number, count: number, ...dims: number[]): Shape => [
  ...shape.slice(0, at),
  ...dims,
  ...shape.slice(at + count),
];

/** The way through a dense tensor of this shape. */
export function axesOf(shape: Shape): Axis[] {
  const walk = Array<Axis>(shape.length);
  for (let at = shape.length - 1, stride = 1; at >= 0; stride *= shape[at--]!) walk[at] = { len: shape[at]!, stride };
  return walk;
}

/** The elements that `walk` reaches from `offset`. All of them in their order are only a reshape. */
export function view(scope: Scope, x: Tensor, offset: number, walk: Axis[], shape: Shape = walk.map(lengthOf)): Tensor {
  let count = 1;
  let isInOrder = offset === 0;
  for (let at = walk.length - 1; at >= 0; count *= walk[at--]!.len) {
    isInOrder &&= walk[at]!.len === 1 || walk[at]!.stride === count;
  }
  if (isInOrder && count === elementCount(x.shape)) return reshape(x, shape);
  return scope.apply('View', [x], count === 0 ? 0 : offset, walk, shape);
}

const lengthOf = (step: Axis): number => step.len;

/** The same values in storage of their own. */
export const copy = (scope: Scope, x: Tensor): Tensor => scope.apply('View', [x], 0, axesOf(x.shape), x.shape);

export function transpose(scope: Scope, x: Tensor, order: Shape): Tensor {
  const walk = axesOf(x.shape);
  if (order.length !== walk.length || walk.some((_, at) => !order.includes(at))) {
    fail(`${show(order)} is no order of the axes of shape ${show(x.shape)}`);
  }
  return view(
    scope,
    x,
    0,
    order.map((at) => walk[at]!),
  );
}

export function moveAxis(scope: Scope, x: Tensor, from: number, to: number): Tensor {
  return transpose(scope, x, spliced(spliced([...x.shape.keys()], from, 1), to, 0, from));
}

export function slice(scope: Scope, x: Tensor, begin: Shape, size: Shape): Tensor {
  const walk = axesOf(x.shape);
  let offset = 0;
  walk.forEach((step, at) => {
    if (size[at]! < 0 || begin[at]! + size[at]! > step.len) {
      fail(`begin ${show(begin)} and size ${show(size)} do not fit shape ${show(x.shape)}`);
    }
    offset += begin[at]! * step.stride;
    step.len = size[at]!;
  });
  return view(scope, x, offset, walk);
}

export function sliceAlong(scope: Scope, x: Tensor, along: number, start: number, length: number): Tensor {
  return slice(
    scope,
    x,
    x.shape.map((_, at) => (at === along ? start : 0)),
    spliced(x.shape, along, 1, length),
  );
}

export function reverse(scope: Scope, x: Tensor, reversed: Shape): Tensor {
  const walk = axesOf(x.shape);
  let offset = 0;
  for (const step of walk.filter((_, at) => reversed.includes(at))) {
    offset += (step.len - 1) * step.stride;
    step.stride *= -1;
  }
  return view(scope, x, offset, walk);
}

export function broadcast(scope: Scope, x: Tensor, shape: Shape): Tensor {
  const walk = axesOf(x.shape);
  const added = shape.length - walk.length;
  if (added < 0 || walk.some(({ len }, at) => len !== 1 && len !== shape[added + at])) {
    fail(`shape ${show(x.shape)} cannot be broadcast to ${show(shape)}`);
  }
  const stretched = shape.map((len, at) => ({
    len,
    stride: walk[at - added]?.len === len ? walk[at - added]!.stride : 0,
  }));
  return view(scope, x, 0, stretched);
}

function reshapeKernel(_: Scope, [x]: [Tensor], attrs: Attrs): Tensor {
  const wanted = integers(attrs, 'shape', -1);
  const count = elementCount(x.shape);
  const unknown = wanted.indexOf(-1);
  const shape = unknown < 0 ? wanted : spliced(wanted, unknown, 1, Math.abs(count / elementCount(wanted)));
  if (unknown !== wanted.lastIndexOf(-1) || elementCount(shape) !== count || !shape.every(Number.isInteger)) {
    fail(`shape ${show(x.shape)}, of ${count} elements, cannot be reshaped to ${show(wanted)}`);
  }
  return reshape(x, shape);
}

function sliceKernel(scope: Scope, [x]: [Tensor], attrs: Attrs): Tensor {
  const [starts, sizes] = [integers(attrs, 'begin', ANY, []), integers(attrs, 'size', -1, [])];
  if (starts.some((start) => start < 0)) fail('slice() does not support negative begin indexing.');
  if (Math.max(starts.length, sizes.length) > x.shape.length) {
    fail(`begin ${show(starts)} and size ${show(sizes)} do not fit shape ${show(x.shape)}`);
  }
  const begin = x.shape.map((_, at) => starts[at] ?? 0);
  return slice(
    scope,
    x,
    begin,
    x.shape.map((dim, at) => ((sizes[at] ?? -1) < 0 ? dim - begin[at]! : sizes[at]!)),
  );
}

function stridedSlice(scope: Scope, [x]: [Tensor], attrs: Attrs): Tensor {
  const [begin, end] = [integers(attrs, 'begin', ANY), integers(attrs, 'end', ANY)];
  const steps = integers(
    attrs,
    'strides',
    ANY,
    begin.map(() => 1),
  );
  const [isOpenAtBegin, isOpenAtEnd, isEllipsis, isNew, isShrunk] = [
    'begin',
    'end',
    'ellipsis',
    'newAxis',
    'shrinkAxis',
  ]
    .map((name) => integer(attrs, `${name}Mask`, ANY, 0))
    .map((mask) => (at: number) => at < 32 && ((mask >> at) & 1) === 1);
  const entries = [...steps.keys()];
  const sliced = entries.filter((at) => !isEllipsis!(at) && !isNew!(at)).length;
  if (entries.filter(isEllipsis!).length > 1) fail('only one ellipsis is allowed');
  if (sliced > x.shape.length || begin.length < steps.length || end.length < steps.length) {
    fail(`begin ${show(begin)}, end ${show(end)} and strides ${show(steps)} do not fit shape ${show(x.shape)}`);
  }
  const walk = axesOf(x.shape);
  const shape: number[] = [];
  let [offset, next] = [0, 0];
  for (const at of entries) {
    if (isEllipsis!(at)) shape.push(...x.shape.slice(next, (next += x.shape.length - sliced)));
    else if (isNew!(at)) shape.push(1);
    else {
      const [{ len, stride }, step] = [walk[next]!, steps[at]!];
      if (step === 0 || (step < 0 && isShrunk!(at))) fail(`strides[${at}] cannot be ${step}`);
      const [low, high] = step > 0 ? [0, len] : [-1, len - 1];
      const absolute = (index: number) => (index < 0 ? index + len : index);
      const bounded = (index: number) => Math.min(Math.max(absolute(index), low), high);
      const first = isShrunk!(at)
        ? absolute(begin[at]!)
        : isOpenAtBegin!(at)
          ? step > 0
            ? low
            : high
          : bounded(begin[at]!);
      const last = isOpenAtEnd!(at) ? (step > 0 ? high : low) : bounded(end[at]!);
      const count = isShrunk!(at) ? 1 : Math.max(Math.ceil((last - first) / step), 0);
      if (!isShrunk!(at)) shape.push(count);
      else if (first < 0 || first >= len)
        fail(`index ${begin[at]} is out of bounds for axis ${next} of ${show(x.shape)}`);
      offset += first * stride;
      walk[next++] = { len: count, stride: count > 1 ? step * stride : 0 };
    }
  }
  return view(scope, x, offset, walk, [...shape, ...x.shape.slice(next)]);
}

function tile(scope: Scope, [x]: [Tensor], attrs: Attrs): Tensor {
  const reps = integers(attrs, 'reps', 0);
  if (reps.length !== x.shape.length) fail(`reps ${show(reps)} do not fit shape ${show(x.shape)}`);
  const walk = axesOf(x.shape).flatMap((step, at) => [{ len: reps[at]!, stride: 0 }, step]);
  return view(
    scope,
    x,
    0,
    walk,
    x.shape.map((dim, at) => dim * reps[at]!),
  );
}

/** More pieces than this are a mistake: each is an object in JS. */
const MAX_PIECES = 2 ** 24;

function split(scope: Scope, x: Tensor, along: number, sizes: Shape): Tensor[] {
  let start = 0;
  return sizes.map((size) => sliceAlong(scope, x, along, (start += size) - size, size));
}

function evenSizes(length: number, pieces: number): Shape {
  if (length % pieces || pieces > MAX_PIECES) fail(`an axis of ${length} cannot be split into ${pieces} equal pieces`);
  return Array<number>(pieces).fill(length / pieces);
}

function splitKernel(scope: Scope, [x]: [Tensor], attrs: Attrs): Tensor[] {
  const along = axis(attrs, 'axis', x.shape.length);
  const length = x.shape[along]!;
  if (typeof attrs['numOrSizeSplits'] === 'number') {
    return split(scope, x, along, evenSizes(length, integer(attrs, 'numOrSizeSplits', 1)));
  }
  const sizes = integers(attrs, 'numOrSizeSplits', -1);
  const rest = sizes.reduce((left, size) => left - Math.max(size, 0), length);
  const unknown = sizes.filter((size) => size < 0).length;
  if (unknown > 1 || (unknown ? rest < 0 : rest !== 0)) fail(`sizes ${show(sizes)} do not add up to ${length}`);
  return split(
    scope,
    x,
    along,
    sizes.map((size) => (size < 0 ? rest : size)),
  );
}

function unpack(scope: Scope, [x]: [Tensor], attrs: Attrs): Tensor[] {
  const along = axis(attrs, 'axis', x.shape.length);
  const pieces = split(scope, x, along, evenSizes(x.shape[along]!, x.shape[along]!));
  return pieces.map((piece) => reshape(piece, spliced(x.shape, along, 1)));
}

function depthToSpace(scope: Scope, [x]: [Tensor], attrs: Attrs): Tensor {
  expectRank(x.shape, 4, 'the input');
  const block = integer(attrs, 'blockSize', 1);
  const channelsLast = choice(attrs, 'dataFormat', ['NHWC', 'NCHW']) === 'NHWC';
  const [batch, height, width, channels] = (channelsLast ? [0, 1, 2, 3] : [0, 2, 3, 1]).map((at) => x.shape[at]!) as [
    number,
    number,
    number,
    number,
  ];
  const depth = channels / block ** 2;
  if (depth % 1) fail(`the channels of shape ${show(x.shape)} cannot be divided by ${block ** 2}`);
  const size = [height * block, width * block];
  const blocks = reshape(x, spliced(x.shape, channelsLast ? 3 : 1, 1, block, block, depth));
  const moved = transpose(scope, blocks, channelsLast ? [0, 1, 3, 2, 4, 5] : [0, 3, 4, 1, 5, 2]);
  return reshape(moved, channelsLast ? [batch, ...size, depth] : [batch, depth, ...size]);
}

export const VIEWS = {
  DepthToSpace: kernel(['x'], depthToSpace),
  ExpandDims: kernel(
    ['input'],
    (_, [x], attrs) => reshape(x, spliced(x.shape, axis(attrs, 'dim', x.shape.length + 1), 0, 1)),
    TAKES_STRINGS,
  ),
  FlipLeftRight: kernel(['image'], (scope, [image]) => {
    expectRank(image.shape, 4, 'the image');
    return reverse(scope, image, [2]);
  }),
  Identity: kernel(['x'], (_, [x]) => x, TAKES_STRINGS),
  Reshape: kernel(['x'], reshapeKernel, TAKES_STRINGS),
  Reverse: byPlace(kernel(['x'], (scope, [x], attrs) => reverse(scope, x, axes(attrs, 'dims', x.shape)))),
  Slice: byPlace(kernel(['x'], sliceKernel)),
  SplitV: byPlace(kernel(['x'], splitKernel)),
  StridedSlice: byPlace(kernel(['x'], stridedSlice)),
  Tile: byPlace(kernel(['x'], tile)),
  Transpose: byPlace(
    kernel(['x'], (scope, [x], attrs) =>
      transpose(scope, x, integers(attrs, 'perm', 0, [...x.shape.keys()].reverse())),
    ),
  ),
  Unpack: byPlace(kernel(['value'], unpack)),
};

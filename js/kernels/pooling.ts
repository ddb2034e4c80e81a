// Pooling, dilation and their gradients.
import { elementCount } from '../engine/dtype.js';
import type { Patches, WindowAxis } from '../engine/ops.js';
import { expectRank, fail, flag, show, tuple } from './attrs.js';
import { fill, range } from './creation.js';
import { binary, cast, scalar, storeAs, toFloat, toReal, unary } from './elements.js';
import { kernel, type Attrs, type Kernel, type Scope, type Shape, type Tensor } from './kernel.js';
import { sum } from './reductions.js';
import { reshape } from './views.js';
import { asPixels, Layout, outputsOf, patchesOf, spread, still } from './windows.js';

type Pooling = 'Average' | 'Max';

const pool2d = (fn: Pooling): Kernel =>
  kernel(['x'], (scope, [input], attrs) => {
    const [layout, window] = [new Layout(attrs, 2), tuple(attrs, 'filterSize', 2)];
    const x = layout.enter(scope, input, 'the input', toReal);
    const y = scope.apply('Pool', [x], fn, window, layout.windowAxes(x.shape, window));
    return storeAs(scope, layout.leave(scope, y), input.dtype);
  });

/** Each plane, and then along the depth. */
function poolVolume(scope: Scope, fn: Pooling, x: Tensor, window: Shape, [deep, ...windowAxes]: WindowAxis[]): Tensor {
  const [batch, depth, ...plane] = x.shape;
  const planes = scope.apply('Pool', [reshape(x, [batch! * depth!, ...plane])], fn, window.slice(1), windowAxes);
  const pooled = planes.shape.slice(1);
  const columns = reshape(planes, [batch!, depth!, 1, elementCount(pooled)]);
  return reshape(scope.apply('Pool', [columns], fn, [window[0]!, 1], [deep!, still(1)]), [
    batch!,
    deep!.output,
    ...pooled,
  ]);
}

const pool3d = (fn: Pooling): Kernel =>
  kernel(['x'], (scope, [input], attrs) => {
    const [layout, window] = [new Layout(attrs, 3), tuple(attrs, 'filterSize', 3)];
    const x = layout.enter(scope, input, 'the input');
    const [size, windowAxes] = [x.shape.slice(1, 4), layout.windowAxes(x.shape, window)];
    const y = poolVolume(scope, fn, x, window, windowAxes);
    const missesInput = ({ padding, stride, output }: WindowAxis, at: number) =>
      padding >= window[at]! || (output - 1) * stride - padding >= size[at]!;
    if (fn === 'Max' || !windowAxes.some(missesInput)) return layout.leave(scope, y);
    // In three dimensions, TF.js makes the average of padding alone 0.
    const isEmpty = unary(
      scope,
      'IsNan',
      poolVolume(scope, fn, fill(scope, [1, ...size, 1], 1, 'float32'), window, windowAxes),
    );
    return layout.leave(scope, scope.apply('Select', [isEmpty, scalar(scope, 0), y]));
  });

const patchesTo = (layout: Layout, dy: Tensor, shape: Shape, window: Shape): Patches =>
  patchesOf(shape.slice(1, -1), window, layout.windowAxesTo(dy.shape, shape, window, shape.at(-1)!));

/** For each window along an axis of `length`, how many of its taps are not padding. */
const tapsInside = ({ stride, dilation, padding, output }: WindowAxis, taps: number, length: number): Float32Array =>
  Float32Array.from({ length: output }, (_, at) => {
    const before = (end: number) => Math.min(Math.max(Math.ceil((end + padding - at * stride) / dilation), 0), taps);
    return before(length) - before(0);
  });

/** Each window shares its gradient among the pixels that it averaged, which leaves out the padding. */
const averageGradient = (axes: 2 | 3): Kernel =>
  kernel(['dy', 'input'], (scope, [gradient, input], attrs) => {
    const [layout, window] = [new Layout(attrs, axes), tuple(attrs, 'filterSize', axes)];
    const [dy, shape] = [layout.enter(scope, gradient, 'dy'), layout.shape(input.shape, 'the input')];
    const patches = patchesTo(layout, dy, shape, window);
    if (elementCount(dy.shape) === 0) return fill(scope, input.shape, 0, 'float32');
    const counts = patches.windowAxes
      .map((windowAxis, at) => {
        const along = tapsInside(windowAxis, patches.window[at]!, patches.size[at]!);
        return scope.write(along, 'float32', [along.length, ...Array<number>(3 - at).fill(1)]);
      })
      .reduce((product, along) => binary(scope, 'Mul', product, along));
    const shares = binary(scope, 'Div', dy, reshape(counts, [...dy.shape.slice(1, -1), 1]));
    return layout.leave(scope, reshape(spread(scope, shares, patches), shape));
  });

const maxGradient = (axes: 2 | 3): Kernel =>
  kernel(['dy', 'input', 'output?'], (scope, [gradient, input], attrs) => {
    const [layout, window] = [new Layout(attrs, axes), tuple(attrs, 'filterSize', axes)];
    const [dy, x] = [layout.enter(scope, gradient, 'dy'), layout.enter(scope, input, 'the input', toReal)];
    const patches = patchesTo(layout, dy, x.shape, window);
    const chosen = scope.apply('BestTap', [asPixels(x)], patches, 'Tap');
    return layout.leave(scope, reshape(spread(scope, dy, patches, chosen), x.shape));
  });

/** The place and the value of each window's maximum, in the shape of a pooled image. */
function best(scope: Scope, inputs: Tensor[], window: Shape, attrs: Attrs, numbering: 'Volume' | 'Batch'): Tensor[] {
  const [input, ...filter] = inputs as [Tensor];
  const layout = new Layout(attrs, 2);
  const x = layout.enter(scope, input, 'the input', toReal);
  const windowAxes = layout.windowAxes(x.shape, window);
  const [places, values] = scope.applyAll(
    'BestTap',
    [asPixels(x), ...filter],
    [patchesOf(x.shape.slice(1, 3), window, windowAxes), numbering],
  );
  const shape = [x.shape[0]!, ...outputsOf(windowAxes), x.shape[3]!];
  return [storeAs(scope, values!, input.dtype), places!].map((y) => layout.leave(scope, reshape(y, shape)));
}

/** A dilation's filter as `[taps, channels]`. */
function tapsOf(scope: Scope, x: Tensor, filter: Tensor): Tensor {
  expectRank(x.shape, 4, 'the input');
  if (filter.shape.length !== 3 || filter.shape[2] !== x.shape[3]) {
    fail(`the filter ${show(filter.shape)} does not fit the input ${show(x.shape)}`);
  }
  return reshape((x.dtype === 'float32' ? toFloat : toReal)(scope, filter), [
    filter.shape[0]! * filter.shape[1]!,
    x.shape[3]!,
  ]);
}

const dilationGradient = (ofFilter: boolean): Kernel =>
  kernel(['x', 'filter', 'dy'], (scope, [x, filter, gradient], attrs) => {
    const layout = new Layout({ ...attrs, dataFormat: 'NHWC' }, 2);
    const [taps, dy] = [tapsOf(scope, x, filter), layout.enter(scope, gradient, 'dy')];
    const patches = patchesTo(layout, dy, x.shape, filter.shape.slice(0, 2));
    const chosen = scope.apply('BestTap', [asPixels(toReal(scope, x)), taps], patches, 'Tap');
    if (!ofFilter) return cast(scope, reshape(spread(scope, dy, patches, chosen), x.shape), x.dtype);
    const [rows, count] = [[elementCount(dy.shape.slice(0, 3)), 1, x.shape[3]!], taps.shape[0]!];
    const isChosen = binary(scope, 'Equal', reshape(chosen, rows), reshape(range(scope, count, 'int32'), [count, 1]));
    const parts = scope.apply('Select', [isChosen, reshape(dy, rows), scalar(scope, 0)]);
    return cast(scope, reshape(sum(scope, parts, [0]), filter.shape), filter.dtype);
  });

export const POOLING = {
  AvgPool: pool2d('Average'),
  AvgPool3D: pool3d('Average'),
  AvgPool3DGrad: averageGradient(3),
  AvgPoolGrad: averageGradient(2),
  Dilation2D: kernel(
    ['x', 'filter'],
    (scope, [x, filter], attrs) =>
      best(scope, [x, tapsOf(scope, x, filter)], filter.shape.slice(0, 2), attrs, 'Batch')[0]!,
  ),
  Dilation2DBackpropFilter: dilationGradient(true),
  Dilation2DBackpropInput: dilationGradient(false),
  MaxPool: pool2d('Max'),
  MaxPool3D: pool3d('Max'),
  MaxPool3DGrad: maxGradient(3),
  MaxPoolGrad: maxGradient(2),
  MaxPoolWithArgmax: kernel(['x'], (scope, [x], attrs) =>
    best(scope, [x], tuple(attrs, 'filterSize', 2), attrs, flag(attrs, 'includeBatchInIndex') ? 'Batch' : 'Volume'),
  ),
};

// Convolutions and their gradients.
import { elementCount } from '../engine/dtype.js';
import type { WindowAxis } from '../engine/ops.js';
import { expectRank, fail, integers, show } from './attrs.js';
import { binary, cast, storeAs, toFloat, toReal } from './elements.js';
import { fused, PLAIN, type Extras } from './epilogue.js';
import { kernel, type Attrs, type Kernel, type Scope, type Shape, type Tensor } from './kernel.js';
import { multiply } from './products.js';
import { sum } from './reductions.js';
import { moveAxis, reshape, reverse, sliceAlong } from './views.js';
import { Layout, outputsOf, patchesOf, spread, still, unfold } from './windows.js';

type Convolved = [x: Tensor, filter: Tensor, ...extras: Extras];

/** Checks that the filter takes the channels of an input of this shape, and gives the number that come out. */
function outputChannels(shape: Shape, filter: Shape, depthwise: boolean): number {
  expectRank(filter, shape.length, 'the filter');
  if (filter.at(-2) !== shape.at(-1)) fail(`the filter ${show(filter)} does not take ${shape.at(-1)} input channels`);
  return filter.at(-1)! * (depthwise ? filter.at(-2)! : 1);
}

const areIntegers = (...tensors: Tensor[]): boolean =>
  tensors.every(({ dtype }) => dtype === 'int32' || dtype === 'bool');

/** Exact where float32 would round, as a product of int32 matrices. `x` has its channels last. */
function convolveIntegers(
  scope: Scope,
  x: Tensor,
  filter: Tensor,
  windowAxes: WindowAxis[],
  depthwise: boolean,
): Tensor {
  const windows = unfold(scope, x, patchesOf(x.shape.slice(1, -1), filter.shape.slice(0, -2), windowAxes));
  const [batch, positions, taps, inputs] = windows.shape;
  const rows = batch! * positions!;
  const outputs = filter.shape.at(-1)!;
  const weights = reshape(toReal(scope, filter), [taps! * inputs!, outputs]);
  const shape = [batch!, ...outputsOf(windowAxes), depthwise ? inputs! * outputs : outputs];
  if (!depthwise) return reshape(multiply(scope, reshape(windows, [rows, taps! * inputs!]), weights), shape);
  const terms = binary(scope, 'Mul', reshape(windows, [rows, taps! * inputs!, 1]), weights);
  return reshape(sum(scope, reshape(terms, [rows, taps!, inputs! * outputs]), [1]), shape);
}

const convolution = (depthwise: boolean) =>
  function (scope: Scope, [input, weights, ...extras]: Convolved, attrs: Attrs): Tensor {
    const layout = new Layout(attrs, 2);
    const isExact = areIntegers(input, weights);
    const x = layout.enter(scope, input, 'the input', isExact ? toReal : toFloat);
    const channels = outputChannels(x.shape, weights.shape, depthwise);
    const windowAxes = layout.windowAxes(x.shape, weights.shape);
    const shape = depthwise ? [weights.shape[0]!, weights.shape[1]!, channels] : weights.shape;
    return fused(
      scope,
      {
        channels,
        rank: 4,
        isFloat: input.dtype === 'float32',
        channelsFirst: layout.channelsFirst,
        run(operands, epilogue) {
          const y = isExact
            ? convolveIntegers(scope, x, weights, windowAxes, depthwise)
            : scope.apply(
                depthwise ? 'Depthwise' : 'Conv',
                [x, reshape(toFloat(scope, weights), shape), ...operands],
                windowAxes,
                epilogue,
              );
          return storeAs(scope, layout.leave(scope, y), input.dtype);
        },
      },
      extras,
      attrs,
    );
  };

/** Along the depth alone: each plane of the output gets the planes under its window as further channels. */
const depthPatches = (shape: Shape, filter: Shape, deep: WindowAxis) =>
  patchesOf([shape[1]!, shape[2]! * shape[3]!], [filter[0]!, 1], [deep, still(shape[2]! * shape[3]!)]);

/** The filter `[depth, height, width, in, out]` for planes with the channels that `depthPatches` gives. */
function planarFilter(scope: Scope, filter: Tensor): Tensor {
  const [depth, height, width, inputs, outputs] = filter.shape;
  return reshape(moveAxis(scope, toFloat(scope, filter), 0, 2), [height!, width!, depth! * inputs!, outputs!]);
}

function conv3d(scope: Scope, [input, filter]: [Tensor, Tensor], attrs: Attrs): Tensor {
  const layout = new Layout(attrs, 3);
  const isExact = areIntegers(input, filter);
  const x = layout.enter(scope, input, 'the input', isExact ? toReal : toFloat);
  const channels = outputChannels(x.shape, filter.shape, false);
  if (isExact) {
    const exact = convolveIntegers(scope, x, filter, layout.windowAxes(x.shape, filter.shape), false);
    return storeAs(scope, layout.leave(scope, exact), input.dtype);
  }
  const [deep, ...windowAxes] = layout.windowAxes(x.shape, filter.shape);
  const [batch, , height, width, inputs] = x.shape;
  const stacked = unfold(scope, x, depthPatches(x.shape, filter.shape, deep!));
  const planes = reshape(stacked, [batch! * deep!.output, height!, width!, filter.shape[0]! * inputs!]);
  const y = scope.apply('Conv', [planes, planarFilter(scope, filter)], windowAxes, PLAIN);
  return cast(
    scope,
    layout.leave(scope, reshape(y, [batch!, deep!.output, ...outputsOf(windowAxes), channels])),
    input.dtype,
  );
}

/** TF.js lets a transposed convolution have more input than its output needs, and ignores the rest. */
function withinReach(scope: Scope, layout: Layout, dy: Tensor, shape: Shape, window: Shape): Tensor {
  const needed = outputsOf(layout.windowAxes(shape, window, { ...layout.attrs, dimRoundingMode: 'ceil' }));
  return needed.reduce(
    (part, length, at) => sliceAlong(scope, part, at + 1, 0, Math.min(length, dy.shape[at + 1]!)),
    dy,
  );
}

type InputGradient = (scope: Scope, dy: Tensor, filter: Tensor, windowAxes: WindowAxis[], shape: Shape) => Tensor;

const inputGradient = (axes: 2 | 3, depthwise: boolean, compute: InputGradient): Kernel =>
  kernel(['dy', 'filter'], (scope, [gradient, filter], attrs) => {
    const layout = new Layout(attrs, axes);
    const shape = layout.shape(integers(attrs, 'inputShape', 0), 'the input');
    const channels = outputChannels(shape, filter.shape, depthwise);
    const dy = withinReach(scope, layout, layout.enter(scope, gradient, 'dy'), shape, filter.shape);
    const windowAxes = layout.windowAxesTo(dy.shape, shape, filter.shape, channels);
    return layout.leave(scope, reshape(compute(scope, dy, toFloat(scope, filter), windowAxes, shape), shape));
  });

const transposed2d: InputGradient = (scope, dy, filter, windowAxes, shape) =>
  scope.apply('TransposeConv', [dy, filter], windowAxes, shape.slice(1, 3));

const transposed3d: InputGradient = (scope, dy, filter, [deep, ...windowAxes], shape) => {
  const [batch, , height, width, channels] = shape;
  const planes = reshape(dy, [batch! * deep!.output, ...dy.shape.slice(2)]);
  const stacked = transposed2d(scope, planes, planarFilter(scope, filter), windowAxes, shape.slice(1));
  const parts = reshape(stacked, [batch!, deep!.output * height! * width!, filter.shape[0]!, channels!]);
  return scope.apply('Fold', [parts], depthPatches(shape, filter.shape, deep!));
};

/** A depthwise convolution by the reversed filter, of `dy` with zeros where the strides skipped. */
const transposedDepthwise: InputGradient = (scope, dy, filter, windowAxes, shape) => {
  const [height, width, inputs, multiplier] = filter.shape;
  const reach = windowAxes.map(({ dilation }, at) => (filter.shape[at]! - 1) * dilation);
  const size = windowAxes.map(({ stride, output }) => Math.max((output - 1) * stride + 1, 0));
  // Padding beyond the window's reach gave outputs that saw no input.
  const gaps = windowAxes.map((windowAxis, at) => ({
    ...windowAxis,
    padding: Math.max(windowAxis.padding - reach[at]!, 0),
  }));
  const isDense = gaps.every(({ stride, padding }) => stride === 1 && padding === 0);
  const spaced = isDense
    ? dy
    : reshape(spread(scope, dy, patchesOf(size, [1, 1], gaps)), [shape[0]!, ...size, dy.shape[3]!]);
  const back = windowAxes.map(({ dilation, padding }, at) => ({
    stride: 1,
    dilation,
    padding: Math.max(reach[at]! - padding, 0),
    output: shape[at + 1]!,
  }));
  const reversed = reverse(scope, reshape(filter, [height!, width!, inputs! * multiplier!]), [0, 1]);
  const dx = scope.apply('Depthwise', [spaced, reversed], back, PLAIN);
  return multiplier === 1 ? dx : sum(scope, reshape(dx, [...shape, multiplier!]), [4]);
};

/** The elements that the windows of one part of a batch may unfold to. */
const MAX_UNFOLDED = 1 << 22;

const filterGradient = (axes: 2 | 3, depthwise: boolean): Kernel =>
  kernel(['x', 'dy'], (scope, [input, gradient], attrs) => {
    const layout = new Layout(attrs, axes);
    const [x, dy] = [layout.enter(scope, input, 'the input'), layout.enter(scope, gradient, 'dy')];
    const filter = integers(attrs, 'filterShape', 0);
    const channels = outputChannels(x.shape, filter, depthwise);
    const patches = patchesOf(
      x.shape.slice(1, -1),
      filter.slice(0, -2),
      layout.windowAxesTo(dy.shape, x.shape, filter, channels),
    );
    const [batch, positions, taps] = [
      x.shape[0]!,
      elementCount(dy.shape.slice(1, -1)),
      elementCount(filter.slice(0, -1)),
    ];
    const step = Math.max(Math.floor(MAX_UNFOLDED / (positions * taps)), 1);
    const part = (first: number) => {
      const count = Math.min(step, batch - first);
      const windows = unfold(scope, sliceAlong(scope, x, 0, first, count), patches);
      const [rows, errors] = [count * positions, sliceAlong(scope, dy, 0, first, count)];
      if (!depthwise) {
        const left = moveAxis(scope, reshape(errors, [rows, channels]), 0, 1);
        return moveAxis(scope, multiply(scope, left, reshape(windows, [rows, taps])), 0, 1);
      }
      const values = reshape(windows, [rows, filter[0]! * filter[1]!, filter[2]!, 1]);
      return sum(scope, binary(scope, 'Mul', values, reshape(errors, [rows, 1, filter[2]!, filter[3]!])), [0]);
    };
    let total = scope.tidy(() => part(0));
    for (let first = step; first < batch; first += step)
      total = scope.tidy(() => binary(scope, 'Add', total, part(first)));
    return reshape(total, filter);
  });

const FUSED = ['x', 'filter', 'bias?', 'preluActivationWeights?'] as const;

export const CONVOLUTIONS = {
  Conv2D: kernel(['x', 'filter'], convolution(false)),
  Conv2DBackpropFilter: filterGradient(2, false),
  Conv2DBackpropInput: inputGradient(2, false, transposed2d),
  Conv3D: kernel(['x', 'filter'], conv3d),
  Conv3DBackpropFilterV2: filterGradient(3, false),
  Conv3DBackpropInputV2: inputGradient(3, false, transposed3d),
  DepthwiseConv2dNative: kernel(['x', 'filter'], convolution(true)),
  DepthwiseConv2dNativeBackpropFilter: filterGradient(2, true),
  DepthwiseConv2dNativeBackpropInput: inputGradient(2, true, transposedDepthwise),
  FusedConv2D: kernel(FUSED, convolution(false)),
  FusedDepthwiseConv2D: kernel(FUSED, convolution(true)),
};

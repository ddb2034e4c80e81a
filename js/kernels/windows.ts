// TF.js's strides, dilations, paddings and data formats, as the engine's window axes.
import { elementCount } from '../engine/dtype.js';
import type { Patches, WindowAxis } from '../engine/ops.js';
import { choice, expectRank, fail, integer, pairs, show, tuple } from './attrs.js';
import { toFloat } from './elements.js';
import type { Attrs, Scope, Shape, Tensor } from './kernel.js';
import { moveAxis, reshape } from './views.js';

const ROUNDINGS = ['floor', 'ceil', 'round'] as const;
const FORMATS = { 2: ['NHWC', 'NCHW'], 3: ['NDHWC', 'NCDHW'] } as const;

/** Where a call has its channels. The engine has them last. */
export class Layout {
  readonly channelsFirst: boolean;

  constructor(
    readonly attrs: Attrs,
    /** How many axes the window slides along. */
    readonly axes: 2 | 3,
  ) {
    this.channelsFirst = choice(attrs, 'dataFormat', FORMATS[axes]) !== FORMATS[axes][0];
  }

  /** The tensor with its channels last, and by default as float32. */
  enter(scope: Scope, x: Tensor, what: string, convert = toFloat): Tensor {
    expectRank(x.shape, this.axes + 2, what);
    return this.channelsFirst ? moveAxis(scope, convert(scope, x), 1, this.axes + 1) : convert(scope, x);
  }

  leave(scope: Scope, y: Tensor): Tensor {
    return this.channelsFirst ? moveAxis(scope, y, this.axes + 1, 1) : y;
  }

  /** The shape with its channels last. */
  shape(shape: Shape, what: string): Shape {
    expectRank(shape, this.axes + 2, what);
    return this.channelsFirst ? [shape[0]!, ...shape.slice(2), shape[1]!] : shape;
  }

  /** How `window` slides over a tensor of `shape`, with its channels last. */
  windowAxes(shape: Shape, window: Shape, attrs = this.attrs): WindowAxis[] {
    const [strides, dilations] = [tuple(attrs, 'strides', this.axes, 1), tuple(attrs, 'dilations', this.axes, 1)];
    return strides.map((stride, at) => {
      const [input, dilation] = [shape[at + 1]!, dilations[at]!];
      const extent = (window[at]! - 1) * dilation + 1;
      if (attrs['pad'] === 'same') {
        const output = Math.ceil(input / stride);
        return {
          stride,
          dilation,
          padding: Math.floor(Math.max((output - 1) * stride + extent - input, 0) / 2),
          output,
        };
      }
      const [before, after] = this.padding(at);
      const output = Math[choice(attrs, 'dimRoundingMode', ROUNDINGS)]((input + before + after - extent) / stride + 1);
      return { stride, dilation, padding: before, output: Math.max(output, 0) };
    });
  }

  /** The window axes that gave `dy`. TF.js drops the rounding mode from most gradients, so either rounding will do. */
  windowAxesTo(dy: Shape, shape: Shape, window: Shape, channels: number): WindowAxis[] {
    const [least, most] = ['floor', 'ceil'].map((dimRoundingMode) =>
      this.windowAxes(shape, window, { ...this.attrs, dimRoundingMode }),
    );
    const windowAxes = least!.map((windowAxis, at) => (windowAxis.output === dy[at + 1] ? windowAxis : most![at]!));
    if (dy[0] !== shape[0] || dy.at(-1) !== channels || windowAxes.some(({ output }, at) => output !== dy[at + 1])) {
      const expected = [shape[0]!, ...outputsOf(least!), channels];
      fail(`with its channels last, dy must have shape ${show(expected)}, but has ${show(dy)}`);
    }
    return windowAxes;
  }

  private padding(at: number): readonly [number, number] {
    const { attrs } = this;
    if (Array.isArray(attrs['pad'])) return pairs(attrs, 'pad', this.axes + 2)[at + (this.channelsFirst ? 2 : 1)]!;
    if (typeof attrs['pad'] === 'number') return [integer(attrs, 'pad', 0), attrs['pad']];
    choice(attrs, 'pad', ['valid', 'same']);
    return [0, 0];
  }
}

export const outputsOf = (windowAxes: readonly WindowAxis[]): number[] =>
  windowAxes.map((windowAxis) => windowAxis.output);

/** The way of a window of one tap along an axis that it leaves as it is. */
export const still = (output: number): WindowAxis => ({ stride: 1, dilation: 1, padding: 0, output });

/** Windows along up to three axes. */
export function patchesOf(size: Shape, window: Shape, windowAxes: readonly WindowAxis[]): Patches {
  const ones = Array<number>(3 - windowAxes.length).fill(1);
  return { size: [...ones, ...size], window: [...ones, ...window], windowAxes: [...ones.map(still), ...windowAxes] };
}

const positionsOf = (patches: Patches): number => elementCount(outputsOf(patches.windowAxes));

/** The tensor as `[batch, pixels, channels]`. */
export const asPixels = (x: Tensor): Tensor =>
  reshape(x, [x.shape[0]!, elementCount(x.shape.slice(1, -1)), x.shape.at(-1)!]);

/** Gives `[batch, positions, taps, channels]`. */
export const unfold = (scope: Scope, x: Tensor, patches: Patches): Tensor =>
  scope.apply('Unfold', [asPixels(x)], patches);

/** Adds `dy` to the pixels under each of its windows, or only to the `chosen` one. Gives `[batch, pixels, channels]`. */
export function spread(scope: Scope, dy: Tensor, patches: Patches, chosen?: Tensor): Tensor {
  const parts = reshape(dy, [dy.shape[0]!, positionsOf(patches), 1, dy.shape.at(-1)!]);
  return scope.apply('Fold', chosen ? [parts, chosen] : [parts], patches);
}

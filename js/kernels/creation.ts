// Kernels that make a tensor from attributes, or from little else.
import { elementCount } from '../engine/dtype.js';
import { LimitExceededError } from '../engine/errors.js';
import { choice, expectRank, fail, flag, integer, integers, number, show, text } from './attrs.js';
import { NUMERIC, scalar, toFloat } from './elements.js';
import { kernel, type Attrs, type Scope, type Shape, type Tensor } from './kernel.js';
import { byPlace, stringTensor } from './strings.js';
import { encode } from './text.js';
import { broadcast } from './views.js';

/** Up to this many elements, copying them in is quicker than a call of the engine. */
const MAX_WRITTEN = 1024;

export function fill(scope: Scope, shape: Shape, value: number, dtype: Tensor['dtype']): Tensor {
  const count = elementCount(shape);
  if (dtype !== 'float32' || count === 0 || count > MAX_WRITTEN)
    return broadcast(scope, scalar(scope, value, dtype), shape);
  return scope.write(new Float32Array(count).fill(value), dtype, shape);
}

/** From zero up. */
export const range = (scope: Scope, length: number, dtype: 'float32' | 'int32'): Tensor =>
  scope.apply('Range', [], 0, 1, length, dtype);

const repeat = byPlace(kernel(['x'], (scope, [x], attrs) => broadcast(scope, x, integers(attrs, 'shape', 0))));

const DEFAULT_DTYPES: Record<string, Tensor['dtype']> = { string: 'string', boolean: 'bool' };

function fillKernel(scope: Scope, _: [], attrs: Attrs): Tensor | Tensor[] {
  const dtype = choice(attrs, 'dtype', [DEFAULT_DTYPES[typeof attrs['value']] ?? 'float32', ...NUMERIC, 'string']);
  if (dtype === 'string') return repeat.lower(scope, [stringTensor([encode(text(attrs, 'value'))], [])], attrs);
  return fill(scope, integers(attrs, 'shape', 0), number(attrs, 'value'), dtype);
}

function rangeKernel(scope: Scope, _: [], attrs: Attrs): Tensor {
  const [start, stop, step] = [number(attrs, 'start', 0), number(attrs, 'stop'), number(attrs, 'step', 1)];
  const steps = Math.ceil((stop - start) / step);
  if (step === 0 || Number.isNaN(steps)) fail(`there is no range from ${start} to ${stop} in steps of ${step}`);
  // TF.js counts down with the default step.
  const sign = steps < 0 && step === 1 ? -1 : 1;
  const length = Math.max(sign * steps, 0);
  if (length >= 2 ** 31) throw new LimitExceededError(`a range of ${length} elements is too long`);
  return scope.apply('Range', [], start, sign * step, length, choice(attrs, 'dtype', ['float32', 'int32']));
}

function linSpace(scope: Scope, _: [], attrs: Attrs): Tensor {
  const [start, stop, count] = [number(attrs, 'start'), number(attrs, 'stop'), integer(attrs, 'num', 1)];
  return scope.apply('Range', [], start, count > 1 ? (stop - start) / (count - 1) : 0, count, 'float32');
}

function oneHot(scope: Scope, [indices]: [Tensor], attrs: Attrs): Tensor {
  const dtype = choice(attrs, 'dtype', ['int32', ...NUMERIC]);
  const values = [number(attrs, 'onValue', 1), number(attrs, 'offValue', 0)].map((value) =>
    scalar(scope, value, dtype),
  );
  return scope.apply('OneHot', [indices, ...values], indices.shape.length, integer(attrs, 'depth', 0));
}

function multinomial(scope: Scope, [logits]: [Tensor], attrs: Attrs): Tensor {
  // The seed may be a fraction, so its bits are the generator's key.
  const state = scope.write(
    new Int32Array(Float64Array.of(number(attrs, 'seed', Math.random()), 0, 0).buffer),
    'int32',
  );
  return scope.apply(
    'Multinomial',
    [toFloat(scope, logits), state],
    integer(attrs, 'numSamples', 0),
    flag(attrs, 'normalized'),
  );
}

function broadcastArgs(scope: Scope, inputs: [Tensor, Tensor]): Tensor {
  const [a, b] = inputs.map((input) => {
    expectRank(input.shape, 1, 'a shape');
    return [...scope.read(input)];
  }) as [number[], number[]];
  const shape = (a.length > b.length ? a : b).map((_, at, { length }) => {
    const [first, second] = [a.at(at - length) ?? 1, b.at(at - length) ?? 1];
    if (first !== second && first !== 1 && second !== 1)
      fail(`shapes ${show(a)} and ${show(b)} cannot be broadcast together`);
    return first === 1 ? second : first;
  });
  return scope.write(shape, 'int32');
}

export const CREATION = {
  BroadcastArgs: kernel(['s0', 's1'], broadcastArgs),
  Fill: kernel([], fillKernel),
  LinSpace: kernel([], linSpace),
  Multinomial: kernel(['logits'], multinomial),
  OneHot: kernel(['indices'], oneHot),
  OnesLike: kernel(['x'], (scope, [x]) => fill(scope, x.shape, 1, x.dtype)),
  Range: kernel([], rangeKernel),
  ZerosLike: kernel(['x'], (scope, [x]) => fill(scope, x.shape, 0, x.dtype)),
};

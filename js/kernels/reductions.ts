// Kernels that combine the elements along axes.
import type { Reduction } from '../engine/ops.js';
import { axes, axis, expectRank, expectShape, fail, flag, integer, number, show } from './attrs.js';
import { binary, cast, convert, scalar, toFloat, toNumber, unary } from './elements.js';
import { kernel, type Attrs, type Kernel, type Scope, type Shape, type Tensor } from './kernel.js';
import { moveAxis, reshape } from './views.js';
import { patchesOf, unfold } from './windows.js';
import { elementCount } from '../engine/dtype.js';

export const sum = (scope: Scope, x: Tensor, along: Shape): Tensor => scope.apply('Reduce', [x], 'Sum', along, false);

type Prepare = (scope: Scope, x: Tensor) => Tensor;

const asIs: Prepare = (_, x) => x;
const toBool: Prepare = (scope, x) => convert(scope, x, 'bool');

const reduction = (fn: Reduction, prepare: Prepare, attribute = 'axis'): Kernel =>
  kernel(['x'], (scope, [x], attrs) =>
    scope.apply('Reduce', [prepare(scope, x)], fn, axes(attrs, attribute, x.shape), flag(attrs, 'keepDims')),
  );

const argExtreme = (smallest: boolean): Kernel =>
  kernel(['x'], (scope, [x], attrs) => {
    // TF.js gives a scalar the index 0.
    const shape = x.shape.length ? x.shape : [1];
    return scope.apply('ArgMax', [reshape(x, shape)], axis(attrs, 'axis', shape.length), smallest);
  });

const scan = (product: boolean): Kernel =>
  kernel(['x'], (scope, [x], attrs) => {
    const along = axis(attrs, 'axis', x.shape.length);
    return scope.apply('Scan', [toNumber(scope, x)], product, along, flag(attrs, 'exclusive'), flag(attrs, 'reverse'));
  });

function softmax(scope: Scope, [logits]: [Tensor], attrs: Attrs): Tensor {
  const [along, last] = [axis(attrs, 'dim', logits.shape.length, -1), logits.shape.length - 1];
  if (along === last) return scope.apply('Softmax', [logits], false);
  return moveAxis(scope, scope.apply('Softmax', [moveAxis(scope, logits, along, last)], false), last, along);
}

type Moments = [x: Tensor, mean: Tensor, variance: Tensor, offset: Tensor | undefined, scale: Tensor | undefined];

function batchNorm(scope: Scope, inputs: Moments, attrs: Attrs): Tensor {
  const [x, mean, variance, offset, scale] = inputs.map((input) => input && toFloat(scope, input)) as Moments;
  const inverse = unary(scope, 'Rsqrt', unary(scope, 'Affine', variance, [1, number(attrs, 'varianceEpsilon', 0.001)]));
  // In the order of the definition: joining the constants would cancel where the mean is large, and could overflow.
  const normalized = binary(scope, 'Mul', binary(scope, 'Sub', x, mean), inverse);
  const scaled = scale ? binary(scope, 'Mul', normalized, scale) : normalized;
  const y = offset ? binary(scope, 'Add', scaled, offset) : scaled;
  if (elementCount(y.shape) !== elementCount(x.shape)) fail(`the moments do not fit shape ${show(x.shape)}`);
  return cast(scope, reshape(y, x.shape), inputs[0].dtype);
}

const lrnAttributes = (attrs: Attrs) =>
  [
    integer(attrs, 'depthRadius', 0, 5),
    number(attrs, 'bias', 1),
    number(attrs, 'alpha', 1),
    number(attrs, 'beta', 0.5),
  ] as const;

function lrnGrad(scope: Scope, inputs: [Tensor, Tensor, Tensor], attrs: Attrs): Tensor {
  const [x, y, dy] = inputs.map((input) => toFloat(scope, input)) as typeof inputs;
  expectRank(x.shape, 4, 'x');
  expectShape(y.shape, x.shape, 'y');
  expectShape(dy.shape, x.shape, 'dy');
  const [radius, bias, alpha, beta] = lrnAttributes(attrs);
  const channels = x.shape[3]!;
  const before = Math.min(radius, channels);
  const patches = patchesOf(
    [channels],
    [2 * before + 1],
    [{ stride: 1, dilation: 1, padding: before, output: channels }],
  );
  const sumAround = (values: Tensor) => {
    const pixels = moveAxis(scope, reshape(values, [1, elementCount(x.shape.slice(0, 3)), channels]), 1, 2);
    return reshape(moveAxis(scope, sum(scope, unfold(scope, pixels, patches), [2]), 2, 1), x.shape);
  };
  const norm = unary(scope, 'Affine', sumAround(unary(scope, 'Square', x)), [alpha, bias]);
  const direct = binary(scope, 'Mul', dy, binary(scope, 'Pow', norm, scalar(scope, -beta)));
  const shared = binary(scope, 'Mul', x, sumAround(binary(scope, 'Div', binary(scope, 'Mul', dy, y), norm)));
  const dx = binary(scope, 'Add', direct, unary(scope, 'Affine', shared, [-2 * alpha * beta, 0]));
  return cast(scope, dx, inputs[0].dtype);
}

export const REDUCTIONS = {
  All: reduction('All', toBool),
  Any: reduction('Any', toBool),
  ArgMax: argExtreme(false),
  ArgMin: argExtreme(true),
  Cumprod: scan(true),
  Cumsum: scan(false),
  FusedBatchNorm: kernel(['x', 'mean', 'variance', 'offset?', 'scale?'], batchNorm),
  LRN: kernel(['x'], (scope, [x], attrs) =>
    cast(scope, scope.apply('Lrn', [toFloat(scope, x)], ...lrnAttributes(attrs)), x.dtype),
  ),
  LRNGrad: kernel(['x', 'y', 'dy'], lrnGrad),
  Max: reduction('Max', asIs, 'reductionIndices'),
  Mean: reduction('Mean', toFloat),
  Min: reduction('Min', asIs),
  Prod: reduction('Prod', toNumber),
  Softmax: kernel(['logits'], softmax),
  Sum: reduction('Sum', toNumber),
};

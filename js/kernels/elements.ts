// Kernels that work element by element.
import type { DType } from '../engine/dtype.js';
import { UnsupportedError } from '../engine/errors.js';
import type { BinaryFunction, UnaryFunction } from '../engine/ops.js';
import { choice, expectShape, fail, number } from './attrs.js';
import { kernel, TAKES_STRINGS, type Attrs, type Kernel, type Scope, type Tensor } from './kernel.js';
import { byRank } from './strings.js';
import { reshape } from './views.js';

type Params = readonly number[];

export const NUMERIC = ['float32', 'int32', 'bool', 'complex64'] as const;

const NO_PARAMS: Params = [0, 0];

export function cast(scope: Scope, x: Tensor, dtype: Tensor['dtype']): Tensor {
  if (x.dtype === dtype) return x;
  if (x.dtype === 'string' || dtype === 'string') fail(`${x.dtype} cannot be cast to ${dtype}`);
  return scope.apply('Cast', [x], dtype);
}

/** Like `cast`, but never drops an imaginary part. */
export function convert(scope: Scope, x: Tensor, dtype: Tensor['dtype']): Tensor {
  if (x.dtype === 'complex64' && dtype !== 'complex64')
    throw new UnsupportedError('complex64 tensors are not supported');
  return cast(scope, x, dtype);
}

export const toFloat = (scope: Scope, x: Tensor): Tensor => convert(scope, x, 'float32');

/**
 * Stores a result as a typed array of that dtype would. For bool that is the low byte, so that masks add up to counts as
 * they do on the cpu backend.
 */
export function storeAs(scope: Scope, y: Tensor, dtype: Tensor['dtype']): Tensor {
  if (dtype !== 'bool' || y.dtype === 'bool') return cast(scope, y, dtype);
  return reshape(scope.apply('Reinterpret', [cast(scope, y, 'uint8')]), y.shape);
}

/** Bool counts as int32. */
export const toNumber = (scope: Scope, x: Tensor): Tensor => (x.dtype === 'bool' ? cast(scope, x, 'int32') : x);

/** As int32 or float32, whichever holds every value. */
export const toReal = (scope: Scope, x: Tensor): Tensor =>
  x.dtype === 'int32' || x.dtype === 'bool' ? toNumber(scope, x) : toFloat(scope, x);

/** The dtype that holds both. */
export const wider = (a: Tensor, b: Tensor): DType =>
  (['complex64', 'float32', 'int32'] as const).find((dtype) => a.dtype === dtype || b.dtype === dtype) ?? 'bool';

export const scalar = (scope: Scope, value: number, dtype: Tensor['dtype'] = 'float32'): Tensor =>
  scope.write(dtype === 'complex64' ? [value, 0] : [value], dtype as DType, []);

export const unary = (scope: Scope, fn: UnaryFunction, x: Tensor, params = NO_PARAMS): Tensor =>
  scope.apply('Unary', [x], fn, params);

export const binary = (scope: Scope, fn: BinaryFunction, a: Tensor, b: Tensor): Tensor =>
  scope.apply('Binary', [a, b], fn);

/** A function of real numbers. The result has the input's dtype, as on TF.js's other backends. */
const real = (fn: UnaryFunction, params?: (attrs: Attrs) => Params): Kernel =>
  kernel(['x'], (scope, [x], attrs) => storeAs(scope, unary(scope, fn, toFloat(scope, x), params?.(attrs)), x.dtype));

/** A function whose result has a dtype of its own. */
const ofFloat = (fn: UnaryFunction, params?: (attrs: Attrs) => Params): Kernel =>
  kernel(['x'], (scope, [x], attrs) => unary(scope, fn, toFloat(scope, x), params?.(attrs)));

/** A function that the engine has for integers too. */
const exact = (fn: UnaryFunction, params?: Params): Kernel =>
  kernel(['x'], (scope, [x]) => storeAs(scope, unary(scope, fn, toNumber(scope, x), params), x.dtype));

const rounding = (fn: UnaryFunction): Kernel =>
  kernel(['x'], (scope, [x]) => (x.dtype === 'int32' || x.dtype === 'bool' ? x : unary(scope, fn, x)));

export function arithmetic(scope: Scope, fn: BinaryFunction, a: Tensor, b: Tensor): Tensor {
  if (a.dtype === b.dtype && a.dtype !== 'bool') return binary(scope, fn, a, b);
  const dtype = wider(a, b);
  const [left, right] = [a, b].map((x) => cast(scope, x, dtype === 'bool' ? 'int32' : dtype));
  return storeAs(scope, binary(scope, fn, left!, right!), dtype);
}

const pairwise = (fn: BinaryFunction): Kernel => kernel(['a', 'b'], (scope, [a, b]) => arithmetic(scope, fn, a, b));

const logical = (fn: BinaryFunction): Kernel =>
  kernel(['a', 'b'], (scope, [a, b]) => binary(scope, fn, convert(scope, a, 'bool'), convert(scope, b, 'bool')));

const comparison = (fn: BinaryFunction): Kernel =>
  byRank(
    kernel(['a', 'b'], (scope, [a, b]) => binary(scope, fn, cast(scope, a, wider(a, b)), cast(scope, b, wider(a, b)))),
  );

function clip(scope: Scope, [x]: [Tensor], attrs: Attrs): Tensor {
  const bounds = [number(attrs, 'clipValueMin', -Infinity), number(attrs, 'clipValueMax', Infinity)] as const;
  if (!(bounds[0] <= bounds[1])) fail(`clipValueMin (${bounds[0]}) must be at most clipValueMax (${bounds[1]})`);
  if (x.dtype === 'float32') return unary(scope, 'Clamp', x, bounds);
  // A float32 parameter cannot hold every int32.
  const [min, max] = bounds.map((bound) => scalar(scope, Math.min(Math.max(bound, -(2 ** 31)), 2 ** 31 - 1), 'int32'));
  const raised = binary(scope, 'Maximum', convert(scope, x, 'int32'), min!);
  return storeAs(scope, binary(scope, 'Minimum', raised, max!), x.dtype);
}

function select(scope: Scope, [condition, t, e]: [Tensor, Tensor, Tensor]): Tensor {
  // A vector of conditions chooses whole rows.
  const byRows = condition.shape.length === 1 && t.shape.length > 1 && condition.shape[0] === t.shape[0];
  const shape = byRows ? t.shape.map((dim, axis) => (axis === 0 ? dim : 1)) : condition.shape;
  return scope.apply('Select', [reshape(condition, shape), cast(scope, t, wider(t, e)), cast(scope, e, wider(t, e))]);
}

function eluGrad(scope: Scope, [dy, y]: [Tensor, Tensor]): Tensor {
  expectShape(dy.shape, y.shape, 'dy');
  const slope = unary(scope, 'Clamp', unary(scope, 'Affine', toFloat(scope, y), [1, 1]), [-Infinity, 1]);
  return binary(scope, 'Mul', toFloat(scope, dy), slope);
}

export const ELEMENTS = {
  Abs: exact('Abs'),
  Acos: real('Acos'),
  Acosh: real('Acosh'),
  Asin: real('Asin'),
  Asinh: real('Asinh'),
  Atan: real('Atan'),
  Atanh: real('Atanh'),
  Ceil: rounding('Ceil'),
  ClipByValue: kernel(['x'], clip),
  Cos: real('Cos'),
  Cosh: real('Cosh'),
  Elu: real('Elu'),
  Erf: real('Erf'),
  Exp: ofFloat('Exp'),
  Expm1: real('Expm1'),
  Floor: rounding('Floor'),
  IsFinite: ofFloat('IsFinite'),
  IsInf: ofFloat('IsInf'),
  IsNan: ofFloat('IsNan'),
  LeakyRelu: ofFloat('LeakyRelu', (attrs) => [number(attrs, 'alpha', 0.2), 0]),
  Log: real('Log'),
  Log1p: real('Log1p'),
  LogicalNot: kernel(['x'], (scope, [x]) => unary(scope, 'Not', convert(scope, x, 'bool'))),
  // The cpu backend multiplies by -1 in the input's dtype, which for bool is 1.
  Neg: kernel(['x'], (scope, [x]) => (x.dtype === 'bool' ? x : unary(scope, 'Neg', x))),
  Reciprocal: real('Reciprocal'),
  Relu: exact('Clamp', [0, Infinity]),
  Relu6: exact('Clamp', [0, 6]),
  Round: rounding('Round'),
  Rsqrt: real('Rsqrt'),
  Selu: real('Selu'),
  Sigmoid: real('Sigmoid'),
  Sign: exact('Sign'),
  Sin: real('Sin'),
  Sinh: real('Sinh'),
  Softplus: real('Softplus'),
  Sqrt: real('Sqrt'),
  Square: exact('Square'),
  Step: real('Step', (attrs) => [number(attrs, 'alpha', 0), 0]),
  Tan: real('Tan'),
  Tanh: real('Tanh'),

  Add: pairwise('Add'),
  Atan2: kernel(['a', 'b'], (scope, [a, b]) =>
    storeAs(scope, binary(scope, 'Atan2', toFloat(scope, a), toFloat(scope, b)), wider(a, b)),
  ),
  BitwiseAnd: pairwise('And'),
  FloorDiv: kernel(['a', 'b'], (scope, [a, b]) =>
    cast(scope, arithmetic(scope, 'FloorDiv', toNumber(scope, a), b), 'int32'),
  ),
  Maximum: pairwise('Maximum'),
  Minimum: pairwise('Minimum'),
  Mod: pairwise('FloorMod'),
  Multiply: pairwise('Mul'),
  Pow: pairwise('Pow'),
  RealDiv: pairwise('Div'),
  SquaredDifference: pairwise('SquaredDifference'),
  Sub: pairwise('Sub'),

  Equal: comparison('Equal'),
  Greater: comparison('Greater'),
  GreaterEqual: comparison('GreaterEqual'),
  Less: comparison('Less'),
  LessEqual: comparison('LessEqual'),
  LogicalAnd: logical('And'),
  LogicalOr: logical('Or'),
  LogicalXor: logical('Xor'),
  NotEqual: comparison('NotEqual'),

  AddN: kernel(['...tensors'], (scope, tensors) =>
    tensors.reduce((sum, term) => {
      expectShape(term.shape, sum.shape, 'every tensor');
      return arithmetic(scope, 'Add', sum, term);
    }),
  ),
  Cast: kernel(
    ['x'],
    (scope, [x], attrs) => cast(scope, x, choice(attrs, 'dtype', [...NUMERIC, 'string'])),
    TAKES_STRINGS,
  ),
  EluGrad: kernel(['dy', 'y'], eluGrad),
  Prelu: kernel(['x', 'alpha'], (scope, [x, alpha]) =>
    scope.apply('Prelu', [toFloat(scope, x), toFloat(scope, alpha)]),
  ),
  Select: kernel(['condition', 't', 'e'], select),
};

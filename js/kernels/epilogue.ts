// The bias and the activation of the fused kernels.
import { elementCount } from '../engine/dtype.js';
import type { Epilogue } from '../engine/ops.js';
import { choice, fail, number } from './attrs.js';
import { arithmetic, cast, toFloat, unary } from './elements.js';
import type { Attrs, Scope, Tensor } from './kernel.js';
import { reshape } from './views.js';

const ACTIVATIONS = ['linear', 'relu', 'relu6', 'elu', 'prelu', 'leakyrelu', 'sigmoid'] as const;

export const PLAIN: Epilogue = { bias: false, clamp: [-Infinity, Infinity] };

const CLAMPS: Partial<Record<string, Epilogue['clamp']>> = { relu: [0, Infinity], relu6: [0, 6] };

export type Extras = readonly [bias?: Tensor | undefined, slopes?: Tensor | undefined];

/** A sum of products with `channels` outputs, of rank `rank`. It appends `operands` to its own. */
export interface Product {
  channels: number;
  rank: number;
  /** Only a float32 product has an epilogue. */
  isFloat: boolean;
  channelsFirst: boolean;
  run(operands: Tensor[], epilogue: Epilogue): Tensor;
}

/** Runs the product, with as much as fits in its epilogue, and then the rest. */
export function fused(scope: Scope, product: Product, [bias, slopes]: Extras, attrs: Attrs): Tensor {
  const { channels, rank, isFloat, channelsFirst } = product;
  const activation = choice(attrs, 'activation', ACTIVATIONS);
  const aligned = (x: Tensor) => (channelsFirst && x.shape.length === 1 ? reshape(x, [x.shape[0]!, 1, 1]) : x);
  const takesBias =
    isFloat &&
    bias?.dtype === 'float32' &&
    bias.shape.length <= (channelsFirst ? 1 : rank) &&
    bias.shape.at(-1) === channels &&
    elementCount(bias.shape) === channels;
  const clamp = CLAMPS[activation];
  const takesClamp = isFloat && clamp !== undefined && (takesBias || !bias);
  let y = product.run(takesBias ? [reshape(bias, [channels])] : [], {
    bias: takesBias,
    clamp: takesClamp ? clamp : PLAIN.clamp,
  });
  if (bias && !takesBias) y = arithmetic(scope, 'Add', y, aligned(bias));
  if (activation === 'linear' || takesClamp) return y;
  if (clamp) return unary(scope, 'Clamp', y, clamp);
  if (activation === 'leakyrelu')
    return unary(scope, 'LeakyRelu', toFloat(scope, y), [number(attrs, 'leakyreluAlpha', 0.2), 0]);
  if (activation !== 'prelu')
    return cast(scope, unary(scope, activation === 'elu' ? 'Elu' : 'Sigmoid', toFloat(scope, y)), y.dtype);
  if (!slopes) fail('the activation prelu needs preluActivationWeights');
  return scope.apply('Prelu', [toFloat(scope, y), aligned(toFloat(scope, slopes))]);
}

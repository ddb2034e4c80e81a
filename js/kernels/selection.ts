// Kernels that pick elements by their values.
import { axis, choice, flag, integer, number } from './attrs.js';
import { toFloat } from './elements.js';
import { kernel, type Attrs, type Scope, type Tensor } from './kernel.js';
import { byRank } from './strings.js';
import { sliceAlong } from './views.js';

/** The part of a padded result that counts. */
const trim = (scope: Scope, padded: Tensor, count: Tensor, along = 0): Tensor =>
  sliceAlong(scope, padded, along, 0, scope.read(count)[0]!);

function suppress(scope: Scope, inputs: [Tensor, Tensor], attrs: Attrs): [Tensor, Tensor, Tensor] {
  const thresholds = {
    iou: number(attrs, 'iouThreshold', 0.5),
    score: number(attrs, 'scoreThreshold', -Infinity),
    sigma: number(attrs, 'softNmsSigma', 0),
  };
  return scope.applyAll(
    'NonMaxSuppression',
    inputs.map((input) => toFloat(scope, input)),
    [integer(attrs, 'maxOutputSize', 0), thresholds],
  ) as [Tensor, Tensor, Tensor];
}

function unique(scope: Scope, [x]: [Tensor], attrs: Attrs): Tensor[] {
  const along = axis(attrs, 'axis', x.shape.length);
  const [values, indices, count] = scope.applyAll('Unique', [x], [along]);
  return [trim(scope, values!, count!, along), indices!];
}

export const SELECTION = {
  NonMaxSuppressionV3: kernel(['boxes', 'scores'], (scope, inputs, attrs) => {
    const [indices, , count] = suppress(scope, inputs, attrs);
    return trim(scope, indices, count);
  }),
  NonMaxSuppressionV4: kernel(['boxes', 'scores'], (scope, inputs, attrs) => {
    const [indices, , count] = suppress(scope, inputs, attrs);
    return [flag(attrs, 'padToMaxOutputSize') ? indices : trim(scope, indices, count), count];
  }),
  NonMaxSuppressionV5: kernel(['boxes', 'scores'], (scope, inputs, attrs) => {
    const [indices, scores, count] = suppress(scope, inputs, attrs);
    return [trim(scope, indices, count), trim(scope, scores, count)];
  }),
  SearchSorted: kernel(['sortedSequence', 'values'], (scope, inputs, attrs) =>
    scope.apply('SearchSorted', inputs, choice(attrs, 'side', ['left', 'right']) === 'right'),
  ),
  TopK: kernel(['x'], (scope, inputs, attrs) => scope.applyAll('TopK', inputs, [integer(attrs, 'k', 0, 1)])),
  Unique: byRank(kernel(['x'], unique), [0]),
};

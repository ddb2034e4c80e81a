// Kernels that read or write at indices.
import { elementCount } from '../engine/dtype.js';
import type { Ops } from '../engine/ops.js';
import { ANY, axis, expectShape, fail, flag, integer, integers, sameShape, show } from './attrs.js';
import { fill, range } from './creation.js';
import { convert, scalar, storeAs, toFloat, toNumber } from './elements.js';
import { concat } from './joining.js';
import { kernel, type Attrs, type Scope, type Shape, type Tensor } from './kernel.js';
import { byPlace } from './strings.js';
import { broadcast, reshape } from './views.js';

type Scattering = Ops['Scatter'];

/** Adds up the slices of `x` that have the same id. Ids out of range are dropped. */
export function segmentSum(scope: Scope, x: Tensor, ids: Tensor, segments: number): Tensor {
  const zeros = fill(scope, [segments, ...x.shape.slice(ids.shape.length)], 0, x.dtype);
  return scope.apply('Scatter', [zeros, reshape(ids, [...ids.shape, 1]), x], 'Add', 'Both');
}

function gather(scope: Scope, [x, indices]: [Tensor, Tensor], attrs: Attrs): Tensor {
  const [along, wanted, rank] = [
    axis(attrs, 'axis', x.shape.length),
    integer(attrs, 'batchDims', ANY, 0),
    indices.shape.length,
  ];
  if (Math.abs(wanted) > rank) fail(`Expect batchDims in the range of [-${rank}, ${rank}], but got ${wanted}`);
  const batchDims = wanted < 0 ? wanted + rank : wanted;
  if (batchDims > along) fail(`batchDims (${batchDims}) must be less than or equal to axis (${along})`);
  if (!sameShape(x.shape.slice(0, batchDims), indices.shape.slice(0, batchDims))) {
    fail(`for ${batchDims} axes, x.shape ${show(x.shape)} should be equal to indices.shape ${show(indices.shape)}`);
  }
  return scope.apply('Gather', [x, indices], along, batchDims);
}

/** TF.js takes a scalar or a vector of indices as so many coordinates of one axis. */
function scatter(scope: Scope, base: Tensor, indices: Tensor, updates: Tensor, ...how: Scattering): Tensor {
  const depth = indices.shape.length > 1 ? indices.shape.at(-1)! : 1;
  const count = elementCount(indices.shape.length > 1 ? indices.shape.slice(0, -1) : indices.shape);
  const slices = [count, ...base.shape.slice(depth)];
  const values = elementCount(updates.shape) === elementCount(slices) ? reshape(updates, slices) : updates;
  const places = reshape(indices, [count, depth]);
  if (how[0] === 'Replace') return scope.apply('Scatter', [base, places, values], ...how);
  return storeAs(
    scope,
    scope.apply('Scatter', [toNumber(scope, base), places, toNumber(scope, values)], ...how),
    base.dtype,
  );
}

function sparseToDense(scope: Scope, [indices, values, fallback]: [Tensor, Tensor, Tensor], attrs: Attrs): Tensor {
  const base = broadcast(scope, convert(scope, fallback, values.dtype), integers(attrs, 'outputShape', 0));
  return scatter(scope, base, indices, values, 'Replace', 'None');
}

function bincount(scope: Scope, x: Tensor, weights: Tensor, rows: Shape, attrs: Attrs): Tensor {
  const [count, isBinary] = [elementCount(x.shape), flag(attrs, 'binaryOutput')];
  const isWeighted = !isBinary && elementCount(weights.shape) > 0;
  if (isWeighted) expectShape([elementCount(weights.shape)], [count], 'the weights, as a vector,');
  const bins = reshape(convert(scope, x, 'int32'), [count, 1]);
  const rowOfEach = (length: number) =>
    reshape(broadcast(scope, reshape(range(scope, length, 'int32'), [length, 1]), x.shape), [count, 1]);
  const indices = concat(scope, [...rows.map(rowOfEach), bins], 1);
  const zeros = fill(scope, [...rows, integer(attrs, 'size', 0)], 0, weights.dtype);
  const updates = isWeighted ? weights : scalar(scope, 1, weights.dtype);
  return scatter(scope, zeros, indices, updates, isBinary ? 'Replace' : 'Add', 'TooLarge');
}

function denseBincount(scope: Scope, [x, weights]: [Tensor, Tensor], attrs: Attrs): Tensor {
  if (x.shape.length > 2) fail(`the input must have rank 1 or 2, but has shape ${show(x.shape)}`);
  return bincount(scope, x, weights, x.shape.slice(0, -1), attrs);
}

function diag(scope: Scope, [x]: [Tensor]): Tensor {
  const count = elementCount(x.shape);
  const zeros = reshape(fill(scope, [count, count], 0, x.dtype), [count * count]);
  const diagonal = scope.apply('Range', [], 0, count + 1, count, 'int32');
  return reshape(scatter(scope, zeros, diagonal, x, 'Replace', 'Both'), [...x.shape, ...x.shape]);
}

export const INDEXING = {
  Bincount: kernel(['x', 'weights'], (scope, [x, weights], attrs) => bincount(scope, x, weights, [], attrs)),
  DenseBincount: kernel(['x', 'weights'], denseBincount),
  Diag: kernel(['x'], diag),
  GatherNd: byPlace(
    kernel(['params', 'indices'], (scope, inputs) => scope.apply('GatherNd', inputs)),
    [0],
  ),
  GatherV2: byPlace(kernel(['x', 'indices'], gather), [0]),
  ScatterNd: kernel(['indices', 'updates'], (scope, [indices, updates], attrs) =>
    scatter(scope, fill(scope, integers(attrs, 'shape', 0), 0, updates.dtype), indices, updates, 'Add', 'None'),
  ),
  SparseToDense: byPlace(kernel(['sparseIndices', 'sparseValues', 'defaultValue'], sparseToDense), [1, 2]),
  TensorScatterUpdate: byPlace(
    kernel(['tensor', 'indices', 'updates'], (scope, inputs) => scatter(scope, ...inputs, 'Replace', 'None')),
    [0, 2],
  ),
  // Float32 for every input, as on the cpu backend.
  UnsortedSegmentSum: kernel(['x', 'segmentIds'], (scope, [x, ids], attrs) =>
    segmentSum(scope, toFloat(scope, x), ids, integer(attrs, 'numSegments', 0)),
  ),
};

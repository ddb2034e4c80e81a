// Kernels of sparse tensors. JS keeps the books of the indices, and the engine moves and adds the values.
// The messages are those that TF.js's tests expect.
import { elementCount } from '../engine/dtype.js';
import { expectRank, expectShape, fail, show } from './attrs.js';
import { binary, storeAs, toNumber } from './elements.js';
import { segmentSum } from './indexing.js';
import { FIXED_MESSAGES, kernel, type Kernel, type Scope, type Tensor } from './kernel.js';
import { indexArray, pickRows, readIndices } from './rows.js';
import { byPlace } from './strings.js';
import { axesOf, spliced } from './views.js';

function fillEmptyRows(
  scope: Scope,
  [indices, values, denseShape, fallback]: [Tensor, Tensor, Tensor, Tensor],
): Tensor[] {
  expectRank(indices.shape, 2, 'the indices');
  const [count, rank] = indices.shape as [number, number];
  expectShape(values.shape, [count], 'the values');
  expectRank(denseShape.shape, 1, 'the dense shape');
  expectRank(fallback.shape, 0, 'the default value');
  const [coordinates, rows] = [readIndices(scope, indices), readIndices(scope, denseShape)[0] ?? -1];
  if (rows < 0 || rank === 0) fail('the sparse tensor must have rows');
  if (rows === 0 && count > 0) fail(`the dense shape has no rows, but indices.shape[0] = ${count}`);
  const sizes = indexArray(rows);
  for (let at = 0; at < count; at++) {
    const row = coordinates[at * rank]!;
    if (row < 0 || row >= rows) fail(`indices(${at}, 0) is invalid: ${row} ${row < 0 ? '< 0' : `>= ${rows}`}`);
    sizes[row]!++;
  }
  let total = 0;
  const starts = sizes.map((size) => (total += size || 1) - (size || 1));
  const [filled, sources] = [indexArray(total * rank), indexArray(total).fill(count)];
  starts.forEach((start, row) => (filled[start * rank] = row));
  const places = indexArray(count).map((_, at) => {
    const place = starts[coordinates[at * rank]!]!++;
    filled.set(coordinates.subarray(at * rank, (at + 1) * rank), place * rank);
    sources[place] = at;
    return place;
  });
  return [
    scope.write(filled, 'int32', [total, rank]),
    pickRows(scope, values, sources, fallback),
    scope.write(
      sizes.map((size) => Number(size === 0)),
      'bool',
    ),
    scope.write(places, 'int32'),
  ];
}

function sparseReshape(scope: Scope, [indices, from, to]: [Tensor, Tensor, Tensor]): Tensor[] {
  expectRank(indices.shape, 2, 'the indices');
  expectShape(from.shape, [indices.shape[1]!], 'the input shape');
  expectRank(to.shape, 1, 'the new shape');
  const [source, wanted] = [[...readIndices(scope, from)], [...readIndices(scope, to)]];
  const [unknown, negative] = [wanted.indexOf(-1), wanted.findIndex((size) => size < -1)];
  if (unknown !== wanted.lastIndexOf(-1)) fail(`only one output dimension may be -1, but the shape is ${show(wanted)}`);
  if (negative >= 0) fail(`size ${negative} must be non-negative, not ${wanted[negative]}`);
  const [size, known] = [elementCount(source), Math.abs(elementCount(wanted))];
  if (unknown >= 0 && known === 0) fail('a dimension cannot be inferred unless all specified input sizes are non-zero');
  if (unknown < 0 ? size !== known : size % known) {
    fail(
      `Input to reshape is a tensor with ${size} dense values, but ${show(wanted)} needs ${unknown < 0 ? '' : 'a multiple of '}${known}`,
    );
  }
  const shape = unknown < 0 ? wanted : spliced(wanted, unknown, 1, size / known);
  const [count, coordinates] = [indices.shape[0]!, readIndices(scope, indices)];
  const [before, after, moved] = [axesOf(source), axesOf(shape), indexArray(count * shape.length)];
  for (let at = 0; at < count; at++) {
    let offset = before.reduce(
      (total, { stride }, axis) => total + coordinates[at * source.length + axis]! * stride,
      0,
    );
    after.forEach(({ stride }, axis) => {
      moved[at * shape.length + axis] = offset / stride;
      offset %= stride;
    });
  }
  return [scope.write(moved, 'int32', [count, shape.length]), scope.write(shape, 'int32')];
}

const segmentReduction = (isMean: boolean): Kernel =>
  kernel(
    ['data', 'indices', 'segmentIds'],
    (scope, [data, indices, segmentIds]) => {
      if (data.shape.length === 0) fail('the data should be at least 1 dimensional');
      expectRank(indices.shape, 1, 'the indices');
      expectShape(segmentIds.shape, indices.shape, 'the segment ids');
      const [rows, ids, height] = [readIndices(scope, indices), readIndices(scope, segmentIds), data.shape[0]!];
      const segments = (ids.at(-1) ?? -1) + 1;
      if (ids.length && segments <= 0) fail('segment ids must be >= 0');
      const sizes = indexArray(segments);
      ids.forEach((id, at) => {
        if (id > ids[at + 1]!) fail('segment ids are not increasing');
        if (id < 0 || id >= segments) {
          fail(`Segment id ${id} out of range [0, ${segments}), possibly because segmentIds input is not sorted.`);
        }
        if (rows[at]! < 0 || rows[at]! >= height) fail(`indices[${at}] == ${rows[at]} out of range [0, ${height})`);
        sizes[id]!++;
      });
      const sums = segmentSum(scope, toNumber(scope, pickRows(scope, data, rows)), segmentIds, segments);
      if (!isMean) return storeAs(scope, sums, data.dtype);
      const divisors = scope.write(
        sizes.map((size) => size || 1),
        sums.dtype as 'int32',
        data.shape.map((_, at) => (at ? 1 : segments)),
      );
      return storeAs(scope, binary(scope, 'Div', sums, divisors), data.dtype);
    },
    FIXED_MESSAGES,
  );

export const SPARSE = {
  SparseFillEmptyRows: byPlace(
    kernel(['indices', 'values', 'denseShape', 'defaultValue'], fillEmptyRows, FIXED_MESSAGES),
    [1, 3],
    [1],
  ),
  SparseReshape: kernel(['inputIndices', 'inputShape', 'newShape'], sparseReshape, FIXED_MESSAGES),
  SparseSegmentMean: segmentReduction(true),
  SparseSegmentSum: segmentReduction(false),
};

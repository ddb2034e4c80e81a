// Kernels of ragged tensors. JS keeps the books of the rows, and the engine moves the values.
// The messages are those that TF.js's tests expect.
import { elementCount } from '../engine/dtype.js';
import { fail, refuse, sameShape, show } from './attrs.js';
import { binary, convert } from './elements.js';
import { FIXED_MESSAGES, kernel, type Attrs, type Scope, type Tensor } from './kernel.js';
import { indexArray, pickRows, readIndices } from './rows.js';
import { byPlace } from './strings.js';
import { broadcast, reshape } from './views.js';

/** Each row runs from its split to the next. */
function checkSplits(splits: Int32Array, values: number): void {
  if (splits.length === 0) fail('Ragged splits may not be empty');
  if (splits[0]! < 0) fail('Ragged splits must be non-negative');
  if (splits.at(-1)! > values) fail('Ragged splits must not point past values');
  if (splits.some((split, at) => split < splits[at - 1]!)) fail('Ragged splits must be sorted in ascending order');
}

/** Where runs of these sizes start and end, one after another. */
function splitsOf(sizes: ArrayLike<number>): Int32Array {
  let total = 0;
  const splits = indexArray(sizes.length + 1).map((_, at) => (total += sizes[at - 1] ?? 0));
  return total < 2 ** 31 ? splits : fail(`the rows hold ${total} values, which is more than 2147483647`);
}

/** Calls `value(row, column)` for each element of each row. */
function flatten(splits: Int32Array, value: (row: number, column: number) => number): Int32Array {
  let row = 0;
  return indexArray(splits.at(-1)!).map((_, at) => {
    while (at >= splits[row + 1]!) row++;
    return value(row, at - splits[row]!);
  });
}

function raggedGather(scope: Scope, [values, indices, ...nested]: [Tensor, Tensor, ...Tensor[]]): Tensor[] {
  if (nested.length === 0) fail('paramsNestedSplits must be non empty');
  if (nested.some((splits) => splits.shape.length === 0)) fail('Split tensors must not be scalars');
  const levels = nested.map((splits) => readIndices(scope, splits));
  let rows = readIndices(scope, indices);
  const count = levels[0]!.length - 1;
  const stray = rows.findIndex((row) => row < 0 || row >= count);
  if (stray >= 0) fail(`indices[${stray}] = ${rows[stray]} is not in [0, ${count})`);
  if (values.shape.length === 0) fail('params.rank must be nonzero');
  levels.forEach((splits, at) =>
    checkSplits(splits, at + 1 < levels.length ? levels[at + 1]!.length - 1 : values.shape[0]!),
  );
  const outer = indices.shape
    .slice(1)
    .map((width, at) => splitsOf(indexArray(elementCount(indices.shape.slice(0, at + 1))).fill(width)));
  const inner = levels.map((splits) => {
    const [picked, joined] = [rows, splitsOf(rows.map((row) => splits[row + 1]! - splits[row]!))];
    rows = flatten(joined, (row, column) => splits[picked[row]!]! + column);
    return joined;
  });
  // A scalar index takes a dimension away.
  const all = [...outer, ...inner.slice(indices.shape.length ? 0 : 1)];
  return [...all.map((splits) => scope.write(splits, 'int32')), pickRows(scope, values, rows)];
}

const RANGE_INPUTS = ['starts', 'limits', 'deltas'] as const;

function raggedRange(scope: Scope, inputs: [Tensor, Tensor, Tensor]): Tensor[] {
  const matrix = inputs.findIndex(({ shape }) => shape.length > 1);
  if (matrix >= 0) fail(`${RANGE_INPUTS[matrix]} must be a scalar or vector`);
  const shape = inputs.find((input) => input.shape.length)?.shape ?? [1];
  if (inputs.some((input) => input.shape.length && !sameShape(input.shape, shape))) {
    fail('starts, limits, and deltas must have the same shape');
  }
  const vectors = inputs.map((input) => broadcast(scope, input, shape));
  const [starts, limits, deltas] = vectors.map((vector) => scope.read(vector));
  const sizes = Array.from(deltas!, (delta, row) =>
    delta === 0 ? fail('Requires delta != 0') : Math.max(Math.ceil((limits![row]! - starts![row]!) / delta), 0),
  );
  if (sizes.some((size) => !(size < 2 ** 31))) fail('Requires ((limit - start) / delta) <= 2147483647');
  const [splits, { dtype }] = [splitsOf(sizes), inputs[0]];
  const rows = flatten(splits, (row) => row);
  const steps = convert(
    scope,
    scope.write(
      flatten(splits, (_, column) => column),
      'int32',
    ),
    dtype,
  );
  const offsets = binary(scope, 'Mul', steps, pickRows(scope, convert(scope, vectors[2]!, dtype), rows));
  return [scope.write(splits, 'int32'), binary(scope, 'Add', pickRows(scope, vectors[0]!, rows), offsets)];
}

/** The row of each value, as splits over `rows` rows. */
function splitsOfRowIds(ids: Int32Array, rows: number): Int32Array {
  const sizes = indexArray(rows);
  ids.forEach((id, at) => {
    if (id < 0 || id >= rows || id < ids[at - 1]!) fail(`row id ${id} is out of order, or not in [0, ${rows})`);
    sizes[id]!++;
  });
  return splitsOf(sizes);
}

/** The partitions as splits, outermost first. */
function readPartitions(scope: Scope, tensors: Tensor[], attrs: Attrs): Int32Array[] {
  const types = attrs['rowPartitionTypes'];
  if (!Array.isArray(types) || types.length !== tensors.length)
    refuse('rowPartitionTypes', 'one for each partition', types);
  const levels: Int32Array[] = [];
  let rows: number | undefined;
  tensors.forEach((tensor, at) => {
    const list = readIndices(scope, tensor);
    if (at === 0 && types[at] === 'FIRST_DIM_SIZE' && list[0]! >= 0) return void (rows = list[0]);
    const isSplits = types[at] === 'ROW_SPLITS';
    if (!isSplits && (types[at] !== 'VALUE_ROWIDS' || rows === undefined)) {
      refuse(`rowPartitionTypes[${at}]`, 'ROW_SPLITS, or VALUE_ROWIDS after FIRST_DIM_SIZE', types[at]);
    }
    const splits = isSplits ? list : splitsOfRowIds(list, rows!);
    checkSplits(splits, Infinity);
    levels.push(splits);
    rows = splits.at(-1);
  });
  return levels.length ? levels : fail('a ragged tensor needs a row partition');
}

function raggedToDense(
  scope: Scope,
  [shape, values, fallback, ...partitions]: [Tensor, Tensor, Tensor, ...Tensor[]],
  attrs: Attrs,
): Tensor {
  const levels = readPartitions(scope, partitions, attrs);
  const element = values.shape.slice(1);
  const wanted = [...readIndices(scope, shape)];
  const isUnknown = shape.shape.length === 0 && wanted[0] === -1;
  const fits = (dim: number, at: number) => dim === -1 || dim === (element[at - levels.length - 1] ?? Math.abs(dim));
  if (
    !values.shape.length ||
    (!isUnknown && (wanted.length !== levels.length + values.shape.length || !wanted.every(fits)))
  ) {
    fail(`values ${show(values.shape)} of ragged rank ${levels.length} and shape ${show(wanted)} are incompatible`);
  }
  if (
    fallback.shape.length > element.length ||
    fallback.shape.some((dim, at, { length }) => dim !== 1 && dim !== element.at(at - length))
  ) {
    fail(`the default value ${show(fallback.shape)} and the values ${show(values.shape)} are incompatible`);
  }
  const widest = (splits: Int32Array) =>
    splits.reduce((width, split, at) => Math.max(width, split - (splits[at - 1] ?? split)), 0);
  const dims = [levels[0]!.length - 1, ...levels.map(widest)].map((dim, at) => (wanted[at]! >= 0 ? wanted[at]! : dim));
  // Level by level, the row that each cell of the dense tensor comes from, or -1.
  const sources = levels.reduce(
    (rows, splits, level) =>
      indexArray(rows.length * dims[level + 1]!).map((_, cell) => {
        const row = rows[Math.floor(cell / dims[level + 1]!)]!;
        const source = splits[row]! + (cell % dims[level + 1]!);
        return source < splits[row + 1]! ? source : -1;
      }),
    indexArray(dims[0]!).map((_, row) => row),
  );
  const count = values.shape[0]!;
  if (sources.some((source) => source >= count)) fail('Ragged splits must not point past values');
  const picked = pickRows(
    scope,
    values,
    sources.map((source) => (source < 0 ? count : source)),
    fallback,
  );
  return reshape(picked, [...dims, ...element]);
}

export const RAGGED = {
  RaggedGather: byPlace(
    kernel(['paramsDenseValues', 'indices', '...paramsNestedSplits'], raggedGather, FIXED_MESSAGES),
    [0],
    [-1],
  ),
  RaggedRange: kernel(RANGE_INPUTS, raggedRange, FIXED_MESSAGES),
  RaggedTensorToTensor: byPlace(
    kernel(['shape', 'values', 'defaultValue', '...rowPartitionTensors'], raggedToDense),
    [1, 2],
  ),
};

// Kernels that join tensors, or pad one.
import { elementCount } from '../engine/dtype.js';
import { axis, choice, expectShape, fail, integers, number, pairs, show } from './attrs.js';
import { convert, scalar } from './elements.js';
import { kernel, type Attrs, type Scope, type Shape, type Tensor } from './kernel.js';
import { byPlace } from './strings.js';
import { reshape, slice, spliced, transpose } from './views.js';

/** `MAX_INPUTS` in src/ops/operator.rs. */
const MAX_INPUTS = 24;

export function concat(scope: Scope, tensors: Tensor[], along: number): Tensor {
  if (tensors.length === 1) return tensors[0]!;
  if (tensors.length <= MAX_INPUTS) return scope.apply('Concat', tensors, along);
  const groups = Array.from({ length: Math.ceil(tensors.length / MAX_INPUTS) }, (_, group) =>
    concat(scope, tensors.slice(group * MAX_INPUTS, (group + 1) * MAX_INPUTS), along),
  );
  return concat(scope, groups, along);
}

function concatKernel(scope: Scope, tensors: [Tensor, ...Tensor[]], attrs: Attrs): Tensor {
  const { dtype, shape } = tensors[0];
  return concat(
    scope,
    tensors.map((tensor) => convert(scope, tensor, dtype)),
    axis(attrs, 'axis', shape.length),
  );
}

function pack(scope: Scope, tensors: [Tensor, ...Tensor[]], attrs: Attrs): Tensor {
  const { shape } = tensors[0];
  const along = axis(attrs, 'axis', shape.length + 1);
  for (const tensor of tensors) expectShape(tensor.shape, shape, 'every tensor');
  return concat(
    scope,
    tensors.map((tensor) => reshape(tensor, spliced(shape, along, 0, 1))),
    along,
  );
}

function pad(scope: Scope, x: Tensor, edges: Shape[], value: number): Tensor {
  if (edges.every(([before, after]) => before === 0 && after === 0)) return x;
  return scope.apply('Pad', [x, scalar(scope, value, x.dtype)], edges, 'Constant');
}

function mirrorPad(scope: Scope, [x]: [Tensor], attrs: Attrs): Tensor {
  const mode = choice(attrs, 'mode', ['reflect', 'symmetric']) === 'reflect' ? 'Reflect' : 'Symmetric';
  return scope.apply('Pad', [x], pairs(attrs, 'paddings', x.shape.length), mode);
}

/** The block's size, and an attribute of edges for the blocked axes as one for all axes. */
function blocking(x: Tensor, attrs: Attrs, name: string): [block: Shape, edges: Shape[]] {
  const block = integers(attrs, 'blockShape', 1);
  if (block.length >= x.shape.length) fail(`blockShape ${show(block)} does not fit shape ${show(x.shape)}`);
  const edges = pairs(attrs, name, block.length);
  return [block, x.shape.map((_, at) => edges[at - 1] ?? [0, 0])];
}

function spaceToBatch(scope: Scope, [input]: [Tensor], attrs: Attrs): Tensor {
  const [block, edges] = blocking(input, attrs, 'paddings');
  const x = pad(scope, input, edges, 0);
  const [batch, rest] = [x.shape[0]!, x.shape.slice(block.length + 1)];
  const blocks = block.map((size, at) => x.shape[at + 1]! / size);
  if (!blocks.every(Number.isInteger))
    fail(`blockShape ${show(block)} does not divide the padded shape ${show(x.shape)}`);
  const split = reshape(x, [batch, ...block.flatMap((size, at) => [blocks[at]!, size]), elementCount(rest)]);
  const order = [...block.map((_, at) => 2 * at + 2), 0, ...block.map((_, at) => 2 * at + 1), 2 * block.length + 1];
  return reshape(transpose(scope, split, order), [batch * elementCount(block), ...blocks, ...rest]);
}

function batchToSpace(scope: Scope, [x]: [Tensor], attrs: Attrs): Tensor {
  const [block, edges] = blocking(x, attrs, 'crops');
  const count = block.length;
  const [batch, blocks, rest] = [
    x.shape[0]! / elementCount(block),
    x.shape.slice(1, count + 1),
    x.shape.slice(count + 1),
  ];
  if (batch % 1) fail(`blockShape ${show(block)} does not divide the batch of shape ${show(x.shape)}`);
  const split = reshape(x, [...block, batch, ...blocks, elementCount(rest)]);
  const moved = transpose(scope, split, [count, ...block.flatMap((_, at) => [count + 1 + at, at]), 2 * count + 1]);
  const shape = [batch, ...block.map((size, at) => size * blocks[at]!), ...rest];
  const size = edges.map(([before, after], at) => shape[at]! - before! - after!);
  return slice(
    scope,
    reshape(moved, shape),
    edges.map(([before]) => before!),
    size,
  );
}

export const JOINING = {
  BatchToSpaceND: kernel(['x'], batchToSpace),
  Concat: byPlace(kernel(['...tensors'], concatKernel)),
  MirrorPad: byPlace(kernel(['x'], mirrorPad)),
  Pack: byPlace(kernel(['...tensors'], pack)),
  PadV2: kernel(['x'], (scope, [x], attrs) =>
    pad(scope, x, pairs(attrs, 'paddings', x.shape.length), number(attrs, 'constantValue', 0)),
  ),
  SpaceToBatchND: kernel(['x'], spaceToBatch),
};

// Matrix products.
import { elementCount } from '../engine/dtype.js';
import { expectRank, fail, flag, show, text } from './attrs.js';
import { arithmetic, convert, storeAs, toNumber, wider } from './elements.js';
import { fused, PLAIN, type Extras } from './epilogue.js';
import { FIXED_MESSAGES, kernel, type Attrs, type Scope, type Tensor } from './kernel.js';
import { sum } from './reductions.js';
import { moveAxis, reshape, transpose } from './views.js';

export const multiply = (scope: Scope, a: Tensor, b: Tensor, transposeB = false): Tensor =>
  scope.apply('MatMul', [a, b], transposeB, PLAIN);

function matMul(scope: Scope, [a, b, ...extras]: [Tensor, Tensor, ...Extras], attrs: Attrs): Tensor {
  const [transposeA, transposeB] = [flag(attrs, 'transposeA'), flag(attrs, 'transposeB')];
  const rank = a.shape.length;
  if (rank < 2 || b.shape.length < 2 || a.shape.at(transposeA ? -2 : -1) !== b.shape.at(transposeB ? -1 : -2)) {
    fail(
      `the inner shapes of ${show(a.shape)} and ${show(b.shape)} must match, with transposeA=${transposeA} and transposeB=${transposeB}`,
    );
  }
  const isFloat = wider(a, b) === 'float32';
  const dtype = isFloat ? 'float32' : 'int32';
  const left = convert(scope, transposeA ? moveAxis(scope, a, rank - 1, rank - 2) : a, dtype);
  const right = convert(scope, b, dtype);
  return fused(
    scope,
    {
      channels: b.shape.at(transposeB ? -2 : -1)!,
      rank,
      isFloat,
      channelsFirst: false,
      run: (operands, epilogue) =>
        storeAs(scope, scope.apply('MatMul', [left, right, ...operands], transposeB, epilogue), wider(a, b)),
    },
    extras,
    attrs,
  );
}

/** A tensor with a letter for each axis. */
interface Term {
  tensor: Tensor;
  labels: string[];
}

/** The messages are those that TF.js's tests expect. */
function parseEquation(equation: string, tensors: readonly Tensor[]): [terms: Term[], output: string[]] {
  const sides = equation.replace(/\s/g, '').split('->');
  if (sides.length < 2) fail('Equations without an arrow are not supported.');
  if (sides.length > 2) fail('Equation must contain exactly one arrow ("->").');
  if (equation.includes('...')) fail('The ellipsis notation ("...") is not supported yet.');
  const [inputs, output] = [sides[0]!.split(','), [...sides[1]!]];
  if (inputs.length !== tensors.length) fail(`Expected ${inputs.length} input tensors, received ${tensors.length}`);
  if (inputs.length > 2) fail('Support for more than 2 input tensors is not implemented yet.');
  const stray = output.find((label) => !inputs.some((input) => input.includes(label)));
  if (stray) fail(`Output subscripts contain the label ${stray} not present in the input subscripts.`);
  const repeating = [...inputs, sides[1]!].find((labels) => new Set(labels).size < [...labels].length);
  if (repeating) fail(`Support for the duplicate axes of ${repeating} is not implemented yet.`);
  const sizes = new Map<string, number>();
  const terms = tensors.map((tensor, index) => ({ tensor, labels: [...inputs[index]!] }));
  for (const { tensor, labels } of terms) {
    expectRank(tensor.shape, labels.length, `Einsum's input ${labels.join('')}`);
    tensor.shape.forEach((dim, at) => {
      const size = sizes.get(labels[at]!) ?? dim;
      if (size !== dim)
        fail(`Expected dimension ${size} at axis ${at} of input shaped ${show(tensor.shape)}, but got ${dim}`);
      sizes.set(labels[at]!, dim);
    });
  }
  return [terms, output];
}

/** The term with only these axes, in this order. The others are summed. */
function keep(scope: Scope, { tensor, labels }: Term, kept: string[]): Tensor {
  const summed = [...labels.keys()].filter((at) => !kept.includes(labels[at]!));
  const left = labels.filter((label) => kept.includes(label));
  const order = kept.map((label) => left.indexOf(label));
  return transpose(scope, summed.length ? sum(scope, toNumber(scope, tensor), summed) : tensor, order);
}

function einsum(scope: Scope, tensors: [Tensor, ...Tensor[]], attrs: Attrs): Tensor {
  const [[a, b], output] = parseEquation(text(attrs, 'equation'), tensors) as [[Term, Term?], string[]];
  if (!b) return keep(scope, a, output);
  const shared = a.labels.filter((label) => b.labels.includes(label));
  const batch = shared.filter((label) => output.includes(label));
  const inner = shared.filter((label) => !output.includes(label));
  const own = ({ labels }: Term) => labels.filter((label) => output.includes(label) && !shared.includes(label));
  const dims = ({ tensor, labels }: Term, group: string[]) =>
    group.map((label) => tensor.shape[labels.indexOf(label)]!);
  const matrices = (term: Term, groups: string[][]) =>
    reshape(
      keep(scope, term, groups.flat()),
      groups.map((group) => elementCount(dims(term, group))),
    );
  const [left, right] = [matrices(a, [batch, own(a), inner]), matrices(b, [batch, inner, own(b)])];
  const product = inner.length
    ? matMul(scope, [toNumber(scope, left), right], {})
    : arithmetic(scope, 'Mul', left, right);
  const tensor = reshape(product, [...dims(a, [...batch, ...own(a)]), ...dims(b, own(b))]);
  return keep(scope, { tensor, labels: [...batch, ...own(a), ...own(b)] }, output);
}

export const PRODUCTS = {
  _FusedMatMul: kernel(['a', 'b', 'bias?', 'preluActivationWeights?'], matMul),
  BatchMatMul: kernel(['a', 'b'], matMul),
  Einsum: kernel(['...tensors'], einsum, FIXED_MESSAGES),
};

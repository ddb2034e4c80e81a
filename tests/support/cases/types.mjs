// Each operator's first float case, again in every other type. Only those that LiteRT can run have a record.
import { F32, KINDS, build, graph } from './define.mjs';
import { cases } from './index.mjs';

/** The bits of a float16 near a value that is 0, or from 2^-14 to 2^15 in size. */
function half(value) {
  const [bits] = new Uint32Array(Float32Array.of(value).buffer);
  return value && ((bits >>> 16) & 0x8000) | (((bits & 0x7fffffff) >>> 13) - (112 << 10));
}

const integers = (dtype) => [
  dtype,
  { dtype },
  (value) => (dtype[0] === 'u' ? Math.abs : Number)(Math.trunc(4 * value) || 1),
];

function quantizedAs(dtype) {
  const [type] = KINDS[dtype];
  const [{ scale, zeroPoint }, top] = [type.quant, dtype === 'int16' ? 32767 : 120];
  return [`quantized ${dtype}`, type, (value) => zeroPoint + Math.max(-top, Math.min(top, Math.round(value / scale)))];
}

/** A name, a type, and what it stores for a float. */
const FORMS = [
  ['float16', { dtype: 'float16' }, half],
  ['bool', { dtype: 'bool' }, (value) => Number(value > 0)],
  ...['int8', 'int16', 'int32', 'int64', 'uint8', 'uint16', 'uint32', 'uint64'].map(integers),
  ...['int8', 'uint8', 'int16'].map(quantizedAs),
];

function retype({ nodes: [node], inputs }, [title, type, store]) {
  const fed = inputs.values();
  const convert = (tensor) => {
    const values = tensor?.feed ? fed.next().value.data : tensor?.data;
    const isFloat = tensor?.dtype === F32;
    const given = values && { [tensor.feed ? 'feed' : 'fill']: Array.from(values, isFloat ? store : Number) };
    return tensor && { ...tensor, ...(isFloat && type), ...given };
  };
  const converted = { ...node, inputs: node.inputs.map(convert), outputs: node.outputs.map(convert) };
  return build({ name: `${node.op} on ${title}`, graph: graph([converted]) });
}

/** An operator with weights, state or subgraphs needs types that fit each other, and has cases of its own for them. */
const SPECIAL = /CONV|FULLY|MATMUL|LSTM|RNN|SVDF|QUANT|BITCAST|^IF|CASE|COMPOSITE|MULTINOMIAL|O_SCATTER|WINDOW|[a-z]/;

/** What no converter writes, and LiteRT runs without meaning to. */
const MEANINGLESS = [
  // It takes narrow integers to be quantized, with a scale of 0.
  /^(RELU.*|HARD_SWISH|ELU|TANH|LEAKY_RELU|GELU|EXP|MUL|DIV|PRELU|MEAN|SUM|RESIZE_BILINEAR) on u?int(8|16)$/,
  /^(NOT_EQUAL|.*_POOL_2D) on int16$/,
  // It ignores their scales and zero points.
  /^(NEG|FLOOR_DIV|FLOOR_MOD|STABLEHLO_(ADD|MULTIPLY)|SCATTER_ND|WHERE|MATRIX_DIAG|SOFTMAX) on quantized/,
  // It takes the elements for those of another type.
  /^(MATRIX_.* on (float16|bool|uint16|uint64)|PRELU on quantized int16)$/,
  /^(STABLEHLO_(ADD|MULTIPLY)|SUM|REDUCE_PROD) on bool$/,
];

const suits = ({ nodes: [{ op, inputs }, next], bytes, reference, expected }) =>
  !next && !expected && reference === bytes && !SPECIAL.test(op) && inputs.some((input) => input?.dtype === F32);

const firsts = new Map(
  cases
    .filter(suits)
    .toReversed()
    .map((first) => [first.nodes[0].op, first]),
);

export const retyped = [...firsts.values()]
  .toReversed()
  .flatMap((first) => FORMS.map((form) => retype(first, form)))
  .filter(({ name }) => !MEANINGLESS.some((pattern) => pattern.test(name)));

// The words that cases are written in. Values that a case leaves open are drawn from a generator seeded by its name.
import { CIRCLE_CODES } from '../schema.mjs';
import { typed, writeModel } from '../model.mjs';

/** A type is a dtype's name, or { dtype, quant }. */
export const quantized = (dtype, scale, zeroPoint = 0, axis = 0) => ({ dtype, quant: { scale, zeroPoint, axis } });
export const tensor = (type, shape = [], more = {}) => ({ ...(type.dtype ? type : { dtype: type }), shape, ...more });

/** `values` are the stored ones, or { from, to } for the range to draw them from. */
export const input = (type, shape, values = {}) => tensor(type, shape, { feed: values });
export const constant = (type, shape, values = {}) => tensor(type, shape, { fill: values });
export const variable = (type, shape) => tensor(type, shape, { variable: true });
export const ints = (...values) => constant('int32', [values.length], values);
export const one = (dtype, value) => constant(dtype, [], [value]);
export const pairs = (...values) => constant('int32', [values.length, 2], values.flat());

/** `outputs` is a type, a tensor, or an array of those. */
export const node = (op, inputs, outputs, options, more) => ({
  op,
  inputs,
  outputs: [outputs].flat().map((output) => (output.shape ? output : tensor(output))),
  options,
  ...more,
});

/** The inputs are the tensors that are fed, and the outputs those of the last node, unless they are given. */
export const graph = (nodes, { inputs, outputs } = {}) => ({
  nodes,
  inputs: inputs ?? [...new Set(nodes.flatMap((node) => node.inputs))].filter((tensor) => tensor?.feed),
  outputs: outputs ?? nodes.at(-1).outputs,
});

export const F32 = 'float32';
/** For each kind of element, the types of two inputs and of an output. */
export const KINDS = {
  float32: [F32, F32, F32],
  int32: ['int32', 'int32', 'int32'],
  int64: ['int64', 'int64', 'int64'],
  bool: ['bool', 'bool', 'bool'],
  int8: [quantized('int8', 0.021, -3), quantized('int8', 0.017, 11), quantized('int8', 0.043, -7)],
  uint8: [quantized('uint8', 0.021, 125), quantized('uint8', 0.017, 139), quantized('uint8', 0.043, 121)],
  int16: [quantized('int16', 0.00009), quantized('int16', 0.00007), quantized('int16', 0.00019)],
};

/** Calls `make(a, b, output, kind)` for each of the kinds, and adds the kind to the names of the cases that it gives. */
export const each = (kinds, make) =>
  kinds
    .split(' ')
    .flatMap((kind) => [make(...KINDS[kind], kind)].flat().map((made) => ({ ...made, name: `${made.name}, ${kind}` })));

/**
 * A case of one node. `more` may have, as any case may:
 * - `runs`: how many times in a row it runs, for one with state
 * - `kernels`: which of LiteRT's give the expected outputs, if not its reference ones
 * - `like`: for a model that LiteRT cannot run, an equivalent graph that it can
 * - `expected`: the outputs, as { shape, values }, where there is no such graph
 * - `steps`: how far a quantized output may be off, if not one step
 */
export const single = (title, inputs, outputs, options, more) => ({
  name: title,
  graph: graph([node(title.split(/[ ,]/)[0], inputs, outputs, options)]),
  ...more,
});

const RANGES = { bool: [0, 1], int4: [-7, 7], int8: [-127, 127], uint8: [0, 255], int16: [-32767, 32767] };

function draw({ dtype, shape }, { from, to }, random) {
  const [low, high] = RANGES[dtype] ?? (dtype.includes('int') ? [dtype[0] === 'u' ? 0 : -20, 20] : [-2, 2]);
  const length = shape.reduce((count, dim) => count * dim, dtype === 'complex64' ? 2 : 1);
  const real = () => (from ?? low) + random() * ((to ?? high) - (from ?? low) + Number(/int|bool/.test(dtype)));
  // A float16 has any sign and fraction, and a size from 1/8 to 4.
  const half = () => (random() < 0.5 ? 0x8000 : 0) + 0x3000 + Math.floor(random() * 0x1400);
  return Array.from({ length }, dtype === 'float16' ? half : /int|bool/.test(dtype) ? () => Math.floor(real()) : real);
}

export function generator(name) {
  let state = [...name].reduce((hash, letter) => Math.imul(hash ^ letter.charCodeAt(0), 16777619), 2166136261) || 1;
  return () => ((state ^= state << 13), (state ^= state >>> 17), (state ^= state << 5), (state >>> 0) / 2 ** 32);
}

export const nodesOf = ({ nodes }) =>
  nodes.flatMap((node) => [
    node,
    ...Object.values(node.options ?? {})
      .flat()
      .filter((value) => value?.nodes)
      .flatMap(nodesOf),
  ]);

/** Draws a case's values, and writes its files. `bytes` is a .tflite file unless only Circle has the operators. */
export function build({ graph, like, ...rest }) {
  const random = generator(rest.name);
  const values = (tensor, given) => typed(tensor.dtype, Array.isArray(given) ? given : draw(tensor, given, random));
  const nodes = nodesOf(graph);
  for (const tensor of new Set([...nodes, ...(like ? nodesOf(like) : [])].flatMap((node) => node.inputs))) {
    if (tensor?.fill) tensor.data = values(tensor, tensor.fill);
  }
  const inputs = graph.inputs.map((tensor) => {
    const shape = tensor.given ?? tensor.shape;
    return { data: values({ ...tensor, shape }, tensor.feed), shape };
  });
  const circle = writeModel(graph, { circle: true });
  const bytes = nodes.some(({ op }) => op in CIRCLE_CODES) ? circle : writeModel(graph);
  return { runs: 1, ...rest, graph, nodes, bytes, circle, reference: like ? writeModel(like) : bytes, inputs };
}

// Writes .onnx files from plain objects.
//
// A graph is { nodes, inputs, outputs }, a node is { op, domain?, inputs, outputs, attributes? }, and a tensor is
// { dtype?, shape?, data?, name?, external? }. An absent input or output is null, and a dimension may be a name.
// A tensor with `data` that is no input of the graph is an initializer, as is one with `external`, which is
// { location, offset, length }. An attribute is an integer, a text, an array of either, a Float32Array, `float(x)`,
// a tensor or a graph. Any other number is a float. In a function, { ref, kind } stands for an attribute of the call.
import { ARRAYS } from './model.mjs';
import { bytesOf, message } from './protobuf.mjs';

const DTYPES = `- float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32 uint64 complex64
  complex128 bfloat16 - - - - uint4 int4`.split(/\s+/);
const KINDS = { float: 1, int: 2, text: 3, tensor: 4, graph: 5, floats: 6, ints: 7, texts: 8 };

/** A float attribute, for a number that may be whole. */
export const float = (value) => ({ float: value });

/** `values` as the typed array of a dtype. Those of float16 are bits, and those of four bits are packed. */
export function typed(dtype, values) {
  if (ArrayBuffer.isView(values)) return values;
  if (dtype.endsWith('int4')) {
    const pair = (_, at) => (values[2 * at] & 15) | (values[2 * at + 1] << 4);
    return Uint8Array.from({ length: Math.ceil(values.length / 2) }, pair);
  }
  return (ARRAYS[dtype] ?? Float64Array).from(values, dtype.endsWith('int64') ? BigInt : Number);
}

/** Tensors without a name are called t0, t1 and so on. */
export function writeOnnx(main, { opset = 21, functions = [] } = {}) {
  const names = new Map();
  const nameOf = (tensor) => {
    if (tensor && !names.has(tensor)) names.set(tensor, tensor.name ?? `t${names.size}`);
    return tensor ? names.get(tensor) : '';
  };
  const stored = (tensor) => {
    const { dtype, shape, data, external } = tensor;
    const entries = Object.entries(external ?? {}).map(([key, value]) => message({ 1: key, 2: String(value) }));
    const raw = data && bytesOf(typed(dtype, data));
    return message({ 1: shape, 2: DTYPES.indexOf(dtype), 8: nameOf(tensor), 9: raw, 13: entries, 14: external && 1 });
  };
  const port = (tensor) => {
    const dims = tensor.shape?.map((dim) => message(typeof dim === 'string' ? { 2: dim } : { 1: dim }));
    const type = tensor.dtype && message({ 1: DTYPES.indexOf(tensor.dtype), 2: dims && message({ 1: dims }) });
    return message({ 1: nameOf(tensor), 2: type && message({ 1: type }) });
  };
  const attribute = ([name, value]) => {
    const of = (kind, number, encoded) => message({ 1: name, [number]: encoded, 20: KINDS[kind] });
    if (typeof value === 'string') return of('text', 4, value);
    if (typeof value === 'number') return Number.isInteger(value) ? of('int', 3, value) : of('float', 2, float(value));
    if (value instanceof Float32Array) return of('floats', 7, Array.from(value, float));
    if (Array.isArray(value)) return typeof value[0] === 'string' ? of('texts', 9, value) : of('ints', 8, value);
    if (value.ref) return of(value.kind, 21, value.ref);
    if (value.nodes) return of('graph', 6, graph(value));
    return value.dtype ? of('tensor', 5, stored(value)) : of('float', 2, value);
  };
  const node = ({ op, domain, inputs, outputs, attributes = {} }) =>
    message({
      1: inputs.map(nameOf),
      2: outputs.map(nameOf),
      4: op,
      5: Object.entries(attributes).map(attribute),
      7: domain,
    });

  function graph({ nodes, inputs = [], outputs, initializers: listed = [] }) {
    const ports = inputs.map(port);
    const isNew = (tensor) => (tensor?.data || tensor?.external) && !names.has(tensor);
    const initializers = [...new Set([...listed, ...nodes.flatMap((own) => own.inputs)])].filter(isNew).map(stored);
    return message({ 1: nodes.map(node), 2: 'graph', 5: initializers, 11: ports, 12: outputs.map(port) });
  }

  const opsets = [message({ 1: '', 2: opset }), message({ 1: 'com.microsoft', 2: 1 })];
  const define = ({ op, domain, inputs, outputs, attributes, nodes }) =>
    message({
      1: op,
      4: inputs.map(nameOf),
      5: outputs.map(nameOf),
      6: attributes,
      7: nodes.map(node),
      9: opsets,
      10: domain,
    });
  return new Uint8Array(message({ 1: 10, 7: graph(main), 8: opsets, 25: functions.map(define) }));
}

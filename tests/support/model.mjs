// Writes .tflite and .circle files from plain objects.
//
// A graph is { nodes, inputs, outputs }, a node is { op, inputs, outputs, options?, intermediates? }, and a tensor is
// { dtype, shape?, data?, name?, quant?, variable?, sparsity? }. An absent input is null. A -1 in a shape is dynamic.
// `quant` is { scale, zeroPoint?, axis? }, with arrays for channels. An option may be a graph, or an array of graphs.
// The options of a custom operator are a typed array.
import { byte, bytesOf, flatbuffer, int, scalar, table } from './flatbuffer.mjs';
import { CIRCLE_CODES, ENUMS, OPERATOR_CODES, OPTIONS, TYPE_CODES } from './schema.mjs';

export const ARRAYS = {
  float32: Float32Array,
  float16: Uint16Array,
  bool: Uint8Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  complex64: Float32Array,
  float64: Float64Array,
};

/** `values` as the typed array of a dtype. Those of float16 are bits, and those of int4 are packed. */
export function typed(dtype, values) {
  if (ArrayBuffer.isView(values)) return values;
  if (dtype === 'int4') {
    return Uint8Array.from(
      { length: Math.ceil(values.length / 2) },
      (_, at) => (values[2 * at] & 15) | (values[2 * at + 1] << 4),
    );
  }
  return ARRAYS[dtype].from(values, dtype.endsWith('int64') ? BigInt : Number);
}

/** Gives each distinct item its place in a list. */
const numbering = (items = []) => {
  const numbers = new Map(items.map((item, index) => [item, index]));
  return { items, of: (item) => numbers.get(item) ?? (numbers.set(item, items.length), items.push(item) - 1) };
};

const longs = (values) => BigInt64Array.from(values, BigInt);

function quantization({ scale, zeroPoint = 0, axis = 0, details }) {
  const scales = [scale].flat();
  const zeroPoints = Array.isArray(zeroPoint) ? zeroPoint : scales.map(() => zeroPoint);
  const [kind, fields] = details ?? [];
  const detail = details ? [byte(kind), table(...fields.map(int))] : [undefined, undefined];
  return table(undefined, undefined, Float32Array.from(scales), longs(zeroPoints), ...detail, int(axis));
}

/** A level is its dense size, or the segments and the indices of a compressed one. */
function sparsity({ order, blocks = [], levels }) {
  const indices = (values) => [byte([4, 2, 1].indexOf(values.BYTES_PER_ELEMENT) + 1), table(values)];
  const level = (of) => (Array.isArray(of) ? table(byte(1), int(0), ...of.flatMap(indices)) : table(byte(0), int(of)));
  return table(Int32Array.from(order), Int32Array.from(blocks), levels.map(level));
}

function optionTable(op, options, graphs) {
  const { fields } = OPTIONS[op];
  const unknown = Object.keys(options).find((key) => !fields.some(([name]) => name === key));
  if (unknown) throw new Error(`${op} has no option ${unknown}`);
  const number = (value) => (value.nodes ? graphs.of(value) : (ENUMS[value] ?? value));
  const vectors = {
    ints: (values) => Int32Array.from(values, number),
    longs,
    floats: (values) => Float32Array.from(values),
  };
  const field = ([name, type = 'int']) => {
    const value = options[name];
    if (value === undefined || type === 'text' || type === 'bytes') return value;
    return vectors[type]?.(value) ?? scalar(type, number(value));
  };
  return table(...fields.map(field));
}

function operatorCode(op, circle) {
  const code = OPERATOR_CODES[op] ?? CIRCLE_CODES[op] ?? (typeof op === 'number' ? op : undefined);
  if (code === undefined) return table(byte(OPERATOR_CODES.CUSTOM), op, int(1), int(OPERATOR_CODES.CUSTOM));
  // LiteRT has no first version of this one.
  const version = op === 'BROADCAST_TO' ? 2 : 1;
  // Circle's first files have only the byte.
  return table(byte(Math.min(code, 127)), undefined, int(version), circle && code < 127 ? undefined : int(code));
}

/**
 * `signatures` maps keys to { graph, inputs, outputs }, whose last two map names to tensors.
 * `metadata` maps names to bytes. `buffersAt` puts the buffers after the FlatBuffer, from that offset on.
 */
export function writeModel(main, { circle = false, signatures = {}, metadata = {}, buffersAt } = {}) {
  const [graphs, codes, buffers] = [numbering([main]), numbering(), numbering([null])];
  const tensorsOf = new Map();

  function subgraph(graph) {
    const tensors = numbering();
    const indices = (list = []) => Int32Array.from(list, (tensor) => (tensor ? tensors.of(tensor) : -1));
    const node = ({ op, inputs, outputs, options = {}, intermediates }) => {
      const fields = [int(codes.of(op)), indices(inputs), indices(outputs)];
      if (ArrayBuffer.isView(options)) fields[5] = bytesOf(options);
      else if (OPTIONS[op]) {
        const { tag } = OPTIONS[op];
        fields[tag > 0 ? 3 : 11] = byte(Math.abs(tag));
        fields[tag > 0 ? 4 : 12] = optionTable(op, options, graphs);
      }
      fields[8] = intermediates && indices(intermediates);
      return table(...fields);
    };
    const tensor = ({ dtype, shape = [], data, name, quant, variable, sparsity: sparse }, index) =>
      table(
        Int32Array.from(shape, (dim) => (dim === -1 ? 1 : dim)),
        byte(TYPE_CODES[dtype] ?? dtype),
        int(data ? buffers.of(typed(dtype, data)) : 0),
        name ?? `t${index}`,
        quant && quantization(quant),
        byte(Boolean(variable)),
        sparse && sparsity(sparse),
        shape.includes(-1) ? Int32Array.from(shape) : undefined,
      );
    const [inputs, nodes, outputs] = [indices(graph.inputs), graph.nodes.map(node), indices(graph.outputs)];
    tensorsOf.set(graph, tensors);
    return table(tensors.items.map(tensor), inputs, outputs, nodes);
  }

  Object.values(signatures).forEach(({ graph }) => graphs.of(graph));
  const subgraphs = [];
  for (const graph of graphs.items) subgraphs.push(subgraph(graph));
  const signature = ([key, { graph, inputs, outputs }]) => {
    const ports = (map) =>
      Object.entries(map).map(([name, tensor]) => table(name, int(tensorsOf.get(graph).of(tensor))));
    return table(ports(inputs), ports(outputs), key, undefined, int(graphs.of(graph)));
  };
  const entries = Object.entries(metadata).map(([name, bytes]) => table(name, int(buffers.of(bytes))));
  const outside = [];
  const buffer = (data) => {
    if (!data || buffersAt === undefined) return table(data ? bytesOf(data) : undefined);
    const at = buffersAt + outside.length;
    outside.push(...bytesOf(data));
    return table(undefined, scalar('long', at), scalar('long', data.byteLength));
  };
  const root = table(
    int(circle ? 0 : 3),
    codes.items.map((op) => operatorCode(op, circle)),
    subgraphs,
    undefined,
    buffers.items.map(buffer),
    undefined,
    entries,
    Object.entries(signatures).map(signature),
  );
  const file = flatbuffer(root, circle ? 'CIR0' : 'TFL3');
  if (buffersAt === undefined) return file;
  return Uint8Array.from([...file, ...new Uint8Array(buffersAt - file.length), ...outside]);
}

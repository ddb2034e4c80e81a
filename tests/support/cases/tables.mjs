// Hash tables with their strings, and the operators that pass on a quantized table's stored values.
import { F32, constant, graph, input, node, one, quantized, single, tensor } from './define.mjs';
import { TYPE_CODES } from '../schema.mjs';

function strings(...texts) {
  const encoded = texts.map((text) => new TextEncoder().encode(text));
  const offsets = encoded.reduce((ends, { length }) => [...ends, ends.at(-1) + length], [4 * texts.length + 8]);
  const header = new Uint8Array(Int32Array.of(texts.length, ...offsets).buffer);
  return tensor('string', [texts.length], {
    data: Uint8Array.from([header, ...encoded].flatMap((bytes) => [...bytes])),
  });
}

const longs = (...values) => constant('int64', [values.length], values);

const table = (id, keys, values) =>
  node('HASHTABLE', [], tensor('resource', [1]), {
    table_id: id,
    key_dtype: TYPE_CODES[keys],
    value_dtype: TYPE_CODES[values],
  });

function lookups() {
  const tables = () => [table(7, 'int64', 'string'), table(3, 'string', 'int64')];
  const [filled, used] = [tables(), tables()];
  const fill = [
    node('HASHTABLE_IMPORT', [...filled[0].outputs, longs(9, 2 ** 40, -5, 9), strings('é', '', 'ab', 'second')], []),
    node('HASHTABLE_IMPORT', [...filled[1].outputs, strings('ab', 'second', 'é', ''), longs(1, 2, 3, 4)], []),
  ];
  const names = node(
    'HASHTABLE_FIND',
    [...used[0].outputs, input('int64', [5], [9, -6, -5, 2 ** 40, 2 ** 41]), strings('a')],
    'string',
  );
  const numbers = node('HASHTABLE_FIND', [...used[1].outputs, ...names.outputs, one('int64', -1)], 'int64');
  const size = node('HASHTABLE_SIZE', used[0].outputs, 'int64');
  const start = node('CALL_ONCE', [], [], { init: graph([...filled, ...fill]) });
  return {
    name: 'HASHTABLE',
    graph: graph([start, ...used, names, numbers, size], { outputs: [...numbers.outputs, ...size.outputs] }),
  };
}

function gatherByChannel() {
  const type = quantized('int8', [0.5, 0.25, 2], 0, 1);
  const rows = tensor(type, [2, 3]);
  const nodes = [
    node('GATHER', [constant(type, [4, 3]), input('int32', [2], [3, 1])], rows),
    node('DEQUANTIZE', [rows], F32),
  ];
  return { name: 'GATHER from a table with a scale for each channel', graph: graph(nodes) };
}

export default [
  lookups(),
  gatherByChannel(),
  single(
    'BATCH_MATMUL from int8 to int32',
    [input(quantized('int8', 0.5, 3), [2, 2, 5]), input(quantized('int8', 0.25, -2), [2, 5, 3])],
    'int32',
  ),
  single(
    'BATCH_MATMUL from int8 to int32, with sums above 2 ** 24',
    [
      input(quantized('int8', 1), [1, 2100], { from: 110, to: 127 }),
      constant(quantized('int8', 1), [2, 2100], { from: 110, to: 127 }),
    ],
    'int32',
    { adj_y: true },
  ),
];

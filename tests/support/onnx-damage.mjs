// Well-formed ONNX files that each differ from a valid one in a shape, a type, an operand or an attribute.
import { fieldsOf, message } from './protobuf.mjs';

/** Paths of field numbers from the model. */
const [NODES, INITIALIZERS, INPUTS] = [1, 5, 11].map((number) => [7, number]);
const INPUT_TYPES = [...INPUTS, 2, 1];
const ATTRIBUTES = [...NODES, 5];

const SHAPES = {
  'no axes': () => [],
  'one axis': (dims) => dims.slice(0, 1),
  'no first axis': (dims) => dims.slice(1),
  'no last axis': (dims) => dims.slice(0, -1),
  'another first axis': (dims) => [1n, ...dims],
  'another last axis': (dims) => [...dims, 2n],
  'an empty first axis': (dims) => dims.map((dim, axis) => (axis === 0 ? 0n : dim)),
  'an empty second axis': (dims) => dims.map((dim, axis) => (axis === 1 ? 0n : dim)),
  'an empty last axis': (dims) => dims.map((dim, axis) => (axis === dims.length - 1 ? 0n : dim)),
  'longer axes': (dims) => dims.map((dim) => dim + 1n),
};
const TYPES = { float32: 1, uint8: 2, int64: 7, bool: 9 };
const INTEGERS = [0n, -1n, 9n, 2n ** 31n - 1n, 2n ** 32n, 2n ** 63n - 1n, -(2n ** 63n)];

const reshapeInput = (change) => (type) => {
  const dims = (fieldsOf(type[2]?.[0] ?? Buffer.of())[1] ?? []).map((dim) => fieldsOf(dim)[1]?.[0] ?? 1n);
  return { ...type, 2: message({ 1: change(dims).map((dim) => message({ 1: dim })) }) };
};

/** Repeats its bytes, or cuts them, to fill the new shape. */
const reshapeInitializer = (change) => (tensor) => {
  const [before, after] = [tensor[1] ?? [], change(tensor[1] ?? [])];
  const count = (dims) => dims.reduce((product, dim) => product * Number(dim), 1);
  const raw = tensor[9]?.[0];
  if (!raw?.length) return tensor;
  return { ...tensor, 1: after, 9: Buffer.alloc(Math.ceil((raw.length * count(after)) / count(before)), raw) };
};

/** Each is a path, a name, and a function from the fields of a message at that path to new ones. */
const CHANGES = [
  ...Object.entries(SHAPES).flatMap(([name, change]) => [
    [INPUT_TYPES, `${name} in input`, reshapeInput(change)],
    [INITIALIZERS, `${name} in initializer`, reshapeInitializer(change)],
  ]),
  ...Object.entries(TYPES).map(([name, code]) => [INPUT_TYPES, `${name} in input`, (type) => ({ ...type, 1: code })]),
  ...Array.from({ length: 12 }, (_, place) => [
    NODES,
    `no operand ${place} of node`,
    (node) => ({ ...node, 1: node[1]?.map((name, at) => (at === place ? '' : name)) }),
  ]),
  [NODES, 'fewer operands of node', (node) => ({ ...node, 1: node[1]?.slice(0, -1) })],
  [NODES, 'more results of node', (node) => ({ ...node, 2: [...node[2], 'another'] })],
  [ATTRIBUTES, 'no attribute', () => ({})],
  [ATTRIBUTES, 'a shorter list in attribute', (own) => ({ ...own, 7: own[7]?.slice(1), 8: own[8]?.slice(1) })],
  [ATTRIBUTES, 'a longer list in attribute', (own) => ({ ...own, 8: own[8] && [...own[8], 1n] })],
  ...INTEGERS.map((value) => [
    ATTRIBUTES,
    `${value} in attribute`,
    (own) => ({ ...own, 3: own[3] && value, 8: own[8]?.map(() => value) }),
  ]),
];

/** A copy in which each message at `path` is what `change` makes of its fields. */
function edited(bytes, [number, ...rest], change) {
  const fields = fieldsOf(bytes);
  if (number === undefined) return message(change(fields));
  return message({ ...fields, [number]: fields[number]?.map((inner) => edited(inner, rest, change)) });
}

/**
 * Gives pairs of bytes and a name. Each change is made to one message at a time, and then to all of them, so that
 * operands which must agree still do.
 */
export function* everyChange({ name, bytes }) {
  const seen = new Set();
  for (const [path, what, change] of CHANGES) {
    let count = 0;
    seen.add(edited(bytes, path, (fields) => (count++, fields)).toString('latin1'));
    for (const chosen of [...Array(count).keys(), 'all']) {
      let at = 0;
      const file = edited(bytes, path, (fields) => (chosen === at++ || chosen === 'all' ? change(fields) : fields));
      const key = file.toString('latin1');
      if (!seen.has(key)) yield [file, `${name} with ${what} ${chosen}`];
      seen.add(key);
    }
  }
}

const forms = new Set();

/** Whether a model has one node, and is the first here with that operator and so many operands. Others add little. */
export function isNewForm(bytes) {
  const nodes = fieldsOf(fieldsOf(bytes)[7][0])[1];
  if (nodes?.length !== 1) return false;
  const { 1: operands = [], 4: operator } = fieldsOf(nodes[0]);
  return forms.size < forms.add(`${operator} ${operands.length}`).size;
}

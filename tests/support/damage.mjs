// Seeded ways to damage a model, and a way to use whatever comes of it.
import assert from 'node:assert/strict';
import { loadModel, WhippetError } from 'whippet-ml/lite';
import { generator, nodesOf } from './cases/define.mjs';
import { ARRAYS, typed, writeModel } from './model.mjs';
import { CIRCLE_CODES, OPERATOR_CODES, OPTIONS } from './schema.mjs';

/** Lengths and indices at which 32-bit arithmetic changes its behaviour. */
const SMALL = [0, 0, 1, 1, 2, 3, 4, 5, 9, 17, 33, -1, -2];
const LARGE = [
  255,
  1000,
  46_341,
  65_535,
  65_536,
  2 ** 20,
  2 ** 28,
  2 ** 29,
  2 ** 30 - 1,
  2 ** 30,
  2 ** 31 - 1,
  -(2 ** 31),
];
const FLOATS = [0, -0, 1, -1, 1e-45, 1e-30, 1e30, 3.4e38, Infinity, -Infinity, NaN];
const MAX_CONSTANT_ELEMENTS = 5000;

export function dice(seed) {
  const float = generator(seed);
  const below = (bound) => Math.floor(float() * bound);
  const pick = (items) => items[below(items.length)];
  return { below, pick, integer: () => pick(pick([SMALL, SMALL, LARGE])), float: () => pick(FLOATS) };
}

/** A copy with a few bits, bytes or words changed. */
export function withChangedBytes(file, random) {
  const bytes = file.slice();
  const words = new Int32Array(bytes.buffer, 0, bytes.length >> 2);
  const changes = [
    () => (bytes[random.below(bytes.length)] ^= 1 << random.below(8)),
    () => (bytes[random.below(bytes.length)] = random.below(256)),
    () => (words[random.below(words.length)] = random.integer()),
    () => (words[random.below(words.length)] += 4 * (random.below(17) - 8)),
  ];
  for (let left = 1 + random.below(3); left > 0; left--) random.pick(changes)();
  return bytes;
}

/** Repeats a constant's values, or cuts them, to fill its shape. */
function refill(tensor) {
  const length = tensor.shape.reduce((count, dim) => count * Math.abs(dim), tensor.dtype === 'complex64' ? 2 : 1);
  if (!tensor.data || !ARRAYS[tensor.dtype] || length > MAX_CONSTANT_ELEMENTS) return;
  const value = (_, at) => Math.trunc(Number(tensor.data[at % tensor.data.length]) % 2 ** 31) || 0;
  tensor.data = typed(tensor.dtype, Array.from({ length }, value));
}

/** A file that is well formed, and so gets past the reader, but whose shapes, types, values or options are changed. */
export function withChangedGraph(original, random) {
  const graph = structuredClone(original);
  const nodes = nodesOf(graph);
  const tensors = [...new Set(nodes.flatMap((node) => [...node.inputs, ...node.outputs]))].filter(Boolean);
  const change = (chosen, edit) => chosen.forEach((tensor) => (edit(tensor), refill(tensor)));
  const like = (key) => {
    const model = random.pick(tensors);
    return random.below(2) ? [model] : tensors.filter((tensor) => String(tensor[key]) === String(model[key]));
  };
  const changes = {
    everyLength() {
      const [from, to] = [random.pick(tensors.flatMap(({ shape }) => shape)), random.integer()];
      const chosen = tensors.filter(({ shape }) => shape.includes(from));
      change(chosen, (tensor) => (tensor.shape = tensor.shape.map((dim) => (dim === from ? to : dim))));
    },
    length() {
      const [at, to] = [random.below(5), random.integer()];
      change(like('shape'), ({ shape }) => shape.length && (shape[at % shape.length] = to));
    },
    emptyAndVast() {
      const lengths = tensors.flatMap(({ shape }) => shape);
      const to = new Map([0, random.pick(LARGE)].map((length) => [random.pick(lengths), length]));
      change(tensors, (tensor) => (tensor.shape = tensor.shape.map((dim) => to.get(dim) ?? dim)));
    },
    rank() {
      const [at, drops] = [random.below(4), random.below(2)];
      change(like('shape'), ({ shape }) => (drops ? shape.splice(at, 1) : shape.splice(at, 0, 1)));
    },
    dtype() {
      const dtype = random.pick(Object.keys(ARRAYS).filter((own) => own !== 'float64'));
      change(like('dtype'), (tensor) => (tensor.dtype = dtype));
    },
    quantization() {
      const quant = random.below(4)
        ? { scale: random.pick([0.1, random.float()]), zeroPoint: random.integer() }
        : undefined;
      random.pick(tensors).quant = quant;
    },
    value() {
      const data = random.pick(tensors.filter((tensor) => tensor.data?.length))?.data;
      const value = data instanceof Float32Array ? random.float() : random.integer();
      if (data)
        data[random.below(data.length)] =
          data.BYTES_PER_ELEMENT === 8 ? BigInt(value) << BigInt(random.pick([0, 32])) : value;
    },
    option() {
      const node = random.pick(nodes);
      if (ArrayBuffer.isView(node.options))
        return (node.options = withChangedBytes(new Uint8Array(node.options.buffer), random));
      const [name, type = 'int'] = random.pick(OPTIONS[node.op]?.fields ?? []) ?? [];
      const list = (item) => Array.from({ length: random.below(5) }, item);
      const make = { byte: () => random.below(5), int: random.integer, float: random.float };
      const lists = {
        ints: () => list(random.integer),
        longs: () => list(random.integer),
        floats: () => list(random.float),
      };
      if (name && type in { ...make, ...lists })
        node.options = { ...node.options, [name]: (make[type] ?? lists[type])() };
    },
    operand() {
      const { inputs } = random.pick(nodes);
      inputs.splice(
        random.below(inputs.length + 1),
        random.below(2),
        ...random.pick([[], [null], [random.pick(tensors)]]),
      );
    },
    constantToInput() {
      const tensor = random.pick(graph.nodes.flatMap(({ inputs }) => inputs));
      if (tensor?.data) graph.inputs.push(Object.assign(tensor, { data: undefined }));
    },
    inputToConstant() {
      change(
        graph.inputs.splice(random.below(graph.inputs.length), 1),
        (tensor) => (tensor.data = Int8Array.of(1, 0, 2)),
      );
    },
    operator() {
      Object.assign(random.pick(nodes), { op: random.pick(Object.keys(OPERATOR_CODES)), options: {} });
    },
  };
  const { everyLength, length, value, option } = changes;
  const choices = [...Object.values(changes), everyLength, everyLength, length, length, value, option, option];
  for (let left = 1 + random.below(3); left > 0; left--) random.pick(choices)();
  return writeModel(graph, { circle: nodes.some(({ op }) => op in CIRCLE_CODES) });
}

/** In a protobuf, changes small numbers that follow the key of a dimension, a type, or an attribute's integer. */
export function withChangedNumbers(file, random) {
  const bytes = file.slice();
  const places = [...bytes.keys()].filter(
    (at) => at > 2 && [0x08, 0x10, 0x18, 0x40].includes(bytes[at - 1]) && bytes[at] < 128,
  );
  for (let left = 1 + random.below(3); left > 0; left--) {
    const [at, value] = [random.pick(places), random.pick([0, 0, 1, 1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 127])];
    // Shapes that must agree still do if all their equal lengths change.
    const changed = random.below(2)
      ? places.filter((other) => file[other] === file[at] && file[other - 3] === file[at - 3])
      : [at];
    changed.forEach((other) => (bytes[other] = value));
  }
  return bytes;
}

/** Gives `RAN`, or the code of the error. Any other kind of exception fails the test. */
export async function loadAndRun(bytes, what, options = { memoryLimit: 1 << 20 }) {
  let model;
  try {
    model = await loadModel(bytes, options);
    for (const [dynamic, byte] of [
      [1, 0],
      [3, 0xfe],
    ]) {
      const inputs = model.inputs.map(({ dtype, shape: declared }) => {
        const shape = declared.map((dim) => (dim < 0 ? dynamic : dim));
        const data = new ARRAYS[dtype](shape.reduce((count, dim) => count * dim, dtype === 'complex64' ? 2 : 1));
        new Uint8Array(data.buffer).fill(byte);
        return { data, shape };
      });
      await model.run(inputs);
    }
    return 'RAN';
  } catch (error) {
    assert.ok(error instanceof WhippetError, `${what}: ${error.stack}`);
    return error.code;
  } finally {
    model?.dispose();
  }
}

// The forms in which converters and metadata writers leave a file.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { F32, constant, graph, input, ints, node, quantized, tensor } from '../../support/cases/define.mjs';
import { byte, flatbuffer, table } from '../../support/flatbuffer.mjs';
import { load, made, valuesOf } from '../../support/lite.mjs';
import { writeModel } from '../../support/model.mjs';

const X = [Float32Array.of(1, -1)];

/** A layer that gives [-1, -1] for `X`. */
function dense(weights = tensor(F32, [2, 2], { data: [1, 2, 3, 4] })) {
  return graph([node('FULLY_CONNECTED', [input(F32, [1, 2]), weights], F32)]);
}

test('buffers may follow the FlatBuffer, at any alignment', async (t) => {
  for (const buffersAt of [2048, 2049]) {
    assert.deepEqual(valuesOf(await (await load(t, writeModel(dense(), { buffersAt }))).run(X)), [[-1, -1]]);
  }
});

test("an early converter's uint8 weights of a float model are signed", async (t) => {
  const model = await load(t, writeModel(dense(tensor(quantized('uint8', 0.5), [2, 2], { data: [2, 254, 255, 4] }))));
  assert.deepEqual(valuesOf(await model.run(X)), [[2, -2.5]]);
});

test('an output may be an input, a constant, or the same as another', async (t) => {
  const [x, table] = [input(F32, [2]), tensor('int32', [1], { data: [7] })];
  const model = await load(t, writeModel({ nodes: [], inputs: [x], outputs: [x, table, x] }));
  assert.deepEqual(valuesOf(await model.run(X)), [[1, -1], [7], [1, -1]]);
});

test('a model may have no inputs, and a long chain of constant nodes', async (t) => {
  const nodes = [node('ADD', [ints(1), ints(1)], 'int32')];
  while (nodes.length < 40) nodes.push(node('ADD', [nodes.at(-1).outputs[0], ints(1)], 'int32'));
  assert.deepEqual(valuesOf(await (await load(t, made(nodes).bytes)).run([])), [[41]]);
});

test('one weight may be packed in two ways, gathered from, and be an output', async (t) => {
  const [x, weights] = [input(F32, [-1, 2]), constant(F32, [2, 2], [1, 2, 3, 4])];
  const nodes = [
    node('FULLY_CONNECTED', [x, weights], F32),
    node('BATCH_MATMUL', [x, weights], F32),
    node('GATHER', [weights, input('int32', [1])], F32),
  ];
  const model = await load(t, made(nodes, { outputs: [...nodes.flatMap(({ outputs }) => outputs), weights] }).bytes);
  const outputs = await model.run([Float32Array.of(1, -1, 0, 1), Int32Array.of(1)]);
  assert.deepEqual(valuesOf(outputs), [
    [-1, -1, 2, 4],
    [-2, -2, 3, 4],
    [3, 4],
    [1, 2, 3, 4],
  ]);
});

test('an int16 tensor that was always zero has a scale of 0', async (t) => {
  const type = quantized('int16', 0.5);
  const { bytes } = made([node('ADD', [input(type, [2]), constant(quantized('int16', 0), [2], [0, 0])], type)]);
  assert.deepEqual(valuesOf(await (await load(t, bytes)).run([Int16Array.of(3, -9)])), [[3, -9]]);
});

/** A zip of stored files, without their checksums. Its offsets count from `origin` bytes before it. */
function zip(files, origin) {
  const record = (signature, length, fields) => {
    const bytes = Buffer.alloc(length);
    Object.entries({ 0: signature, ...fields }).forEach(([at, value]) => bytes.writeUInt32LE(value, Number(at)));
    return bytes;
  };
  let [body, directory] = [Buffer.alloc(0), Buffer.alloc(0)];
  for (const [name, data] of Object.entries(files).map((entry) => entry.map((text) => Buffer.from(text)))) {
    const entry = record(0x02014b50, 46, { 20: data.length, 28: name.length, 42: origin + body.length });
    directory = Buffer.concat([directory, entry, name]);
    body = Buffer.concat([body, record(0x04034b50, 30, { 26: name.length }), name, data]);
  }
  return Buffer.concat([body, directory, record(0x06054b50, 22, { 12: directory.length, 16: origin + body.length })]);
}

/** Metadata whose one output has a description, labels, and their translation. */
function labelled() {
  const files = [
    ['notes.txt', 1],
    ['labels.txt', 2],
    ['labels_fr.txt', 2],
  ];
  const output = table(
    ...Array.from({ length: 6 }),
    files.map(([name, kind]) => table(name, undefined, byte(kind))),
  );
  const subgraph = table(undefined, undefined, undefined, [output]);
  const metadata = flatbuffer(table(undefined, undefined, undefined, [subgraph]), 'M001');
  return writeModel(dense(), { metadata: { min_runtime_version: Buffer.from('1.5.0'), TFLITE_METADATA: metadata } });
}

const PACKED = { 'notes.txt': 'A model', 'labels_fr.txt': 'chat\nélan', 'labels.txt': 'cat\r\nmoose 🫎\n' };

test("an output has the labels that the model's metadata packs", async (t) => {
  const file = labelled();
  for (const origin of [0, file.length]) {
    const model = await load(t, Buffer.concat([file, zip(PACKED, origin)]));
    assert.deepEqual(model.outputs[0].labels, ['cat', 'moose 🫎']);
  }
});

test('a model runs without labels if they are missing or damaged', async (t) => {
  const damaged = writeModel(dense(), { metadata: { TFLITE_METADATA: new Uint8Array(9).fill(255) } });
  for (const file of [labelled(), Buffer.concat([labelled(), zip(PACKED, 0).subarray(0, -30)]), damaged]) {
    const model = await load(t, file);
    assert.deepEqual([model.outputs[0].labels, valuesOf(await model.run(X))], [undefined, [[-1, -1]]]);
  }
});

test('a signature that an edit of the graph left stale is dropped', async (t) => {
  const layer = dense();
  const main = graph([...layer.nodes, node('NEG', layer.outputs, F32)]);
  const signatures = { old: { graph: main, inputs: { x: main.inputs[0] }, outputs: { y: layer.outputs[0] } } };
  const model = await load(t, writeModel(main, { signatures }));
  assert.deepEqual([model.signatures, valuesOf(await model.run(X))], [{}, [[1, 1]]]);
});

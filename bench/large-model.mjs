// Loads and runs a decoder of random 4-bit weights, to show that a large file fits in the engine's memory.
//
//   node bench/large-model.mjs [--gigabytes=1.5]
import assert from 'node:assert/strict';
import { randomFillSync } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { loadModel } from '../dist/lite.js';
import { writeOnnx } from '../tests/support/onnx.mjs';

const { values: options } = parseArgs({ options: { gigabytes: { type: 'string', default: '1.5' } } });
const [WORDS, WIDTH, HIDDEN, HEADS, GROUPS, SIZE, BLOCK] = [65_536, 2048, 8192, 32, 8, 64, 32];
const DATA = 'model.onnx_data';

/** Writes the weights to `file`, and gives the graph. */
function decoder(file) {
  let offset = 0;
  const stored = (dtype, shape, data) => {
    const external = { location: DATA, offset, length: data.byteLength };
    offset += fs.writeSync(file, data);
    return { dtype, shape, external };
  };
  const nibbles = (count) => randomFillSync(new Uint8Array(count / 2));
  // Scales of both signs cancel the mean of the levels, which is not 0.
  const scales = (rows, depth) => {
    const values = new Float32Array((rows * depth) / BLOCK).map(() => (Math.random() - 0.5) / Math.sqrt(depth));
    return stored('float32', [rows, depth / BLOCK], values);
  };
  const nodes = [];
  const add = (op, inputs, attributes, outputs = [{}], domain = 'com.microsoft') => {
    nodes.push({ op, domain, inputs, attributes, outputs });
    return outputs[0];
  };
  const plain = (op, inputs, attributes) => add(op, inputs, attributes, [{}], '');
  const dense = (x, K, N) => {
    const matrix = [stored('uint8', [N, K / BLOCK, BLOCK / 2], nibbles(N * K)), scales(N, K)];
    return add('MatMulNBits', [x, ...matrix], { K, N, bits: 4, block_size: BLOCK, accuracy_level: 4 });
  };
  const gain = stored('float32', [WIDTH], new Float32Array(WIDTH).fill(1));
  const normalize = (x) => plain('SimplifiedLayerNormalization', [x, gain]);

  const ids = { name: 'ids', dtype: 'int32', shape: [1, 'length'] };
  const last = { name: 'last', dtype: 'int32', shape: [1] };
  const total = { name: 'total', dtype: 'int32', shape: [1] };
  const table = [stored('int4', [WORDS, WIDTH], nibbles(WORDS * WIDTH)), scales(WORDS, WIDTH)];
  let x = add('GatherBlockQuantized', [table[0], ids, table[1]], { block_size: BLOCK });
  const tableBytes = offset;
  do {
    const inputs = [dense(normalize(x), WIDTH, (HEADS + 2 * GROUPS) * SIZE), null, null, null, null, last, total];
    const attended = add('GroupQueryAttention', inputs, { num_heads: HEADS, kv_num_heads: GROUPS }, [{}, {}, {}]);
    x = plain('Add', [x, dense(attended, WIDTH, WIDTH)]);
    const normal = normalize(x);
    const gated = plain('Mul', [add('QuickGelu', [dense(normal, WIDTH, HIDDEN)]), dense(normal, WIDTH, HIDDEN)]);
    x = plain('Add', [x, dense(gated, HIDDEN, WIDTH)]);
  } while (offset + tableBytes < 1e9 * Number(options.gigabytes));
  const logits = Object.assign(dense(normalize(x), WIDTH, WORDS), { dtype: 'float32' });
  return { nodes, inputs: [ids, last, total], outputs: [logits] };
}

async function timed(title, action) {
  const start = performance.now();
  const result = await action();
  console.log(`${title}: ${Math.round(performance.now() - start)} ms`);
  return result;
}

const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'whippet-'));
try {
  const file = fs.openSync(path.join(folder, DATA), 'w');
  fs.writeFileSync(path.join(folder, 'model.onnx'), writeOnnx(decoder(file)));
  console.log(`File: ${Math.round(fs.fstatSync(file).size / 1e6)} MB`);
  fs.closeSync(file);
  const model = await timed('Load', () => loadModel(path.join(folder, 'model.onnx')));
  const logitsOf = async (...ids) => {
    const lengths = [Int32Array.of(ids.length - 1), Int32Array.of(ids.length)];
    return (await model.run([{ data: Int32Array.from(ids), shape: [1, ids.length] }, ...lengths]))[0].data;
  };
  const prompt = await timed('A prompt of 4', () => logitsOf(7, 60_000, 3, 12));
  await logitsOf(7);
  const single = await timed('One token', () => logitsOf(7));
  console.log(`Memory: ${Math.round(model.memory / 1e6)} MB`);
  model.dispose();
  assert.ok(prompt.every(Number.isFinite) && new Set(single).size > WORDS / 2, 'the logits are finite and varied');
  assert.deepEqual(single, prompt.slice(0, WORDS), 'a first token does not depend on those after it');
} finally {
  fs.rmSync(folder, { recursive: true });
}

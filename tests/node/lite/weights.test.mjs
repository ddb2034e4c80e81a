// A weight is held once, whatever the number of plans, and not beside its file.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { test } from 'node:test';
import { root } from '../../../scripts/toolchain.mjs';
import { F32, graph, input, node, tensor, variable } from '../../support/cases/define.mjs';
import { load } from '../../support/lite.mjs';
import { writeModel } from '../../support/model.mjs';

const MIB = 2 ** 20;
const count = (shape) => shape.reduce((product, dim) => product * dim, 1);
const weight = (...shape) => tensor(F32, shape, { data: new Float32Array(count(shape)).fill(0.001) });

async function memoryAfterLengths(t, layer, shapeOf) {
  const model = await load(t, writeModel(graph([layer])), { threads: 1 });
  for (let length = 1; length <= 20; length++) {
    await model.run([{ data: new Float32Array(count(shapeOf(length))), shape: shapeOf(length) }]);
  }
  return model.memory;
}

test('the weights that an LSTM joins', async (t) => {
  const cells = 360;
  const each = (make) => Array.from({ length: 4 }, make);
  const weights = [...each(() => weight(cells, cells)), ...each(() => weight(cells, cells))];
  const states = [variable(F32, [1, cells]), variable(F32, [1, cells])];
  const inputs = [input(F32, [1, -1, cells]), ...weights, null, null, null, ...each(() => weight(cells)), null, null];
  const layer = node('UNIDIRECTIONAL_SEQUENCE_LSTM', [...inputs, ...states], F32, { activation: 'TANH' });
  assert.ok((await memoryAfterLengths(t, layer, (length) => [1, length, cells])) < 1.2 * 32 * cells ** 2);
});

test('the filter that a CONV_3D transposes', async (t) => {
  const options = { padding: 'SAME', stride_d: 1, stride_w: 1, stride_h: 1 };
  const layer = node('CONV_3D', [input(F32, [1, -1, 2, 2, 192]), weight(3, 3, 3, 192, 192)], F32, options);
  assert.ok((await memoryAfterLengths(t, layer, (length) => [1, length, 2, 2, 192])) < 1.25 * 4 * 27 * 192 ** 2);
});

test('a model gives back the arena of one large input', async (t) => {
  const rows = node('TILE', [input(F32, [-1, 1]), tensor('int32', [2], { data: [1, 1024] })], F32);
  const sums = node('SUM', [rows.outputs[0], tensor('int32', [1], { data: [1] })], F32);
  const model = await load(t, writeModel(graph([rows, sums])));
  await model.run([new Float32Array(8192)]);
  assert.ok(model.memory > 32 * MIB);
  assert.deepEqual([...(await model.run([Float32Array.of(1, 2)]))[0].data], [1024, 2048]);
  assert.ok(model.memory < MIB);
});

test('a load from a path, a URL or a Blob peaks within 1.3 times what the model holds', (t) => {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'whippet-'));
  t.after(() => fs.rmSync(folder, { recursive: true }));
  const script = path.join(root, 'tests/support/peak.mjs');
  const peak = (kind) => execFileSync(process.execPath, [script, kind, folder]);
  // A process starts with its parent's peak, so this one must stay small.
  peak('write');
  for (const kind of ['path', 'url', 'blob']) {
    const { held, grown } = JSON.parse(peak(kind));
    assert.ok(held > 256 * MIB && grown < 1.3 * held, `${kind}: ${grown / MIB} MiB for ${held / MIB}`);
  }
});

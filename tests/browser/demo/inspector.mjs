// The section for a visitor's own model.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { MODEL } from '../../support/app.mjs';
import { writeModel } from '../../support/model.mjs';
import { writeOnnx } from '../../support/onnx.mjs';
import { lacksDownloads, refuse } from './visitor.mjs';

/** A model of one operator, whose first input is the model's. */
const single = (op, inputs, output, options) =>
  writeModel({ nodes: [{ op, inputs, outputs: [output], options }], inputs: [inputs[0]], outputs: [output] });

const floats = (...shape) => ({ dtype: 'float32', shape });

const softmax = () => single('SOFTMAX', [floats(-1, 10)], floats(-1, 10), { beta: 0.5 });

async function inspect(visit, name, bytes, ...others) {
  await visit.drop([name, bytes], ...others);
  await visit.expect('inspect', new RegExp(`^${name} runs in`));
}

export function testInspector({ inBoth, inChromium }) {
  inBoth('a dropped model is described and profiled, and another file gets its reason', {}, async (visit) => {
    await inspect(visit, '<b>face.tflite', fs.readFileSync(MODEL));
    assert.match(await visit.text('#inputs'), /float32 · 1 × 128 × 128 × 3/);
    assert.match(await visit.text('#outputs'), /regressors.*classificators/);
    assert.match(await visit.text('#profile'), /CONV_2D × \d+/);
    await visit.drop(['page.tflite', '<!doctype html><title>Not found</title>']);
    await visit.expect('inspect', /cannot run: .*HTML/);
  });

  inChromium('an .onnx file with external weights gets a field for each dynamic dimension', {}, async (visit) => {
    const ids = { name: 'ids', dtype: 'int64', shape: ['batch', '<i>length'] };
    const mask = { name: 'mask', dtype: 'float32', shape: ['batch', 1] };
    const table = { ...floats(3), external: { location: 'weights.bin' } };
    const [found, sum] = [
      { name: 'found', dtype: 'float32' },
      { name: 'sum', dtype: 'float32' },
    ];
    const nodes = [
      { op: 'Gather', inputs: [table, ids], outputs: [found] },
      { op: 'Add', inputs: [found, mask], outputs: [sum] },
    ];
    await visit.drop(
      ['weights.bin', Float32Array.of(10, 20, 30).buffer],
      ['table.onnx', writeOnnx({ nodes, inputs: [ids, mask], outputs: [found, sum] })],
    );
    await visit.expect('inspect', /^table.onnx runs in .* as the fields above describe them/);
    assert.deepEqual(await visit.texts('#fields label'), ['batch', '<i>length', 'ids is all']);
    assert.match(await visit.text('#inputs'), /int64 · \? × \?, run as 1 × 1/);

    const runWith = async (...values) => {
      for (const [at, value] of values.entries()) await visit.fill(`#fields label:nth-child(${at + 1}) input`, value);
      await visit.click('#run');
    };
    await runWith(2, 7, 2);
    await visit.expect('inspect', /runs in/);
    assert.match(await visit.text('#outputs li'), /run as 2 × 730, 30, 30, 30, …$/);
    await visit.assertFitsPhone();
    await runWith(1e5, 1e5);
    await visit.expect('inspect', /the most here is 67108864/);
  });

  inChromium('it counts an operator once, and shows float16 and complex64 as numbers', {}, async (visit) => {
    await inspect(visit, 'softmax.tflite', softmax());
    assert.deepEqual(await visit.texts('#profile .label'), ['SOFTMAX × 1']);
    assert.deepEqual(await visit.texts('#fields label'), ['t0, axis 0']);

    const index = { dtype: 'int32', shape: [] };
    const halves = { dtype: 'float16', shape: [2, 4], data: [0, 0, 0, 0, 0x3e00, 0xc400, 0x0001, 0x7c00] };
    const picked = { dtype: 'float16', shape: [4] };
    const nodes = [{ op: 'GATHER', inputs: [halves, index], outputs: [picked] }];
    await inspect(visit, 'halves.tflite', writeModel({ nodes, inputs: [index], outputs: [picked] }));
    assert.equal(await visit.text('#outputs samp'), '1.5, -4, 5.96e-8, Infinity');

    const pairs = (...shape) => ({ dtype: 'complex64', shape });
    await inspect(
      visit,
      'complex.tflite',
      single('RESHAPE', [pairs(1, 2), { dtype: 'int32', shape: [1], data: [2] }], pairs(2)),
    );
    assert.match(await visit.text('#outputs samp'), /^0\.\d+ \+ 0\.\d+i, 0\.\d+ \+ 0\.\d+i$/);
  });

  inChromium(
    'it tries again after a failed worker, and runs again on another device',
    { answers: { 'inspect/worker.js': refuse } },
    async (visit) => {
      await visit.drop(['softmax.tflite', softmax()]);
      await visit.expect('inspect', /inspect\/worker.js could not be downloaded/);
      visit.answer('inspect/worker.js');
      await visit.click('#inspect-activity .retry');
      await visit.expect('inspect', /on \d+ thread/);
      await visit.fill('#fields input', 3);
      await visit.page.select('#inspect-device', 'webgpu');
      await visit.click('#run');
      await visit.expect('inspect', /on WebGPU/);
      assert.match(await visit.text('#outputs'), /run as 3 × 10/);
    },
  );

  inChromium('the two samples run', { skip: lacksDownloads('ocr') }, async (visit) => {
    await visit.click('#sample-model');
    await visit.expect('inspect', /^hand_landmark_full.tflite runs in/);
    await visit.click('#sample-onnx');
    await visit.expect('inspect', /^text_detector.onnx runs in/);
    assert.match(await visit.text('#outputs'), /run as 1 × 1 × 224 × 224/);
  });
}

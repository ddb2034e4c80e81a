// A model in a worker, in a page. tests/node/lite/worker.test.mjs holds its API, and package.test.mjs the bundlers.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { inBrowsers } from '../support/installed.mjs';
import { SQUARING } from '../support/slow.mjs';

/** Gives what a long run and a short one behind it gave, in the order in which they ended, and the ticks meanwhile. */
async function overlap({ loadModel }, useOrt) {
  const ort = await import('/node_modules/whippet-ml/dist/ort.js');
  ort.env.wasm.proxy = true;
  const model = useOrt
    ? await ort.InferenceSession.create('squaring.onnx', { intraOpNumThreads: 2 })
    : await loadModel('squaring.onnx', { worker: true, threads: 2 });
  const ended = [];
  const run = async (side) => {
    const data = new Float32Array(side * side).fill(1);
    const outputs = await model.run({ x: useOrt ? new ort.Tensor(data, [side, side]) : { data, shape: [side, side] } });
    ended.push(outputs.largest.data[0]);
  };
  let ticks = 0;
  setInterval(() => ticks++, 5);
  await Promise.all([run(1600), run(2)]);
  return { ended, ticks, threads: model.threads };
}

async function endings({ loadModel, DisposedError, InvalidModelError }) {
  const live = new Set();
  globalThis.Worker = class extends Worker {
    constructor(...args) {
      super(...args);
      live.add(this);
    }
    terminate() {
      live.delete(this);
      super.terminate();
    }
  };
  const settle = async () => {
    while (live.size > 0) await new Promise((resolve) => setTimeout(resolve, 10));
  };
  const model = await loadModel('squaring.onnx', { worker: true, threads: 1 });
  const last = model.run([{ data: new Float32Array(9).fill(1), shape: [3, 3] }]);
  model.dispose();
  const workers = live.size;
  const [{ data }] = await last;
  await settle();
  const isDisposed = await model.run([]).catch((error) => error instanceof DisposedError);
  const isInvalid = await loadModel(new Uint8Array(99).fill(255), { worker: true }).catch(
    (error) => error instanceof InvalidModelError,
  );
  await settle();
  const controller = new AbortController();
  const options = { worker: true, signal: controller.signal, onProgress: () => controller.abort('enough') };
  const reason = await loadModel('squaring.onnx', options).catch((own) => own);
  await settle();
  return { workers, last: data[0], isDisposed, isInvalid, reason };
}

inBrowsers(['chromium'], (inPage, site) => {
  site.pages['/squaring.onnx'] = SQUARING;

  for (const [name, useOrt] of [
    ['worker: true', false],
    ['env.wasm.proxy', true],
  ]) {
    test(`with ${name}, a timer fires during a long run on two threads, and runs end in order`, async () => {
      const { ticks, ...rest } = await inPage(overlap, useOrt);
      assert.deepEqual(rest, { ended: [1600, 2], threads: 2 });
      assert.ok(ticks >= 3, `${ticks} ticks`);
    });
  }

  test('the worker ends after dispose, after a failed load, and after an abort', async () => {
    assert.deepEqual(await inPage(endings), {
      workers: 1,
      last: 3,
      isDisposed: true,
      isInvalid: true,
      reason: 'enough',
    });
  });
});

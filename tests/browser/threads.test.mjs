// The pool in a page, and each way in which its workers cannot start there.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, describe, test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import esbuild from 'esbuild';
import { requireBuild, root } from '../../scripts/toolchain.mjs';
import { MODEL } from '../support/app.mjs';
import { ENGINES, ISOLATED, lacks, launch, serve } from '../support/browser.mjs';
import { assertPauseIsHarmless, ENTRY_NAMES } from '../support/pause.mjs';

requireBuild();

const ENTRY = `import * as tf from '@tensorflow/tfjs-core';
  import * as backend from 'whippet-ml';
  import { createCore } from 'whippet-ml/core';
  import { loadModel } from 'whippet-ml/lite';
  import * as stall from './tests/support/stall.mjs';
  import * as work from './tests/support/threads.mjs';
  Object.assign(globalThis, { tf, backend, createCore, loadModel, stall, work });`;
const { outputFiles } = await esbuild.build({
  stdin: { contents: ENTRY, resolveDir: root },
  bundle: true,
  // The project's own maps the package to its sources.
  tsconfigRaw: {},
  logLevel: 'error',
  write: false,
});
const PAGES = {
  '/index.html': '<!doctype html><script src="main.js"></script>',
  '/main.js': outputFiles[0].text,
  '/face.tflite': fs.readFileSync(MODEL),
  '/selfie.tflite': fs.readFileSync(
    path.join(root, 'node_modules/@mediapipe/selfie_segmentation/selfie_segmentation.tflite'),
  ),
};

/** Runs in the page. Gives what each entry says of its threads, and the bits of a model's outputs. */
async function startEveryEntry() {
  const { tf, backend, createCore, loadModel, work } = globalThis;
  backend.setThreadsCount(2);
  const [model, core] = await Promise.all([
    loadModel('face.tflite', { threads: 2 }),
    createCore({ threads: 2 }),
    tf.ready(),
  ]);
  const entries = [model, core].map(({ threads, threadsObstacle }) => [threads, threadsObstacle]);
  entries.push([backend.getThreadsCount(), backend.getThreadsObstacle()]);
  return { entries, digest: await (await work.modelTask('face.tflite', 2)).run() };
}

for (const name of ENGINES) {
  describe(name, { skip: lacks(name) }, () => {
    let browser;
    before(async () => (browser = await launch(name)));
    after(() => browser.close());

    async function open(t, headers = ISOLATED) {
      const [server, page] = await Promise.all([serve({ pages: PAGES, headers }), browser.newPage()]);
      t.after(() => page.close().finally(server.close));
      await page.goto(server.url);
      return page;
    }

    test('threads change no bit, alone or taking turns, and then they sleep', async (t) => {
      const page = await open(t);
      const { cores, byDefault, counts, each, turns } = await page.evaluate(async () => {
        const { work, createCore, navigator } = globalThis;
        const counts = [1, 2, 3, Math.min(3 * navigator.hardwareConcurrency + 1, 16)];
        const tasks = [work.kernelsTask, (threads) => work.modelTask('selfie.tflite', threads)];
        const [byDefault, each] = [(await createCore()).threads, []];
        for (const task of tasks) each.push(await work.onEach(counts, task));
        const turns = await work.interleaved(['face.tflite', 'selfie.tflite']);
        return { cores: navigator.hardwareConcurrency, byDefault, counts, each, turns };
      });
      assert.equal(byDefault, Math.min(cores, 4));
      for (const outcome of each) assert.deepEqual(outcome, { threads: counts, results: 1 });
      assert.deepEqual(turns.together, turns.alone);
      if (name === 'chromium') await untilIdle(await browser.target().createCDPSession());
    });

    test('where workers cannot start, every entry runs on one thread and says why', async (t) => {
      const { digest } = await (await open(t)).evaluate(startEveryEntry);
      const mute = () => (globalThis.Worker.prototype.postMessage = () => {});
      for (const [reason, headers, sabotage] of [
        [/not cross-origin isolated/, {}],
        [/a worker could not start/, { ...ISOLATED, 'Content-Security-Policy': "worker-src 'none'" }],
        [/did not answer in time/, ISOLATED, mute],
      ]) {
        const page = await open(t, headers);
        if (sabotage) await page.evaluate(sabotage);
        const result = await page.evaluate(startEveryEntry);
        assert.equal(result.digest, digest);
        for (const [threads, obstacle] of result.entries) {
          assert.equal(threads, 1);
          assert.match(obstacle, reason);
        }
      }
    });

    // Only Chromium lends its debugger.
    for (const entryName of name === 'chromium' ? ENTRY_NAMES : []) {
      test(`a paused worker makes a call of ${entryName} slow, and changes nothing when it goes on`, async (t) => {
        const page = await open(t);
        // The worker must outlast any delay of this test's.
        await page.evaluate(() => void (globalThis.Worker.prototype.terminate = () => {}));
        const call = (...message) => page.evaluate(([name, ...args]) => globalThis.stall[name](...args), message);
        await assertPauseIsHarmless(entryName, call, (method) => page.workers()[0].client.send(method));
      });
    }

    test('workers that are ended while idle cost nothing', async (t) => {
      const digests = await (
        await open(t)
      ).evaluate(async () => {
        const workers = [];
        globalThis.Worker = new Proxy(globalThis.Worker, {
          construct: (Base, args) => workers[workers.push(new Base(...args)) - 1],
        });
        const task = await globalThis.work.modelTask('face.tflite', 3);
        const first = await task.run();
        for (const worker of workers) worker.terminate();
        // Chromium lets a worker go on for two seconds.
        await new Promise((resolve) => globalThis.setTimeout(resolve, 2500));
        return [task.threads, first === (await task.run())];
      });
      assert.deepEqual(digests, [3, true]);
    });
  });
}

/** The compiler and the collector may be busy for a while, but a worker that spins always is. */
async function untilIdle(session) {
  const seconds = async () => {
    const { processInfo } = await session.send('SystemInfo.getProcessInfo');
    return processInfo.reduce((sum, { type, cpuTime }) => sum + (type === 'renderer' ? cpuTime : 0), 0);
  };
  for (let attempts = 100, used = Infinity; used > 0.015; attempts--) {
    assert.ok(attempts > 0, `the idle page uses ${used} seconds in 0.3`);
    const start = await seconds();
    await setTimeout(300);
    used = (await seconds()) - start;
  }
}

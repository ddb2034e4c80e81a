// Workers that fail. The pool is the whole process's, so each case has a process or a thread of its own.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { Session } from 'node:inspector/promises';
import { describe, test } from 'node:test';
import { promisify } from 'node:util';
import { Worker } from 'node:worker_threads';
import { root } from '../../../scripts/toolchain.mjs';
import { assertPauseIsHarmless, ENTRY_NAMES } from '../../support/pause.mjs';

/** Every worker runs `sabotage` before its own script. Multiplies matrices until they have all gone, and once more. */
async function multiplyWithWorkers(sabotage) {
  const { default: threads } = await import('node:worker_threads');
  let alive = 0;
  threads.Worker = class extends threads.Worker {
    constructor(source, options) {
      super(`(${sabotage})(${++alive}); ${source}`, options);
      this.on('exit', () => alive--);
    }
  };
  (await import('node:module')).syncBuiltinESMExports();

  const { createCore } = await import('whippet-ml/core');
  const core = await createCore({ threads: 6 });
  const SIZE = 700;
  const ones = { id: 0, shape: [SIZE, SIZE] };
  core.register_tensor(0, new Float32Array(SIZE * SIZE).fill(1));
  const outcomes = [];
  for (let isLast = false; !isLast; await new Promise(setImmediate)) {
    isLast = alive === 0;
    let outcome;
    try {
      core.kernel('BatchMatMul', [ones, ones], [1]);
      outcome = core.read(1).every((sum) => sum === SIZE) ? 'right' : 'wrong';
    } catch (error) {
      outcome = `${error.code}: ${error.message}`;
    }
    if (outcomes.at(-1) !== outcome) outcomes.push(outcome);
  }
  console.log(JSON.stringify(outcomes));
}

/** The outcomes of the multiplications, without repeats. The process must end by itself, in silence. */
async function outcomesWith(sabotage) {
  const script = `await (${multiplyWithWorkers})(${JSON.stringify(String(sabotage))})`;
  const options = { cwd: root, timeout: 120_000 };
  const { stdout, stderr } = await promisify(execFile)(
    process.execPath,
    ['--input-type=module', '-e', script],
    options,
  );
  assert.equal(stderr, '');
  return JSON.parse(stdout);
}

describe('work goes on when workers', { concurrency: true }, () => {
  test('fail as they start', async () => {
    const fail = () => {
      throw new Error('no worker today');
    };
    assert.deepEqual(await outcomesWith(fail), ['right']);
  });

  test('never answer', async () => {
    const hang = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    assert.deepEqual(await outcomesWith(hang), ['right']);
  });

  test('end just after saying that they are ready', async () => {
    const vanish = () => {
      WebAssembly.Instance = class {
        exports = { __stack_pointer: {}, serve() {} };
      };
    };
    assert.deepEqual(await outcomesWith(vanish), ['right']);
  });

  test('die in the middle of a job', async () => {
    // A time limit stops the worker wherever it is.
    const dieLater = (number) => {
      const { Instance } = WebAssembly;
      WebAssembly.Instance = function (module, imports) {
        const { exports } = new Instance(module, imports);
        const limit = { timeout: 1500 + 300 * number };
        const serve = (lane) => require('node:vm').runInNewContext('exports.serve(lane)', { exports, lane }, limit);
        return { exports: { ...exports, serve } };
      };
    };
    assert.deepEqual(await outcomesWith(dieLater), ['right']);
  });
});

/** The engine's thread, which serves calls to the functions of a module. */
async function serveModule() {
  const { parentPort, workerData, Worker } = require('node:worker_threads');
  // As in Chromium, where a worker runs on after it.
  Worker.prototype.terminate = () => {};
  const functions = await import(workerData);
  parentPort.on('message', async ([name, ...args]) => parentPort.postMessage(await functions[name](...args)));
}

for (const entryName of ENTRY_NAMES) {
  test(`a paused worker makes a call of ${entryName} slow, and changes nothing when it goes on`, async (t) => {
    const session = new Session();
    session.connect();
    let lastWorker;
    session.on('NodeWorker.attachedToWorker', ({ params }) => (lastWorker = params.sessionId));
    await session.post('NodeWorker.enable', { waitForDebuggerOnStart: false });
    const workerData = new URL('../../support/stall.mjs', import.meta.url).href;
    const thread = new Worker(`(${serveModule})()`, { eval: true, workerData });
    t.after(() => (session.disconnect(), thread.terminate()));

    async function call(...message) {
      thread.postMessage(message);
      return (await once(thread, 'message'))[0];
    }
    const debug = (method) =>
      session.post('NodeWorker.sendMessageToWorker', {
        sessionId: lastWorker,
        message: JSON.stringify({ id: 1, method }),
      });
    await assertPauseIsHarmless(entryName, call, debug);
  });
}

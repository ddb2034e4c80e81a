// The pool in Node. tests/browser/threads.test.mjs does the same in a page.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { createCore } from 'whippet-ml/core';
import { root } from '../../../scripts/toolchain.mjs';
import { MODEL } from '../../support/app.mjs';
import { interleaved, kernelsTask, modelTask, onEach } from '../../support/threads.mjs';

const SEGMENTER = path.join(root, 'node_modules/@mediapipe/selfie_segmentation/selfie_segmentation.tflite');
const CORES = os.availableParallelism();
const COUNTS = [1, 2, 3, Math.min(4 * CORES + 1, 64)];

test('the default is a thread for each core, up to four', async () => {
  const { threads, threadsObstacle } = await createCore();
  assert.deepEqual([threads, threadsObstacle], [Math.min(CORES, 4), undefined]);
});

test('kernels and models give the same bits on any number of threads, be they far more than the cores', async () => {
  const expected = { threads: COUNTS, results: 1 };
  assert.deepEqual(await onEach(COUNTS, kernelsTask), expected);
  for (const file of [MODEL, SEGMENTER]) {
    assert.deepEqual(await onEach(COUNTS, (threads) => modelTask(file, threads)), expected, file);
  }
});

const folder = process.env.WHIPPET_MODELS;
test('so do the quantized models in WHIPPET_MODELS', { skip: !folder }, async () => {
  const files = fs.readdirSync(folder).filter((file) => /(int8|dynrange|16x8).*\.tflite$/.test(file));
  assert.ok(files.length > 0);
  for (const file of files) {
    const task = (threads) => modelTask(path.join(folder, file), threads);
    assert.equal((await onEach([1, 3], task)).results, 1, file);
  }
});

test('models, kernels and TF.js take turns on their own numbers of threads, and each gives what it gives alone', async () => {
  const { alone, together } = await interleaved([MODEL, SEGMENTER, MODEL]);
  assert.deepEqual(together, alone);
});

test('idle workers sleep', async () => {
  await onEach(COUNTS.slice(-1), kernelsTask);
  // The compiler and the collector may be busy for a while, but a worker that spins always is.
  for (let attempts = 100, used = Infinity; used > 10_000; attempts--) {
    assert.ok(attempts > 0, `the idle process uses ${used} microseconds in 300 ms`);
    const before = process.cpuUsage();
    await setTimeout(300);
    const { user, system } = process.cpuUsage(before);
    used = user + system;
  }
});

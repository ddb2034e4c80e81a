// Whippet and @tensorflow/tfjs-backend-wasm in one program, as when a library brings that package along.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import { root } from '../../../scripts/toolchain.mjs';

const STEPS = {
  whippet: "whippet = await import('whippet-ml'); whippet.setThreadsCount(2);",
  official: "await import('@tensorflow/tfjs-backend-wasm');",
  starting: 'tf.ready();',
  start: "await tf.setBackend('wasm'); early = tf.mul(tf.ones([100, 100]), 2);",
};

function outcomeOf(steps) {
  const script = `import tf from '@tensorflow/tfjs-core';
    tf.env().set('PROD', true);
    let whippet, early;
    ${steps.map((step) => STEPS[step]).join('\n')}
    await tf.ready();
    await tf.setBackend('wasm');
    early ??= tf.fill([100, 100], 2);
    const sum = tf.sum(tf.relu(tf.matMul(early, early))).arraySync();
    console.log(JSON.stringify([sum, tf.backend() instanceof whippet.BackendWasm ? whippet.getThreadsCount() : 'official']));`;
  return JSON.parse(execFileSync(process.execPath, ['--input-type=module', '-e', script], { cwd: root }));
}

for (const [order, threads] of [
  ['whippet official', 2],
  ['official whippet', 2],
  ['whippet start official', 2],
  ['whippet starting official', 2],
  ['official start whippet', 'official'],
]) {
  test(order, () => assert.deepEqual(outcomeOf(order.split(' ')), [4_000_000, threads]));
}

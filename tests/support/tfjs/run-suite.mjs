// Runs tfjs-core's tests, unfiltered, on the backend 'wasm'. ./suite.mjs bundles this file.
import * as tf from '@tensorflow/tfjs-core';
import '@tensorflow/tfjs-core/public/chained_ops/register_all_chained_ops';
import '@tensorflow/tfjs-core/register_all_gradients';
import { setTestEnvs } from '@tensorflow/tfjs-core/jasmine_util';
import jasmineRequire from 'jasmine-core/lib/jasmine-core/jasmine.js';
import 'whippet-ml';

/** Resolves to the failures' names and messages, the number of tests that passed, and the number of kernels that 'wasm' ran. */
globalThis.runSuite = async () => {
  const jasmine = jasmineRequire.core(jasmineRequire);
  const env = jasmine.getEnv();
  Object.assign(globalThis, jasmineRequire.interface(jasmine, env));
  const outcome = { failures: [], passed: 0, kernels: 0 };

  const engine = tf.engine();
  const { runKernelFunc } = engine;
  engine.runKernelFunc = function (invocation) {
    if (this.backendName === 'wasm') outcome.kernels++;
    return runKernelFunc.call(this, invocation);
  };

  await tf.setBackend('wasm');
  setTestEnvs([{ name: 'wasm', backendName: 'wasm', isDataSync: true }]);
  await import('@tensorflow/tfjs-core/tests');

  const note = ({ fullName, failedExpectations: [first] }) =>
    first && outcome.failures.push({ name: fullName ?? 'outside a test', message: first.message.slice(0, 300) });
  jasmine.DEFAULT_TIMEOUT_INTERVAL = 60_000;
  env.configure({ random: false });
  env.addReporter({
    // Some tests are statistical.
    specStarted() {
      let seed = 48271;
      Math.random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
    },
    specDone: (spec) => (spec.status === 'passed' ? outcome.passed++ : note(spec)),
    suiteDone: note,
    jasmineDone: note,
  });
  await env.execute();
  return outcome;
};

// Bundles the test suite that ships in @tensorflow/tfjs-core with this package, for Node or for a browser.
import { build } from 'esbuild';
import assert from 'node:assert/strict';
import path from 'node:path';
import { root } from '../../../scripts/toolchain.mjs';

/** Core's own ES modules. Node cannot load them as they are, and the tests import them one by one. */
const CORE = path.join(root, 'node_modules/@tensorflow/tfjs-core/dist');

/** The text of a script that defines the global `runSuite` of ./run-suite.mjs. */
export async function bundleSuite(platform) {
  const { outputFiles } = await build({
    entryPoints: [path.join(import.meta.dirname, 'run-suite.mjs')],
    bundle: true,
    write: false,
    // Some tests need sloppy mode.
    format: 'iife',
    tsconfigRaw: '{}',
    platform,
    alias: { '@tensorflow/tfjs-core': CORE, 'whippet-ml': path.join(root, 'dist/index.js') },
    external: ['node-fetch', ...(platform === 'node' ? [] : ['worker_threads', 'util', 'fs', 'path', 'crypto'])],
    define: { global: 'globalThis', 'import.meta.url': platform === 'node' ? '__filename' : 'location.href' },
    // Otherwise core's list of side effects drops every test.
    ignoreAnnotations: true,
    logLevel: 'error',
  });
  return outputFiles[0].text;
}

/** These assert a wrong value, and must fail. tests/node/tfjs/pooling.test.mjs proves the right ones. */
const EXPECTED_FAILURES = [
  // It shares a window's gradient with the padding, which the average leaves out.
  'avgPool wasm {} gradient x=[3,3,1] f=[3,3] s=1 p=explicit',
  // They take a strided, padded window of one pixel for the identity.
  'pool wasm {} max x=[2,2,3] f=[1,1] s=2 p=1 fractional outputs default rounding',
  'pool wasm {} avg x=[2,2,3] f=[1,1] s=2 p=1 fractional outputs default rounding',
];

/** Checks what `runSuite` gave for a suite of `total` tests. */
export function assertSuitePassed({ failures, passed, kernels }, total) {
  const report = failures.map(({ name, message }) => `${name}: ${message}`).join('\n');
  assert.deepEqual(
    failures.map(({ name }) => name).toSorted(),
    EXPECTED_FAILURES.toSorted(),
    `These failed:\n${report}`,
  );
  assert.equal(passed + failures.length, total);
  assert.ok(kernels > total, `only ${kernels} kernels ran on the backend`);
}

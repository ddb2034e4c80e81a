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

/** Checks what `runSuite` gave. */
export function assertSuitePassed({ failures, passed, kernels }, expected) {
  assert.equal(failures.length, 0, `${failures.length} failed:\n${failures.join('\n')}`);
  assert.equal(passed, expected);
  assert.ok(kernels > expected, `only ${kernels} kernels ran on the backend`);
}

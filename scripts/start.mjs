// Builds the demo into build/www, and serves it with the headers that threads need, on PORT or 8080.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { BUILDS, isCached } from './build-wasm.mjs';
import { ISOLATED, serve } from './serve.mjs';
import { requireBindgen, requirePackages, requireWasmTarget, root, run } from './toolchain.mjs';

/** It runs on any page that is not isolated. One with threads would have the standard library compiled first. */
const FIRST_BUILD = 'simd';

/** Resolves to whether it made them. It yields the processor to the browser, and ends when this process does. */
async function makeReleaseBuilds() {
  const child = spawn(process.execPath, ['scripts/build.mjs'], { cwd: root, stdio: ['ignore', 2, 2], detached: true });
  os.setPriority(child.pid, os.constants.priority.PRIORITY_LOW);
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(signal, () => process.exit());
  process.once('exit', () => child.exitCode === null && child.signalCode === null && process.kill(-child.pid));
  return (await once(child, 'exit'))[0] === 0;
}

requireWasmTarget();
// It compiles while npm installs.
const bindgen = requireBindgen();
requirePackages();
const site = path.join(root, 'build', 'www');
fs.rmSync(site, { recursive: true, force: true });
// Nothing waits for this: the page takes each model up when it has arrived.
const downloads = spawn(process.execPath, ['scripts/download-demo.mjs', site], { cwd: root, stdio: ['ignore', 2, 2] });
os.setPriority(downloads.pid, os.constants.priority.PRIORITY_LOW);

await bindgen;
const isQuick = !isCached();
// A build that was made from older sources would not fit the JavaScript.
for (const name of Object.keys(BUILDS)) fs.rmSync(path.join(root, 'build', name), { recursive: true, force: true });
if (isQuick) console.error('Compiling a quick build of the engine');
const env = { ...process.env, CARGO_INCREMENTAL: '0' };
run(process.execPath, ['scripts/build.mjs', ...(isQuick ? ['--quick', `--wasm=${FIRST_BUILD}`] : [])], { env });
// It imports npm packages, which may only just have been installed.
const { buildDemo } = await import('./build-demo.mjs');
await buildDemo(site);
const headers = isQuick ? {} : ISOLATED;
const { url } = await serve({ folders: { '/': site }, headers, port: Number(process.env.PORT ?? 8080) });
console.log(`The demo is at ${url}/`);

if (isQuick) {
  console.log(
    'It runs on a quick build, which is slower, with no threads or WebGPU. The release builds follow in some minutes.',
  );
  if (await makeReleaseBuilds()) {
    await buildDemo(site);
    Object.assign(headers, ISOLATED);
    console.log('The release builds are ready: reload the page.');
  }
}

// Builds the demo into build/www, and serves it with the headers that threads need, on PORT or 8080.
import path from 'node:path';
import { ISOLATED, serve } from './serve.mjs';
import { requirePackages, root, run } from './toolchain.mjs';

requirePackages();
run(process.execPath, ['scripts/build.mjs']);
// It imports npm packages, which may only just have been installed.
const { buildDemo } = await import('./build-demo.mjs');

const site = path.join(root, 'build', 'www');
await buildDemo(site);
const { url } = await serve({ folders: { '/': site }, headers: ISOLATED, port: Number(process.env.PORT ?? 8080) });
console.log(`The demo is at ${url}/`);

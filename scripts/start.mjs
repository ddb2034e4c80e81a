// Builds the demo into build/www, and serves it with the headers that threads need, on PORT or 8080.
import path from 'node:path';
import { requireBuild, requirePackages, root } from './toolchain.mjs';

requirePackages();
requireBuild();
// These import npm packages, which may only just have been installed.
const { buildDemo } = await import('./build-demo.mjs');
const { ISOLATED, serve } = await import('../tests/support/browser.mjs');

const site = path.join(root, 'build', 'www');
await buildDemo(site);
const { url } = await serve({ folders: { '/': site }, headers: ISOLATED, port: Number(process.env.PORT ?? 8080) });
console.log(`The demo is at ${url}/`);

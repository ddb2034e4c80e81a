// Builds the package into dist/.
//
//   node scripts/build.mjs [--quick] [--wasm=<build>,...] [--types]
//
// --wasm compiles only those builds, or none if it is empty; the others are taken as they were last built.
// Such a partial build leaves out the type declarations, unless --types asks for them.
import fs from 'node:fs';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { buildJs, buildTypes } from './build-js.mjs';
import { BUILDS, buildWasm } from './build-wasm.mjs';
import { root } from './toolchain.mjs';

const { values: options } = parseArgs({
  options: { quick: { type: 'boolean' }, wasm: { type: 'string' }, types: { type: 'boolean' } },
});

await buildWasm(options.wasm?.split(',').filter(Boolean) ?? Object.keys(BUILDS), options);
fs.rmSync(path.join(root, 'dist'), { recursive: true, force: true });
await buildJs();
if (options.types || options.wasm === undefined) buildTypes();

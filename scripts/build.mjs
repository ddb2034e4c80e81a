// Builds the package into dist/.
//
//   node scripts/build.mjs [--quick] [--wasm=<build>,...]
//
// --wasm compiles only those builds, or none if it is empty; the others are taken as they were last built.
import { build } from 'esbuild';
import fs from 'node:fs';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { BUILDS, buildWasm } from './build-wasm.mjs';
import { root } from './toolchain.mjs';

const { values: options } = parseArgs({ options: { quick: { type: 'boolean' }, wasm: { type: 'string' } } });

for (const name of options.wasm?.split(',').filter(Boolean) ?? Object.keys(BUILDS)) buildWasm(name, options);

/** Resolves `#build/<name>`. In a partial build, plain SIMD stands in for relaxed, or else a module that throws. */
const builds = {
  name: 'builds',
  setup(esbuild) {
    esbuild.onResolve({ filter: /^#build\// }, ({ path: specifier }) => {
      const folders = [specifier.slice(1), specifier.slice(1).replace('relaxed', 'simd')];
      const file = folders.map((folder) => path.join(root, folder, 'index.js')).find(fs.existsSync);
      return file ? { path: file } : { path: specifier, namespace: 'missing' };
    });
    esbuild.onLoad({ filter: /./, namespace: 'missing' }, ({ path: specifier }) => ({
      contents: `throw new Error('${specifier} was left out of this build'); export default null;`,
    }));
  },
};

const doors = { index: 'tfjs', core: 'core', lite: 'lite', tflite: 'tflite' };
const entryPoints = Object.fromEntries(
  Object.entries(doors)
    .map(([name, folder]) => [name, `js/${folder}/index.ts`])
    .filter(([, file]) => fs.existsSync(path.join(root, file))),
);

fs.rmSync(path.join(root, 'dist'), { recursive: true, force: true });
await build({
  absWorkingDir: root,
  entryPoints: { ...entryPoints, worker: 'js/engine/worker.ts' },
  outdir: 'dist',
  bundle: true,
  splitting: true,
  format: 'esm',
  target: 'es2022',
  external: ['@tensorflow/tfjs-core'],
  plugins: [builds],
  logLevel: 'warning',
});

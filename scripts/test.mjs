// Runs the tests, after installing what they need.
//
//   npm test [-- <stage>...]
import fs from 'node:fs';
import path from 'node:path';
import { requirePackages, root, run, targetFolder, wasmEnvironment } from './toolchain.mjs';

/** Node 20 has relaxed SIMD only behind a flag, which later versions refuse. */
const RELAXED_FLAG = process.versions.node.startsWith('20.') ? '--experimental-wasm-relaxed-simd' : '';

function testInWasm(name, features, nodeArgs = '') {
  const env = { ...wasmEnvironment(), RUSTFLAGS: `-Ctarget-feature=${features}`, NODE_ARGS: nodeArgs };
  const target = ['--target=wasm32-unknown-unknown', `--target-dir=${targetFolder(`test-${name}`)}`];
  run('cargo', ['test', '--quiet', '--all-features', ...target], { env });
}

function testFolder(name, concurrency) {
  const folder = path.join('tests', name);
  const files = fs
    .readdirSync(path.join(root, folder), { recursive: true })
    .filter((file) => file.endsWith('.test.mjs'));
  const options = ['--test', '--test-reporter=spec', `--test-concurrency=${concurrency}`];
  run(process.execPath, [...options, ...files.toSorted().map((file) => path.join(folder, file))]);
}

const STAGES = {
  native: () => run('cargo', ['test', '--quiet', '--all-features']),
  'wasm-simd': () => testInWasm('simd', '+simd128'),
  'wasm-relaxed': () => testInWasm('relaxed', '+simd128,+relaxed-simd', RELAXED_FLAG),
  build: () => run(process.execPath, ['scripts/build.mjs']),
  node: () => testFolder('node', 2),
  // One at a time, since the first test that needs a browser may have to install it.
  browser: () => testFolder('browser', 1),
};

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(STAGES);
const unknown = chosen.find((stage) => !Object.hasOwn(STAGES, stage));
if (unknown) throw new Error(`No stage is named ${unknown}. The stages are ${Object.keys(STAGES).join(', ')}.`);

requirePackages();
const summary = [];
for (const stage of chosen) {
  console.error(`\n== ${stage}`);
  const start = performance.now();
  let outcome = 'passed';
  try {
    STAGES[stage]();
  } catch (error) {
    console.error(error.message);
    outcome = 'FAILED';
    process.exitCode = 1;
  }
  summary.push(`${stage} ${outcome} in ${Math.round((performance.now() - start) / 1000)} s`);
  if (stage === 'build' && outcome !== 'passed') break;
}
console.error(`\n${summary.join('\n')}`);

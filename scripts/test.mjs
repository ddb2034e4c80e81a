// Runs the tests, after installing what they need.
//
//   npm test [-- <stage>...]
import fs from 'node:fs';
import path from 'node:path';
import { testInWasm, testNatively } from './test-rust.mjs';
import { reasonToSkip, requirePackages, requireWasmTarget, root, run, runAside } from './toolchain.mjs';

/** Node 20 has relaxed SIMD only behind a flag, which later versions refuse. */
const RELAXED_FLAG = process.versions.node.startsWith('20.') ? '--experimental-wasm-relaxed-simd' : '';

/** The files that check the arithmetic in which the relaxed builds differ. */
const WITH_PRODUCTS =
  /^node.(tfjs.(chains|numbers|products|windows)|lite.(blockwise|corpus|operators|windows)|onnx.(cases|transformers))/;

/** Runs the test files whose paths inside tests/ match. */
function testFiles(pattern, ...flags) {
  const paths = fs.readdirSync(path.join(root, 'tests'), { recursive: true });
  const files = paths.filter((file) => file.endsWith('.test.mjs') && pattern.test(file));
  const options = [...flags, '--test', '--test-reporter=spec', '--test-concurrency=2'];
  run(process.execPath, [...options, ...files.toSorted().map((file) => path.join('tests', file))]);
}

/** The stages of a round run side by side. */
const ROUNDS = [
  {
    build: () => runAside(process.execPath, ['scripts/build.mjs']),
    native: testNatively,
    'wasm-simd': () => testInWasm('simd', '+simd128'),
    'wasm-relaxed': () => testInWasm('relaxed', '+simd128,+relaxed-simd', RELAXED_FLAG),
  },
  { node: () => testFiles(/^node/) },
  // Later versions have just run the relaxed build.
  { 'node-relaxed': () => RELAXED_FLAG && testFiles(WITH_PRODUCTS, RELAXED_FLAG) },
  {
    async browser() {
      // It imports npm packages, which may only just have been installed.
      const { requireBrowser } = await import('../tests/support/browser.mjs');
      // Each is installed here if it can be, since test files run side by side. Those of a missing one are skipped.
      const [noChromium] = ['chromium', 'firefox', 'webkit'].map((name) => reasonToSkip(() => requireBrowser(name)));
      if (noChromium) return void summary.push(`browser SKIPPED: ${noChromium}`);
      reasonToSkip((await import('../tests/support/gpu/session.mjs')).requireVulkan);
      testFiles(/^browser/);
    },
  },
  { applications: () => testFiles(/^applications.quick/) },
  { 'applications-slow': () => testFiles(/^applications.(slow|webgpu)/) },
];

/** Its models take minutes to make, so it runs only if it is named. */
const NOT_BY_DEFAULT = 'applications-slow';

const stages = ROUNDS.flatMap(Object.keys);
const chosen = process.argv.length > 2 ? process.argv.slice(2) : stages.filter((stage) => stage !== NOT_BY_DEFAULT);
const unknown = chosen.find((stage) => !stages.includes(stage));
if (unknown) throw new Error(`No stage is named ${unknown}. The stages are ${stages.join(', ')}.`);

const summary = [];
const failed = [];

async function runStage([name, stage]) {
  console.error(`== ${name}`);
  const start = performance.now();
  try {
    await stage();
  } catch (error) {
    console.error(error.message);
    failed.push(name);
  }
  const seconds = Math.round((performance.now() - start) / 1000);
  if (summary.at(-1)?.startsWith(`${name} SKIPPED`)) return;
  summary.push(`${name} ${failed.includes(name) ? 'FAILED' : 'passed'} in ${seconds} s`);
}

requirePackages();
requireWasmTarget();
for (const round of ROUNDS) {
  await Promise.all(
    Object.entries(round)
      .filter(([name]) => chosen.includes(name))
      .map(runStage),
  );
  if (failed.includes('build')) break;
}
console.error(`\n${summary.join('\n')}`);
process.exitCode = failed.length ? 1 : 0;

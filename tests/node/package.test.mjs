// The packed tarball in Node, and as the tools of a user's project see it.
import { build } from 'esbuild';
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { root } from '../../scripts/toolchain.mjs';
import { APP_FILES, assertBoth, assertLite, MODEL } from '../support/app.mjs';
import { installPackage, tarball } from '../support/package.mjs';

const project = installPackage({ files: APP_FILES });
const model = JSON.stringify(MODEL);

/** Runs a program, which must end by itself and write nothing to stderr, and gives its output. */
function execute(cwd, program, ...args) {
  const { status, stdout, stderr } = spawnSync(program, args, { cwd, encoding: 'utf8', timeout: 120_000 });
  assert.deepEqual({ status, stderr }, { status: 0, stderr: '' }, stdout + stderr);
  return stdout;
}

const tool = (name, ...args) => execute(project, path.join(root, 'node_modules', '.bin', name), ...args);

/** Runs `source` as a file of that name. All that it prints must be one JSON value. */
function evaluate(file, source, folder = project) {
  fs.writeFileSync(path.join(folder, file), `const print = (value) => console.log(JSON.stringify(value));\n${source}`);
  return JSON.parse(execute(folder, process.execPath, file));
}

test('import works, with threads that do not keep the process alive', () => {
  assertBoth(evaluate('a.mjs', `import { runBoth } from './both.js'; print(await runBoth(${model}));`), 2);
});

test('require works, and gives the same objects as import', () => {
  const result = evaluate(
    'a.cjs',
    `const tf = require('@tensorflow/tfjs-core');
    const entries = ['', '/core', '/lite', '/tflite', '/dist/index.js'].map((entry) => 'whippet-ml' + entry);
    const required = entries.map(require);
    Promise.all([tf.setBackend('wasm'), ...entries.map((entry) => import(entry))]).then(([, ...imported]) => print({
      sum: [...tf.add([1, 2], 3).dataSync()],
      same: imported.map((entry, at) => require('node:util').isDeepStrictEqual({ ...entry }, { ...required[at] })),
    }));`,
  );
  assert.deepEqual(result, { sum: [4, 5], same: Array(5).fill(true) });
});

test('importing on a server starts nothing, and running adds no process listeners', () => {
  const result = evaluate(
    'server.mjs',
    `await import('@tensorflow/tfjs-core');
    const listeners = () => process.eventNames().map((name) => String(name) + process.listenerCount(name)).join();
    const globals = () => Object.keys(globalThis).join();
    const before = [listeners(), globals()];
    const { compile } = WebAssembly;
    let compiled = 0;
    WebAssembly.compile = (bytes) => (compiled++, compile(bytes));
    for (const entry of ['', '/core', '/lite', '/tflite']) await import('whippet-ml' + entry);
    await new Promise((resolve) => setTimeout(resolve, 50));
    const onImport = compiled;
    await (await import('./both.js')).runBoth(${model});
    print({ onImport, before, after: [listeners(), globals()] });`,
  );
  assert.equal(result.onImport, 0);
  assert.deepEqual(result.after, result.before);
});

test('a bundle for a server works away from the package', async () => {
  const folder = installPackage({ name: 'unused', packages: [] });
  const contents = `import { runLite } from './lite.js'; runLite(${model}).then(JSON.stringify).then(console.log);`;
  for (const [format, file] of [
    ['cjs', 'server.cjs'],
    ['esm', 'server.mjs'],
  ]) {
    const options = { stdin: { contents, resolveDir: project } };
    await build({ ...options, bundle: true, platform: 'node', format, outfile: path.join(folder, file) });
    assertLite(JSON.parse(execute(folder, process.execPath, file)), 2);
  }
});

test('npm installs the tarball alone, and the entries without TF.js work', () => {
  const folder = installPackage({ packages: [], files: APP_FILES });
  fs.rmSync(path.join(folder, 'node_modules'), { recursive: true });
  execute(folder, 'npm', 'install', '--offline', '--silent', '--no-audit', tarball());
  assert.deepEqual(fs.readdirSync(path.join(folder, 'node_modules')), ['.package-lock.json', 'whippet-ml']);
  const source = `import 'whippet-ml/core'; import { runLite } from './lite.js'; print(await runLite(${model}));`;
  assertLite(evaluate('a.mjs', source, folder), 2);
});

test('the files hold no path of the machine that built them', () => {
  const dist = path.join(project, 'node_modules', 'whippet-ml', 'dist');
  for (const file of fs.readdirSync(dist, { recursive: true }).filter((name) => /\.(m?js|ts)$/.test(name))) {
    assert.ok(!fs.readFileSync(path.join(dist, file), 'utf8').includes(`${root}/`), file);
  }
});

test('publint and arethetypeswrong find nothing', () => {
  assert.match(tool('publint', 'run', '--strict', tarball()), /All good/);
  assert.match(tool('attw', tarball()), /No problems found/);
});

test("a strict project needs no other types than the DOM's", () => {
  const source = `import { loadModel } from 'whippet-ml/lite';
    import { createCore } from 'whippet-ml/core';
    export async function main(): Promise<number> {
      const model = await loadModel('model.tflite', { threads: 2 });
      // @ts-expect-error
      await loadModel(1);
      const outputs = await model.run([new Float32Array(1)]);
      const [wide] = model.runSync<BigInt64Array>([new Float32Array(1)]);
      return outputs[0].data[0] * 2 + Number(wide.data[0] * 2n) + (await createCore()).num_tensors();
    }`;
  const files = ['typed.mts', 'typed.cts'];
  for (const file of files) fs.writeFileSync(path.join(project, file), source);
  assert.equal(tool('tsc', '--strict', '--noEmit', '--target', 'es2022', '--module', 'node16', ...files), '');
});

// The packed tarball in every kind of page, with no configuration and no copied files.
import * as esbuild from 'esbuild';
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, describe, test } from 'node:test';
import { promisify } from 'node:util';
import { gzipSync } from 'node:zlib';
import * as vite from 'vite';
import * as vite7 from 'vite7';
import webpack from 'webpack';
import { root } from '../../scripts/toolchain.mjs';
import { ENGINES, ISOLATED, lacks, launch, retryBrowserFaults, serve, visit } from '../support/browser.mjs';
import { APP_FILES, assertBoth, assertLite, assertOrt, MODEL, ONNX_MODEL, ORT_NAMES } from '../support/app.mjs';
import { F32, input, node, tensor } from '../support/cases/define.mjs';
import { load, made } from '../support/lite.mjs';
import { corpus } from '../support/models.mjs';
import { installPackage } from '../support/package.mjs';

const DOWNLOAD_BUDGET = 350_000;
const ONNX_DOWNLOAD_BUDGET = 450_000;
const STRICT = { 'Content-Security-Policy': "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'" };
const DIST = '/node_modules/whippet-ml/dist';
const ICON = '<svg xmlns="http://www.w3.org/2000/svg"/>';
const TFJS = '/node_modules/@tensorflow/tfjs-core/dist';

const ramp = (...shape) =>
  tensor(F32, shape, { data: Float32Array.from({ length: shape.reduce((a, b) => a * b) }, (_, at) => (at % 7) / 999) });
const RNN = [
  input(F32, [1, 128]),
  ramp(128, 128),
  ramp(128, 128),
  ramp(128),
  tensor(F32, [1, 128], { variable: true }),
];
/** A model with state: DTLN if it is at hand. */
const STREAMING = corpus.dtln_noise_suppression_int8?.() ?? made([node('RNN', RNN, F32)]).bytes;

function secondFrame(model) {
  const [{ dtype, shape }] = model.inputs;
  const frame = (dtype === 'int8' ? Int8Array : Float32Array).from(
    { length: shape.at(-1) },
    (_, at) => (at % 50) - 100,
  );
  model.runSync([frame]);
  return model.runSync([frame])[0].data.subarray(0, 128);
}

const html = (script, head = '') =>
  `<!doctype html><meta charset="utf-8"><link rel="icon" href="/icon.svg">${head}<script type="module" src="${script}"></script>`;
const importMap = JSON.stringify({
  imports: {
    '@tensorflow/tfjs-core': `${TFJS}/tf-core.fesm.min.js`,
    'whippet-ml': `${DIST}/index.js`,
    'whippet-ml/lite': `${DIST}/lite.js`,
  },
});
const scriptTagApp = `tf.wasm.setThreadsCount(2);
  globalThis.result = tf.setBackend('wasm').then(() => [tf.wasm.getThreadsCount(), ...tf.add([1, 2], 3).dataSync()]);`;
const serviceWorkerApp = (lite) => `import { runLite } from '${lite}';
  onmessage = (event) => event.waitUntil(runLite().catch(String).then((result) => event.source.postMessage(result)));`;
/** Plays the first values that a model gives for its second frame. */
const audioApp = (entry) => `import { loadModel } from '${entry}';
  registerProcessor('stream', class extends AudioWorkletProcessor {
    constructor({ processorOptions }) {
      super();
      loadModel(processorOptions.model).then((model) => void (this.model = model), String).then((failure) => this.port.postMessage(failure));
    }
    process(_, [[channel]]) {
      channel.set((${secondFrame})(this.model));
      return true;
    }
  });`;
const firstMessage = (worker) => `new Promise((resolve) => (${worker}.onmessage = ({ data }) => resolve(data)))`;

const project = installPackage({
  // Parcel would install the last two by itself, for TF.js.
  packages: ['@tensorflow/tfjs-core', '@tensorflow/tfjs-backend-wasm', 'buffer', 'process'],
  ortNames: ORT_NAMES,
  files: {
    ...APP_FILES,
    'public/model.onnx': ONNX_MODEL,
    'node_modules/ort-library/package.json': '{ "name": "ort-library" }',
    'node_modules/ort-library/index.js': `const { InferenceSession } = require('onnxruntime-common');
      module.exports = { open: (source) => InferenceSession.create(source) };`,
    'public/icon.svg': ICON,
    'icon.svg': ICON,
    'package.json': JSON.stringify({ type: 'module', devDependencies: { buffer: '^6.0.0', process: '^0.11.10' } }),
    'package-lock.json': '{}',
    'index.html': html('./main.js'),
    'main.js': `import { runBoth } from './both.js';
      import { runOrt } from './ort.js';
      const inWorker = () => ${firstMessage("new Worker(new URL('./worker.js', import.meta.url), { type: 'module' })")};
      globalThis.result = runBoth().then(async (page) => ({ page, worker: await inWorker(), ort: await runOrt() }));`,
    'offloaded.html': html('./offloaded.js'),
    'offloaded.js': `import { loadModel } from 'whippet-ml/lite';
      import { runLite } from './lite.js';
      const inWorker = (source, options) => loadModel(source, { ...options, worker: true, cache: true });
      globalThis.result = runLite(undefined, inWorker).catch(({ code, message }) => ({ code, message }));`,
    'worker.js': `import { runLite } from './lite.js'; runLite().catch(String).then(postMessage);`,
    'page.js': `import { runBoth } from './both.js'; globalThis.result = runBoth();`,
    'page.html': html('./page.js'),
    'import-map.html': html('page.js', `<script type="importmap">${importMap}</script>`),

    'plain-lite.js': APP_FILES['lite.js'].replace("'whippet-ml/lite'", `'${DIST}/lite.js'`),
    'plain.html': html('plain.js'),
    'plain.js': `import { runLite } from './plain-lite.js';
      globalThis.result = runLite().catch(({ code, message }) => ({ code, message }));`,
    'no-simd.html': html('plain.js', '<script>WebAssembly.validate = () => false</script>'),
    'plain-worker.html': html('start-worker.js'),
    'start-worker.js': `globalThis.result = ${firstMessage("new Worker('plain-worker.js', { type: 'module' })")};`,
    'plain-worker.js': `import { runLite } from './plain-lite.js'; runLite().catch(String).then(postMessage);`,

    'service.html': html('start-service.js'),
    'start-service.js': `const { serviceWorker } = navigator;
      serviceWorker.register(location.search.slice(1), { type: 'module' });
      serviceWorker.ready.then(({ active }) => active.postMessage('run'));
      globalThis.result = ${firstMessage('serviceWorker')};`,
    'service.js': serviceWorkerApp('./plain-lite.js'),
    'bare-service.js': serviceWorkerApp('./lite.js'),

    'extras.html': html('./extras.js'),
    'extras.js': `import { loadModel, UnsupportedError } from 'whippet-ml/lite';
      import script from './bare-service.js?worker&url';
      const { serviceWorker } = navigator;
      serviceWorker.register(script).then(({ installing }) => installing.postMessage('run'));
      const onGpu = loadModel('/model.tflite', { device: 'webgpu' });
      const refusal = onGpu.catch((error) => error instanceof UnsupportedError && error.message);
      globalThis.result = Promise.all([${firstMessage('serviceWorker')}, refusal]);`,

    'audio.html': html('start-audio.js'),
    'start-audio.js': `async function listen(script) {
        const context = new OfflineAudioContext(1, 128, 48000);
        const [model] = await Promise.all([(await fetch('/stream.tflite')).arrayBuffer(), context.audioWorklet.addModule(script)]);
        const node = new AudioWorkletNode(context, 'stream', { processorOptions: { model } });
        const failure = await ${firstMessage('node.port')};
        if (failure) return failure;
        node.connect(context.destination);
        return [...(await context.startRendering()).getChannelData(0)];
      }
      globalThis.result = listen(location.search.slice(1));`,
    'audio.js': audioApp(`${DIST}/worklet.js`),
    'plain-audio.js': audioApp(`${DIST}/lite.js`),
    'bare-audio.js': audioApp('whippet-ml/lite'),

    'tag.js': scriptTagApp,
    'classic-worker.html': html('start-classic-worker.js'),
    'start-classic-worker.js': `globalThis.result = ${firstMessage("new Worker('classic-worker.js')")};`,
  },
});
const inProject = (...parts) => path.join(project, ...parts);
const model = fs.readFileSync(MODEL);
fs.writeFileSync(inProject('public', 'model.tflite'), model);

/** Keeps a bundler's warnings, and fails on any. */
const viteWarnings = [];
const customLogger = { ...vite.createLogger('silent'), warn: (text) => viteWarnings.push(text) };
customLogger.warnOnce = customLogger.error = customLogger.warn;

const withEsbuild = (options) => async (outdir) => {
  const entryPoints = ['main.js', 'worker.js', 'offloaded.js'];
  const { warnings } = await esbuild.build({ absWorkingDir: project, entryPoints, outdir, bundle: true, ...options });
  assert.deepEqual(warnings, []);
  fs.writeFileSync(path.join(outdir, 'index.html'), html('main.js'));
  fs.writeFileSync(path.join(outdir, 'offloaded.html'), html('offloaded.js'));
};

const withVite = (version) => async (outDir) => {
  const rollupOptions = { input: ['index.html', 'extras.html', 'offloaded.html'].map((page) => inProject(page)) };
  const build = { outDir, rollupOptions, chunkSizeWarningLimit: Infinity };
  await version.build({ root: project, customLogger, logLevel: 'warn', build });
  assert.deepEqual(
    viteWarnings.splice(0).filter((text) => !text.includes('PLUGIN_TIMINGS')),
    [],
  );
};

/** Each writes a site into the folder that it is given. */
const BUNDLERS = {
  vite: withVite(vite),
  'vite-7': withVite(vite7),
  async webpack(folder) {
    const entry = { main: './main.js', offloaded: './offloaded.js' };
    const config = { context: project, entry, mode: 'production', output: { path: folder } };
    const stats = await promisify(webpack)({ ...config, performance: false });
    assert.ok(!stats.hasErrors() && !stats.hasWarnings(), stats.toString());
    for (const [page, script] of [
      ['index.html', 'main.js'],
      ['offloaded.html', 'offloaded.js'],
    ]) {
      fs.writeFileSync(path.join(folder, page), html(script).replace('type="module"', 'defer'));
    }
  },
  esbuild: withEsbuild({ format: 'esm', minify: true }),
  'esbuild-split': withEsbuild({ format: 'esm', splitting: true }),
};

async function withParcel(folder) {
  const options = [
    '--dist-dir',
    folder,
    '--cache-dir',
    inProject('.parcel-cache'),
    '--no-autoinstall',
    '--no-source-maps',
  ];
  const config = ['--config', path.join(root, 'node_modules/@parcel/config-default/index.json')];
  await promisify(execFile)(
    path.join(root, 'node_modules/.bin/parcel'),
    ['build', 'page.html', 'offloaded.html', ...options, ...config],
    { cwd: project },
  );
}

const bundles = new Map();
async function bundled(name) {
  if (!bundles.has(name)) bundles.set(name, (BUNDLERS[name] ?? withParcel)(inProject(name)));
  await bundles.get(name);
  return inProject(name);
}

for (const browserName of ENGINES) {
  describe(browserName, { skip: lacks(browserName) }, () => {
    let browser;
    before(async () => (browser = await launch(browserName)));
    after(() => browser.close());

    const visitPage = (url) => retryBrowserFaults(browserName, () => visit(browser, url));

    /** The page's result, and the paths that it fetched. Unless `mayLog`, it must log nothing. */
    async function open(page, { folder = project, headers = ISOLATED, pages, mayLog } = {}) {
      const server = await serve({
        folders: { '/': folder },
        pages: { ...pages, '/model.tflite': model, '/model.onnx': ONNX_MODEL, '/icon.svg': ICON },
        headers,
      });
      const { result, logged } = await visitPage(`${server.url}/${page}`).finally(server.close);
      if (!mayLog) assert.deepEqual(logged, []);
      return { result, requests: server.requests };
    }

    function assertPageAndWorker({ page, worker }, threads) {
      assertBoth(page, threads);
      assertLite(worker, threads);
    }

    for (const name of Object.keys(BUNDLERS)) {
      test(`${name}, with threads, in a page and in a worker`, async () => {
        const folder = await bundled(name);
        const { result, requests } = await open('', { folder });
        assertPageAndWorker(result, 2);
        assertOrt(result.ort);
        // Without splitting, a bundle is all that a page may import.
        if (name === 'esbuild') return;
        const scripts = requests.filter((file) => file.endsWith('.js'));
        const code = scripts.map((file) => fs.readFileSync(path.join(folder, file), 'utf8')).join();
        const packed = new Set(code.match(/KLUv\/[\w+/=.]{200,}/g));
        assert.equal(packed.size, 2, 'one build and its ONNX reader were fetched');
        assert.ok(!code.includes('createComputePipeline'), 'GPU code was fetched');
      });
    }

    test('parcel, with threads, in a page', async () => {
      assertBoth((await open('page.html', { folder: await bundled('parcel') })).result, 2);
    });

    for (const name of [...Object.keys(BUNDLERS), 'parcel']) {
      test(`${name}, with threads, in the model's own worker`, async () => {
        const csp = ['vite', 'webpack'].includes(name) ? STRICT : {};
        const options = { folder: await bundled(name), headers: { ...ISOLATED, ...csp } };
        assertLite((await open('offloaded.html', options)).result, 2);
      });
    }

    test("esbuild emits no script for a model's worker either, so a strict CSP is named as the cause", async () => {
      const options = { folder: await bundled('esbuild'), headers: STRICT, mayLog: true };
      const { result } = await open('offloaded.html', options);
      assert.equal(result.code, 'UNSUPPORTED');
      assert.match(result.message, /blob: in worker-src/);
    });

    test("Vite's copies of the builds serve a service worker, and the GPU's driver throws the entry's errors", async () => {
      const [inService, refusal] = (await open('extras.html', { folder: await bundled('vite'), mayLog: true })).result;
      assertLite(inService, 1);
      assert.match(refusal, /WebGPU/);
    });

    for (const name of ['vite', 'webpack']) {
      test(`${name} keeps its threads under a strict CSP`, async () => {
        const { result } = await open('', { folder: await bundled(name), headers: { ...ISOLATED, ...STRICT } });
        assertPageAndWorker(result, 2);
      });
    }

    test('esbuild emits no script for workers, so under a strict CSP it runs on one thread', async () => {
      const options = { folder: await bundled('esbuild'), headers: { ...ISOLATED, ...STRICT }, mayLog: true };
      assertPageAndWorker((await open('', options)).result, 1);
    });

    test("esbuild's default format, which is not a module", async () => {
      await esbuild.build({ absWorkingDir: project, entryPoints: ['page.js'], outfile: 'iife.js', bundle: true });
      const pages = { '/iife.html': html('iife.js').replace('type="module"', '') };
      assertBoth((await open('iife.html', { pages })).result, 2);
    });

    test("Vite's development server", async (t) => {
      const options = { host: '127.0.0.1', port: 0, headers: ISOLATED };
      const server = await (
        await vite.createServer({
          root: project,
          customLogger,
          server: options,
          optimizeDeps: { entries: ['index.html', 'offloaded.html'] },
        })
      ).listen();
      t.after(() => server.close());
      const { result, logged } = await visitPage(server.resolvedUrls.local[0]);
      assertPageAndWorker(result, 2);
      assertOrt(result.ort);
      const offloaded = await visitPage(`${server.resolvedUrls.local[0]}offloaded.html`);
      assertLite(offloaded.result, 2);
      logged.push(...offloaded.logged);
      assert.deepEqual([...logged.filter((line) => !line.startsWith('[vite] connect')), ...viteWarnings.splice(0)], []);
    });

    test('an import map, without isolation', async () => {
      assertBoth((await open('import-map.html', { headers: {} })).result, 1);
    });

    for (const [where, headers, threads] of [
      ['isolated', { ...ISOLATED, ...STRICT }, 2],
      ['not isolated', STRICT, 1],
    ]) {
      test(`a plain module under a strict CSP, ${where}, fetches one build within the budget`, async () => {
        const { result, requests } = await open('plain.html', { headers });
        assertLite(result, threads);
        const files = [...new Set(requests)].filter((file) => file.startsWith(DIST));
        const builds = files
          .map((file) => path.parse(file).name)
          .filter((name) => /^(simd|relaxed|gpu|onnx)/.test(name));
        assert.deepEqual(builds, [result.build]);
        const bytes = files.reduce((sum, file) => sum + gzipSync(fs.readFileSync(inProject(file))).length, 0);
        assert.ok(bytes <= DOWNLOAD_BUDGET, `${bytes} bytes gzipped`);
      });

      test(`a module worker under a strict CSP, ${where}`, async () => {
        assertLite((await open('plain-worker.html', { headers })).result, threads);
      });
    }

    test('a service worker, as it is and bundled', async () => {
      const options = { absWorkingDir: project, entryPoints: ['bare-service.js'], outfile: 'service.bundle.js' };
      await esbuild.build({ ...options, bundle: true, format: 'esm' });
      for (const script of ['service.js', 'service.bundle.js']) {
        assertLite((await open(`service.html?${script}`, { headers: { ...ISOLATED, ...STRICT } })).result, 1);
      }
    });

    test('an AudioWorklet runs a streaming model in process(), as a module and bundled', async (t) => {
      const options = { absWorkingDir: project, entryPoints: ['bare-audio.js'], outfile: 'audio.bundle.js' };
      await esbuild.build({ ...options, bundle: true, format: 'esm' });
      const listen = async (script) =>
        (await open(`audio.html?${script}`, { pages: { '/stream.tflite': STREAMING } })).result;
      const expected = secondFrame(await load(t, STREAMING));
      for (const script of ['audio.js', 'audio.bundle.js']) {
        const heard = await listen(script);
        assert.ok(
          expected.every((value, at) => Math.abs(value - heard[at]) <= 1e-4 * Math.abs(value)),
          String(heard),
        );
      }
      if (browserName === 'chromium') assert.match(await listen('plain-audio.js'), /import whippet-ml\/worklet/);
    });

    test('a script tag, from the same origin and from another', async (t) => {
      const headers = { 'Access-Control-Allow-Origin': '*', 'Cross-Origin-Resource-Policy': 'cross-origin' };
      const cdn = await serve({ folders: { '/': project }, headers });
      t.after(cdn.close);
      for (const origin of ['', cdn.url]) {
        const tags = [`${TFJS}/tf-core.min.js`, `${DIST}/tf-backend-wasm.min.js`].map(
          (file) => `<script src="${origin}${file}"></script>`,
        );
        const { result } = await open('tag.html', { pages: { '/tag.html': html('tag.js', tags.join('')) } });
        assert.deepEqual(result, [2, 4, 5]);
      }
    });

    test("whippet-ort's script tag sets the global ort, and its module fetches no more than the budget", async () => {
      const program = APP_FILES['ort.js']
        .replace(/^import .*$/gm, '')
        .replace('required.open', 'ort.InferenceSession.create');
      const run = `${program} const { Tensor } = ort; globalThis.result = runOrt();`;
      const pages = {
        '/tag.html': html('global.js', '<script src="/node_modules/onnxruntime-web/dist/ort.min.js"></script>'),
        '/global.js': run,
        '/proxy.html': html('proxy.js', '<script src="/node_modules/onnxruntime-web/dist/ort.min.js"></script>'),
        '/proxy.js': `ort.env.wasm.proxy = true; ${run}`,
        '/module.html': html('module.js'),
        '/module.js': `import ort from '${DIST}/ort.js'; ${run}`,
      };
      for (const page of ['tag.html', 'proxy.html', 'module.html']) {
        const { result, requests } = await open(page, { pages, headers: { ...ISOLATED, ...STRICT } });
        assertOrt(result);
        const fetched = [...new Set(requests)].filter((file) => file.startsWith('/node_modules/'));
        // The script of a model's worker comes on top of the budget, and only for a page that asks for it.
        const files = fetched.filter((file) => !file.endsWith('/whippet-host.js'));
        assert.equal(fetched.length - files.length, page === 'proxy.html' ? 1 : 0);
        const bytes = files.reduce((sum, file) => sum + gzipSync(fs.readFileSync(inProject(file))).length, 0);
        assert.ok(bytes <= ONNX_DOWNLOAD_BUDGET, `${bytes} bytes gzipped`);
      }
    });

    test("a script tag before the official package's, and after it", async () => {
      const both = [
        `${DIST}/tf-backend-wasm.js`,
        '/node_modules/@tensorflow/tfjs-backend-wasm/dist/tf-backend-wasm.js',
      ];
      for (const files of [both, both.toReversed()]) {
        const tags = [`${TFJS}/tf-core.min.js`, ...files].map((file) => `<script src="${file}"></script>`);
        const pages = { '/tag.html': html('tag.js', tags.join('')) };
        assert.deepEqual((await open('tag.html', { pages, mayLog: true })).result, [2, 4, 5]);
      }
    });

    test("a classic worker's importScripts, from the same origin and from another", async (t) => {
      const headers = { 'Access-Control-Allow-Origin': '*', 'Cross-Origin-Resource-Policy': 'cross-origin' };
      const cdn = await serve({ folders: { '/': project }, headers });
      t.after(cdn.close);
      for (const origin of ['', cdn.url]) {
        const script = `importScripts('${TFJS}/tf-core.min.js', '${origin}${DIST}/tf-backend-wasm.js');
          ${scriptTagApp} result.catch(String).then(postMessage);`;
        const { result } = await open('classic-worker.html', { pages: { '/classic-worker.js': script } });
        assert.deepEqual(result, [2, 4, 5]);
      }
    });

    test('a browser without SIMD is told so', async () => {
      const { result } = await open('no-simd.html');
      assert.equal(result.code, 'UNSUPPORTED');
      assert.match(result.message, /needs WebAssembly SIMD/);
    });

    test('a CSP that forbids wasm is named as the cause', async () => {
      const headers = { 'Content-Security-Policy': "default-src 'self'" };
      const { result } = await open('plain.html', { headers, mayLog: true });
      assert.equal(result.code, 'UNSUPPORTED');
      assert.match(result.message, /wasm-unsafe-eval/);
    });
  });
}

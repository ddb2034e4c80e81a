// The browser and the server, and a cold page for each contestant.
import { build } from 'esbuild';
import path from 'node:path';
import { root } from '../scripts/toolchain.mjs';
import { ISOLATED, launch, LOOPBACK_ONLY, serve } from '../tests/support/browser.mjs';
import { ortImports, publishLibraries } from './libraries.mjs';

const IMPORTS = {
  'whippet-ml': '/dist/index.js',
  'whippet-ml/lite': '/dist/lite.js',
  '@litertjs/core': '/node_modules/@litertjs/core/dist/index.js',
  '@litertjs/wasm-utils': '/node_modules/@litertjs/wasm-utils/dist/index.js',
  ...Object.fromEntries(
    ['core', 'converter'].map((part) => [
      `@tensorflow/tfjs-${part}`,
      `/node_modules/@tensorflow/tfjs-${part}/dist/tf-${part}.fesm.min.js`,
    ]),
  ),
};

const BINARIES = {
  litert: '/node_modules/@litertjs/core/wasm/',
  'official-tfjs': '/node_modules/@tensorflow/tfjs-backend-wasm/dist/',
  onnxruntime: '/peers/onnxruntime-web/dist/',
  wllama: '/peers/@wllama/wllama/esm/wasm/',
};

/** There is a page for each runtime that can stand behind ONNX Runtime's names. */
async function makePages(device) {
  const { outputFiles } = await build({
    entryPoints: [path.join(root, 'bench', 'page', 'main.ts')],
    bundle: true,
    splitting: true,
    format: 'esm',
    minifyWhitespace: true,
    tsconfigRaw: {},
    external: [...Object.keys(IMPORTS), 'onnxruntime-web'],
    outdir: '/',
    write: false,
  });
  const html = (runtime) => {
    const imports = { ...IMPORTS, ...ortImports(runtime, device) };
    return `<!doctype html><script type="importmap">${JSON.stringify({ imports })}</script>
      <body><script type="module" src="main.js"></script>`;
  };
  return {
    '/whippet.html': html('whippet'),
    '/onnxruntime.html': html('onnxruntime'),
    ...Object.fromEntries(outputFiles.map((file) => [`/${path.basename(file.path)}`, file.text])),
  };
}

/** A browser whose contexts share no cache. WebKit has one page, so each of its contexts is a browser of its own. */
async function launchWithContexts(name, flags) {
  const browser = await launch(name, flags);
  if (name !== 'webkit') return browser;
  await browser.close();
  return { version: browser.version, createBrowserContext: () => launch(name), close() {} };
}

export async function openTrack({ browser: name, device, threads, flag: flags }) {
  const folders = { '/dist/': path.join(root, 'dist'), '/node_modules/': path.join(root, 'node_modules') };
  const pages = await makePages(device);
  const server = await serve({ folders, pages, headers: ISOLATED });
  const offline = name === 'chromium' ? [LOOPBACK_ONLY] : [];
  const browser = await launchWithContexts(name, [
    ...flags,
    ...offline,
    ...(device === 'webgpu' ? ['--enable-unsafe-webgpu'] : []),
  ]);
  return {
    version: await browser.version(),

    /** Serves a model's file with those beside it, and gives its URL. */
    publish(file) {
      const prefix = `/models/${Object.keys(folders).length}/`;
      folders[prefix] = path.dirname(file);
      return server.url + prefix + encodeURIComponent(path.basename(file));
    },

    publishLibraries: () => publishLibraries({ folders, pages }),

    /** Resolves after the contestant's first result, in a context that has nothing cached. */
    async enter(entry) {
      const { contestant, runtime = 'whippet' } = entry;
      const options = { device, threads, batch: 1, binaries: BINARIES[contestant] ?? BINARIES[runtime], ...entry };
      const context = await browser.createBrowserContext();
      const page = await context.newPage();
      const call = (method, argument) =>
        page.evaluate(async (key, value) => (await globalThis.started)[key](value), method, argument);
      try {
        await page.goto(`${server.url}/${runtime}.html#${encodeURIComponent(JSON.stringify(options))}`);
        return { page, call, coldMs: (await call('describe')).coldMs, close: () => context.close() };
      } catch (error) {
        await context.close();
        throw new Error(`${entry.contestant}: ${error.message}`, { cause: error });
      }
    },

    async close() {
      await browser.close();
      server.close();
    },
  };
}

// Bundles js/ with the builds of the engine: ES modules, their CommonJS copy for Node, and a file for a script tag.
import { build, transform } from 'esbuild';
import fs from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';
import { BUILDS, DECLARATIONS, EMPTY_WASM } from './build-wasm.mjs';
import { root, runTool } from './toolchain.mjs';

const ENTRIES = {
  index: 'js/tfjs/index.ts',
  core: 'js/core/index.ts',
  lite: 'js/lite/index.ts',
  ort: 'js/ort/index.ts',
  tflite: 'js/tflite/index.ts',
  worklet: 'js/worklet/index.ts',
};

/**
 * Older than the engine needs, so that an old browser parses the TF.js entry and falls back to another backend. It makes
 * each #private member a WeakMap, so the classes that every TF.js call goes through use TypeScript's `private`.
 */
const TARGET = 'es2020';

const COMMON = { absWorkingDir: root, bundle: true, target: TARGET, logLevel: 'warning' };

const OUTSIDE_VITE = { 'import.meta.env': 'undefined' };

/** The names under `#build/` of the builds, and of their ONNX readers. */
const PACKED = Object.keys(BUILDS).flatMap((name) => [name, `onnx-${name}`]);

function write(file, contents) {
  fs.mkdirSync(path.dirname(path.join(root, 'dist', file)), { recursive: true });
  fs.writeFileSync(path.join(root, 'dist', file), contents);
}

function built(name, file) {
  const location = path.join(root, 'build', name, file);
  return fs.existsSync(location) ? location : undefined;
}

/** A plugin that gives each import matching `filter` the source that `contents` makes for it. */
const virtual = (name, filter, contents) => ({
  name,
  setup(esbuild) {
    esbuild.onResolve({ filter }, ({ path: specifier }) => ({ path: specifier, namespace: name }));
    esbuild.onLoad({ filter, namespace: name }, ({ path: specifier }) => ({
      contents: contents(specifier),
      resolveDir: root,
    }));
  },
});

/** Gives wasm-bindgen's glue a TextDecoder that exists everywhere. */
const glueText = {
  name: 'glue-text',
  setup: (esbuild) =>
    esbuild.onLoad({ filter: /[/\\]whippet\.js$/, namespace: 'file' }, ({ path: file }) => ({
      contents: `import { TextDecoder } from '../../js/engine/glue-text.js';\n${fs.readFileSync(file, 'utf8')}`,
    })),
};

const importable = (file) => JSON.stringify(`./${path.relative(root, file)}`);

/** A module that imports a build on demand lies beside it, in dist/internal. One that does so statically is an entry. */
const buildsBeside = {
  name: 'beside',
  setup: (esbuild) =>
    esbuild.onResolve({ filter: /^#build\// }, (found) => ({
      path: `./${found.kind === 'dynamic-import' ? '' : 'internal/'}${path.basename(found.path)}.js`,
      external: true,
    })),
};

/**
 * A plugin that gives each build, and each ONNX reader, the module that `source` makes from the build's name and folder.
 * In a partial build, plain SIMD stands in for relaxed, or else a module that throws.
 */
const buildsFrom = (source) =>
  virtual('build', /^#build\//, (specifier) => {
    const [, prefix, name] = /^#build\/(onnx-)?(.+)/.exec(specifier);
    const file = built(name, 'index.js') ?? built(name.replace('relaxed', 'simd'), 'index.js');
    if (file) return source({ name, folder: path.dirname(file), isReader: Boolean(prefix) });
    return `throw new Error('${specifier} was left out of this build'); export default null;`;
  });

const builds = buildsFrom(
  ({ folder, isReader }) =>
    `export { default } from ${importable(path.join(folder, isReader ? 'onnx.js' : 'index.js'))};`,
);

/** The first file that was seen with each text. Builds that differ only in their instructions have the same glue. */
const glueFiles = new Map();

/** For a model's worker, which has the glue and asks its page for the wasm. */
const buildsOfPage = buildsFrom(({ name, folder, isReader }) => {
  const header = "import { page } from './js/worker/page.js';";
  if (isReader) return `${header} export default { packed: page.call('onnxReader', '${name}') };`;
  const file = path.join(folder, 'whippet.js');
  const text = fs.readFileSync(file, 'utf8');
  if (!glueFiles.has(text)) glueFiles.set(text, file);
  return `${header} import * as bindings from ${importable(glueFiles.get(text))};
    export default { bindings, packed: page.call('build', '${name}') };`;
});

const glue = virtual('glue', /^#glue$/, () => {
  const file = built('simd', 'whippet.js') ?? built('relaxed', 'whippet.js');
  return file ? `export * as bindings from ${importable(file)};` : 'export const bindings = null;';
});

async function buildModules() {
  const options = { ...COMMON, outdir: 'dist', format: 'esm', metafile: true };
  const entries = await build({
    ...options,
    entryPoints: ENTRIES,
    chunkNames: 'internal/[name]-[hash]',
    splitting: true,
    external: ['@tensorflow/tfjs-core'],
    plugins: [buildsBeside, glue, glueText],
  });
  // Other bundlers may copy the rest as they are, so those import nothing.
  const entryPoints = Object.fromEntries(PACKED.map((name) => [`internal/${name}`, `#build/${name}`]));
  const hostText = await buildHost();
  const host = virtual('host', /^#build\/host-text$/, () => `export default ${JSON.stringify(hostText)};`);
  entryPoints['internal/host-text'] = '#build/host-text';
  const engines = await build({ ...options, entryPoints, plugins: [host, builds, glueText] });
  await build({ ...COMMON, entryPoints: ['js/engine/worker.ts'], outfile: 'dist/internal/whippet-worker.js' });
  await buildGpuDriver(entries.metafile.outputs['dist/lite.js'].exports.filter((name) => name.endsWith('Error')));
  return { ...entries.metafile.outputs, ...engines.metafile.outputs };
}

/** Writes the script of a model's worker, and gives its text. */
async function buildHost() {
  const { outputFiles } = await build({
    ...COMMON,
    entryPoints: ['js/worker/host.ts'],
    minify: true,
    define: { ...OUTSIDE_VITE, 'import.meta.url': 'undefined' },
    plugins: [buildsOfPage, glue, glueText],
    write: false,
  });
  write('internal/whippet-host.js', outputFiles[0].text);
  return outputFiles[0].text;
}

/** The GPU's driver with its build, as a function of what it must share with the page's entry: errors and imports. */
async function buildGpuDriver(errorNames) {
  await build({
    ...COMMON,
    entryPoints: ['js/gpu/index.ts'],
    outfile: 'dist/internal/gpu-driver.js',
    banner: { js: 'let started;\nexport default (lent) => (started = started ?? (() => {' },
    footer: { js: 'return driver; })());' },
    globalName: 'driver',
    minify: true,
    define: { ...OUTSIDE_VITE, 'import.meta.url': 'undefined' },
    plugins: [
      virtual('errors', /\/errors\.js$/, () => `export const { ${errorNames.join(', ')} } = lent;`),
      virtual('cpu', /\/builds\.js$/, () => 'export const { importBuild, importOnnxReader } = lent;'),
      builds,
      glueText,
    ],
  });
}

/** Node's `import` goes through the copy that `require` loads, so that a process has one engine. */
async function buildForNode(outputs) {
  write('node/package.json', '{ "type": "commonjs" }\n');
  for (const [file, { exports }] of Object.entries(outputs)) {
    const { dir, name } = path.parse(path.relative('dist', file));
    const { code } = await transform(fs.readFileSync(path.join(root, file), 'utf8'), {
      format: 'cjs',
      // Jest forbids import(), so each becomes a require.
      supported: { 'dynamic-import': false },
      define: { ...OUTSIDE_VITE, 'import.meta.url': 'undefined' },
    });
    write(path.join('node', dir, `${name}.js`), code);
    if (dir) continue;
    const named = exports.filter((own) => own !== 'default');
    const lines = [`import entry from './${name}.js';`, `export const { ${named.join(', ')} } = entry;`];
    if (exports.includes('default')) lines.push('export default entry.default;');
    write(`node/${name}.mjs`, `${lines.join('\n')}\n`);
  }
}

/** For pages that load the modules as they are. It comes after the copy for Node is made, which stays readable. */
async function minifyModules(files) {
  for (const file of files.map((own) => path.join(root, own))) {
    const text = fs.readFileSync(file, 'utf8');
    // Dropping white space also drops the comments by which other bundlers leave some imports alone.
    const minifyWhitespace = !text.includes('@vite-ignore');
    const options = { format: 'esm', target: TARGET, minifyIdentifiers: true, minifySyntax: true, minifyWhitespace };
    fs.writeFileSync(file, (await transform(text, options)).code);
  }
}

/** Takes tfjs-core's exports from the global `tf`. Those that are not used are dropped. */
const globalTf = virtual('global', /^@tensorflow\/tfjs-core$/, (specifier) => {
  const names = Object.keys(createRequire(import.meta.url)(specifier));
  const lines = names.map((name) => `export const ${name} = /* @__PURE__ */ read('${name}');`);
  return ['const read = (name) => globalThis.tf[name];', ...lines].join('\n');
});

/** The text of a file for a script tag. It imports the same builds as the modules, by their URLs, as under Vite. */
async function scriptOf(entry) {
  const { outputFiles } = await build({
    ...COMMON,
    entryPoints: [entry],
    minify: true,
    external: ['#build/*'],
    inject: ['js/engine/script-url.ts'],
    define: { 'import.meta.env.PROD': 'true', 'import.meta.env.SSR': 'false', 'import.meta.url': 'script.internalUrl' },
    plugins: [glue, glueText, globalTf],
    write: false,
  });
  return outputFiles[0].text;
}

async function buildScript() {
  const text = await scriptOf('js/tfjs/script.ts');
  for (const variant of ['', '.min', '.es2017', '.es2017.min']) write(`tf-backend-wasm${variant}.js`, text);
}

/** The files that projects load or copy from onnxruntime-web's dist/. A script cannot reach into another package. */
async function buildOrtFiles() {
  const folder = path.join(root, 'whippet-ort', 'dist');
  const put = (file, contents) => fs.writeFileSync(path.join(folder, file), contents);
  fs.rmSync(folder, { recursive: true, force: true });
  const scripts = ['gpu-driver', 'whippet-worker', 'whippet-host', 'host-text'];
  for (const name of [...PACKED.filter((own) => own !== 'gpu'), ...scripts]) {
    fs.cpSync(path.join(root, 'dist', 'internal', `${name}.js`), path.join(folder, 'internal', `${name}.js`));
  }
  const text = await scriptOf('js/ort/script.ts');
  for (const variant of ['', '.all', '.wasm', '.webgpu']) {
    for (const ending of ['js', 'min.js']) put(`ort${variant}.${ending}`, text);
  }
  for (const variant of ['', '.jsep', '.jspi', '.asyncify']) {
    put(`ort-wasm-simd-threaded${variant}.wasm`, EMPTY_WASM);
    put(`ort-wasm-simd-threaded${variant}.mjs`, 'export {};\n');
  }
  fs.cpSync(path.join(root, 'LICENSE'), path.join(folder, '..', 'LICENSE'));
}

/** Projects that were set up for the official backend import or copy these. Its binaries are empty modules here. */
function writeOfficialNames() {
  for (const variant of ['fesm', 'fesm.min']) write(`tf-backend-wasm.${variant}.js`, "export * from './index.js';\n");
  for (const variant of ['', '-simd', '-threaded-simd']) write(`tfjs-backend-wasm${variant}.wasm`, EMPTY_WASM);
}

export async function buildJs() {
  const modules = await buildModules();
  await buildForNode(modules);
  await minifyModules(Object.keys(modules));
  await buildScript();
  writeOfficialNames();
  await buildOrtFiles();
}

/** The same declarations twice, since TypeScript takes a file's kind of module from its folder. */
export function buildTypes() {
  runTool('tsc', ['--project', 'js']);
  fs.copyFileSync(DECLARATIONS, path.join(root, 'dist', 'types', 'engine', path.basename(DECLARATIONS)));
  fs.cpSync(path.join(root, 'dist', 'types'), path.join(root, 'dist', 'node', 'types'), { recursive: true });
}

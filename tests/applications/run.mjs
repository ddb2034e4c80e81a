// Runs one of cases.mjs in a project that has the libraries, whichever runtime is under them.
import { build } from 'esbuild';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { catFile, MODELS, ocrDetectorFile, pageFile, speechSamples } from '../../scripts/onnx-models.mjs';
import { ISOLATED, launch, LOOPBACK_ONLY, serve, visit } from '../support/browser.mjs';

export const RECORDS = path.join(import.meta.dirname, '..', 'fixtures', 'ort-applications.json');

export const launchOffline = () => launch('chromium', [LOOPBACK_ONLY]);

/** Gives the first lines of a program, after which `run(samples)` does the case. */
function prelude(project, { library, program: [file, name], options = {}, prepare }, places) {
  prepare?.();
  fs.cpSync(path.join(import.meta.dirname, 'programs'), path.join(project, 'programs'), { recursive: true });
  return `import * as library from '${library}';
    import { ${name} } from './programs/${file}';
    const places = ${JSON.stringify(places)};
    const run = (samples) => ${name}(library, places, ${JSON.stringify(options)}, samples);`;
}

const samplesOf = ({ seconds }) => Buffer.from(speechSamples(...(seconds ?? [0, 0])).buffer);

/** Gives the result, what the page logged, and what it fetched. `wasm` is where the real ORT finds its files. */
export async function runInBrowser(browser, project, own, wasm) {
  const places = { models: '/models/', photo: '/photo.png', page: '/page.png', detector: '/detector.onnx', wasm };
  const contents = `${prelude(project, own, places)}
    if (places.wasm) (library.env.backends?.onnx ?? library.env).wasm.wasmPaths = places.wasm;
    globalThis.result = fetch('/samples').then(async (response) => run(new Float32Array(await response.arrayBuffer())));`;
  const stdin = { contents, resolveDir: project };
  // ORT's build for WebGPU lacks some operators on the CPU.
  const alias = wasm && { 'onnxruntime-web/webgpu': 'onnxruntime-web/wasm' };
  const { outputFiles } = await build({
    stdin,
    absWorkingDir: project,
    alias,
    bundle: true,
    format: 'esm',
    write: false,
    logLevel: 'error',
  });
  const pages = {
    '/index.html': '<!doctype html><meta charset="utf-8"><script type="module" src="app.js"></script>',
    '/app.js': outputFiles[0].text,
    '/samples': samplesOf(own),
    '/photo.png': fs.readFileSync(catFile()),
    '/page.png': fs.readFileSync(pageFile()),
    '/detector.onnx': fs.readFileSync(ocrDetectorFile()),
  };
  const server = await serve({ folders: { '/models/': MODELS, '/': project }, pages, headers: ISOLATED });
  return { ...(await visit(browser, server.url).finally(server.close)), requests: server.requests };
}

export function runInNode(project, own) {
  const source = `${prelude(project, own, { models: MODELS, photo: catFile() })}
    import fs from 'node:fs';
    const samples = new Float32Array(new Uint8Array(fs.readFileSync(0)).buffer);
    fs.writeFileSync('result.json', JSON.stringify(await run(samples)));`;
  fs.writeFileSync(path.join(project, 'main.js'), source);
  execFileSync(process.execPath, ['main.js'], { cwd: project, input: samplesOf(own), stdio: 'pipe' });
  return JSON.parse(fs.readFileSync(path.join(project, 'result.json'), 'utf8'));
}

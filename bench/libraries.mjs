// ONNX Runtime, wllama, and the libraries that run on the first. They are installed when a race needs them.
import { buildSync } from 'esbuild';
import path from 'node:path';
import { peerProject } from '../scripts/onnx-libraries.mjs';
import { speechSamples } from '../scripts/onnx-models.mjs';

const ORT_NAMES = ['onnxruntime-web', 'onnxruntime-web/webgpu', 'onnxruntime-common'];

/** On the CPU, ORT races with its smallest build, which has nothing in it for a GPU. */
export function ortImports(runtime, device) {
  const official = `/peers/onnxruntime-web/dist/ort.${device === 'cpu' ? 'wasm' : 'webgpu'}.min.mjs`;
  return Object.fromEntries(ORT_NAMES.map((name) => [name, runtime === 'whippet' ? '/dist/ort.js' : official]));
}

const LIBRARIES = {
  transformers: "export * from 'transformers-4';",
  kokoro: "export { KokoroTTS } from 'kokoro-js'; export { env } from '@huggingface/transformers';",
  wllama: "export * from '@wllama/wllama/esm/index.js';",
};

/** Adds them to a server's `folders` and `pages`. */
export function publishLibraries({ folders, pages }) {
  if (folders['/peers/']) return;
  const project = peerProject();
  folders['/peers/'] = path.join(project, 'node_modules');
  pages['/libraries/speech'] = Buffer.from(speechSamples(6, 16).buffer);
  for (const [name, contents] of Object.entries(LIBRARIES)) {
    const options = { bundle: true, format: 'esm', external: ORT_NAMES, write: false, logLevel: 'error' };
    pages[`/libraries/${name}.js`] = buildSync({
      stdin: { contents, resolveDir: project },
      ...options,
    }).outputFiles[0].text;
  }
}

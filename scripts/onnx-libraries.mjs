// The libraries that run on ONNX Runtime. They are too large to be packages of the project, so they are installed on demand.
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { cached, run } from './toolchain.mjs';

/** kokoro-js runs on the first. */
const LIBRARIES = {
  '@huggingface/transformers': '3.8.1',
  'transformers-4': 'npm:@huggingface/transformers@4.3.2',
  '@xenova/transformers': '2.17.2',
  'kokoro-js': '1.2.1',
  '@ricky0123/vad-web': '0.0.31',
};

/** Transformers.js 2 wants a sharp that downloads a library as it is installed. */
const SHARP = { sharp: '0.34.5' };

const manifestWith = (dependencies, overrides) =>
  JSON.stringify({
    type: 'module',
    dependencies: { ...LIBRARIES, ...dependencies },
    overrides: { ...SHARP, ...overrides },
  });

/** Makes `folder` a project that has the libraries. */
export function installLibraries(folder, dependencies, overrides) {
  fs.writeFileSync(path.join(folder, 'package.json'), manifestWith(dependencies, overrides));
  run('npm', ['install', '--prefer-offline', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'], {
    cwd: folder,
  });
}

const ORT = '1.31.1';
const PEERS = { 'onnxruntime-web': ORT, '@wllama/wllama': '3.13.0' };
/** Only browsers use this project, so it is spared the native builds. */
const ONE_ORT = {
  'onnxruntime-web': ORT,
  'onnxruntime-common': ORT,
  'onnxruntime-node': `npm:onnxruntime-common@${ORT}`,
};

/** The folder of a project that has the libraries on the real onnxruntime-web, and wllama. */
export function peerProject() {
  const hash = createHash('sha256').update(manifestWith(PEERS, ONE_ORT)).digest('hex').slice(0, 12);
  return cached(`peers-${hash}`, (folder) => installLibraries(folder, PEERS, ONE_ORT));
}

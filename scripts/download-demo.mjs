// Adds to the demo's site what is not among the project's packages: Transformers.js, the ONNX models and a recording.
// It needs no build, so it can run while the engine compiles.
//
//   node scripts/download-demo.mjs <site>
//
// Each gets a folder in the site's `downloads`, whose index.json tells the page how that went: see www/downloads.ts.
import { build } from 'esbuild';
import fs from 'node:fs';
import path from 'node:path';
import { photoFile } from './build-demo.mjs';
import { fromHub, MODELS, ocrDetectorFile, speechSamples } from './onnx-models.mjs';
import { cached, reasonToSkip, run } from './toolchain.mjs';
import { wave } from './wave.mjs';

const TRANSFORMERS = '4.3.2';

const site = process.argv[2];

/** Its own build for browsers, whose imports of ONNX Runtime are pointed at the site's ort.js, which is Whippet. */
async function addTransformers(folder) {
  // Installing it would bring 470 MB of runtimes that are not used.
  const source = cached(`transformers-${TRANSFORMERS}`, (cwd) => {
    run('npm', ['pack', '--silent', `@huggingface/transformers@${TRANSFORMERS}`], { cwd, stdio: 'pipe' });
    run('tar', ['-xzf', fs.readdirSync(cwd)[0], '--strip-components=2', 'package/dist/transformers.web.js'], { cwd });
  });
  const setup = (bundler) =>
    bundler.onResolve({ filter: /^onnxruntime-/ }, () => ({ path: '../../ort.js', external: true }));
  await build({
    entryPoints: [path.join(source, 'transformers.web.js')],
    outfile: path.join(folder, 'transformers.js'),
    bundle: true,
    minify: true,
    format: 'esm',
    plugins: [{ name: 'whippet', setup }],
    logLevel: 'error',
  });
}

/** Copies the settings of a model that is laid out for Transformers.js, and those of its networks that match. */
function addModel(folder, source, networks) {
  const settings = /^(tokenizer|\w*config)\.json$/;
  for (const file of fs.readdirSync(source, { recursive: true })) {
    if (settings.test(file) || networks.test(file)) {
      fs.cpSync(path.join(source, file), path.join(folder, path.basename(file)));
    }
  }
}

const DOWNLOADS = {
  transformers: addTransformers,
  minilm: (folder) => addModel(folder, fromHub('minilm', 'q8'), /_quantized\.onnx$/),
  whisper: (folder) => addModel(folder, fromHub('whisper', 'q8'), /_quantized\.onnx$/),
  recording: (folder) => fs.writeFileSync(path.join(folder, 'call.wav'), wave(speechSamples(6.5, 9.8))),
  ocr: (folder) => fs.cpSync(ocrDetectorFile(), path.join(folder, 'text_detector.onnx')),
};
// It takes minutes and gigabytes to export, so it is only taken if the tests or the benchmark have made it.
if (fs.existsSync(path.join(MODELS, 'smollm2'))) {
  DOWNLOADS.smollm2 = (folder) => addModel(folder, path.join(MODELS, 'smollm2'), /_q4\.onnx(_data)?$/);
}

const index = Object.fromEntries(Object.keys(DOWNLOADS).map((name) => [name, 'pending']));

/** The page may read it at any moment, so it is replaced whole. */
function writeIndex() {
  const file = path.join(site, 'downloads', 'index.json');
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(`${file}.draft`, JSON.stringify(index));
  fs.renameSync(`${file}.draft`, file);
}

writeIndex();
// The first screen needs the portrait, so it goes into the cache first.
reasonToSkip(photoFile);
for (const [name, add] of Object.entries(DOWNLOADS)) {
  const folder = path.join(site, 'downloads', name);
  try {
    fs.mkdirSync(folder, { recursive: true });
    await add(folder);
    const sizes = fs.readdirSync(folder).map((file) => [file, fs.statSync(path.join(folder, file)).size]);
    index[name] = Object.fromEntries(sizes);
  } catch (error) {
    console.error(`The demo goes without ${name}. ${error.message}`);
    index[name] = 'failed';
  }
  writeIndex();
}

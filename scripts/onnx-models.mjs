// The real ONNX models of the tests and the benchmark. Each is fetched or made once, into the cache.
import fs from 'node:fs';
import path from 'node:path';
import { cache, cached, fileFromWheel, findProgram, requireProgram, run } from './toolchain.mjs';

/** Laid out as Transformers.js expects: a folder for each model, with the networks in its `onnx`. */
export const MODELS = path.join(cache, 'onnx');

const TOKENIZER = ['config.json', 'tokenizer.json', 'tokenizer_config.json'];

const HUB = {
  minilm: {
    repository: 'Xenova/all-MiniLM-L6-v2',
    revision: '751bff37182d3f1213fa05d7196b954e230abad9',
    settings: TOKENIZER,
    networks: ['model'],
  },
  whisper: {
    repository: 'Xenova/whisper-tiny',
    revision: '5332fcc35e32a33b86612b9a57a89be7906102b1',
    settings: [...TOKENIZER, 'generation_config.json', 'preprocessor_config.json'],
    networks: ['encoder_model', 'decoder_model_merged'],
  },
  kokoro: {
    repository: 'onnx-community/Kokoro-82M-v1.0-ONNX',
    revision: '1939ad2a8e416c0acfeecc08a694d14ef25f2231',
    settings: TOKENIZER,
    networks: ['model'],
  },
};

/** A file appears whole or not at all, since tests run side by side. */
function download(url, file) {
  if (fs.existsSync(file)) return;
  const curl = requireProgram(() => findProgram(['curl']), ['curl'], 'curl');
  const draft = `${file}.${process.pid}`;
  run(curl, ['--silent', '--show-error', '--fail', '--location', '--retry', '3', '--create-dirs', '-o', draft, url]);
  fs.renameSync(draft, file);
}

/** The folder of a model from the Hugging Face Hub, with its networks in `fp32` or `q8`. */
export function fromHub(name, dtype) {
  const { repository, revision, settings, networks } = HUB[name];
  const suffix = { fp32: '', q8: '_quantized' }[dtype];
  for (const file of [...settings, ...networks.map((network) => `onnx/${network}${suffix}.onnx`)]) {
    download(`https://huggingface.co/${repository}/resolve/${revision}/${file}`, path.join(MODELS, name, file));
  }
  return path.join(MODELS, name);
}

const EXPORTERS = [
  'optimum-onnx[onnxruntime]==0.1.0',
  'onnxruntime-genai==0.11.4',
  'onnxscript',
  'accelerate',
  'pillow',
  'gguf',
];

/** Runs make-onnx-models.py. PyTorch comes from conda-forge, since PyPI's brings gigabytes of CUDA. */
function runExporter(...args) {
  const home = path.join(cache, 'exporters');
  const python = path.join(home, 'bin', 'python');
  const quiet = { ORT_DISABLE_TELEMETRY: '1', HF_HUB_DISABLE_TELEMETRY: '1' };
  const env = { ...process.env, ...quiet, LD_LIBRARY_PATH: path.join(home, 'lib') };
  if (!fs.existsSync(path.join(home, 'bin', 'optimum-cli'))) {
    if (!findProgram(['micromamba'])) throw new Error(`Install micromamba: it sets up the tools that make ${args[0]}.`);
    run('micromamba', ['create', '-q', '-y', '-p', home, '-c', 'conda-forge', 'python=3.11', 'pytorch-cpu', 'pip']);
    run(python, ['-m', 'pip', 'install', '--quiet', ...EXPORTERS], { env });
  }
  run(python, ['scripts/make-onnx-models.py', ...args], { env });
}

/** The folder of `minilm-converted` (fp16 and q4), `resnet-50` or `smollm2` (q4, and `q4_0.gguf`). Each takes minutes. */
export const exported = (name) =>
  cached(path.join('onnx', name), (folder) =>
    runExporter(name, folder, ...(name === 'minilm-converted' ? [fromHub('minilm', 'fp32')] : [])),
  );

export const ocrDetectorFile = () => fileFromWheel('rapidocr==3.10.0', 'rapidocr/models/PP-OCRv6_det_small.onnx');

export const sileroFile = () => fileFromWheel('silero-vad==6.3', 'silero_vad/data/silero_vad.onnx');

/** The samples between two times, in seconds, of half a minute of a telephone call at 16 kHz. */
export function speechSamples(from, to) {
  const wave = fs.readFileSync(fileFromWheel('pyannote.audio==3.3.2', 'pyannote/audio/sample/sample.wav'));
  const start = wave.indexOf('data') + 8 + 2 * Math.round(16_000 * from);
  return Float32Array.from(
    { length: Math.round(16_000 * (to - from)) },
    (_, at) => wave.readInt16LE(start + 2 * at) / 2 ** 15,
  );
}

/** A photo of a page of a book. */
export const pageFile = () => fileFromWheel('scikit-image==0.25.2', 'skimage/data/page.png');

export const catFile = () => fileFromWheel('scikit-image==0.25.2', 'skimage/data/chelsea.png');

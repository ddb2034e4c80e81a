// What the applications are asked to do. scripts/record-ort.mjs records ONNX Runtime's result under each `task`.
import { exported, fromHub } from '../../scripts/onnx-models.mjs';

const V4 = 'transformers-4';
const V3 = '@huggingface/transformers';
const V2 = '@xenova/transformers';

/**
 * The difference from ORT's values as a share of them, both by root mean square. In q8, one activation that rounds
 * the other way sets off more: ORT is up to 0.08 from itself without its optimizer, and 0.15 from its result in fp32.
 * ORT rounds a float16 model's values where Whippet keeps them in float32.
 */
const TOLERANCES = { fp32: 1e-4, q4: 1e-4, fp16: 3e-3, q8: 0.1 };

function embeddings(dtype) {
  const isConverted = ['fp16', 'q4'].includes(dtype);
  return {
    task: `embeddings in ${dtype}`,
    program: ['transformers.js', 'embed'],
    options: { model: isConverted ? 'minilm-converted' : 'minilm', dtype },
    prepare: () => (isConverted ? exported('minilm-converted') : fromHub('minilm', dtype)),
    tolerance: TOLERANCES[dtype],
    isSlow: isConverted,
  };
}

const whisper = (dtype) => ({
  task: `Whisper in ${dtype}`,
  program: ['transformers.js', 'transcribe'],
  options: { dtype },
  seconds: [8.3, 9.8],
  prepare: () => fromHub('whisper', dtype),
  isSlow: dtype === 'fp32',
});

const classification = {
  task: 'image classification',
  program: ['transformers.js', 'classify'],
  prepare: () => exported('resnet-50'),
  tolerance: TOLERANCES.fp32,
  isSlow: true,
};

const chat = {
  task: 'SmolLM2 in q4',
  program: ['transformers.js', 'answer'],
  prepare: () => exported('smollm2'),
  isSlow: true,
};

const on = (library, cases) => cases.map((own) => ({ ...own, library, runsInNode: true }));

/** `library` is what the program is given; `seconds` is the part of the recorded speech that it hears. */
export const CASES = [
  ...on(V4, [...['fp32', 'q8', 'fp16', 'q4'].map(embeddings), whisper('fp32'), whisper('q8'), classification, chat]),
  ...on(V3, [embeddings('q8'), whisper('q8')]),
  ...on(V2, [embeddings('q8'), whisper('q8')]),
  {
    task: 'Kokoro, then Whisper',
    library: V3,
    program: ['kokoro.js', 'speak'],
    options: { dtype: 'q8' },
    prepare: () => [fromHub('kokoro', 'q8'), fromHub('whisper', 'q8')],
    // Of the length of the speech.
    tolerance: 0.05,
    isSlow: true,
  },
  {
    task: "RapidOCR's detector",
    library: 'onnxruntime-web',
    program: ['ocr.js', 'findText'],
    tolerance: TOLERANCES.fp32,
  },
  { task: 'vad-web', library: 'onnxruntime-web', program: ['vad.js', 'findSpeech'], seconds: [0, 30], tolerance: 0 },
];

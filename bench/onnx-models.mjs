// The benchmark's sets of ONNX models. `settings` go to the contestants: see `Entry` in page/contestant.ts.
import path from 'node:path';
import { exported, fromHub, ocrDetectorFile, sileroFile } from '../scripts/onnx-models.mjs';
import { FLOAT, QUANTIZED } from './compare.mjs';

const network = (folder, name) => path.join(folder, 'onnx', `${name}.onnx`);
const minilm = (dtype) => () => network(fromHub('minilm', dtype), dtype === 'q8' ? 'model_quantized' : 'model');

const onnx = (name, locate, settings, megaMacs) => ({
  name,
  format: 'onnx',
  contestant: 'ort-model',
  tolerance: FLOAT,
  locate,
  settings,
  megaMacs,
});

const quantized = (...args) => ({ ...onnx(...args), integer: true, tolerance: QUANTIZED });

/**
 * Activations that are rounded afresh at each layer drift apart. On these inputs, ORT with its optimizer and ORT without it
 * are 0.08 apart on MiniLM and 0.15 on Whisper's encoder, whose float models are 0.16 and 0.7 away.
 */
const MINILM_DRIFT = 0.12;
const WHISPER_DRIFT = 0.25;

const drifting = (tolerance, ...args) => ({ ...quantized(...args), tolerance });

export const ONNX = [
  onnx('minilm_128_f32', minilm('fp32'), { tokens: 128 }, 1434),
  drifting(MINILM_DRIFT, 'minilm_128_q8', minilm('q8'), { tokens: 128 }, 1434),
  drifting(MINILM_DRIFT, 'minilm_16_q8', minilm('q8'), { tokens: 16 }, 171),
  drifting(WHISPER_DRIFT, 'whisper_encoder_q8', () => network(fromHub('whisper', 'q8'), 'encoder_model_quantized'), {
    inputs: { input_features: [1, 80, 3000] },
  }),
  onnx(
    'resnet50_onnx',
    () => network(exported('resnet-50'), 'model'),
    { inputs: { pixel_values: [1, 3, 224, 224] } },
    4089,
  ),
  onnx('ocr_detector', ocrDetectorFile, { inputs: { x: [1, 3, 640, 640] } }),
  onnx('silero_vad', sileroFile, { inputs: { input: [1, 576], state: [2, 1, 128], sr: 16_000 } }),
];

/** A lap is one run, which may take a peer a minute. */
const long = (contestant, ...args) => ({ ...quantized(...args), contestant, isLong: true });

/** Reads a prompt of 64 tokens, or writes 64 after it, against ORT and against wllama. Times and work are for a token. */
function smollm2(name, writes) {
  const locate = () => network(exported('smollm2'), 'model_q4');
  const settings = { tokens: 64, writes, hasExternalData: true };
  const model = { ...long('ort-language', name, locate, settings, 135), countsTokens: true };
  const peer = { name: 'wllama', contestant: 'wllama', locate: () => path.join(exported('smollm2'), 'q4_0.gguf') };
  return [model, { ...model, name: `${name}_wllama`, peer, tolerance: undefined }];
}

/** Writing after a long prompt, against our own writing after a short one. */
function longContext() {
  const [model] = smollm2('smollm2_context_1000', true);
  const peer = { name: 'Whippet, after 64 tokens', runtime: 'whippet', settings: { context: 64 } };
  return { ...model, settings: { ...model.settings, context: 1000 }, peer, tolerance: undefined };
}

export const LANGUAGE = [
  ...smollm2('smollm2_writing', true),
  ...smollm2('smollm2_prompt', false),
  longContext(),
  // The drift can change a word or two. This allows about one in eight; unrelated speech is above 1.
  { ...long('whisper', 'whisper_10s_q8', () => fromHub('whisper', 'q8')), tolerance: 0.5 },
  long('kokoro', 'kokoro_sentence_q8', () => fromHub('kokoro', 'q8')),
  {
    ...quantized('minilm_new_lengths_q8', minilm('q8'), {}),
    contestant: 'new-lengths',
    peer: { name: 'Whippet, on repeated lengths', contestant: 'repeated-lengths', runtime: 'whippet' },
  },
];

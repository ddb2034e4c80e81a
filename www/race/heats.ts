// Who races whom, and on which models.
import type { Entry } from '../../bench/page/contestant.js';
import type { Download } from '../downloads.js';

export interface Rival {
  name: string;
  /** The names of Whippet's contestant and of the rival's, in their workers. */
  ours: string;
  theirs: string;
  /** The rival's worker. */
  script: string;
  type?: WorkerType;
}

export interface Heat {
  title: string;
  rival: Rival;
  /** The model, in the site's `models` unless it has a `folder`. */
  file: string;
  folder?: Download;
  settings?: Partial<Entry>;
}

export const OUR_SCRIPT = 'race/worker.js';

const ORT: Rival = { name: 'ONNX Runtime', ours: 'whippet-ort', theirs: 'ort', script: 'race/ort-worker.js' };
const LITERT: Rival = {
  name: 'LiteRT.js',
  ours: 'whippet-lite',
  theirs: 'litert',
  script: 'race/classic-worker.js',
  type: 'classic',
};
const TFJS: Rival = { name: 'tfjs-backend-wasm', ours: 'whippet-tfjs', theirs: 'official-tfjs', script: OUR_SCRIPT };

export const HEATS: Heat[] = [
  { title: 'Sentence embedding', rival: ORT, folder: 'minilm', file: 'model_quantized.onnx', settings: { tokens: 32 } },
  {
    title: 'Text detection',
    rival: ORT,
    folder: 'ocr',
    file: 'text_detector.onnx',
    settings: { inputs: { x: [1, 3, 128, 128] } },
  },
  { title: 'Background segmentation', rival: LITERT, file: 'selfie_segmentation.tflite' },
  { title: 'Hand landmarks', rival: LITERT, file: 'hand_landmark_full.tflite' },
  { title: 'Face detection', rival: TFJS, file: 'blazeface.json' },
  { title: 'Face mesh', rival: TFJS, file: 'facemesh.json' },
];

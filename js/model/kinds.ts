// Says what a file is, if it is not a model that Whippet reads.
import { InvalidModelError } from '../engine/errors.js';
import type { ModelFile } from './file.js';

/* oxlint-disable no-control-regex */
/** By how it starts. */
const OTHER_KINDS: [RegExp, string][] = [
  [/^version https:\/\/git-lfs/, 'it is a Git LFS pointer; fetch the real file with `git lfs pull`'],
  [/^(\xef\xbb\xbf)?\s*</, 'it is an HTML page, which many servers send for a path that does not exist'],
  [/^(\xef\xbb\xbf)?\s*\{\s*"/, 'it is JSON; a TensorFlow.js model runs on the backend in whippet-ml'],
  [
    /^\0{0,3}PK\x03\x04/,
    'it is a zip archive with no .tflite model, such as a .keras or PyTorch file, or one that is cut short',
  ],
  [/^\x1f\x8b/, 'it is compressed with gzip'],
  [/^\x89HDF/, 'it is a Keras HDF5 file; convert it'],
  [/^GGUF/, 'it is a GGUF file'],
  [/^\x08\x01\x12[\x80-\xff]/, 'it looks like a TensorFlow SavedModel; convert it'],
  [/^....ORTM/s, "it is in ONNX Runtime's own .ort format; use the .onnx file that it was made from"],
];

/** Whether it starts as a .tflite or .circle file does. */
export const isFlatBuffer = (file: ModelFile): boolean =>
  /^(TFL3|CIR0)$/.test(String.fromCharCode(...file.slice(4, 8)));

function otherKind(file: ModelFile): string | undefined {
  if (isFlatBuffer(file)) return undefined;
  const start = String.fromCharCode(...file.slice(0, 256));
  if (file.size === 0) return 'the file is empty';
  const known = OTHER_KINDS.find(([pattern]) => pattern.test(start))?.[1];
  return known ?? (file.size < 8 ? `the file is cut short, with only ${file.size} bytes` : undefined);
}

export function expectModel(file: ModelFile): void {
  const other = otherKind(file);
  if (other !== undefined) throw new InvalidModelError(`this is not a .tflite, .circle or .onnx model: ${other}`);
}

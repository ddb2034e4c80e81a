// What a model's folder must hold for Transformers.js.
import { Refusal } from '../activity.js';
import type { Files } from '../downloads.js';

/** By the end of a network's name, the library's word for its precision. The smallest comes first. */
const PRECISIONS = {
  '_q4.onnx': 'q4',
  '_q4f16.onnx': 'q4f16',
  '_quantized.onnx': 'q8',
  '_int8.onnx': 'int8',
  '_uint8.onnx': 'uint8',
  '_fp16.onnx': 'fp16',
  '.onnx': 'fp32',
};
const SETTINGS = ['config.json', 'tokenizer.json', 'tokenizer_config.json'];

export interface Folder {
  files: Files;
  dtype: string;
  /** The files of weights that are beside the network. */
  externalData: { path: string; data: Blob }[];
}

/** Of two files with one name, it keeps the one that is nearer to the top. */
export function flatten(files: File[]): Files {
  const depth = (file: File) => file.webkitRelativePath.split('/').length;
  return new Map(files.toSorted((a, b) => depth(b) - depth(a)).map((file) => [file.name, file]));
}

export function readFolder(files: Files): Folder {
  const missing = SETTINGS.filter((name) => !files.has(name));
  if (missing.length > 0) throw new Refusal(`the folder has no ${missing.join(' and no ')}`);
  const names = [...files.keys()];
  for (const [ending, dtype] of Object.entries(PRECISIONS)) {
    const network = names.find((name) => name.endsWith(`model${ending}`));
    if (!network) continue;
    const weights = names.filter((name) => name.startsWith(network) && name !== network);
    return { files, dtype, externalData: weights.map((path) => ({ path, data: files.get(path)! })) };
  }
  throw new Refusal('the folder has no model.onnx, in any precision');
}

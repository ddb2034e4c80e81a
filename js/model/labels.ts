// Reads the labels that a model's metadata names. They are stored, uncompressed, in a zip at the end of the file.
import type { RawPort } from '../engine/wasm.js';
import type { ModelFile } from './file.js';
import { storedMembers } from './zip.js';

/** Far above the largest vocabularies. */
const MAX_LABEL_BYTES = 16 << 20;

/** By the number of an output's tensor. */
export type Labels = ReadonlyMap<number, readonly string[]>;

export function readLabels(file: ModelFile, outputs: RawPort[]): Labels {
  const labelled = outputs.filter((port) => port.labels);
  const labels = new Map<number, readonly string[]>();
  let room = MAX_LABEL_BYTES;
  for (const [name, { start, length }] of labelled.length > 0 ? storedMembers(file) : []) {
    const ports = labelled.filter((port) => port.labels === name);
    if (ports.length === 0 || (room -= length) < 0) continue;
    const lines = new TextDecoder().decode(file.slice(start, start + length)).split(/\r?\n/);
    if (lines.at(-1) === '') lines.pop();
    for (const { tensor } of ports) labels.set(tensor, Object.freeze(lines));
  }
  return labels;
}

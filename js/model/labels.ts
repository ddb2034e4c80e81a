// Reads the labels that a model's metadata names. They are stored, uncompressed, in a zip at the end of the file.
import { strFromU8 } from 'fflate';
import type { RawPort } from '../engine/wasm.js';
import type { ModelFile } from './file.js';
import { membersOf } from './zip.js';

/** Far above the largest vocabularies. */
const MAX_LABEL_BYTES = 16 << 20;

/** By the number of an output's tensor. */
export type Labels = ReadonlyMap<number, readonly string[]>;

export function readLabels(file: ModelFile, outputs: RawPort[]): Labels {
  const labelled = outputs.filter((port) => port.labels);
  const labels = new Map<number, readonly string[]>();
  let room = MAX_LABEL_BYTES;
  for (const [name, { start, length, isStored }] of labelled.length > 0 ? membersOf(file) : []) {
    const ports = labelled.filter((port) => port.labels === name);
    if (ports.length === 0 || !isStored || (room -= length) < 0) continue;
    const lines = strFromU8(file.slice(start, start + length))
      .replace(/^\ufeff/, '')
      .split(/\r?\n/);
    if (lines.at(-1) === '') lines.pop();
    for (const { tensor } of ports) labels.set(tensor, Object.freeze(lines));
  }
  return labels;
}

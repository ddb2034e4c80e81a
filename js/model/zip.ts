// Finds the members of a zip archive that ends a file.
import { strFromU8 } from 'fflate';
import type { ModelFile } from './file.js';

/** The signature, the size and the offsets of the fields that are read, for each kind of record. */
const END = { signature: 0x06054b50, bytes: 22, directoryBytes: 12, directoryStart: 16 };
const ENTRY = {
  signature: 0x02014b50,
  bytes: 46,
  method: 10,
  length: 20,
  name: 28,
  extra: 30,
  comment: 32,
  header: 42,
};
const HEADER = { bytes: 30, name: 26, extra: 28 };
const MAX_COMMENT_BYTES = 0xffff;
const STORED = 0;

export interface Member {
  start: number;
  length: number;
  /** Whether those bytes are the member's own, uncompressed. */
  isStored: boolean;
}

/** By name. A damaged archive has none, since a model runs without its metadata. */
export function membersOf(file: ModelFile): Map<string, Member> {
  const view = (start: number, length: number) => new DataView(file.slice(start, start + length).buffer);
  const members = new Map<string, Member>();
  try {
    const tailStart = Math.max(file.size - END.bytes - MAX_COMMENT_BYTES, 0);
    const tail = view(tailStart, Infinity);
    let end = tail.byteLength - END.bytes;
    while (tail.getUint32(end, true) !== END.signature) end--;
    let at = tailStart + end - tail.getUint32(end + END.directoryBytes, true);
    // Offsets count from the start of the file, or from that of the archive if it was made apart and appended.
    const origin = at - tail.getUint32(end + END.directoryStart, true);
    for (let entry; (entry = view(at, ENTRY.bytes)).getUint32(0, true) === ENTRY.signature;) {
      const nameEnd = at + ENTRY.bytes + entry.getUint16(ENTRY.name, true);
      const headerStart = origin + entry.getUint32(ENTRY.header, true);
      const header = view(headerStart, HEADER.bytes);
      const start =
        headerStart + HEADER.bytes + header.getUint16(HEADER.name, true) + header.getUint16(HEADER.extra, true);
      const name = strFromU8(file.slice(at + ENTRY.bytes, nameEnd));
      const isStored = entry.getUint16(ENTRY.method, true) === STORED;
      members.set(name, { start, length: entry.getUint32(ENTRY.length, true), isStored });
      at = nameEnd + entry.getUint16(ENTRY.extra, true) + entry.getUint16(ENTRY.comment, true);
    }
  } catch {
    members.clear();
  }
  return members;
}

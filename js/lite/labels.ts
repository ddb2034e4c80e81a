// Reads the labels that a model's metadata names. They are stored, uncompressed, in a zip at the end of the file.
const END_OF_DIRECTORY = 0x06054b50;
const DIRECTORY_ENTRY = 0x02014b50;
const END_BYTES = 22;
const MAX_COMMENT_BYTES = 0xffff;
/** Far above the largest vocabularies. */
const MAX_LABEL_BYTES = 16 << 20;

const text = (bytes: Uint8Array): string => new TextDecoder().decode(bytes);

/** The stored files, by name. A damaged archive has none, since a model runs without its metadata. */
function storedFiles(file: Uint8Array): Map<string, Uint8Array> {
  const view = new DataView(file.buffer, file.byteOffset, file.length);
  const short = (at: number) => view.getUint16(at, true);
  const long = (at: number) => view.getUint32(at, true);
  const files = new Map<string, Uint8Array>();
  try {
    let end = file.length - END_BYTES;
    while (long(end) !== END_OF_DIRECTORY) if (--end < file.length - END_BYTES - MAX_COMMENT_BYTES) return files;
    let entry = end - long(end + 12);
    // Offsets count from the start of the file, or from that of the archive if it was made apart and appended.
    const origin = entry - long(end + 16);
    while (long(entry) === DIRECTORY_ENTRY) {
      const [header, name] = [origin + long(entry + 42), entry + 46];
      const start = header + 30 + short(header + 26) + short(header + 28);
      if (short(entry + 10) === 0) {
        files.set(text(file.subarray(name, name + short(entry + 28))), file.subarray(start, start + long(entry + 20)));
      }
      entry = name + short(entry + 28) + short(entry + 30) + short(entry + 32);
    }
  } catch {
    files.clear();
  }
  return files;
}

/** The lines of each of the named files that the model has. */
export function readLabels(file: Uint8Array, names: ReadonlySet<string>): Map<string, readonly string[]> {
  const labels = new Map<string, readonly string[]>();
  let room = MAX_LABEL_BYTES;
  for (const [name, bytes] of names.size > 0 ? storedFiles(file) : []) {
    if (!names.has(name) || (room -= bytes.length) < 0) continue;
    const lines = text(bytes).split(/\r?\n/);
    labels.set(name, Object.freeze(lines.at(-1) === '' ? lines.slice(0, -1) : lines));
  }
  return labels;
}

// The bytes of a model's file. They stay outside the engine's memory, which takes one weight at a time.
import { LimitExceededError, OutOfMemoryError } from '../engine/errors.js';
import type { RawFile } from '../engine/wasm.js';

const MAX_FILE_BYTES = 2 ** 32 - 1;
/** A file is held in chunks, so that each can be freed as soon as the engine has its weights. */
const CHUNK_BYTES = 1 << 20;

/** A file on its way to another thread. */
export interface FileParts {
  size: number;
  chunks: ArrayBuffer[];
}

export class ModelFile implements RawFile {
  size = 0;
  readonly #chunks: Uint8Array<ArrayBuffer>[] = [];
  #ownsChunks = true;

  /** A copy of the bytes. */
  static copyOf(bytes: Uint8Array): ModelFile {
    const file = new ModelFile();
    file.append(bytes);
    return file;
  }

  /** The bytes where they are. They must not change while the engine reads them. */
  static viewOf(bytes: Uint8Array): ModelFile {
    const file = new ModelFile();
    file.#ownsChunks = false;
    file.#grow(bytes.length);
    for (let at = 0; at < bytes.length; at += CHUNK_BYTES) {
      file.#chunks.push(bytes.subarray(at, at + CHUNK_BYTES) as Uint8Array<ArrayBuffer>);
    }
    return file;
  }

  static of({ size, chunks }: FileParts): ModelFile {
    const file = new ModelFile();
    file.size = size;
    for (const chunk of chunks) file.#chunks.push(new Uint8Array(chunk));
    return file;
  }

  parts(): FileParts {
    return { size: this.size, chunks: this.#chunks.map(({ buffer }) => buffer) };
  }

  append(bytes: Uint8Array): void {
    const start = this.size;
    this.#grow(bytes.length);
    while (this.#chunks.length * CHUNK_BYTES < this.size) this.#chunks.push(newChunk(this.size));
    this.#visit(start, bytes.length, (part, offset) => part.set(bytes.subarray(offset, offset + part.length)));
  }

  /** The range lies inside the file. */
  read(at: number, into: Uint8Array): void {
    this.#visit(at, into.length, (part, offset) => into.set(part, offset));
  }

  /** A copy of as much of the range as the file has. */
  slice(start: number, end: number): Uint8Array {
    const from = Math.max(start, 0);
    const bytes = new Uint8Array(Math.max(Math.min(end, this.size) - from, 0));
    this.read(from, bytes);
    return bytes;
  }

  /** Frees the chunks that lie inside the range, without waiting for a garbage collection. */
  discard(start: number, end: number): void {
    const chunks = this.#chunks.slice(Math.ceil(start / CHUNK_BYTES), Math.floor(end / CHUNK_BYTES));
    for (const { buffer } of chunks) if (this.#ownsChunks && buffer.resizable) buffer.resize(0);
  }

  #grow(bytes: number): void {
    if (this.size + bytes > MAX_FILE_BYTES) throw new LimitExceededError('the file is above the limit of 4 GiB');
    this.size += bytes;
  }

  /** Calls `visit` with each chunk's part of a range, and that part's offset in the range. */
  #visit(at: number, length: number, visit: (part: Uint8Array, offset: number) => void): void {
    for (let offset = 0; offset < length;) {
      const start = (at + offset) % CHUNK_BYTES;
      const end = Math.min(start + length - offset, CHUNK_BYTES);
      const chunk = this.#chunks[Math.floor((at + offset) / CHUNK_BYTES)]!;
      if (chunk.length > 0) visit(chunk.subarray(start, end), offset);
      offset += end - start;
    }
  }
}

function newChunk(fileBytes: number): Uint8Array<ArrayBuffer> {
  try {
    return new Uint8Array(new ArrayBuffer(CHUNK_BYTES, { maxByteLength: CHUNK_BYTES }));
  } catch (cause) {
    throw new OutOfMemoryError(`out of memory: could not hold ${fileBytes} bytes of the file`, { cause });
  }
}

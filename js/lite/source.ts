// Gets the bytes of a model, and says what they are if they are not one.
import { bytesOf } from '../engine/dtype.js';
import { InvalidInputError, InvalidModelError, LimitExceededError, OutOfMemoryError } from '../engine/errors.js';
import { isNode } from '../engine/features.js';
import { kindOf } from '../engine/shown.js';
import { importNode } from '../engine/spawn.js';
import type { LoadOptions, ModelSource } from './types.js';

const MAX_FILE_BYTES = 2 ** 32 - 1;

/** Gives bytes that no one else holds. Those that the caller has in memory are copied before this returns. */
export async function readModel(source: ModelSource, options: LoadOptions): Promise<Uint8Array> {
  options.signal?.throwIfAborted();
  const bytes = copyOf(source) ?? (await download(source, options));
  options.onProgress?.({ loaded: bytes.length, total: bytes.length });
  const other = otherKind(bytes);
  if (other !== undefined) throw new InvalidModelError(`this is not a .tflite or .circle model: ${other}`);
  return bytes;
}

function copyOf(source: ModelSource): Uint8Array | undefined {
  if (ArrayBuffer.isView(source)) return withRoom(bytesOf(source));
  if (!kindOf(source).endsWith('ArrayBuffer')) return undefined;
  const buffer = source as ArrayBufferLike;
  return withRoom(buffer.byteLength ? new Uint8Array(buffer) : new Uint8Array());
}

/** A copy of `start` in an array of `length` bytes. */
function withRoom(start: Uint8Array, length = start.length): Uint8Array {
  if (length > MAX_FILE_BYTES) throw new LimitExceededError('the file is above the limit of 4 GiB');
  try {
    const bytes = new Uint8Array(length);
    bytes.set(start);
    return bytes;
  } catch (cause) {
    throw new OutOfMemoryError(`out of memory: could not hold the ${length} bytes of the file`, { cause });
  }
}

async function download(source: ModelSource, options: LoadOptions): Promise<Uint8Array> {
  const { signal } = options;
  if (source instanceof Blob) return drain(source.stream(), source.size, 'the Blob', options);
  if (source instanceof Response) return receive(source, options);
  if (typeof source !== 'string' && !(source instanceof URL)) {
    throw new InvalidInputError(`a model must be a URL, a Response, a Blob or bytes, but got ${kindOf(source)}`);
  }
  const place = String(source);
  if (!isNode() || /^(https?|data|blob):/i.test(place)) {
    return receive(await reading(place, signal, fetch(source, { signal })), options);
  }
  const { readFile } = await importNode<typeof import('node:fs/promises')>('fs/promises');
  return reading(place, signal, readFile(/^file:/i.test(place) ? new URL(place) : place, { signal }));
}

function reading<T>(place: string, signal: AbortSignal | undefined, step: Promise<T>): Promise<T> {
  return step.catch((cause: unknown) => {
    signal?.throwIfAborted();
    throw new InvalidModelError(`could not read the model from ${place.slice(0, 200)}: ${String(cause)}`, { cause });
  });
}

async function receive(response: Response, options: LoadOptions): Promise<Uint8Array> {
  const { status, statusText, headers, body } = response;
  const place = response.url || 'the Response';
  if (!response.ok) {
    void body?.cancel().catch(() => {});
    throw new InvalidModelError(`could not fetch the model from ${place}: HTTP ${status} ${statusText}`.trim());
  }
  if (response.bodyUsed || body?.locked) throw new InvalidInputError('the body of the Response was already read');
  // The length of a compressed body is not that of the file.
  const total = headers.has('Content-Encoding') ? undefined : Number(headers.get('Content-Length')) || undefined;
  return body ? drain(body, total, place, options) : new Uint8Array();
}

async function drain(
  stream: ReadableStream<Uint8Array>,
  total: number | undefined,
  place: string,
  { signal, onProgress }: LoadOptions,
): Promise<Uint8Array> {
  const reader = stream.getReader();
  const cancel = () => void reader.cancel().catch(() => {});
  signal?.addEventListener('abort', cancel);
  try {
    let bytes = withRoom(new Uint8Array(), total);
    for (let loaded = 0; ;) {
      const { done, value } = await reading(place, signal, reader.read());
      signal?.throwIfAborted();
      if (done) return bytes.subarray(0, loaded);
      const end = loaded + value.length;
      if (end > bytes.length) bytes = withRoom(bytes, Math.max(end, Math.min(2 * loaded, MAX_FILE_BYTES)));
      bytes.set(value, loaded);
      loaded = end;
      if (loaded !== total) onProgress?.({ loaded, total: total && loaded < total ? total : undefined });
    }
  } finally {
    signal?.removeEventListener('abort', cancel);
    cancel();
  }
}

/* oxlint-disable no-control-regex */
/** What a file is, by how it starts. */
const OTHER_KINDS: [RegExp, string][] = [
  [/^version https:\/\/git-lfs/, 'it is a Git LFS pointer; fetch the real file with `git lfs pull`'],
  [/^(\xef\xbb\xbf)?\s*</, 'it is an HTML page, which many servers send for a path that does not exist'],
  [/^(\xef\xbb\xbf)?\s*\{\s*"/, 'it is JSON; a TensorFlow.js model runs on the backend in whippet-ml'],
  [/^\0{0,3}PK\x03\x04/, 'it is a zip archive, such as a .task, .keras or PyTorch file; unpack or convert it'],
  [/^\x1f\x8b/, 'it is compressed with gzip'],
  [/^\x89HDF/, 'it is a Keras HDF5 file; convert it'],
  [/^GGUF/, 'it is a GGUF file'],
  [/^\x08\x01\x12[\x80-\xff]/, 'it looks like a TensorFlow SavedModel; convert it'],
  [/^(\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a\x42]|....ORTM)/s, 'it looks like an ONNX model; convert it'],
];

function otherKind(bytes: Uint8Array): string | undefined {
  const start = String.fromCharCode(...bytes.subarray(0, 256));
  if (/^....(TFL3|CIR0)/s.test(start)) return undefined;
  if (bytes.length === 0) return 'the file is empty';
  const known = OTHER_KINDS.find(([pattern]) => pattern.test(start))?.[1];
  return known ?? (bytes.length < 8 ? `the file is cut short, with only ${bytes.length} bytes` : undefined);
}

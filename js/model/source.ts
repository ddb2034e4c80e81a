// Gets a file from wherever the caller has it.
import { bytesOf } from '../engine/dtype.js';
import { InvalidInputError, InvalidModelError } from '../engine/errors.js';
import { isNode } from '../engine/features.js';
import { kindOf } from '../engine/shown.js';
import { importNode } from '../engine/spawn.js';
import { ModelFile } from './file.js';
import type { LoadOptions, ModelSource } from './types.js';

export type Fetch = (url: string, options: { signal?: AbortSignal }) => Promise<Response>;

export type ReadOptions = Pick<LoadOptions, 'signal' | 'onProgress'>;

/** As much as a file system reads at its full speed. */
const PATH_READ_BYTES = 1 << 20;

/** Bytes that the caller has in memory are copied before this returns. */
export async function readFile(source: ModelSource | ModelFile, options: ReadOptions, get?: Fetch): Promise<ModelFile> {
  options.signal?.throwIfAborted();
  if (source instanceof ModelFile) return source;
  const bytes = bytesIn(source);
  const file = bytes ? ModelFile.copyOf(bytes) : await download(source, options, get);
  options.onProgress?.({ loaded: file.size, total: file.size });
  return file;
}

/** A view of the source, if it is in memory. */
export function bytesIn(source: unknown): Uint8Array | undefined {
  if (ArrayBuffer.isView(source)) return bytesOf(source);
  if (!kindOf(source).endsWith('ArrayBuffer')) return undefined;
  const buffer = source as ArrayBufferLike;
  return buffer.byteLength ? new Uint8Array(buffer) : new Uint8Array();
}

/** Whether it names a file on Node's file system. */
export const isPath = (place: string): boolean => isNode() && !/^(https?|data|blob):/i.test(place);

async function download(
  source: ModelSource,
  options: ReadOptions,
  get: Fetch | undefined = globalThis.fetch,
): Promise<ModelFile> {
  const { signal } = options;
  // The classes themselves may be missing, as in a worklet, or be those of another realm.
  const kind = kindOf(source);
  if (kind === 'Blob' || kind === 'File')
    return drain((source as Blob).stream(), (source as Blob).size, 'the Blob', options);
  if (kind === 'Response') return receive(source as Response, options);
  if (kind !== 'String' && kind !== 'URL') {
    throw new InvalidInputError(`a model must be a URL, a Response, a Blob or bytes, but got ${kind}`);
  }
  const place = String(source);
  if (isPath(place)) return readPath(place, signal);
  if (!get) throw new InvalidInputError(`there is no fetch here to read ${place}: pass the model's bytes`);
  return receive(await reading(place, signal, get(place, { signal })), options);
}

function reading<T>(place: string, signal: AbortSignal | undefined, step: Promise<T>): Promise<T> {
  return step.catch((cause: unknown) => {
    signal?.throwIfAborted();
    throw new InvalidModelError(`could not read the model from ${place.slice(0, 200)}: ${String(cause)}`, { cause });
  });
}

async function readPath(place: string, signal: AbortSignal | undefined): Promise<ModelFile> {
  const { open } = await importNode<typeof import('node:fs/promises')>('fs/promises');
  const handle = await reading(place, signal, open(/^file:/i.test(place) ? new URL(place) : place));
  try {
    const file = new ModelFile();
    const buffer = new Uint8Array(PATH_READ_BYTES);
    for (;;) {
      const { bytesRead } = await reading(place, signal, handle.read(buffer));
      signal?.throwIfAborted();
      if (bytesRead === 0) return file;
      file.append(buffer.subarray(0, bytesRead));
    }
  } finally {
    await handle.close();
  }
}

async function receive(response: Response, options: ReadOptions): Promise<ModelFile> {
  const { status, statusText, body } = response;
  const place = response.url || 'the Response';
  if (!response.ok) {
    void body?.cancel().catch(() => {});
    throw new InvalidModelError(`could not fetch the model from ${place}: HTTP ${status} ${statusText}`.trim());
  }
  if (response.bodyUsed || body?.locked) throw new InvalidInputError('the body of the Response was already read');
  return body ? drain(body, fileLength(response), place, options) : new ModelFile();
}

/** The length of a compressed body is not that of the file. Another origin may hide that it has compressed one. */
function fileLength({ headers, type }: Response): number | undefined {
  const exposed = headers.get('Access-Control-Expose-Headers') ?? '';
  const showsEncoding = type !== 'cors' || /\*|content-encoding/i.test(exposed);
  const isPlain = (headers.get('Content-Encoding') ?? (showsEncoding && 'identity')) === 'identity';
  return isPlain ? Number(headers.get('Content-Length')) || undefined : undefined;
}

async function drain(
  stream: ReadableStream<Uint8Array>,
  total: number | undefined,
  place: string,
  { signal, onProgress }: ReadOptions,
): Promise<ModelFile> {
  const reader = stream.getReader();
  const cancel = () => void reader.cancel().catch(() => {});
  signal?.addEventListener('abort', cancel);
  try {
    const file = new ModelFile();
    for (;;) {
      const { done, value } = await reading(place, signal, reader.read());
      signal?.throwIfAborted();
      if (done) return file;
      file.append(value);
      const loaded = file.size;
      if (loaded !== total) onProgress?.({ loaded, total: total && loaded < total ? total : undefined });
    }
  } finally {
    signal?.removeEventListener('abort', cancel);
    cancel();
  }
}

// Keeps a model's files in the browser's Cache Storage. Whatever goes wrong with the store, the load goes on.

const STORE = 'whippet-ml';
/** The header in which a kept file has its `versionOf`. */
const VERSION = 'Whippet-Version';

const quietly = <T>(work: (store: Cache) => Promise<T>): Promise<T | undefined> =>
  (async () => work(await caches.open(STORE)))().catch(() => undefined);

/** It is empty if the response does not tell whether the file has changed. */
function versionOf({ headers }: Response): string {
  const marks = ['ETag', 'Last-Modified', 'Content-Length'].map((name) => headers.get(name));
  return marks[0] || marks[1] ? JSON.stringify(marks) : '';
}

/** For one load. A model and its external weights must be of one version, so they are used and replaced together. */
export class FileCache {
  /** The first file that could be either decides. */
  #isOffline: boolean | undefined;
  /** By URL. One whose download was cut gives nothing. */
  readonly #downloads = new Map<string, Promise<Response | undefined>>();

  /** Like `fetch`, but gives the kept file if the server has the same, or cannot be reached. */
  readonly fetch = async (url: string, { signal }: { signal?: AbortSignal }): Promise<Response> => {
    const kept = await quietly((store) => store.match(url));
    const tag = kept?.headers.get('ETag');
    const init: RequestInit = tag ? { cache: 'no-store', headers: { 'If-None-Match': tag } } : { cache: 'no-cache' };
    const asking = fetch(url, { ...init, signal });
    const answer = await asking.catch(() => signal?.throwIfAborted());
    const isDown = !answer || answer.status >= 500;
    this.#isOffline ??= isDown;
    const version = answer?.ok && versionOf(answer);
    if (kept && (this.#isOffline || answer?.status === 304 || (version && version === kept.headers.get(VERSION)))) {
      void answer?.body?.cancel().catch(() => {});
      return kept;
    }
    if (answer?.ok) this.#downloads.set(url, copyOf(answer));
    return asking;
  };

  /** Keeps what was downloaded. Call it once the model has loaded, which shows that the files are whole. */
  async keep(): Promise<void> {
    await quietly(async (store) => {
      for (const url of this.#downloads.keys()) await store.delete(url);
      for (const [url, download] of this.#downloads) {
        const copy = await download;
        if (copy) await store.put(url, copy);
      }
    });
  }
}

/** The body goes to a Blob, which a browser may hold on disk. */
async function copyOf(response: Response): Promise<Response | undefined> {
  const body = await response
    .clone()
    .blob()
    .catch(() => undefined);
  // To send the tag to another origin would need its leave, which hosts of files seldom give.
  const tag = response.type === 'basic' && response.headers.get('ETag');
  const headers = { [VERSION]: versionOf(response), 'Content-Length': `${body?.size}`, ...(tag && { ETag: tag }) };
  return body && new Response(body, { headers });
}

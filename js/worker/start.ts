// Starts a model's worker, in a browser or in Node, however the package was bundled.
import { importAsset } from '../engine/builds.js';
import { UnsupportedError } from '../engine/errors.js';
import { isNode } from '../engine/features.js';
import { hasWorkerScript } from '../engine/files.js';
import { importNode } from '../engine/spawn.js';
import type { Message, Port } from './channel.js';

export interface Thread extends Port {
  terminate(): unknown;
  /** In Node, these say whether it keeps the process alive. */
  ref?(): void;
  unref?(): void;
}

export interface Listener {
  receive(message: Message): void;
  fail(reason: string): void;
}

export const canStartWorker = (): boolean => isNode() || typeof Worker !== 'undefined';

/** The script as text, for where a bundler has not copied its file, or the file is on another origin. */
async function importText(): Promise<string> {
  if (import.meta.env?.PROD && !import.meta.env.SSR) {
    return (await importAsset<string>(new URL('./host-text.js', import.meta.url))).default;
  } else {
    return (await import('#build/host-text')).default;
  }
}

/** Resolves when the worker listens. */
export async function startWorker(listener: Listener): Promise<Thread> {
  if (!canStartWorker())
    throw new UnsupportedError('the option worker needs workers, which cannot be started from here');
  // The browser logs a missing file and a blob that a CSP forbids, so the likelier way goes first.
  const ways = isNode() ? [inNode] : hasWorkerScript() ? [fromFile, fromBlob] : [fromBlob, fromFile];
  let cause: unknown;
  for (const start of ways) {
    try {
      return await start(listener);
    } catch (error) {
      cause ??= error;
    }
  }
  throw new UnsupportedError(
    `the model's worker could not start (${String(cause)}). A Content-Security-Policy may need blob: in worker-src`,
    { cause },
  );
}

async function fromFile(listener: Listener): Promise<Thread> {
  // A bundler would take `new Worker(new URL(…))` for a script of its own to bundle.
  const url = new URL('./whippet-host.js?no-inline', import.meta.url);
  return inBrowser(new Worker(url, { type: 'module' }), listener);
}

async function fromBlob(listener: Listener): Promise<Thread> {
  const url = URL.createObjectURL(new Blob([await importText()], { type: 'text/javascript' }));
  try {
    return await inBrowser(new Worker(url), listener);
  } finally {
    URL.revokeObjectURL(url);
  }
}

function inBrowser(worker: Worker, listener: Listener): Promise<Thread> {
  return greet(worker, listener, ({ receive, fail }) => {
    worker.onmessage = ({ data }) => receive(data);
    worker.onerror = (event) => {
      event.preventDefault();
      fail(event.message || 'its script was blocked or not found');
    };
  });
}

async function inNode(listener: Listener): Promise<Thread> {
  const { Worker } = await importNode<typeof import('node:worker_threads')>('worker_threads');
  const worker = new Worker(await importText(), { eval: true, execArgv: [], env: {} });
  return greet(worker as Thread, listener, ({ receive, fail }) => {
    worker.on('message', receive).on('error', (error) => fail(String(error)));
    worker.on('exit', () => fail('it has exited'));
  });
}

/** The worker's first message says that it is ready. `listener` gets all that comes after. */
function greet(worker: Thread, listener: Listener, listen: (own: Listener) => void): Promise<Thread> {
  let isReady = false;
  return new Promise((resolve, reject) =>
    listen({
      receive(message) {
        if (isReady) return listener.receive(message);
        isReady = true;
        resolve(worker);
      },
      fail(reason) {
        worker.terminate();
        if (isReady) listener.fail(reason);
        else reject(reason);
      },
    }),
  );
}

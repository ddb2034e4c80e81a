// Starts one worker, in a browser or in Node.
import { isNode } from './features.js';
import { hasWorkerScript, workerScript } from './files.js';
import { serve, type WorkerJob } from './serve.js';

export interface Spawned {
  terminate(): unknown;
}

/** Imports a module of Node in a way that bundlers do not follow. Jest forbids import(); Node 20.15 has only that. */
export const importNode = async <T>(name: string): Promise<T> =>
  (globalThis.process.getBuiltinModule?.(name) as T | undefined) ??
  import(/* webpackIgnore: true */ /* @vite-ignore */ `node:${name}`.toString());

export async function hardwareThreads(): Promise<number> {
  if (isNode()) return (await importNode<typeof import('node:os')>('os')).availableParallelism();
  return globalThis.navigator?.hardwareConcurrency || 1;
}

/** Resolves when the worker is about to serve. One that fails, or is not ready by `deadline`, is ended. */
export async function spawn(job: WorkerJob, deadline: AbortSignal): Promise<Spawned> {
  if (isNode()) return spawnInNode(job, deadline);
  // The browser logs a missing file and a blob that a CSP forbids, so the likelier way goes first.
  const [first, second] = hasWorkerScript() ? [spawnFromFile, spawnFromBlob] : [spawnFromBlob, spawnFromFile];
  try {
    return await first(job, deadline);
  } catch {
    deadline.throwIfAborted();
    return second(job, deadline);
  }
}

async function spawnFromFile(job: WorkerJob, deadline: AbortSignal): Promise<Spawned> {
  return greet(new Worker(workerScript(), { type: 'module' }), job, deadline);
}

async function spawnFromBlob(job: WorkerJob, deadline: AbortSignal): Promise<Spawned> {
  const source = `onmessage = (event) => (${serve})(event.data, () => postMessage('ready'))`;
  const url = URL.createObjectURL(new Blob([source], { type: 'text/javascript' }));
  try {
    return await greet(new Worker(url), job, deadline);
  } finally {
    URL.revokeObjectURL(url);
  }
}

function greet(worker: Worker, job: WorkerJob, deadline: AbortSignal): Promise<Spawned> {
  return started(worker, deadline, (ready, fail) => {
    worker.onmessage = ready;
    worker.onerror = (event) => {
      event.preventDefault();
      fail(event.message || 'its script was blocked or not found');
    };
    worker.postMessage(job);
  });
}

async function spawnInNode(job: WorkerJob, deadline: AbortSignal): Promise<Spawned> {
  const { Worker } = await importNode<typeof import('node:worker_threads')>('worker_threads');
  const source = `import('node:worker_threads').then(({ workerData, parentPort }) =>
    (${serve})(workerData, () => parentPort.postMessage('ready')))`;
  const worker = new Worker(source, { eval: true, workerData: job, execArgv: [], env: {} });
  await started(worker, deadline, (ready, fail) => worker.once('message', ready).on('error', fail).on('exit', fail));
  worker.unref();
  return worker;
}

async function started(
  worker: Spawned,
  deadline: AbortSignal,
  listen: (ready: (event: unknown) => void, fail: (reason: unknown) => void) => void,
): Promise<Spawned> {
  try {
    await new Promise((resolve, reject) => {
      deadline.throwIfAborted();
      deadline.addEventListener('abort', () => reject(deadline.reason));
      listen(resolve, reject);
    });
    return worker;
  } catch (error) {
    worker.terminate();
    throw error;
  }
}

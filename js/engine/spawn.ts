// Starts one worker, in a browser or in Node.
import { isNode } from './features.js';
import { serve, type WorkerJob } from './serve.js';

export interface Spawned {
  terminate(): unknown;
}

/** Imports a module of Node by a name that bundlers for the web do not follow. */
export const importNode = <T>(name: string): Promise<T> =>
  import(/* webpackIgnore: true */ /* @vite-ignore */ `node:${name}`.toString());

export async function hardwareThreads(): Promise<number> {
  if (isNode()) return (await importNode<typeof import('node:os')>('os')).availableParallelism();
  return navigator.hardwareConcurrency || 1;
}

/** Resolves when the worker is about to serve. One that fails, or is not ready by `deadline`, is ended. */
export async function spawn(job: WorkerJob, deadline: AbortSignal): Promise<Spawned> {
  if (isNode()) return spawnInNode(job, deadline);
  try {
    return await greet(new Worker(new URL('./worker.js', import.meta.url), { type: 'module' }), job, deadline);
  } catch {
    // The script's file is missing from a bundle, or is on another origin.
    deadline.throwIfAborted();
    const source = `onmessage = (event) => (${serve})(event.data, () => postMessage('ready'))`;
    const url = URL.createObjectURL(new Blob([source], { type: 'text/javascript' }));
    return await greet(new Worker(url), job, deadline).finally(() => URL.revokeObjectURL(url));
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
  const source = `const { workerData, parentPort } = require('node:worker_threads');
    (${serve})(workerData, () => parentPort.postMessage('ready'))`;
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
      deadline.addEventListener('abort', () => reject('it did not answer in time'));
      listen(resolve, reject);
    });
    return worker;
  } catch (error) {
    worker.terminate();
    throw error;
  }
}

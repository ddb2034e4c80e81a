// A worker's line to its page.
import { isNode } from '../engine/features.js';
import { importNode } from '../engine/spawn.js';
import { Channel, type Port } from './channel.js';
import type { PageMethods, WorkerMethods } from './protocol.js';

/** In the worker's script, each `#build/` module gets its wasm through this. */
export let page: Channel<PageMethods>;

export async function listen(methods: WorkerMethods): Promise<void> {
  const port = isNode() ? (await importNode<typeof import('node:worker_threads')>('worker_threads')).parentPort : self;
  page = new Channel(port as Port, methods);
  (port as typeof self).addEventListener('message', ({ data }) => page.receive(data));
  (port as Port).postMessage('ready', []);
}

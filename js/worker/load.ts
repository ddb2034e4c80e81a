// Loads a model in a worker of its own, and serves the worker the files and the build that it asks for.
import { importBuild, importOnnxReader } from '../engine/builds.js';
import { UnsupportedError } from '../engine/errors.js';
import { hasWorkerScript, workerScript } from '../engine/files.js';
import { importGpuDriver } from '../gpu/import.js';
import type { Files } from '../model/files.js';
import type { ParseOptions } from '../model/parse.js';
import { Channel } from './channel.js';
import { WorkerModel } from './model.js';
import type { PageMethods, WorkerMethods } from './protocol.js';
import { startWorker } from './start.js';

export async function loadInWorker(files: Files, settings: ParseOptions): Promise<WorkerModel> {
  const { signal, threads, device, precision, memoryLimit, shapes, axisLengths } = settings;
  // Either may be behind a Proxy, which cannot be posted.
  const options = { threads, device, precision, memoryLimit, ...JSON.parse(JSON.stringify({ shapes, axisLengths })) };
  /** Ends the load with the page's own error, which would not survive a trip through the worker. */
  let stop: (reason: unknown) => void;
  const stopped = new Promise<never>((_, reject) => (stop = reject));
  const abort = () => stop(signal!.reason);
  const methods: PageMethods = {
    async build(name) {
      return (await (name === 'gpu' ? (await importGpuDriver()).importGpuBuild() : importBuild(name))).packed;
    },
    onnxReader: async (name) => (await importOnnxReader(name)).packed,
    async file(path, transfer) {
      const file = await (async () => (path === undefined ? files.main : files.external(path)))().catch(stop);
      const parts = (file ?? (await stopped)).parts();
      transfer.push(...parts.chunks);
      return parts;
    },
  };
  let channel: Channel<WorkerMethods>;
  const starting = startWorker({
    receive: (message) => channel.receive(message),
    fail: (reason) => channel.close(new UnsupportedError(`the model's worker has stopped: ${reason}`)),
  });
  const loading = starting.then(async (thread) => {
    channel = new Channel(thread, methods);
    const threadScript = hasWorkerScript() ? workerScript().href : undefined;
    return new WorkerModel(thread, channel, await channel.call('load', { options, threadScript }));
  });
  files.main.catch(stop!);
  signal?.addEventListener('abort', abort);
  try {
    return await Promise.race([stopped, loading]);
  } catch (error) {
    starting.then(
      (thread) => thread.terminate(),
      () => {},
    );
    throw error;
  } finally {
    signal?.removeEventListener('abort', abort);
  }
}

// The worker's side: it holds one model. The build makes this a script that imports nothing.
import { loadOnDevice } from '../device/load.js';
import { useWorkerScript } from '../engine/files.js';
import { ModelFile } from '../model/file.js';
import { keyOf, type Files } from '../model/files.js';
import type { ImageInput, Model, Output } from '../model/types.js';
import { listen, page } from './page.js';
import type { Status, WorkerMethods } from './protocol.js';

let model: Model;

/** The page hands each file over, so it is asked only once. */
function filesOfPage(): Files {
  const ask = async (path?: string) => ModelFile.of(await page.call('file', path));
  const asked = new Map<string, Promise<ModelFile>>();
  const main = ask();
  // The page reports this failure itself.
  main.catch(() => {});
  return {
    main,
    external(path) {
      if (!asked.has(keyOf(path))) asked.set(keyOf(path), ask(path));
      return asked.get(keyOf(path))!;
    },
  };
}

const statusOf = ({ threads, threadsObstacle, memory }: Model): Status => ({ threads, threadsObstacle, memory });

const methods: WorkerMethods = {
  async load({ options, threadScript }) {
    if (threadScript) useWorkerScript(threadScript);
    model = await loadOnDevice(filesOfPage(), options);
    const { inputs, outputs, signatures, device, build } = model;
    return { inputs, outputs, signatures, device, build, ...statusOf(model) };
  },

  async run({ method, inputs, options }, transfer) {
    const running = method === 'run' ? model.run(inputs, options) : model.profile(inputs, options);
    for (const input of inputs) ((input as ImageInput).image as Partial<ImageBitmap> | undefined)?.close?.();
    const results = await running;
    if (method === 'run') for (const { data } of results as Output[]) transfer.push(data.buffer);
    return { results, status: statusOf(model) };
  },

  reset: () => model.reset(),
};

void listen(methods);

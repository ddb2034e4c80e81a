// Loads a visitor's model, and runs it on noise.
import { loadModel, type Model } from 'whippet-ml/lite';
import { lap, noise, withBatch } from '../../bench/page/contestant.js';
import type { Device } from '../device.js';
import { expose, reportProgress } from '../rpc.js';

const MEMORY_LIMIT = 2 ** 31;
const PROFILES = 5;
const PREVIEW_LENGTH = 4;

let model: Model;

const api = {
  async load(source: File | string, device: Device) {
    model = await loadModel(source, {
      device,
      memoryLimit: MEMORY_LIMIT,
      onProgress: ({ loaded, total }) => total && reportProgress(loaded / total),
    });
    return { inputs: model.inputs, outputs: model.outputs };
  },

  async run() {
    const inputs = model.inputs.map((input) => {
      const shape = withBatch(input.shape, 1);
      return { data: noise(input.dtype, shape), shape };
    });
    const previews = (await model.run(inputs)).map(({ data }) => ({
      first: [...data.subarray(0, PREVIEW_LENGTH)].map(Number),
      length: data.length,
    }));
    const contestant = { run: () => model.run(inputs) };
    await lap(contestant, 150);
    const ms = await lap(contestant, 150);
    const operators = new Map<string, { ms: number; count: number }>();
    for (let pass = 0; pass < PROFILES && model.device === 'cpu'; pass++) {
      for (const step of await model.profile(inputs)) {
        const sum = operators.get(step.op) ?? { ms: 0, count: 0 };
        operators.set(step.op, { ms: sum.ms + step.ms / PROFILES, count: sum.count + (pass === 0 ? 1 : 0) });
      }
    }
    return { ms, previews, operators, device: model.device, threads: model.threads, memory: model.memory };
  },
};

export type Inspector = typeof api;
expose(api);

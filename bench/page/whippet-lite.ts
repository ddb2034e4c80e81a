import { loadModel } from 'whippet-ml/lite';
import { noise, withBatch, type Enter } from './contestant.js';

export const enter: Enter = async ({ model: url, threads, device, batch }) => {
  const model = await loadModel(url, { threads, device });
  const inputs = model.inputs.map((input) => {
    const shape = withBatch(input.shape, batch);
    return { data: noise(input.dtype, shape), shape };
  });
  return { run: () => model.run(inputs), profile: () => model.profile(inputs), threads: model.threads };
};

import { loadAndCompile, loadLiteRt, Tensor } from '@litertjs/core';
import { noise, withBatch, type Enter } from './contestant.js';

export const enter: Enter = async ({ model: url, threads, device, binaries }) => {
  // Without these, its workers look for their files beside the page, and never start.
  const Module = {
    locateFile: (file: string) => binaries + file,
    mainScriptUrlOrBlob: `${binaries}litert_wasm_threaded_internal.js`,
  };
  Object.assign(globalThis, { Module });
  const [file] = await Promise.all([
    fetch(url).then((response) => response.arrayBuffer()),
    loadLiteRt(binaries, { threads: threads > 1 }),
  ]);
  const model = await loadAndCompile(new Uint8Array(file), {
    accelerator: device === 'cpu' ? 'wasm' : 'webgpu',
    cpuOptions: { numThreads: threads },
  });
  const inputs = model.getInputDetails().map((input) => {
    const shape = withBatch(input.shape, 1);
    return { data: noise(input.dtype, shape) as Float32Array<ArrayBuffer>, shape };
  });
  const names = model.getOutputDetails().map((output) => output.name);
  async function run() {
    const tensors = inputs.map(({ data, shape }) => new Tensor(data, shape));
    const outputs = await model.run(tensors);
    const data = await Promise.all(outputs.map((output) => output.data()));
    for (const tensor of [...tensors, ...outputs]) tensor.delete();
    return names.map((name, index) => ({ name, data: data[index]! }));
  }
  return { run, threads };
};

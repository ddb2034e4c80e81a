// A graph model or a single operation, on whichever backend has been imported.
import { loadGraphModel, type GraphModel } from '@tensorflow/tfjs-converter';
import * as tf from '@tensorflow/tfjs-core';
import { noise, withBatch, type Contestant, type Entry } from './contestant.js';
import { isOperation, repeatOperation } from './operations.js';

interface Backend {
  setThreadsCount(threads: number): void;
  getThreadsCount(): number;
}

export async function enterWith(backend: Backend, { model, threads, batch }: Entry): Promise<Contestant> {
  backend.setThreadsCount(threads);
  if (!(await tf.setBackend('wasm'))) throw new Error('the backend did not start');
  const contestant = isOperation(model) ? repeatOperation(model) : runGraph(await loadGraphModel(model), batch);
  return { ...contestant, threads: backend.getThreadsCount() };
}

function runGraph(model: GraphModel, batch: number): Contestant {
  const inputs = model.inputs.map((input) => {
    const shape = withBatch(input.shape!, batch);
    return { data: noise(input.dtype, shape) as Float32Array, shape, dtype: input.dtype };
  });
  function run() {
    const tensors = inputs.map(({ data, shape, dtype }) => tf.tensor(data, shape, dtype));
    const outputs = [model.execute(tensors)].flat();
    const results = outputs.map((output, index) => ({ name: String(index), data: output.dataSync() }));
    tf.dispose([tensors, outputs]);
    return results;
  }
  const kernels = async () => (await tf.profile(() => void run())).kernels;
  return {
    run,
    profile: async () =>
      (await kernels()).map(({ name, inputShapes, kernelTimeMs }) => ({
        op: name,
        name: inputShapes.map((shape) => shape?.join('x')).join(' '),
        ms: Number(kernelTimeMs),
      })),
    countMacs: async () => (await kernels()).reduce((sum, kernel) => sum + macs(kernel), 0),
  };
}

function macs(kernel: { name: string; inputShapes: number[][]; outputShapes: number[][] }): number {
  const size = tf.util.sizeFromShape;
  const [input = [], weights = []] = kernel.inputShapes;
  const [output = []] = kernel.outputShapes;
  if (kernel.name.includes('DepthwiseConv')) return size(output) * size(weights.slice(0, 2));
  if (kernel.name === 'Conv2DBackpropInput') return size(input) * size(weights.slice(0, 3));
  if (kernel.name.endsWith('Conv2D')) return size(output) * size(weights.slice(0, 3));
  return kernel.name.endsWith('MatMul') ? size(input) * output.at(-1)! : 0;
}

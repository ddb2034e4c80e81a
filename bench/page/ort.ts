// What the contestants with ONNX Runtime's API share. The page's import map decides which runtime has that name.
import { env, InferenceSession, Tensor } from 'onnxruntime-web';
import { noise, type Entry, type Output } from './contestant.js';

export type Feeds = Record<string, Tensor>;

export function configure({ threads, binaries }: Entry): void {
  env.wasm.numThreads = threads;
  env.wasm.wasmPaths = binaries;
}

export function openSession(entry: Entry): Promise<InferenceSession> {
  configure(entry);
  const externalData = entry.hasExternalData ? [`${entry.model}_data`] : [];
  return InferenceSession.create(entry.model, {
    executionProviders: [entry.device === 'cpu' ? 'wasm' : 'webgpu'],
    externalData: externalData.map((url) => ({ path: url.split('/').at(-1)!, data: url })),
    logSeverityLevel: 3,
  });
}

export function integers(shape: number[], fill: number): Tensor {
  const count = shape.reduce((product, size) => product * size, 1);
  return new Tensor('int64', new BigInt64Array(count).fill(BigInt(fill)), shape);
}

export const noiseTensor = (type: string, shape: number[]): Tensor => new Tensor(noise(type, shape), shape);

/** A vocabulary starts with tokens that no text has. */
const FIRST_WORD = 2000n;

export const tokens = (length: number): Tensor =>
  new Tensor(
    (noise('int64', [length]) as BigInt64Array).map((id) => FIRST_WORD + id),
    [1, length],
  );

export const sentence = (length: number): Feeds => ({
  input_ids: tokens(length),
  attention_mask: integers([1, length], 1),
  token_type_ids: integers([1, length], 0),
});

export const outputsOf = (results: Feeds): Output[] =>
  Object.entries(results).map(([name, { data }]) => ({ name, data: data as Float32Array }));

/** ONNX Runtime's API has no profile, so this loads the model again with whippet-ml/lite. */
export function profiler({ model: url, threads, device }: Entry) {
  let model: Promise<import('whippet-ml/lite').Model> | undefined;
  return async (feeds: Feeds) => {
    model ??= import('whippet-ml/lite').then(({ loadModel }) => loadModel(url, { threads, device }));
    const inputs = Object.entries(feeds).map(([name, { data, dims }]) => [name, { data, shape: dims }]);
    return (await model).profile(Object.fromEntries(inputs));
  };
}

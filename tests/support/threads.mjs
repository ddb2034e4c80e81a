// Work for the pool, which runs in Node and in a page alike.
import * as tf from '@tensorflow/tfjs-core';
import { getThreadsCount, setThreadsCount } from 'whippet-ml';
import { createCore } from 'whippet-ml/core';
import { loadModel } from 'whippet-ml/lite';

const wave = (length) => new Float32Array(length).map((_, at) => Math.sin(at / 7) * Math.cos(at / 1001));
const countOf = (shape) => shape.reduce((count, dim) => count * dim, 1);

/** A hash of every bit. */
function digest(arrays) {
  let hash = 0x811c9dc5;
  for (const { buffer } of arrays) for (const byte of new Uint8Array(buffer)) hash = Math.imul(hash ^ byte, 0x01000193);
  return hash;
}

/** Each of these gives a task: its threads, a function that gives a digest of its outputs, and `dispose`. */
export async function modelTask(source, threads) {
  const model = await loadModel(source, { threads });
  const inputs = model.inputs.map(({ dtype, shape: declared }) => {
    const shape = declared.map((dim) => (dim < 0 ? 2 : dim));
    const Typed = globalThis[`${dtype[0].toUpperCase()}${dtype.slice(1)}Array`];
    return { data: Typed.from(wave(countOf(shape)), (value) => (dtype === 'float32' ? value : 100 * value)), shape };
  });
  const run = async () => (model.reset(), digest((await model.run(inputs)).map(({ data }) => data)));
  return { threads: model.threads, run, dispose: () => model.dispose() };
}

const IMAGE = [2, 37, 45, 24];
const KERNELS = [
  ['Conv2D', [IMAGE, [3, 3, 24, 21]], { strides: 2, pad: 'same' }],
  ['DepthwiseConv2dNative', [IMAGE, [5, 5, 24, 1]], { strides: 1, pad: 'same' }],
  ['Conv2DBackpropInput', [IMAGE, [3, 3, 5, 24]], { inputShape: [2, 74, 90, 5], strides: 2, pad: 'same' }],
  [
    'BatchMatMul',
    [
      [3, 700],
      [700, 301],
    ],
  ],
  ['AvgPool', [IMAGE], { filterSize: 3, strides: 1, pad: 'same' }],
  ['ResizeBilinear', [IMAGE], { size: [50, 31] }],
  ['Transpose', [IMAGE], { perm: [3, 1, 0, 2] }],
  ['Multiply', [IMAGE, [45, 1]]],
  ['Tanh', [IMAGE]],
  ['Softmax', [IMAGE], { dim: -1 }],
  ['Cumsum', [IMAGE], { axis: 2 }],
  ...[[0, 1, 2, 3], [1, 2], [3]].map((axis) => ['Sum', [IMAGE], { axis }]),
];

export async function kernelsTask(threads) {
  const core = await createCore({ threads });
  const values = wave(700 * 301);
  const apply = ([name, shapes, attrs]) => {
    const inputs = shapes.map(
      (shape, id) => (core.register_tensor(id, values.subarray(0, countOf(shape))), { id, shape }),
    );
    core.kernel(name, inputs, [9], attrs);
    return core.read(9);
  };
  return { threads: core.threads, run: async () => digest(KERNELS.map(apply)), dispose: () => core.dispose() };
}

/** Its work is recorded before it yields, and runs after. */
async function backendTask(threads) {
  tf.env().set('PROD', true);
  setThreadsCount(threads);
  await tf.setBackend('wasm');
  const [x, filter] = [IMAGE, [3, 3, 24, 24]].map((shape) => tf.tensor(wave(countOf(shape)), shape));
  const run = async () => {
    const y = tf.tidy(() => tf.softmax(tf.add(x, tf.relu(tf.conv2d(x, filter, 1, 'same')))));
    await Promise.resolve();
    return digest([await y.data().finally(() => y.dispose())]);
  };
  return { threads: getThreadsCount(), run, dispose: () => tf.dispose([x, filter]) };
}

/** Makes a task for each number of threads. Gives their threads, and the distinct digests of three runs of each. */
export async function onEach(counts, makeTask) {
  const [threads, digests] = [[], new Set()];
  for (const count of counts) {
    const task = await makeTask(count);
    threads.push(task.threads);
    for (let round = 0; round < 3; round++) digests.add(await task.run());
    task.dispose();
  }
  return { threads, results: digests.size };
}

/** Gives the digest of each task alone, and its distinct digests when all take turns, while memory comes and goes. */
export async function interleaved(sources) {
  const makers = [
    () => backendTask(3),
    () => kernelsTask(5),
    ...sources.map((source, at) => () => modelTask(source, [2, 7, 1][at % 3])),
  ];
  const alone = [];
  for (const make of makers) {
    const task = await make();
    alone.push([await task.run()]);
    task.dispose();
  }
  const tasks = await Promise.all(makers.map((make) => make()));
  const together = await Promise.all(
    tasks.map(async (task, at) => {
      const digests = new Set();
      for (let round = 0; round < 6; round++) {
        digests.add(await task.run());
        if (at === 0) tf.fill([(round + 1) << 21], NaN).dataSync();
      }
      task.dispose();
      return [...digests];
    }),
  );
  return { alone, together };
}

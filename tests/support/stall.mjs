// A worker that is paused in the middle of a job, as the engine's thread sees it. It runs in Node and in a page alike.
import * as tf from '@tensorflow/tfjs-core';
import { getThreadsObstacle, setThreadsCount } from 'whippet-ml';
import { createCore } from 'whippet-ml/core';
import { loadModel } from 'whippet-ml/lite';

export const LENGTH = 1 << 20;
const BASES = Float32Array.from({ length: LENGTH }, (_, at) => 1 + (at % 1000) / 1000);
const EXPONENTS = BASES.toReversed();

/** Each gives a function that raises the bases to the exponents on two threads, and one that says why there are fewer. */
const ENTRIES = {
  async core() {
    const core = await createCore({ threads: 2 });
    core.register_tensor(0, BASES);
    core.register_tensor(1, EXPONENTS);
    return { power: () => (core.kernel('Pow', [0, 1], [2]), core.read(2)), obstacle: () => core.threadsObstacle };
  },
  async tfjs() {
    tf.env().set('PROD', true);
    setThreadsCount(2);
    await tf.setBackend('wasm');
    function power() {
      // Not the values: `tidy` searches what it returns for tensors, and would leave the worker idle meanwhile.
      const result = tf.tidy(() => tf.pow(tf.pow(BASES, EXPONENTS), 1.5));
      const values = result.dataSync();
      result.dispose();
      return values;
    }
    return { power, obstacle: getThreadsObstacle };
  },
  async lite(file) {
    const model = await loadModel(Uint8Array.from(file), { threads: 2 });
    return { power: async () => (await model.run([BASES, EXPONENTS]))[0].data, obstacle: () => model.threadsObstacle };
  },
};

let entry;
let expected;
let later;
const LATER_TENSORS = 12;

const isExpected = (values) => values.length === LENGTH && values.every((value, at) => value === expected[at]);

export async function start(name, file) {
  // A fast clock shortens the wait for the worker.
  const now = performance.now.bind(performance);
  performance.now = () => 10 * now();
  entry = await ENTRIES[name](file);
  expected = await entry.power();
}

/** Keeps the worker busy for a second, or until it is given up. */
export async function work() {
  let last;
  for (const end = Date.now() + 1000; !entry.obstacle() && (!last || Date.now() < end);) last = await entry.power();
  return { isRight: isExpected(last), obstacle: entry.obstacle() };
}

/** Takes whatever memory the call has freed. */
export async function makeTensors() {
  later = await createCore({ threads: 1 });
  for (let id = 0; id < LATER_TENSORS; id++) later.register_tensor(id, new Float32Array(LENGTH >> (id >> 2)).fill(-7));
}

export async function inspect() {
  let changed = 0;
  for (let id = 0; id < LATER_TENSORS; id++) changed += later.read(id).filter((value) => value !== -7).length;
  return { changed, isRight: isExpected(await entry.power()) };
}

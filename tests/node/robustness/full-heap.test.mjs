// Fills the real heap, all 4 GiB of it. The tests run in order, and share that state.
import tf from '@tensorflow/tfjs-core';
import assert from 'node:assert/strict';
import { test } from 'node:test';
import 'whippet-ml';
import { createCore } from 'whippet-ml/core';
import { loadModel } from 'whippet-ml/lite';
import { F32, graph, input, node } from '../../support/cases/define.mjs';
import { heap } from '../../support/heap.mjs';
import { writeModel } from '../../support/model.mjs';

const MIB = 2 ** 20;
const OUT_OF_MEMORY = { name: 'OutOfMemoryError', code: 'OUT_OF_MEMORY', message: /out of memory/ };

tf.env().set('PROD', true);
await tf.setBackend('wasm');
const core = await createCore();
const early = tf.tensor([1, 2, 3]);
const live = heap.live();
const large = [];

/** Calls `make` until it throws, which must be for lack of memory. */
const exhaust = (make) =>
  assert.throws(() => {
    for (;;) make();
  }, OUT_OF_MEMORY);

const ends = (x) => tf.tidy(() => [0, x.size - 1].map((at) => tf.slice(x, at, 1).dataSync()[0]));

test('the eighth tensor of 512 MiB is refused, and the others are whole', () => {
  exhaust(() => large.push(tf.fill([128 * MIB], large.length + 1)));
  assert.equal(large.length, 7);
  assert.deepEqual(early.arraySync(), [1, 2, 3]);
  large.forEach((x, index) => assert.deepEqual(ends(x), [index + 1, index + 1]));
});

test('values go in and out above 2 GiB, and kernels and workers reach them', async () => {
  // Too large for any gap below the seven.
  const values = Float32Array.from({ length: 4 * MIB }, (_, at) => at % 1000);
  const high = await createCore({ threads: 2 });
  high.register_tensor(0, values);
  high.kernel('Neg', [0], [1]);
  assert.ok(heap.size() > 3584 * MIB);
  assert.ok(high.read(1).every((value, at) => value === -values[at]));
  high.dispose();
});

test('the smallest allocations fail with the error too, and reading and freeing still work', () => {
  let ids = 0;
  for (let length = 32 * MIB; length >= 1; length /= 32) {
    const values = new Float32Array(length).fill(7, -1);
    exhaust(() => (core.register_tensor(ids, values), ids++));
  }
  assert.ok(heap.size() > 4090 * MIB);
  for (let round = 0; round < 1000; round++) {
    exhaust(() => (core.kernel('Neg', [ids - 1], [ids]), ids++));
    assert.throws(() => tf.tidy(() => tf.sum(tf.tile(early, [MIB])).dataSync()), OUT_OF_MEMORY);
  }
  assert.equal(core.num_tensors(), ids);
  assert.equal(core.read(0).at(-1), 7);
  assert.deepEqual(early.arraySync(), [1, 2, 3]);
});

test('work goes on once a tensor is freed', () => {
  large.splice(3, 1)[0].dispose();
  assert.deepEqual(
    tf.tidy(() => ends(tf.fill([100 * MIB], 9))),
    [9, 9],
  );
  assert.deepEqual(
    large.map((x) => ends(x)[1]),
    [1, 2, 3, 5, 6, 7],
  );
  tf.dispose(large);
  core.dispose();
  assert.ok(heap.live() < live + MIB);
});

test('a disposed input that only recorded work holds makes way for a new tensor', () => {
  const tensors = [];
  exhaust(() => tensors.push(tf.fill([32 * MIB], 1)));
  const corner = tf.slice(tensors[0], 0, 8192);
  tensors[0].dispose();
  tensors[0] = tf.fill([32 * MIB], 2);
  assert.deepEqual(
    [ends(corner), ends(tensors[0])],
    [
      [1, 1],
      [2, 2],
    ],
  );
  tf.dispose([corner, tensors]);
});

test('a model that needs more than the address space runs out of memory, and passes no limit of its own', async () => {
  const nodes = [0, 1, 2].map(() => node('NEG', [input(F32, [360 * MIB])], F32));
  await assert.rejects(loadModel(writeModel(graph(nodes))), OUT_OF_MEMORY);
});

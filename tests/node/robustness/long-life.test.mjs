// The heap stays flat, however long a page lives.
import tf from '@tensorflow/tfjs-core';
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { heap } from '../../support/heap.mjs';
import 'whippet-ml';
import { createCore } from 'whippet-ml/core';
import { loadModel } from 'whippet-ml/lite';
import { MODEL } from '../../support/app.mjs';
import { F32, build, constant, graph, input, node, tensor } from '../../support/cases/define.mjs';
import { cases } from '../../support/cases/index.mjs';

tf.env().set('PROD', true);
await tf.setBackend('wasm');

/** Runs `step` that many times. After the first tenth, neither what is in use nor linear memory may have grown. */
async function assertFlat(times, step) {
  const repeat = async (from, to) => {
    for (let round = from; round < to; round++) await step(round);
    return { live: heap.live(), size: heap.size() };
  };
  const warm = await repeat(0, times / 10);
  assert.deepEqual(await repeat(times / 10, times), warm);
}

const ramp = (length, phase) => new Float32Array(length).map((_, at) => ((at + phase) % 7) - 3);

test('100,000 TF.js operations with fresh weights', async () => {
  const [small, large] = [4, 16].map((size) => tf.tensor(ramp(size * size * 8, 0), [1, size, size, 8]));
  const before = [tf.memory().numTensors, tf.backend().numDataIds()];
  await assertFlat(20_000, (round) =>
    tf.tidy(() => {
      const weight = (...shape) => tf.tensor(ramp(tf.util.sizeFromShape(shape), round), shape);
      // Work on the large image is deferred, and every other result of that is dropped unread.
      let x = tf.conv2d(round % 4 < 2 ? small : large, weight(1, 1, 8, 8), 1, 'same');
      x = tf.prelu(tf.depthwiseConv2d(x, weight(3, 3, 8, 1), 2, 'same'), weight(8));
      x = tf.conv2dTranspose(x, weight(1, 1, 8, 8), x.shape, 1, 'same');
      x = tf.matMul(x, weight(8, 4));
      if (round % 2) x.dataSync();
    }),
  );
  assert.deepEqual([tf.memory().numTensors, tf.backend().numDataIds()], before);
});

test('weights that are overwritten or disposed leave no operators', async () => {
  const core = await createCore();
  await assertFlat(10_000, (round) => {
    for (const id of [0, 1 + round]) core.register_tensor(id, ramp(16, round));
    core.kernel(
      'BatchMatMul',
      [0, 1 + round].map((id) => ({ id, shape: [4, 4] })),
      [0],
    );
    assert.equal(core.num_operators(), 1);
    core.dispose_data(1 + round);
  });
  core.dispose_data(0);
  assert.deepEqual([core.num_tensors(), core.num_operators()], [0, 0]);
  core.dispose();
});

test('10,000 runs allocate nothing', async () => {
  for (const pattern of [/^CONV_2D/, /^WHILE around an IF/]) {
    const { bytes, inputs } = cases.find(({ name }) => pattern.test(name));
    const model = await loadModel(bytes);
    const expected = await model.run(inputs);
    const allocations = heap.allocations();
    await assertFlat(10_000, () => model.run(inputs));
    assert.equal(heap.allocations(), allocations);
    assert.deepEqual(await model.run(inputs), expected);
    model.dispose();
  }
});

test('10,000 runs with more shapes than plans are kept for, and with errors', async () => {
  const dense = node('FULLY_CONNECTED', [input(F32, [-1, 8], [1]), constant(F32, [8, 8]), null], tensor(F32, [1, 8]));
  const gather = node('GATHER', [dense.outputs[0], input('int32', [1])], F32);
  const model = await loadModel(build({ name: 'shapes', graph: graph([dense, gather]) }).bytes);
  await assertFlat(10_000, (round) => {
    const rows = 1 + (round % 50);
    const running = model.run([new Float32Array(8 * rows), Int32Array.of(10)]);
    return rows > 10 ? running : assert.rejects(running, { code: 'INVALID_INPUT' });
  });
  model.dispose();
});

test('200 cycles of load, run and dispose', async () => {
  const [bytes, image, live] = [fs.readFileSync(MODEL), ramp(128 * 128 * 3, 0), heap.live()];
  await assertFlat(200, async () => {
    const model = await loadModel(bytes);
    await model.run([image]);
    model.dispose();
  });
  assert.equal(heap.live(), live);
});

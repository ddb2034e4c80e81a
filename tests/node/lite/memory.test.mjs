// What a model holds, and that a repeated run allocates nothing.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import v8 from 'node:v8';
import vm from 'node:vm';
import { heap } from '../../support/heap.mjs';
import { F32, graph, input, node, tensor } from '../../support/cases/define.mjs';
import { cases } from '../../support/cases/index.mjs';
import { noise } from '../../support/golden.mjs';
import { load } from '../../support/lite.mjs';
import { writeModel } from '../../support/model.mjs';
import { models } from '../../support/models.mjs';

v8.setFlagsFromString('--expose-gc');
const collect = vm.runInNewContext('gc');

async function allocationsOfRepeat(model, inputs) {
  await model.run(inputs);
  const before = heap.allocations();
  await model.run(inputs);
  return heap.allocations() - before;
}

test('a repeated run of any operator allocates nothing', async (t) => {
  const allocating = [];
  for (const { name, bytes, inputs } of cases) {
    if (await allocationsOfRepeat(await load(t, bytes), inputs)) allocating.push(name);
  }
  // Shapes change within each run of this one.
  assert.deepEqual(allocating, ['WHILE whose value grows']);
});

test('a repeated run of a whole model allocates nothing', async (t) => {
  for (const name of ['selfie_segmentation', 'efficientnet_int8', 'transformer_dynrange', 'gru_f32', 'unet_int16x8']) {
    const model = await load(t, models[name]());
    const inputs = model.inputs.map(({ dtype, shape }) =>
      noise({ dtype, shape: shape.map((dim) => (dim < 0 ? 4 : dim)) }, 0),
    );
    assert.equal(await allocationsOfRepeat(model, inputs), 0, name);
  }
});

test('a model holds its packed weights and its live tensors, and not its file', async (t) => {
  const [layers, rows, width] = [16, 256, 512];
  const [weights, activation] = [4 * layers * width * width, 4 * rows * width];
  const file = () => {
    const nodes = [];
    for (let x = input(F32, [rows, width]); nodes.length < layers; [x] = nodes.at(-1).outputs) {
      nodes.push(
        node('FULLY_CONNECTED', [x, tensor(F32, [width, width], { data: new Float32Array(width * width) })], F32),
      );
    }
    return writeModel(graph(nodes));
  };
  const outside = async () => {
    // Buffers are freed a little after the collection.
    for (let round = 0; round < 3; round++) await setTimeout(10, collect());
    return process.memoryUsage().arrayBuffers;
  };
  const [live, size, buffers] = [heap.live(), heap.size(), await outside()];
  const model = await load(t, file(), { threads: 1 });
  await model.run([new Float32Array(rows * width)]);
  // The input, the output, two tensors between, and scratch.
  const most = weights + 6 * activation;
  assert.ok(model.memory > weights && model.memory < most, `${model.memory} bytes`);
  assert.ok(heap.live() - live < most && heap.size() - size < 1.15 * most);
  assert.ok((await outside()) - buffers < weights / 4);
});

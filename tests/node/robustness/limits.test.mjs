// Each limit of docs/robustness.md, and small files that ask for too much. Without the limits, most would never end.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { heap } from '../../support/heap.mjs';
import { loadModel } from 'whippet-ml/lite';
import { F32, build, graph, input, ints, node, one, tensor } from '../../support/cases/define.mjs';
import { flatbuffer, int, table } from '../../support/flatbuffer.mjs';
import { writeModel } from '../../support/model.mjs';

const MIB = 2 ** 20;
const exceeds = (message) => ({ name: 'LimitExceededError', code: 'LIMIT_EXCEEDED', message });
const built = (...nodes) => build({ name: 'limits', graph: graph(nodes) });

async function run({ bytes, inputs }, options) {
  const model = await loadModel(bytes, options);
  try {
    return await model.run(inputs);
  } finally {
    model.dispose();
  }
}

await run(built(node('NEG', [input(F32, [1])], F32)));

async function assertRefused(model, message, options) {
  const live = heap.live();
  await assert.rejects(run(model, options), exceeds(message));
  assert.equal(heap.live(), live);
}

/** A node that fills a shape with the model's input, and the nodes that `next` makes of its output. */
function filled(shape, next = () => []) {
  const fill = node('FILL', [ints(...shape), input(F32, [], [1])], tensor(F32, shape.length > 12 ? [] : [1]));
  return [fill, ...next(fill.outputs[0])];
}

function chain(x, length, step) {
  return Array.from({ length }, () => {
    const nodes = [step(x)].flat();
    [x] = nodes.at(-1).outputs;
    return nodes;
  }).flat();
}

const negations = (length) => (x) => chain(x, length, (from) => node('NEG', [from], F32));

/** A subgraph of one float tensor. */
function subgraph(make) {
  const x = tensor(F32);
  return graph(make(x), { inputs: [x] });
}

const call = (x, decomposition) => node('STABLEHLO_COMPOSITE', [x], F32, { name: 'test.call', decomposition });

/** `depth` levels of subgraphs, each of which calls the next `times` in a row. */
function nested(x, depth, times, caller) {
  let inner = subgraph(negations(1));
  for (let level = 1; level < depth; level++) {
    const callee = inner;
    inner = subgraph((from) => chain(from, times, (value) => caller(value, callee)));
  }
  return { bytes: writeModel(graph([caller(x, inner)].flat())), inputs: [Float32Array.of(1)] };
}

/** A loop whose condition always holds. */
function endless(x, step) {
  const cond = subgraph((value) => [node('SHAPE', [value], 'int32'), node('LOGICAL_NOT', [one('bool', 0)], 'bool')]);
  return node('WHILE', [x], F32, { cond, body: subgraph(step) });
}

test('rank', async () => {
  const [{ shape }] = await run(built(...filled(Array(12).fill(1))));
  assert.equal(shape.length, 12);
  await assertRefused(built(...filled(Array(13).fill(1))), /rank 13 is above the limit of 12/);
});

test('a huge tensor, whose size may wrap around 32 bits', async () => {
  for (const shape of [
    [65_536, 65_536],
    [65_536, 65_537],
    [2 ** 30],
    [2 ** 29],
    [2 ** 30, 2 ** 30, 16],
    [0, 2 ** 30, 4],
  ]) {
    await assertRefused(built(...filled(shape)), /limit/);
    const bytes = writeModel(graph([node('NEG', [input(F32, shape)], F32)]));
    await assertRefused({ bytes }, /limit/);
  }
});

test('a vast window', async () => {
  const window = (size) => ({ padding: 'SAME', stride_w: 1, stride_h: 1, filter_width: size, filter_height: size });
  const pooled = (size) => built(...filled([1, 2048, 2048, 1], (x) => [node('MAX_POOL_2D', [x], F32, window(size))]));
  await assertRefused(pooled(100_000), /steps of work/);
  await assertRefused(pooled(2 ** 31 - 1), /reaches too far/);
  const options = { padding: 'SAME', stride_w: 1, stride_h: 1 };
  const withItself = (x) => [node('CONV_2D', [x, x, null], F32, options)];
  await assertRefused(built(...filled([1, 2048, 2048, 1], withItself)), /steps of work/);
});

test('a loop without end, be its body small or large, or planned anew on each trip', async () => {
  await assertRefused(built(endless(input(F32, [1]), negations(1))), /loops/);
  await assertRefused(built(...filled([1000, 1000], (x) => [endless(x, negations(3))])), /loops/);
  const grows = (x) => [node('CONCATENATION', [x, ...Array(200).fill(tensor(F32, [1], { data: [1] }))], F32)];
  await assertRefused(built(endless(input(F32, [1]), grows)), /loops/);
});

test('subgraphs that nest too deep, or call themselves', async () => {
  assert.deepEqual([...(await run(nested(input(F32, [1]), 16, 1, call)))[0].data], [-1]);
  await assertRefused(nested(input(F32, [1]), 17, 1, call), /deeper than the limit of 16/);
  const itself = subgraph((x) => [call(x)]);
  itself.nodes[0].options.decomposition = itself;
  await assertRefused({ bytes: writeModel(graph([call(input(F32, [1]), itself)])) }, /call themselves/);
});

test('calls that multiply at each level, inlined or not', async () => {
  await assertRefused(nested(input(F32, [1]), 16, 8, call), /limit of 100000 nodes/);
  const branch = (x, callee) => {
    const cast = node('CAST', [x], 'bool');
    return [cast, node('IF', [cast.outputs[0], x], F32, { then_graph: callee, else_graph: callee })];
  };
  await assertRefused(nested(input(F32, [1]), 16, 8, branch), /loops/);
});

/** A file whose one subgraph lists the same tensor and the same node many times. */
function sharing({ tensors = 1, nodes = 0, name = '' }) {
  const shared = table(undefined, undefined, undefined, name);
  const main = table(Array(tensors).fill(shared), undefined, undefined, Array(nodes).fill(table()));
  return { bytes: flatbuffer(table(int(3), [], [main]), 'TFL3') };
}

test('nodes, tensors, and data that is referred to again and again', async () => {
  await assertRefused(sharing({ nodes: 100_001 }), /limit of 100000 nodes/);
  await assertRefused(sharing({ tensors: 400_001 }), /400000 tensors/);
  await assertRefused(sharing({ tensors: 10_000, name: 'x'.repeat(50_000) }), /same data so often/);
});

test('memoryLimit covers tensors and scratch, to the byte', async () => {
  const model = built(...filled([1, 300, 300, 4], (x) => [node('RESIZE_BILINEAR', [x, ints(500, 500)], F32)]));
  const free = await loadModel(model.bytes);
  const needed = free.memory;
  free.dispose();
  assert.ok(needed > 16 * (300 ** 2 + 500 ** 2));
  await run(model, { memoryLimit: needed + 64 });
  await assertRefused(model, /memory limit/, { memoryLimit: needed - 1 });
});

test('memoryLimit covers sparse constants, once they are expanded', async () => {
  const levels = [1, [Int32Array.of(0, 1), Int32Array.of(5)]];
  const sparse = tensor(F32, [1, 4 * MIB], { data: [7], sparsity: { order: [0, 1], levels } });
  const model = built(node('DENSIFY', [sparse], F32));
  assert.equal((await run(model, { memoryLimit: 17 * MIB }))[0].data[5], 7);
  await assertRefused(model, /memory limit/, { memoryLimit: 15 * MIB });
});

test('memoryLimit covers plans', async () => {
  const model = nested(input(F32, [1]), 5, 10, call);
  await assertRefused(model, /memory limit/, { memoryLimit: MIB });
  const [live, loaded] = [heap.live(), await loadModel(model.bytes)];
  assert.ok(heap.live() - live > 2 * MIB && heap.live() - live < loaded.memory + 1.1 * MIB);
  loaded.dispose();
});

test('memoryLimit bounds the work', async () => {
  const squarings = (x) => chain(x, 200, (from) => node('BATCH_MATMUL', [from, from], F32));
  await assertRefused(built(...filled([400, 400], squarings)), /for each byte of the memory limit/, {
    memoryLimit: 4 * MIB,
  });
});

test('a model goes on after an input that passes memoryLimit', async () => {
  const model = await loadModel(writeModel(graph([node('NEG', [input(F32, [-1])], F32)])), { memoryLimit: MIB });
  for (const length of [MIB, MIB / 6]) {
    await assert.rejects(model.run([new Float32Array(length)]), exceeds(/memory limit/));
    assert.ok(model.memory <= MIB);
    assert.deepEqual((await model.run([Float32Array.of(1, 2)]))[0].data, Float32Array.of(-1, -2));
  }
  model.dispose();
});

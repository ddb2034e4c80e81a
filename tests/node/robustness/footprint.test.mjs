// The heap stays in proportion to the live tensors. It never shrinks, so each case has a process of its own.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { root } from '../../../scripts/toolchain.mjs';

/** Runs `work(tf, heap, ...args)` on a fresh backend. Gives its result, and the size of the heap in MiB. */
async function measure(work, ...args) {
  const script = `import tf from '@tensorflow/tfjs-core';
    import { heap } from './tests/support/heap.mjs';
    import 'whippet-ml';
    tf.env().set('PROD', true);
    await tf.setBackend('wasm');
    const result = (${work})(tf, heap, ...${JSON.stringify(args)});
    console.log(JSON.stringify({ result, size: heap.size() / 2 ** 20 }));`;
  const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', script], { cwd: root });
  return JSON.parse(stdout);
}

/** Fifty calls of a long chain, which starts from `call` times the ones. Gives each result, and the last one's allocations. */
function longChains(tf, heap, kind) {
  const ones = tf.ones([8192]);
  const first = {
    fixed: () => tf.mul(ones, 49),
    scalar: (call) => tf.mul(ones, call),
    attribute: (call) => tf.clipByValue(tf.mul(ones, 100), -1, call),
    shape: (call) => tf.mul(tf.ones([8192 + call]), call),
  }[kind];
  const values = [];
  let allocations;
  for (let call = 0; call < 50; call++) {
    const last = tf.tidy(() => {
      let chain = first(call);
      const step = kind === 'shape' ? tf.onesLike(chain) : ones;
      for (let link = 0; link < 1000; link++) chain = tf.add(tf.mul(chain, -1), step);
      return chain;
    });
    allocations = heap.allocations();
    values.push(last.dataSync()[0]);
    allocations = heap.allocations() - allocations;
    last.dispose();
  }
  return { values, allocations };
}

test('a number or a shape that changes on each call does not fill the heap with plans', async (t) => {
  const fixed = await measure(longChains, 'fixed');
  for (const kind of ['scalar', 'attribute', 'shape']) {
    const { result, size } = await measure(longChains, kind);
    t.diagnostic(`${kind}: ${size} MiB`);
    assert.deepEqual(result.values, [...Array(50).keys()], kind);
    assert.ok(size <= 3 * fixed.size, `${kind}: ${size} MiB, and ${fixed.size} with nothing changing`);
    // Planning allocates for each of the 2,000 steps.
    if (kind === 'scalar') assert.ok(result.allocations < 100, `${result.allocations} allocations`);
  }
});

/** Seventy frames of 4 MiB, each disposed once it is used, and no read before the end. */
function frames(tf, _heap, kind) {
  const values = new Float32Array(1 << 20).fill(kind === 'weights' ? 1 / 1024 : 1);
  const step = {
    data: (state, frame) => tf.add(state, frame),
    weights: (state, frame) => tf.matMul(state, frame),
    total: (state, frame) => tf.add(state, tf.mean(frame)),
  }[kind];
  let state = tf.ones({ data: [1024, 1024], weights: [16, 1024], total: [] }[kind]);
  for (let count = 0; count < 70; count++) {
    const next = tf.tidy(() => step(state, tf.tensor(values, [1024, 1024])));
    state.dispose();
    state = next;
  }
  return state.dataSync()[0];
}

test('disposed inputs do not pile up behind a result that is not read', async () => {
  for (const [kind, expected] of Object.entries({ data: 71, weights: 1, total: 71 })) {
    const { result, size } = await measure(frames, kind);
    assert.equal(result, expected, kind);
    assert.ok(size < 48, `${kind}: ${size} MiB`);
  }
});

test('the working memory of large tensors goes with them', async () => {
  const { result } = await measure((tf, heap) => {
    const large = tf.ones([3 << 20, 4]);
    large.dataSync();
    tf.tidy(() => tf.tidy(() => tf.sum(tf.cumsum(large, 1))).dataSync());
    large.dispose();
    return heap.live() / 2 ** 20;
  });
  assert.ok(result < 1, `${result} MiB are in use`);
});

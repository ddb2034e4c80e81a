import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { beforeEach, test } from 'node:test';
import * as whippet from 'whippet-ml';
import { DisposedError, InvalidInputError, LimitExceededError } from 'whippet-ml/core';
import { root } from '../../../scripts/toolchain.mjs';
import { run, tf } from '../../support/tfjs/differential.mjs';

beforeEach(() => tf.setBackend('wasm'));

const names = (backend) =>
  tf
    .getKernelsForBackend(backend)
    .map((kernel) => kernel.kernelName)
    .sort();

/** What a script prints in a process of its own, in which `tf` and `whippet` are imported. */
function printed(script) {
  const source = `import tf from '@tensorflow/tfjs-core'; import * as whippet from 'whippet-ml'; ${script}`;
  return execFileSync(process.execPath, ['--input-type=module', '-e', source], {
    cwd: root,
    encoding: 'utf8',
    stdio: 'pipe',
  }).trim();
}

test("it has the official exports, and the cpu backend's kernels and LogicalXor", async () => {
  const official = ['BackendWasm', 'getThreadsCount', 'setThreadsCount', 'setWasmPath', 'setWasmPaths', 'version_wasm'];
  const others = Object.keys(whippet).filter((name) => !name.endsWith('Error'));
  assert.deepEqual(others, [...official, 'getThreadsObstacle'].sort());
  assert.ok(tf.backend() instanceof whippet.BackendWasm);
  assert.equal(tf.engine().registryFactory.wasm.priority, 2);
  assert.deepEqual(names('wasm'), [...names('cpu'), 'LogicalXor'].sort());
  assert.equal(names('wasm').length, 173);
  assert.equal(await tf.env().getAsync('WASM_HAS_SIMD_SUPPORT'), true);
});

test('it starts silently with the threads that are asked for, whatever the wasm paths', () => {
  const start =
    'await tf.ready(); console.log(tf.getBackend(), whippet.getThreadsCount(), tf.add(1, 2).dataSync()[0]);';
  assert.equal(printed(`whippet.setWasmPaths('/missing/'); whippet.setThreadsCount(3); ${start}`), 'wasm 3 3');
  assert.equal(
    printed(`whippet.setThreadsCount(3); tf.env().set('WASM_HAS_MULTITHREAD_SUPPORT', false); ${start}`),
    'wasm 1 3',
  );
  assert.match(
    printed('try { whippet.getThreadsCount() } catch (error) { console.log(error.message) }'),
    /not initialized/,
  );
});

test('tensors of every dtype move in and out', async () => {
  await tf.setBackend('cpu');
  const made = [tf.tensor([1.5, 2]), tf.tensor([3, 4], [2], 'int32'), tf.tensor([true, false]), tf.fill([2], 'text')];
  const complex = tf.complex([1, 2], [3, 4]);
  const doubled = () => made.map((x) => tf.concat([x, x]).arraySync());
  const expected = doubled();
  for (const backend of ['wasm', 'cpu', 'wasm']) {
    await tf.setBackend(backend);
    assert.deepEqual(doubled(), expected);
    assert.deepEqual(
      made.map((x) => tf.backend().refCount(x.dataId)),
      [1, 1, 1, 1],
    );
  }
  assert.deepEqual(tf.imag(complex).arraySync(), [3, 4]);
  const before = tf.backend().numDataIds();
  tf.dispose(made);
  assert.equal(tf.backend().numDataIds(), before - 4);
});

test('data that the cpu backend shares between dtypes and shapes keeps each meaning', async () => {
  await tf.setBackend('cpu');
  const integers = tf.tensor([1, 2, 3, 4], [4], 'int32');
  const [floats, matrix, squares] = [tf.cast(integers, 'float32'), tf.reshape(integers, [2, 2]), tf.square(integers)];
  await tf.setBackend('wasm');
  assert.deepEqual(tf.div(floats, 2).arraySync(), [0.5, 1, 1.5, 2]);
  assert.deepEqual(tf.sum(matrix, 0).arraySync(), [4, 6]);
  assert.deepEqual(tf.neg(squares).dataSync(), Int32Array.of(-1, -4, -9, -16));
  tf.dispose([floats, matrix]);
  assert.deepEqual(tf.variable(integers).arraySync(), [1, 2, 3, 4]);
});

test('a result that has not been computed yet moves out', async () => {
  const waiting = tf.add(tf.ones([100, 100]), 1);
  await tf.setBackend('cpu');
  assert.equal(tf.sum(waiting).arraySync(), 20000);
});

test('an error leaves computed and waiting tensors whole', () => {
  const small = tf.tensor([1, 2, 3]);
  const waiting = tf.mul(tf.ones([100, 100]), 3);
  const [indices, disposed] = [tf.tensor([[0, 100]], [1, 2], 'int32'), tf.tensor([1])];
  disposed.dispose();
  const calls = [
    [() => tf.add(waiting, small), InvalidInputError, /\[100,100\] and \[3\]/],
    [() => tf.gather(waiting, indices), InvalidInputError, /index value 100/],
    [() => tf.gatherND(waiting, indices), InvalidInputError, /index value 100/],
    [() => tf.scatterND(indices, [1], [3, 3]), InvalidInputError, /index value 100/],
    [
      () => tf.image.cropAndResize(tf.ones([1, 2, 2, 1]), [[0, 0, 1, 1]], [1], [2, 2]),
      InvalidInputError,
      /box index 1/,
    ],
    [() => tf.matMul(waiting, tf.ones([3, 3])), InvalidInputError, /inner shapes/],
    [() => run('Neg', { x: disposed }), DisposedError, /disposed/],
    [() => tf.tile(waiting, [300, 300]), LimitExceededError, /2 GiB/],
  ];
  for (const [call, type, message] of calls) {
    const before = tf.backend().numDataIds();
    assert.throws(
      () => tf.tidy(call),
      (error) => error instanceof type && message.test(error.message),
      String(call),
    );
    assert.equal(tf.backend().numDataIds(), before);
  }
  assert.deepEqual([small.arraySync(), tf.sum(waiting).arraySync()], [[1, 2, 3], 30000]);
});

test('a waiting result does not see later changes to its inputs', () => {
  const values = new Float32Array(10000).fill(1);
  const [variable, order] = [tf.variable(tf.tensor(values, [50, 200])), [1, 0]];
  const result = tf.transpose(tf.add(variable, 1), order);
  values.fill(5);
  order.reverse();
  variable.assign(tf.zerosLike(variable));
  variable.dispose();
  assert.deepEqual([result.shape, tf.sum(result).arraySync()], [[200, 50], 20000]);
});

test('reads are exact copies that survive disposal and the growth of memory', async () => {
  const x = tf.tensor(Float32Array.of(9, 1, 2, 9).subarray(1, 3));
  const [values, later] = [x.dataSync(), x.data()];
  x.dispose();
  tf.tidy(() => tf.fill([1 << 25], 7).size);
  assert.deepEqual([values, await later, values.buffer.byteLength], [Float32Array.of(1, 2), Float32Array.of(1, 2), 8]);
});

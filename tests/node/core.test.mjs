import assert from 'node:assert/strict';
import { afterEach, beforeEach, test } from 'node:test';
import {
  createCore,
  DisposedError,
  InvalidInputError,
  LimitExceededError,
  OutOfMemoryError,
  UnsupportedError,
  WhippetError,
} from 'whippet-ml/core';

let core;
beforeEach(async () => (core = await createCore({ threads: 1 })));
afterEach(() => core.dispose());

const floats = (...values) => Float32Array.from(values);
const ramp = (length, first = 1) => Float32Array.from({ length }, (_, at) => first + at);
const read = (id) => [...core.read(id)];

/** For each kernel with a packed weight: the shapes of two inputs and of the weight, and its attributes. */
const PACKED = {
  Prelu: [[[2], [3, 2]], [2]],
  Conv2D: [
    [
      [1, 3, 3, 2],
      [2, 5, 4, 2],
    ],
    [2, 2, 2, 3],
    () => ({ pad: 'same' }),
  ],
  DepthwiseConv2dNative: [
    [
      [1, 3, 3, 2],
      [2, 5, 4, 2],
    ],
    [2, 2, 2, 1],
    () => ({ pad: 'same' }),
  ],
  Conv2DBackpropInput: [
    [
      [1, 3, 3, 2],
      [2, 5, 4, 2],
    ],
    [2, 2, 3, 2],
    ([batch, height, width]) => ({ strides: 2, pad: 'same', inputShape: [batch, 2 * height, 2 * width, 3] }),
  ],
  BatchMatMul: [
    [
      [1, 2],
      [9, 2],
    ],
    [2, 3],
  ],
};

for (const [name, [inputs, weight, attrs]] of Object.entries(PACKED)) {
  const register = (id, shape, first) =>
    core.register_tensor(
      id,
      ramp(
        shape.reduce((a, b) => a * b),
        first,
      ),
    );
  const call = (x, w) =>
    core.kernel(
      name,
      [
        { id: x, shape: inputs[x] },
        { id: w, shape: weight },
      ],
      [9],
      attrs?.(inputs[x]),
    );

  test(`a packed ${name} lives as long as its weight`, () => {
    [...inputs, weight, weight].forEach((shape, id) => register(id, shape));
    core.register_tensor(9, floats(0, 0));
    assert.deepEqual([core.num_tensors(), core.num_operators()], [5, 0]);
    const steps = [
      [() => call(0, 2), 1],
      [() => call(1, 2), 1],
      [() => call(0, 3), 2],
      [() => call(1, 3), 2],
      [() => core.dispose_data(0), 2],
      [() => core.dispose_data(1), 2],
      [() => core.dispose_data(2), 1],
      [() => core.dispose_data(3), 0],
    ];
    for (const [step, operators] of steps) {
      step();
      assert.equal(core.num_operators(), operators, String(step));
    }
    assert.equal(core.num_tensors(), 1);
  });

  test(`overwriting the weight of ${name} drops its pack`, () => {
    register(0, inputs[0], -20);
    register(2, weight);
    call(0, 2);
    const before = read(9);
    core.register_tensor(3, floats(2));
    core.kernel('Multiply', [2, 3], [2]);
    assert.equal(core.num_operators(), 0);
    call(0, 2);
    assert.deepEqual(
      read(9),
      before.map((value) => 2 * value),
    );
    register(2, weight);
    assert.equal(core.num_operators(), 0);
    call(0, 2);
    assert.deepEqual(read(9), before);
  });
}

test('a weight under a second shape, or with another bias, gets no stale pack', () => {
  [ramp(6), ramp(2), ramp(3), floats(10, 20, 30), floats(-1, -2, -3)].forEach((values, id) =>
    core.register_tensor(id, values),
  );
  const product = (x, shape, ...bias) => {
    core.kernel('_FusedMatMul', [{ id: x, shape: [1, shape[0]] }, { id: 0, shape }, ...bias], [9]);
    return read(9);
  };
  assert.deepEqual(product(1, [2, 3]), [9, 12, 15]);
  assert.deepEqual(product(2, [3, 2]), [22, 28]);
  assert.deepEqual(product(1, [2, 3], 3), [19, 32, 45]);
  assert.deepEqual(product(1, [2, 3], 4), [8, 10, 12]);
});

test('a kernel reports its outputs, and attributes have the defaults of TF.js', () => {
  core.register_tensor(0, floats(-5, 1, 3, 2));
  const matrix = { id: 0, shape: [2, 2] };
  assert.deepEqual(core.kernel('Sum', [matrix], [1]), [{ dtype: 'float32', shape: [] }]);
  core.kernel('LeakyRelu', [0], [2]);
  core.kernel('Transpose', [matrix], [3]);
  assert.deepEqual([read(1), read(2), read(3)], [[1], [-1, 1, 3, 2], [-5, 3, 1, 2]]);
  const types = core.kernel('TopK', [matrix], [4, 5]);
  assert.deepEqual(types, [
    { dtype: 'float32', shape: [2, 1] },
    { dtype: 'int32', shape: [2, 1] },
  ]);
  assert.deepEqual(core.read(5), Int32Array.of(1, 0));
  assert.equal(core.num_tensors(), 6);
});

test('the array, or the third argument, gives the dtype', () => {
  core.register_tensor(0, Uint8Array.of(0, 2, 255));
  assert.deepEqual(core.kernel('LogicalNot', [0], [1]), [{ dtype: 'bool', shape: [3] }]);
  assert.deepEqual(core.read(1), Uint8Array.of(1, 0, 0));
  core.register_tensor(0, floats(1, 2, 3, 4), 'complex64');
  assert.deepEqual(core.kernel('Multiply', [0, 0], [1]), [{ dtype: 'complex64', shape: [2] }]);
  assert.deepEqual(read(1), [-3, 4, -7, 24]);
});

test('an output owns its storage, and may take the id of an input', () => {
  core.register_tensor(0, floats(1, 2));
  core.kernel('Reshape', [0], [1], { shape: [2, 1] });
  core.kernel('Identity', [0], [0]);
  core.kernel('Neg', [0], [0]);
  assert.deepEqual(
    [read(0), read(1)],
    [
      [-1, -2],
      [1, 2],
    ],
  );
  core.kernel('SplitV', [1], [1, 0], { numOrSizeSplits: [0, 2] });
  assert.deepEqual([read(0), read(1), core.num_tensors()], [[1, 2], [], 2]);
});

test('values are copied in and out, and reads survive the growth of memory', () => {
  const values = ramp(8);
  core.register_tensor(0, values.subarray(3, 5));
  values.fill(0);
  const copy = core.read(0);
  core.kernel('Fill', [], [1], { shape: [1 << 24], value: 7 });
  assert.deepEqual([[...copy], copy.buffer.byteLength], [[4, 5], 8]);
  copy.fill(0);
  assert.deepEqual(read(0), [4, 5]);
});

test('a read whose copy does not fit is out of memory, and the tensor stays whole', (t) => {
  core.register_tensor(1, floats(1, 2, 3));
  const slice = t.mock.method(Object.getPrototypeOf(Float32Array.prototype), 'slice', () => {
    throw new RangeError('Array buffer allocation failed');
  });
  assert.throws(() => core.read(1), OutOfMemoryError);
  slice.mock.restore();
  assert.deepEqual(read(1), [1, 2, 3]);
});

test('cores share no ids', async () => {
  const other = await createCore();
  core.register_tensor(0, floats(1));
  other.register_tensor(0, floats(2));
  other.dispose();
  other.dispose();
  assert.deepEqual(read(0), [1]);
  for (const use of [() => other.read(0), () => other.kernel('Neg', [0], [1]), () => other.num_tensors()]) {
    assert.throws(use, DisposedError);
  }
});

test('a bad call names its cause and changes nothing', () => {
  core.register_tensor(0, ramp(6));
  core.register_tensor(1, Int32Array.of(7));
  core.register_tensor(2, floats(1, 2), 'complex64');
  const calls = [
    [() => core.read(5), /no tensor with id 5/],
    [() => core.read(-1), /an id must be an integer/],
    [() => core.dispose_data(0.5), /but is 0.5/],
    [() => core.register_tensor(0, [1, 2]), /must be a Float32Array/],
    [() => core.register_tensor(0, new Float64Array(1)), /not Float64Array/],
    [() => core.register_tensor(0, ramp(2), 'int32'), /float32 or complex64/],
    [() => core.register_tensor(0, ramp(3), 'complex64'), /pairs/],
    [() => core.kernel('Neg', [5], [0]), /no tensor with id 5/],
    [() => core.kernel('Neg', [{ id: 0, shape: [4] }], [0]), /\[4\] does not fit the 6 values/],
    [() => core.kernel('Neg', [0, 0], [0]), /takes 1 inputs/],
    [() => core.kernel('Add', [0], [0]), /input b is missing/],
    [() => core.kernel('Neg', [0], [0, 1]), /1 outputs, but 2 ids/],
    [() => core.kernel('TopK', [0], [1, 1]), /distinct ids/],
    [() => core.kernel('Add', [0, { id: 0, shape: [3, 2] }], [0]), /^Add: .*\[6\] and \[3,2\]/],
    [() => core.kernel('GatherV2', [0, 1], [0]), /index value 7 is not in \[0, 5\]/],
    [() => core.kernel('Sum', [0], [0], { axis: 1 }), /axis must be in range/],
    [() => core.kernel('Tile', [0], [0]), /reps must be a list of integers.* missing/],
    [() => core.kernel('constructor', [0], [0]), /no kernel named constructor/, UnsupportedError],
    [() => core.kernel('Sqrt', [2], [0]), /complex64/, UnsupportedError],
    [() => core.kernel('Fill', [], [0], { shape: [1], value: 'text' }), /no strings/, UnsupportedError],
    [() => core.kernel('Tile', [0], [0], { reps: [2 ** 28] }), /limit/, LimitExceededError],
  ];
  for (const [call, message, type = InvalidInputError] of calls) {
    assert.throws(call, (error) => error instanceof type && message.test(error.message), String(call));
    assert.deepEqual([read(0), read(1), core.num_tensors()], [[...ramp(6)], [7], 3]);
  }
});

test('any inputs and attributes give a result or a typed error', async () => {
  const { Random, tf } = await import('../support/tfjs/differential.mjs');
  const random = new Random(0);
  const numbers = [0, 1, 1, 2, 2, 3, -1, 0.5, NaN, 2 ** 31 - 1, -(2 ** 31), 2 ** 40];
  const words = ['same', 'valid', 'NCHW', 'int32', 'bool', 'complex64', 'prelu', 'relu', 'ab,bc->ac', 'ROW_SPLITS'];
  const small = () => random.int(0, 3);
  const junk = () =>
    random.pick([
      () => undefined,
      () => undefined,
      () => undefined,
      small,
      () => random.pick([...numbers, ...words, null, true, {}, 1n]),
      () => random.list(random.int(0, 5), small),
      () => random.list(random.int(0, 4), () => random.pick([...numbers, ...words, null])),
      () => random.list(random.int(0, 4), () => [small(), small()]),
    ])();
  let results = 0;
  for (const { kernelName } of tf.getKernelsForBackend('wasm')) {
    for (let round = 0; round < 150 * Number(process.env.WHIPPET_ROUNDS ?? 1); round++) {
      const rank = random.int(0, 5);
      const inputs = random.list(4, (id) => {
        const shape = random.list(random.bool() ? rank : small(), () => random.pick([0, 1, 1, 2, 2, 2, 2, 2]));
        const [Typed, dtype] = random.pick([
          [Float32Array],
          [Float32Array],
          [Int32Array],
          [Int32Array],
          [Uint8Array],
          [Float32Array, 'complex64'],
        ]);
        const length = tf.util.sizeFromShape(shape) * (dtype ? 2 : 1);
        core.register_tensor(
          id,
          Typed.from({ length }, () => random.pick([0, 1, 1, 2, -1, NaN])),
          dtype,
        );
        return { id, shape };
      });
      const given = {};
      const attrs = new Proxy(given, { get: (_, name) => (name in given ? given[name] : (given[name] = junk())) });
      for (let count = 4; count >= 0; count--) {
        try {
          core.kernel(kernelName, inputs.slice(0, count), [0], attrs);
          results++;
        } catch (error) {
          if (!(error instanceof WhippetError))
            assert.fail(`${kernelName} of ${JSON.stringify(inputs)}: ${error.stack}`);
          if (/takes \d inputs/.test(error.message)) continue;
        }
        break;
      }
      assert.equal(core.num_tensors(), 4, kernelName);
    }
  }
  assert.ok(results > 5000, `only ${results} calls were valid`);
});

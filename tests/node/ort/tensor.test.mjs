import assert from 'node:assert/strict';
import { test } from 'node:test';
import vm from 'node:vm';
import { Tensor } from '../../../dist/ort.js';

const refuses = (make, message) => assert.throws(make, { code: 'INVALID_INPUT', message });

test('a typed array is not copied, and gives the type and the dims where they are left out', () => {
  const arrays = {
    float32: Float32Array,
    float64: Float64Array,
    int8: Int8Array,
    int16: Int16Array,
    int32: Int32Array,
    int64: BigInt64Array,
    uint8: Uint8Array,
    uint16: Uint16Array,
    uint32: Uint32Array,
    uint64: BigUint64Array,
  };
  for (const [type, Typed] of Object.entries(arrays)) {
    const data = new Typed(6);
    assert.deepEqual({ ...new Tensor(data) }, { type, data, dims: [6], size: 6 });
    assert.equal(new Tensor(type, data, [2, 3]).data, data);
  }
  assert.equal(new Tensor(vm.runInNewContext('new Int16Array(2)')).type, 'int16');
  assert.deepEqual(new Tensor(Uint8ClampedArray.of(7)).data, Uint8Array.of(7));
});

test('a plain array is converted', () => {
  assert.deepEqual(new Tensor('int64', [1, 2n]).data, BigInt64Array.of(1n, 2n));
  assert.deepEqual({ ...new Tensor([true, false]) }, { type: 'bool', data: Uint8Array.of(1, 0), dims: [2], size: 2 });
  assert.deepEqual(new Tensor(['a']).type, 'string');
  assert.equal(new Tensor('float32', [5], []).size, 1);
  assert.equal(new Tensor('float32', [], [3, 0]).size, 0);
  assert.equal(new Tensor('uint4', Uint8Array.of(1, 2), [3]).size, 3);
});

test('what does not fit is refused', () => {
  refuses(() => new Tensor('float32', [1, 2], [3]), 'a tensor of shape [3] needs 3 values, but got 2');
  refuses(() => new Tensor('float32', new Int32Array(1)), /must be Float32Array, but is Int32Array/);
  refuses(() => new Tensor('float32', [1], [-1]), /must be an array of lengths, but are \[-1\]/);
  refuses(() => new Tensor('float', [1]), /no type of tensor named float/);
  refuses(() => new Tensor('int4', [1]), /must be Int8Array/);
  refuses(() => new Tensor([1, 2]), /needs a type before its data/);
});

test('reshape shares the data, and dispose withholds it', async () => {
  const tensor = new Proxy(new Tensor('int32', [1, 2, 3, 4]), {});
  const square = tensor.reshape([2, 2]);
  assert.equal(square.data, await tensor.getData());
  assert.equal(tensor.location, 'cpu');
  tensor.dispose();
  tensor.dispose();
  assert.equal(tensor.location, 'none');
  assert.throws(() => tensor.data, { code: 'DISPOSED' });
  assert.deepEqual([square.dims, square.data[3]], [[2, 2], 4]);
});

import { DTYPES } from './constants.js';
import { OutOfMemoryError } from './errors.js';

/** The typed array that holds each dtype. Safari 14 lacks those of 64 bits, and must still be able to import this. */
export const ARRAYS = {
  float32: Float32Array,
  float16: Uint16Array,
  bool: Uint8Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: globalThis.BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: globalThis.BigUint64Array,
  complex64: Float32Array,
  float64: Float64Array,
} as const satisfies Record<DType, unknown>;

/** `float16` data is a `Uint16Array` of bits, and `complex64` data a `Float32Array` of pairs. */
export type DType = (typeof DTYPES)[number];

/** The arrays whose elements are numbers. */
export type NumberArray =
  Float32Array | Float64Array | Int8Array | Int16Array | Int32Array | Uint8Array | Uint16Array | Uint32Array;

export type TypedArray = NumberArray | BigInt64Array | BigUint64Array;

export { DTYPES };

export const elementCount = (shape: readonly number[]): number => shape.reduce((count, dim) => count * dim, 1);

/** A view whose buffer was transferred has none. */
export const bytesOf = (view: ArrayBufferView): Uint8Array =>
  view.byteLength ? new Uint8Array(view.buffer, view.byteOffset, view.byteLength) : new Uint8Array();

/** Copies `count` elements out of linear memory. */
export function copyOut(memory: WebAssembly.Memory, address: number, dtype: DType, count: number): TypedArray {
  const length = dtype === 'complex64' ? 2 * count : count;
  return copyOfPart(new ARRAYS[dtype](memory.buffer, address, length), 0, length);
}

/** Like `slice`, with the package's own error. */
export function copyOfPart(values: TypedArray, start: number, length: number): TypedArray {
  try {
    return values.slice(start, start + length);
  } catch (cause) {
    const bytes = length * values.BYTES_PER_ELEMENT;
    throw new OutOfMemoryError(`out of memory: could not copy out ${bytes} bytes`, { cause });
  }
}

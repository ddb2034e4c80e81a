// Copies an output out of the engine. A cache that has room to grow is only the start of what is stored.
import { ARRAYS, bytesOf, copyOut, elementCount, type DType, type TypedArray } from '../engine/dtype.js';
import type { RawModel } from '../engine/wasm.js';

type Shape = readonly number[];

export const isSameShape = (a: Shape, b: Shape): boolean =>
  a.length === b.length && a.every((dim, axis) => dim === b[axis]);

/** Memory may grow in any call, so the view must not be kept. */
export function mailboxOf(memory: WebAssembly.Memory, raw: RawModel, rank: number): Uint32Array {
  const address = raw.mailbox(rank);
  return new Uint32Array(memory.buffer, address, rank);
}

/** The start of an output that has this shape. */
export function readOutput(
  memory: WebAssembly.Memory,
  raw: RawModel,
  tensor: number,
  dtype: DType,
  shape: Shape,
): TypedArray {
  const address = raw.output(tensor);
  const whole = [...mailboxOf(memory, raw, shape.length)];
  if (isSameShape(shape, whole)) return copyOut(memory, address, dtype, elementCount(shape));
  return startOf(new Uint8Array(memory.buffer, address), whole, dtype, shape);
}

/** The first elements along every axis of `from`, whose shape is `whole`. */
export function startOf(from: Uint8Array, whole: Shape, dtype: DType, shape: Shape): TypedArray {
  const part = new ARRAYS[dtype](elementCount(shape));
  if (part.length > 0) copyStart(from, whole, bytesOf(part), shape);
  return part;
}

function copyStart(from: Uint8Array, whole: Shape, to: Uint8Array, shape: Shape): void {
  const [inner, wholeInner] = [shape.slice(1), whole.slice(1)];
  if (isSameShape(inner, wholeInner)) return to.set(from.subarray(0, to.length));
  const sliceBytes = to.length / shape[0]!;
  const stride = (sliceBytes / elementCount(inner)) * elementCount(wholeInner);
  for (let index = 0; index < shape[0]!; index++) {
    copyStart(
      from.subarray(index * stride),
      wholeInner,
      to.subarray(index * sliceBytes, (index + 1) * sliceBytes),
      inner,
    );
  }
}

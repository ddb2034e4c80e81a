// Between ONNX Runtime's tensors and the inputs and outputs of a model.
import { Resident } from '../cpu/residents.js';
import { InvalidInputError } from '../engine/errors.js';
import { kindOf } from '../engine/shown.js';
import type { Input, PlacedOutput, TensorInfo } from '../model/types.js';
import { fromResident, residentOf, Tensor } from './tensor.js';

/** A feed may be of any class: ORT's own, or a library's with the same fields. */
export function toInput({ name, dtype, shape, anyRank }: TensorInfo, feed: Tensor | undefined): Input {
  if (feed === undefined) throw new InvalidInputError(`input "${name}" is missing from the feeds`);
  if (feed?.type !== dtype) {
    const given = typeof feed?.type === 'string' ? `one of ${feed.type}` : kindOf(feed);
    throw new InvalidInputError(`input "${name}" needs a Tensor of ${dtype}, but got ${given}`);
  }
  const resident = residentOf(feed);
  if (resident) return resident;
  // ORT does not check the shape of a scalar, and programs give it [1].
  const isScalar = shape.length === 0 && !anyRank;
  const data = feed.location === 'gpu-buffer' ? feed.gpuBuffer : feed.data;
  return { data, shape: isScalar ? shape : feed.dims } as Input;
}

/** Fills the tensor that the caller gave for this output, or else makes one. */
export function toResult(output: PlacedOutput, target?: Tensor | null): Tensor {
  if (output instanceof Resident && !target) return fromResident(output);
  const { name, dtype, shape, data } = output;
  const result = data && new Tensor(dtype as Tensor.Type, data, shape);
  if (!target) return result!;
  if (target.type !== dtype || String(target.dims) !== String(shape)) {
    const given = `${target.type}[${target.dims}]`;
    throw new InvalidInputError(`output "${name}" is ${dtype}[${shape}], but its tensor in the fetches is ${given}`);
  }
  if (result) (target.data as Uint8Array).set(result.data as Uint8Array);
  return target;
}

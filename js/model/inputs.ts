// Checks the values and the shape of one input of a run.
import { ARRAYS, elementCount } from '../engine/dtype.js';
import { InvalidInputError } from '../engine/errors.js';
import { kindOf, shown } from '../engine/shown.js';
import type { InputData, TensorInfo } from './types.js';

const OTHER_ARRAYS: Partial<Record<TensorInfo['dtype'], string>> = {
  uint8: 'Uint8ClampedArray',
  float16: 'Float16Array',
};

const refusal = ({ name, dtype, shape, anyRank }: TensorInfo, problem: string): InvalidInputError =>
  new InvalidInputError(`input "${name}" is ${dtype}${anyRank ? '' : `[${shape}]`}, ${problem}`);

/** Checks an input that is a typed array, bare or with a shape. */
export function checkInput(info: TensorInfo, input: unknown): { data: InputData; shape: number[] } {
  const { data, shape } = (kindOf(input) === 'Object' ? input : { data: input }) as { data: unknown; shape?: unknown };
  const array = ARRAYS[info.dtype].name;
  if (!ArrayBuffer.isView(data) || ![array, OTHER_ARRAYS[info.dtype]].includes(kindOf(data))) {
    throw refusal(info, `so it needs ${array}, but got ${kindOf(data)}`);
  }
  const count = (data as InputData).length / (info.dtype === 'complex64' ? 2 : 1);
  return { data: data as InputData, shape: checkShape(info, shape, count) };
}

/** The shape of an input of `count` elements: the one given, or else the only one that fits. */
export function checkShape(info: TensorInfo, given: unknown, count: number): number[] {
  const shape = given === undefined ? inferShape(info, count) : listOf(given);
  const isLength = (dim: number) => Number.isInteger(dim) && dim >= 0 && dim < 2 ** 31;
  if (!shape.every(isLength)) throw refusal(info, `but got shape [${shape.map(shown)}]`);
  const fits = (dim: number, axis: number) => [dim, -1].includes(info.shape[axis]!);
  if (!info.anyRank && (shape.length !== info.shape.length || !shape.every(fits))) {
    throw refusal(info, `but got shape [${shape}]. If the model can take that, load it with the option shapes`);
  }
  if (elementCount(shape) !== count) {
    throw refusal(
      info,
      `${given ? `and shape [${shape}]` : 'so it'} needs ${elementCount(shape)} values, but got ${count}`,
    );
  }
  return shape;
}

export const listOf = (given: unknown): number[] =>
  (given as number[] | null)?.length ? Array.from(given as number[]) : [];

function inferShape(info: TensorInfo, count: number): number[] {
  if (info.anyRank && count !== 1) throw refusal(info, 'of any shape, so it needs one: pass { data, shape }');
  const fixed = info.shape.filter((dim) => dim >= 0);
  const [free, step] = [info.shape.length - fixed.length, elementCount(fixed)];
  if (free > 1) throw refusal(info, 'so it needs a shape: pass { data, shape }');
  if (free === 1 && count % step > 0) throw refusal(info, `so it needs a multiple of ${step} values, but got ${count}`);
  return info.shape.map((dim) => (dim >= 0 ? dim : step && count / step));
}

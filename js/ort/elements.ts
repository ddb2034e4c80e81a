// The types of a tensor's elements, and the arrays that hold them.
import { ARRAYS } from '../engine/dtype.js';
import { InvalidInputError } from '../engine/errors.js';
import { kindOf, shown } from '../engine/shown.js';

export interface DataTypeMap {
  float32: Float32Array;
  float64: Float64Array;
  /** A `Float16Array` where there is one, and otherwise bits. */
  float16: Uint16Array;
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  uint8: Uint8Array;
  uint16: Uint16Array;
  uint32: Uint32Array;
  uint64: BigUint64Array;
  bool: Uint8Array;
  string: string[];
  /** Two to a byte. */
  int4: Int8Array;
  uint4: Uint8Array;
}

export type Type = keyof DataTypeMap;
export type Data = DataTypeMap[Type];

interface ArrayClass {
  readonly name: string;
  from(values: unknown, convert?: (value: never) => unknown): Data;
}

const { Float16Array } = globalThis as { Float16Array?: Uint16ArrayConstructor };

/** An array with no stated type has the first that it can hold. */
const CLASSES = new Map<string, ArrayClass>([
  ...Object.entries(ARRAYS).filter(([type]) => !['float16', 'bool', 'complex64'].includes(type)),
  ['float64', Float64Array],
  ['float16', Float16Array ?? Uint16Array],
  ['bool', Uint8Array],
  ['int4', Int8Array],
  ['uint4', Uint8Array],
] as [string, ArrayClass][]);

export const isPacked = (type: Type): boolean => type === 'int4' || type === 'uint4';

export function inferType(values: unknown): Type {
  if (Array.isArray(values)) {
    if (typeof values[0] === 'string') return 'string';
    if (typeof values[0] === 'boolean') return 'bool';
  }
  const kind = kindOf(values).replace('Clamped', '');
  for (const [type, { name }] of CLASSES) if (name === kind) return type as Type;
  throw new InvalidInputError(`a tensor needs a type before its data, which is ${kindOf(values)}`);
}

/** The values as a tensor of that type holds them. A typed array is not copied. */
export function toData(type: Type, values: unknown): Data {
  if (type === 'string' && Array.isArray(values)) return values;
  const array = type === 'string' ? Array : CLASSES.get(type);
  if (!array) throw new InvalidInputError(`there is no type of tensor named ${shown(type)}`);
  // By name, since an array may come from another realm.
  const kind = kindOf(values);
  if (kind === array.name) return values as Data;
  const { buffer, byteOffset, length } = Object(values) as Uint8Array;
  if (type === 'uint8' && kind === 'Uint8ClampedArray') return new Uint8Array(buffer, byteOffset, length);
  if (type === 'float16' && kind === 'Uint16Array') return new Float16Array!(buffer, byteOffset, length);
  const holdsBits = isPacked(type) || (type === 'float16' && !Float16Array);
  if (kind !== 'Array' || holdsBits) {
    throw new InvalidInputError(`the data of a tensor of ${type} must be ${array.name}, but is ${kind}`);
  }
  return (array as ArrayClass).from(values, type.endsWith('int64') ? BigInt : undefined);
}

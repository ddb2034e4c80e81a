// ONNX Runtime's Tensor.
import { isSameShape } from '../cpu/outputs.js';
import type { Resident } from '../cpu/residents.js';
import { elementCount } from '../engine/dtype.js';
import { DisposedError, InvalidInputError } from '../engine/errors.js';
import { shown } from '../engine/shown.js';
import { inferType, isPacked, toData, type Data, type DataTypeMap as Arrays } from './elements.js';
import type { Global } from './globals.js';
import type { TensorFromUrlOptions, TensorToImageDataOptions } from './image-options.js';
import { readPicture, toDataUrl, toImageData } from './images.js';

export declare namespace Tensor {
  type DataTypeMap = Arrays;
  type Type = keyof Arrays;
  type DataType = Data;
  type ElementTypeMap = { [T in Type]: T extends 'bool' ? boolean : Arrays[T][number] };
  type ElementType = ElementTypeMap[Type];
  type DataLocation = 'none' | 'cpu' | 'cpu-pinned' | 'texture' | 'gpu-buffer' | 'ml-tensor';
  type GpuBufferType = Global<'GPUBuffer', { size: number; mapState: 'unmapped' | 'pending' | 'mapped' }>;
  type GpuBufferDataTypes = 'float32' | 'float16' | 'int32' | 'int64' | 'uint32' | 'uint8' | 'bool';
}

export interface TypedTensor<T extends Tensor.Type> {
  readonly type: T;
  readonly data: Arrays[T];
  readonly dims: readonly number[];
  /** The number of elements. */
  readonly size: number;
  readonly location: Tensor.DataLocation;
  /** Of a tensor from `Tensor.fromGpuBuffer`. */
  readonly gpuBuffer: Tensor.GpuBufferType;
  getData(releaseData?: boolean): Promise<Arrays[T]>;
  /** A tensor that shares this one's data. */
  reshape(dims: readonly number[]): TypedTensor<T>;
  toImageData(options?: TensorToImageDataOptions): Global<'ImageData'>;
  toDataURL(options?: TensorToImageDataOptions): string;
  /** Lets go of the data. A tensor that is dropped needs no call of this. */
  dispose(): void;
}

export interface Tensor extends TypedTensor<Tensor.Type> {}
export type OnnxValue = Tensor;
export type OnnxValueDataLocation = Tensor.DataLocation;

interface GpuBufferOptions<T extends Tensor.Type> {
  dims: readonly number[];
  dataType?: T;
  download?(): Promise<Arrays[T]>;
  dispose?(): void;
}

type Dims = readonly number[];
type Plain<T> = T extends 'string'
  ? readonly string[]
  : T extends 'bool'
    ? readonly boolean[] | readonly number[]
    : T extends 'int64' | 'uint64'
      ? readonly bigint[] | readonly number[]
      : readonly number[] | (T extends 'uint8' ? Uint8ClampedArray : never);

export interface TensorConstructor {
  new <T extends Tensor.Type>(type: T, data: Arrays[T] | Plain<T>, dims?: Dims): TypedTensor<T>;
  new (data: Float32Array, dims?: Dims): TypedTensor<'float32'>;
  new (data: Float64Array, dims?: Dims): TypedTensor<'float64'>;
  new (data: Int8Array, dims?: Dims): TypedTensor<'int8'>;
  new (data: Int16Array, dims?: Dims): TypedTensor<'int16'>;
  new (data: Int32Array, dims?: Dims): TypedTensor<'int32'>;
  new (data: BigInt64Array, dims?: Dims): TypedTensor<'int64'>;
  new (data: Uint8Array | Uint8ClampedArray, dims?: Dims): TypedTensor<'uint8'>;
  new (data: Uint16Array, dims?: Dims): TypedTensor<'uint16'>;
  new (data: Uint32Array, dims?: Dims): TypedTensor<'uint32'>;
  new (data: BigUint64Array, dims?: Dims): TypedTensor<'uint64'>;
  new (data: readonly string[], dims?: Dims): TypedTensor<'string'>;
  new (data: readonly boolean[], dims?: Dims): TypedTensor<'bool'>;
  new (type: Tensor.Type, data: Data | Plain<Tensor.Type>, dims?: Dims): Tensor;
  new (data: Data, dims?: Dims): Tensor;
  fromImage(
    image: Global<'ImageData'> | Global<'HTMLImageElement'> | Global<'ImageBitmap'> | string,
    options?: TensorFromUrlOptions,
  ): Promise<TypedTensor<'float32'> | TypedTensor<'uint8'>>;
  /** An input, or a place for an output, of a session that runs on the buffer's device. */
  fromGpuBuffer<T extends Tensor.GpuBufferDataTypes>(
    buffer: Tensor.GpuBufferType,
    options: GpuBufferOptions<T>,
  ): TypedTensor<T>;
  fromPinnedBuffer<T extends Exclude<Tensor.Type, 'string'>>(type: T, buffer: Arrays[T], dims?: Dims): TypedTensor<T>;
}

function sizeOf(dims: unknown): number {
  if (Array.isArray(dims) && dims.every((dim) => Number.isSafeInteger(dim) && dim >= 0)) return elementCount(dims);
  const given = Array.isArray(dims) ? `[${dims.map(shown)}]` : shown(dims);
  throw new InvalidInputError(`the dims of a tensor must be an array of lengths, but are ${given}`);
}

/** Makes a read of the tensor's `data` throw. */
function withholdData(tensor: object, error: () => Error): void {
  const get = () => {
    throw error();
  };
  Object.defineProperty(tensor, 'data', { get, enumerable: false });
}

/** Of the tensors whose `data` is still in the engine. */
const residents = new WeakMap<object, Resident>();

function setData(this: object, value: Data): void {
  forget(this);
  Object.defineProperty(this, 'data', { value, enumerable: true, writable: true, configurable: true });
}

function forget(tensor: object): void {
  residents.get(tensor)?.release();
  residents.delete(tensor);
}

/** A tensor whose `data` leaves the engine when it is first read. */
export function fromResident(resident: Resident): Tensor {
  const tensor = new OrtTensor(resident.dtype, []);
  Object.assign(tensor, { dims: [...resident.shape], size: elementCount(resident.shape) });
  const get = () => {
    setData.call(tensor, toData(tensor.type, resident.data));
    return tensor.data;
  };
  residents.set(tensor, resident);
  return Object.defineProperty(tensor, 'data', { get, set: setData });
}

/** That of a tensor which has not been read, or given other dims. */
export function residentOf(tensor: Tensor): Resident | undefined {
  const resident = residents.get(tensor);
  return resident && isSameShape(resident.shape, tensor.dims) ? resident : undefined;
}

/** Transformers.js 2 copies a tensor with `Object.assign`, so its four fields are own and enumerable. */
class OrtTensor implements Tensor {
  type: Tensor.Type;
  data: Data;
  dims: Dims;
  size: number;
  /** These two are absent from a tensor on the CPU. */
  declare private place?: Tensor.DataLocation;
  declare private gpu: (GpuBufferOptions<Tensor.Type> & { buffer: GPUBuffer }) | undefined;

  constructor(first: unknown, second?: unknown, third?: unknown) {
    const isTyped = typeof first === 'string';
    this.type = isTyped ? (first as Tensor.Type) : inferType(first);
    this.data = toData(this.type, isTyped ? second : first);
    const { length } = this.data;
    this.dims = ((isTyped ? third : second) as Dims | undefined) ?? [length];
    this.size = sizeOf(this.dims);
    if (length !== this.size && !(isPacked(this.type) && length === Math.ceil(this.size / 2))) {
      throw new InvalidInputError(`a tensor of shape [${this.dims}] needs ${this.size} values, but got ${length}`);
    }
  }

  static async fromImage(...[picture, options]: Parameters<typeof readPicture>): Promise<Tensor> {
    const { data, dims } = await readPicture(picture, options);
    return new OrtTensor(data, dims);
  }

  static fromGpuBuffer(buffer: GPUBuffer, options: GpuBufferOptions<Tensor.Type>): Tensor {
    const tensor = new OrtTensor('bool', []);
    Object.assign(tensor, { type: options.dataType ?? 'float32', dims: options.dims, size: sizeOf(options.dims) });
    tensor.place = 'gpu-buffer';
    tensor.gpu = { ...options, buffer };
    withholdData(tensor, () => new InvalidInputError('the data of this tensor is in a GPUBuffer'));
    return tensor;
  }

  static fromPinnedBuffer(type: Tensor.Type, buffer: Data, dims?: Dims): Tensor {
    return new OrtTensor(type, buffer, dims);
  }

  get location(): Tensor.DataLocation {
    return this.place ?? 'cpu';
  }

  get gpuBuffer(): GPUBuffer {
    if (!this.gpu) throw new InvalidInputError(`this tensor has no GPUBuffer: its location is ${this.location}`);
    return this.gpu.buffer;
  }

  async getData(releaseData?: boolean): Promise<Data> {
    if (this.location !== 'gpu-buffer' || !this.gpu?.download) return this.data;
    const value = await this.gpu.download();
    if (releaseData) this.dispose();
    this.place = 'cpu';
    Object.defineProperty(this, 'data', { value, enumerable: true, writable: true });
    return value;
  }

  reshape(dims: Dims): Tensor {
    if (this.location !== 'gpu-buffer') return new OrtTensor(this.type, this.data, dims);
    return OrtTensor.fromGpuBuffer(this.gpuBuffer, { dataType: this.type, dims });
  }

  toImageData(options?: TensorToImageDataOptions): ImageData {
    return toImageData(this, options);
  }

  toDataURL(options?: TensorToImageDataOptions): string {
    return toDataUrl(toImageData(this, options));
  }

  dispose(): void {
    forget(this);
    this.gpu?.dispose?.();
    this.gpu = undefined;
    this.place = 'none';
    withholdData(this, () => new DisposedError('the tensor was disposed'));
  }
}

export const Tensor = OrtTensor as unknown as TensorConstructor;

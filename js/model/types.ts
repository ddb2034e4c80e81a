// The public types of whippet-ml/lite.
/// <reference lib="esnext.disposable" preserve="true" />
import type { DType, NumberArray, TypedArray } from '../engine/dtype.js';

/** In Node, a string that is not a URL is a path. */
export type ModelSource = URL | string | Response | Blob | ArrayBufferLike | ArrayBufferView;

export interface LoadOptions {
  /** The most threads to use, the caller's included. The default is the number of cores, up to 4. */
  threads?: number;
  /** `'auto'` takes a hardware GPU if the whole model can run on it. The default is `'cpu'`. */
  device?: 'cpu' | 'webgpu' | 'auto';
  /** How a GPU stores values. The default is `'f32'`. */
  precision?: 'f32' | 'f16';
  /** The `GPUDevice` to run on, which the model leaves open. Without it the model requests its own. */
  gpuDevice?: GpuDevice;
  /** The most bytes that the model's weights, tensors and scratch may take. It also bounds the work of a run. */
  memoryLimit?: number;
  /** Shapes for inputs, by name, in place of those that the file declares. -1 stands for any length. */
  shapes?: Readonly<Record<string, readonly number[]>>;
  /** Which model of a MediaPipe .task bundle to open. It may be left out if there is only one. */
  entry?: string;
  /** The files in which a model keeps weights, by the paths that it gives them. By default, those beside the model. */
  externalData?: readonly (string | { path: string; data: ModelSource })[];
  /** Loads and runs the model in a worker of its own. */
  worker?: boolean;
  /** Keeps the files that it downloads in the browser's Cache Storage. */
  cache?: boolean;
  /** Called as the file arrives. `total` is undefined while it is not known. */
  onProgress?: (progress: { loaded: number; total: number | undefined }) => void;
  /** Makes the load reject with the signal's reason. */
  signal?: AbortSignal;
}

export interface TensorInfo {
  readonly name: string;
  readonly dtype: DType;
  /** -1 stands for a dimension that may have any length. */
  readonly shape: readonly number[];
  /** Whether the file leaves even the rank open. `shape` is then empty. */
  readonly anyRank?: true;
  /** The file's name for each dimension, or an empty one. */
  readonly axisNames?: readonly string[];
  /** The real value of a stored integer `q` is `scale * (q - zeroPoint)`. */
  readonly quantization?: { readonly scale: number; readonly zeroPoint: number };
  /** The names of an output's classes, if the model's metadata packs them. */
  readonly labels?: readonly string[];
  /** @internal How the model's metadata normalizes an image. It is not enumerable. */
  readonly normalization?: Pick<ImageOptions, 'mean' | 'std'>;
}

export interface Signature {
  readonly inputs: readonly TensorInfo[];
  readonly outputs: readonly TensorInfo[];
}

export type InputData = TypedArray | Uint8ClampedArray;

// These three stand for WebGPU's interfaces, so that a project needs no types for them.
type GpuDevice = { readonly queue: object; readonly limits: object };
type GpuBuffer = { readonly size: number; readonly mapState: string };
type GpuTexture = { readonly width: number; readonly format: string };

/** RGBA bytes, row by row. */
export interface Pixels {
  readonly data: Uint8Array | Uint8ClampedArray;
  readonly width: number;
  readonly height: number;
}

/** A video, a `VideoFrame`, an image, a canvas, an `ImageBitmap` or `ImageData`; on a GPU, a `GPUTexture` too. */
export type Picture = Pixels | { readonly width: number; readonly height: number } | { readonly displayWidth: number };

export interface ImageOptions {
  /** `'contain'` adds black bars, and `'cover'` crops. The default is `'stretch'`. */
  fit?: 'stretch' | 'contain' | 'cover';
  /** The values for a color of 0 and of 1. By default, the model's metadata decides. */
  range?: readonly [number, number];
  /** In place of `range`: a color from 0 to 1 gives `(color - mean) / std`. One number, or one for each channel. */
  mean?: number | readonly number[];
  std?: number | readonly number[];
  /** By default, the shape decides. */
  layout?: 'nhwc' | 'nchw';
}

export interface ImageInput extends ImageOptions {
  image: Picture;
  /** For an input with dynamic dimensions, which otherwise follow the picture's. */
  shape?: readonly number[];
}

/** The shape may be left out if the length of the data decides it. Buffers are for a model on a GPU. */
export type Input =
  InputData | GpuBuffer | { data: InputData | GpuBuffer; shape?: readonly number[] } | Picture | ImageInput;

type Point = { x: number; y: number };
type Box = Point & { width: number; height: number };

/** From fractions of an input's width and height, 0 to 1, to pixels of the picture that filled it. */
export interface PictureMap {
  point(point: Point): Point;
  box(box: Box): Box;
}

export interface MaskOptions extends Pick<ImageOptions, 'layout'> {
  /** The input's `fit`, which is undone. The canvas must then have the picture's proportions. */
  fit?: ImageOptions['fit'];
  /** The stored values that are drawn clear and opaque. */
  range?: readonly [number, number];
  /** Which channel to draw, if there are several. */
  channel?: number;
  /** Red, green and blue, from 0 to 255. The default is white. */
  color?: readonly [number, number, number];
}

/** A `GPUBuffer` to copy an output to, or a `GPUTexture` to draw it over. */
export type Target = GpuBuffer | GpuTexture | ({ image: GpuTexture } & Pick<ImageOptions, 'range' | 'layout'>);

/** `Data` is the caller's word for what the model gives. An output of 64-bit integers needs another than the default. */
export interface Output<Data extends TypedArray = NumberArray> {
  name: string;
  dtype: DType;
  shape: number[];
  /** A copy, which the caller owns. */
  data: Data;
}

/** It has no `data` if it went to a target. */
export type PlacedOutput = Omit<Output, 'data'> & Partial<Output<TypedArray>>;

export interface GpuRunOptions extends RunOptions {
  /** Leaves outputs on the GPU, by position or by name. */
  into: readonly (Target | undefined)[] | Readonly<Record<string, Target | undefined>>;
}

export interface RunOptions {
  /** A key of `model.signatures`. */
  signature?: string;
}

/** One step of a run. Operators that were fused show as one step, under the name of one of them. */
export interface ProfileStep {
  /** The name of the tensor that the step's node gives. */
  name: string;
  /** The node's operator in the file, such as `CONV_2D`. */
  op: string;
  /** The engine's operator that ran. */
  kernel: string;
  ms: number;
  /** Multiply-adds for a product, and otherwise about the number of elements visited. */
  work: number;
}

export interface Model extends Signature {
  readonly signatures: Readonly<Record<string, Signature>>;
  readonly device: 'cpu' | 'webgpu';
  /** Which build of the engine runs it, such as `relaxed-threads`. */
  readonly build: string;
  /** The threads that it uses, the caller's included. */
  readonly threads: number;
  /** Why there are fewer threads than were wanted, if there are. */
  readonly threadsObstacle: string | undefined;
  /** The bytes that its weights, tensors and scratch take now. */
  readonly memory: number;
  run(inputs: readonly Input[], options: GpuRunOptions): Promise<PlacedOutput[]>;
  run(inputs: Readonly<Record<string, Input>>, options: GpuRunOptions): Promise<Record<string, PlacedOutput>>;
  /** Takes inputs and gives outputs in the model's order. The inputs are read before the call returns. */
  run<Data extends TypedArray = NumberArray>(inputs: readonly Input[], options?: RunOptions): Promise<Output<Data>[]>;
  /** Takes inputs and gives outputs by name. */
  run<Data extends TypedArray = NumberArray>(
    inputs: Readonly<Record<string, Input>>,
    options?: RunOptions,
  ): Promise<Record<string, Output<Data>>>;
  /** Like `run`, but gives the outputs at once. It needs a model on the CPU, on the calling thread. */
  runSync<Data extends TypedArray = NumberArray>(inputs: readonly Input[], options?: RunOptions): Output<Data>[];
  runSync<Data extends TypedArray = NumberArray>(
    inputs: Readonly<Record<string, Input>>,
    options?: RunOptions,
  ): Record<string, Output<Data>>;
  /** Runs once, and gives the time of each step. */
  profile(inputs: readonly Input[] | Readonly<Record<string, Input>>, options?: RunOptions): Promise<ProfileStep[]>;
  /** Puts the state of recurrent layers and variables back to what it was after loading. */
  reset(): void;
  /** Frees its memory. A second call does nothing. */
  dispose(): void;
  [Symbol.dispose](): void;
}

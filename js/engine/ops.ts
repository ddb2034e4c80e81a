// Generated from src/bindings/wire by: UPDATE_GENERATED=1 cargo test --test generated
import { writeList, writeNumber, writeNumbers, type Writer } from './wire.js';

/** Each operator's attributes. src/ops documents them. */
export interface Ops {
  ArgMax: [axis: number, smallest: boolean];
  Binary: [fn: BinaryFunction];
  Cast: [to: DType];
  Concat: [axis: number];
  Conv: [windowAxes: ReadonlyArray<WindowAxis>, epilogue: Epilogue];
  Depthwise: [windowAxes: ReadonlyArray<WindowAxis>, epilogue: Epilogue];
  Fft: [inverse: boolean];
  Gather: [axis: number, batchDims: number];
  GatherNd: [];
  Lrn: [radius: number, bias: number, alpha: number, beta: number];
  MatMul: [transposed: boolean, epilogue: Epilogue];
  NonMaxSuppression: [maxSelected: number, thresholds: Thresholds];
  Normalize: [norm: Norm, epsilon: number, gain: boolean, offset: boolean];
  OneHot: [axis: number, depth: number];
  Pad: [edges: ReadonlyArray<ReadonlyArray<number>>, mode: PadMode];
  BestTap: [patches: Patches, numbering: Numbering];
  Fold: [patches: Patches];
  Unfold: [patches: Patches];
  Pool: [fn: Pooling, size: ReadonlyArray<number>, windowAxes: ReadonlyArray<WindowAxis>];
  Prelu: [];
  Multinomial: [samples: number, normalized: boolean];
  Range: [start: number, step: number, len: number, dtype: DType];
  Reduce: [fn: Reduction, axes: ReadonlyArray<number>, keepDims: boolean];
  Reinterpret: [];
  Resize: [bilinear: boolean, size: ReadonlyArray<number>, alignCorners: boolean, halfPixel: boolean];
  Scan: [product: boolean, axis: number, exclusive: boolean, reverse: boolean];
  Scatter: [combine: Combine, skip: Skip];
  SearchSorted: [right: boolean];
  Select: [];
  Softmax: [log: boolean];
  TopK: [k: number];
  TransposeConv: [windowAxes: ReadonlyArray<WindowAxis>, size: ReadonlyArray<number>];
  Unary: [fn: UnaryFunction, params: ReadonlyArray<number>];
  Unique: [axis: number];
  View: [offset: number, axes: ReadonlyArray<Axis>, shape: ReadonlyArray<number>];
  Crop: [size: ReadonlyArray<number>, bilinear: boolean];
  Project: [size: ReadonlyArray<number>, bilinear: boolean, beyond: Beyond];
  Rotate: [sine: number, cosine: number, centerX: number, centerY: number];
}

export const WRITERS: { [Name in keyof Ops]: Writer<Ops[Name]> } = {
  ArgMax(wire, at, attributes) {
    at = writeNumber(wire, at, 0);
    at = writeNumber(wire, at, attributes[0]);
    at = writeNumber(wire, at, Number(attributes[1]));
    return at;
  },
  Binary(wire, at, attributes) {
    at = writeNumber(wire, at, 1);
    at = writeNumber(wire, at, BinaryFunctionCodes[attributes[0]]);
    return at;
  },
  Cast(wire, at, attributes) {
    at = writeNumber(wire, at, 2);
    at = writeNumber(wire, at, DTypeCodes[attributes[0]]);
    return at;
  },
  Concat(wire, at, attributes) {
    at = writeNumber(wire, at, 3);
    at = writeNumber(wire, at, attributes[0]);
    return at;
  },
  Conv(wire, at, attributes) {
    at = writeNumber(wire, at, 4);
    at = writeList(wire, at, attributes[0], writeWindowAxis);
    at = writeEpilogue(wire, at, attributes[1]);
    return at;
  },
  Depthwise(wire, at, attributes) {
    at = writeNumber(wire, at, 5);
    at = writeList(wire, at, attributes[0], writeWindowAxis);
    at = writeEpilogue(wire, at, attributes[1]);
    return at;
  },
  Fft(wire, at, attributes) {
    at = writeNumber(wire, at, 6);
    at = writeNumber(wire, at, Number(attributes[0]));
    return at;
  },
  Gather(wire, at, attributes) {
    at = writeNumber(wire, at, 7);
    at = writeNumber(wire, at, attributes[0]);
    at = writeNumber(wire, at, attributes[1]);
    return at;
  },
  GatherNd(wire, at) {
    at = writeNumber(wire, at, 8);
    return at;
  },
  Lrn(wire, at, attributes) {
    at = writeNumber(wire, at, 9);
    at = writeNumber(wire, at, attributes[0]);
    at = writeNumber(wire, at, attributes[1]);
    at = writeNumber(wire, at, attributes[2]);
    at = writeNumber(wire, at, attributes[3]);
    return at;
  },
  MatMul(wire, at, attributes) {
    at = writeNumber(wire, at, 10);
    at = writeNumber(wire, at, Number(attributes[0]));
    at = writeEpilogue(wire, at, attributes[1]);
    return at;
  },
  NonMaxSuppression(wire, at, attributes) {
    at = writeNumber(wire, at, 11);
    at = writeNumber(wire, at, attributes[0]);
    at = writeThresholds(wire, at, attributes[1]);
    return at;
  },
  Normalize(wire, at, attributes) {
    at = writeNumber(wire, at, 12);
    at = writeNumber(wire, at, NormCodes[attributes[0]]);
    at = writeNumber(wire, at, attributes[1]);
    at = writeNumber(wire, at, Number(attributes[2]));
    at = writeNumber(wire, at, Number(attributes[3]));
    return at;
  },
  OneHot(wire, at, attributes) {
    at = writeNumber(wire, at, 13);
    at = writeNumber(wire, at, attributes[0]);
    at = writeNumber(wire, at, attributes[1]);
    return at;
  },
  Pad(wire, at, attributes) {
    at = writeNumber(wire, at, 14);
    at = writeList(wire, at, attributes[0], (wire, at, item) => writeNumbers(wire, at, item));
    at = writeNumber(wire, at, PadModeCodes[attributes[1]]);
    return at;
  },
  BestTap(wire, at, attributes) {
    at = writeNumber(wire, at, 15);
    at = writePatches(wire, at, attributes[0]);
    at = writeNumber(wire, at, NumberingCodes[attributes[1]]);
    return at;
  },
  Fold(wire, at, attributes) {
    at = writeNumber(wire, at, 16);
    at = writePatches(wire, at, attributes[0]);
    return at;
  },
  Unfold(wire, at, attributes) {
    at = writeNumber(wire, at, 17);
    at = writePatches(wire, at, attributes[0]);
    return at;
  },
  Pool(wire, at, attributes) {
    at = writeNumber(wire, at, 18);
    at = writeNumber(wire, at, PoolingCodes[attributes[0]]);
    at = writeNumbers(wire, at, attributes[1]);
    at = writeList(wire, at, attributes[2], writeWindowAxis);
    return at;
  },
  Prelu(wire, at) {
    at = writeNumber(wire, at, 19);
    return at;
  },
  Multinomial(wire, at, attributes) {
    at = writeNumber(wire, at, 20);
    at = writeNumber(wire, at, attributes[0]);
    at = writeNumber(wire, at, Number(attributes[1]));
    return at;
  },
  Range(wire, at, attributes) {
    at = writeNumber(wire, at, 21);
    at = writeNumber(wire, at, attributes[0]);
    at = writeNumber(wire, at, attributes[1]);
    at = writeNumber(wire, at, attributes[2]);
    at = writeNumber(wire, at, DTypeCodes[attributes[3]]);
    return at;
  },
  Reduce(wire, at, attributes) {
    at = writeNumber(wire, at, 22);
    at = writeNumber(wire, at, ReductionCodes[attributes[0]]);
    at = writeNumbers(wire, at, attributes[1]);
    at = writeNumber(wire, at, Number(attributes[2]));
    return at;
  },
  Reinterpret(wire, at) {
    at = writeNumber(wire, at, 23);
    return at;
  },
  Resize(wire, at, attributes) {
    at = writeNumber(wire, at, 24);
    at = writeNumber(wire, at, Number(attributes[0]));
    at = writeNumbers(wire, at, attributes[1]);
    at = writeNumber(wire, at, Number(attributes[2]));
    at = writeNumber(wire, at, Number(attributes[3]));
    return at;
  },
  Scan(wire, at, attributes) {
    at = writeNumber(wire, at, 25);
    at = writeNumber(wire, at, Number(attributes[0]));
    at = writeNumber(wire, at, attributes[1]);
    at = writeNumber(wire, at, Number(attributes[2]));
    at = writeNumber(wire, at, Number(attributes[3]));
    return at;
  },
  Scatter(wire, at, attributes) {
    at = writeNumber(wire, at, 26);
    at = writeNumber(wire, at, CombineCodes[attributes[0]]);
    at = writeNumber(wire, at, SkipCodes[attributes[1]]);
    return at;
  },
  SearchSorted(wire, at, attributes) {
    at = writeNumber(wire, at, 27);
    at = writeNumber(wire, at, Number(attributes[0]));
    return at;
  },
  Select(wire, at) {
    at = writeNumber(wire, at, 28);
    return at;
  },
  Softmax(wire, at, attributes) {
    at = writeNumber(wire, at, 29);
    at = writeNumber(wire, at, Number(attributes[0]));
    return at;
  },
  TopK(wire, at, attributes) {
    at = writeNumber(wire, at, 30);
    at = writeNumber(wire, at, attributes[0]);
    return at;
  },
  TransposeConv(wire, at, attributes) {
    at = writeNumber(wire, at, 31);
    at = writeList(wire, at, attributes[0], writeWindowAxis);
    at = writeNumbers(wire, at, attributes[1]);
    return at;
  },
  Unary(wire, at, attributes) {
    at = writeNumber(wire, at, 32);
    at = writeNumber(wire, at, UnaryFunctionCodes[attributes[0]]);
    at = writeNumbers(wire, at, attributes[1]);
    return at;
  },
  Unique(wire, at, attributes) {
    at = writeNumber(wire, at, 33);
    at = writeNumber(wire, at, attributes[0]);
    return at;
  },
  View(wire, at, attributes) {
    at = writeNumber(wire, at, 34);
    at = writeNumber(wire, at, attributes[0]);
    at = writeList(wire, at, attributes[1], writeAxis);
    at = writeNumbers(wire, at, attributes[2]);
    return at;
  },
  Crop(wire, at, attributes) {
    at = writeNumber(wire, at, 35);
    at = writeNumbers(wire, at, attributes[0]);
    at = writeNumber(wire, at, Number(attributes[1]));
    return at;
  },
  Project(wire, at, attributes) {
    at = writeNumber(wire, at, 36);
    at = writeNumbers(wire, at, attributes[0]);
    at = writeNumber(wire, at, Number(attributes[1]));
    at = writeNumber(wire, at, BeyondCodes[attributes[2]]);
    return at;
  },
  Rotate(wire, at, attributes) {
    at = writeNumber(wire, at, 37);
    at = writeNumber(wire, at, attributes[0]);
    at = writeNumber(wire, at, attributes[1]);
    at = writeNumber(wire, at, attributes[2]);
    at = writeNumber(wire, at, attributes[3]);
    return at;
  },
};

export interface Axis {
  len: number;
  stride: number;
}

function writeAxis(wire: Float64Array, at: number, value: Axis): number {
  at = writeNumber(wire, at, value.len);
  at = writeNumber(wire, at, value.stride);
  return at;
}

const BeyondCodes = {
  Constant: 0,
  Nearest: 1,
  Reflect: 2,
  Wrap: 3,
};
export type Beyond = keyof typeof BeyondCodes;

const BinaryFunctionCodes = {
  Add: 0,
  And: 1,
  Atan2: 2,
  Div: 3,
  Equal: 4,
  FloorDiv: 5,
  FloorMod: 6,
  Greater: 7,
  GreaterEqual: 8,
  Less: 9,
  LessEqual: 10,
  Maximum: 11,
  Minimum: 12,
  Mul: 13,
  NotEqual: 14,
  Or: 15,
  Pow: 16,
  PreluByAbs: 17,
  PreluByMin: 18,
  ShiftLeft: 19,
  ShiftRight: 20,
  SquaredDifference: 21,
  Sub: 22,
  Xor: 23,
};
export type BinaryFunction = keyof typeof BinaryFunctionCodes;

const CombineCodes = {
  Replace: 0,
  Add: 1,
  Mul: 2,
  Min: 3,
  Max: 4,
};
export type Combine = keyof typeof CombineCodes;

const DTypeCodes = {
  float32: 0,
  float16: 1,
  bool: 2,
  int8: 3,
  int16: 4,
  int32: 5,
  int64: 6,
  uint8: 7,
  uint16: 8,
  uint32: 9,
  uint64: 10,
  complex64: 11,
  float64: 12,
};
export type DType = keyof typeof DTypeCodes;

export interface Epilogue {
  bias: boolean;
  clamp: ReadonlyArray<number>;
}

function writeEpilogue(wire: Float64Array, at: number, value: Epilogue): number {
  at = writeNumber(wire, at, Number(value.bias));
  at = writeNumbers(wire, at, value.clamp);
  return at;
}

const NormCodes = {
  Layer: 0,
  DistributedLayer: 1,
  Rms: 2,
  L2: 3,
};
export type Norm = keyof typeof NormCodes;

const NumberingCodes = {
  Tap: 0,
  Volume: 1,
  Batch: 2,
};
export type Numbering = keyof typeof NumberingCodes;

const PadModeCodes = {
  Constant: 0,
  Reflect: 1,
  Symmetric: 2,
};
export type PadMode = keyof typeof PadModeCodes;

export interface Patches {
  size: ReadonlyArray<number>;
  window: ReadonlyArray<number>;
  windowAxes: ReadonlyArray<WindowAxis>;
}

function writePatches(wire: Float64Array, at: number, value: Patches): number {
  at = writeNumbers(wire, at, value.size);
  at = writeNumbers(wire, at, value.window);
  at = writeList(wire, at, value.windowAxes, writeWindowAxis);
  return at;
}

const PoolingCodes = {
  Average: 0,
  L2: 1,
  Max: 2,
};
export type Pooling = keyof typeof PoolingCodes;

const ReductionCodes = {
  All: 0,
  Any: 1,
  Max: 2,
  Mean: 3,
  Min: 4,
  Prod: 5,
  Sum: 6,
};
export type Reduction = keyof typeof ReductionCodes;

const SkipCodes = {
  None: 0,
  Negative: 1,
  TooLarge: 2,
  Both: 3,
};
export type Skip = keyof typeof SkipCodes;

export interface Thresholds {
  iou: number;
  score: number;
  sigma: number;
}

function writeThresholds(wire: Float64Array, at: number, value: Thresholds): number {
  at = writeNumber(wire, at, value.iou);
  at = writeNumber(wire, at, value.score);
  at = writeNumber(wire, at, value.sigma);
  return at;
}

const UnaryFunctionCodes = {
  Abs: 0,
  Acos: 1,
  Acosh: 2,
  Affine: 3,
  Asin: 4,
  Asinh: 5,
  Atan: 6,
  Atanh: 7,
  Ceil: 8,
  Clamp: 9,
  Cos: 10,
  Cosh: 11,
  Elu: 12,
  Erf: 13,
  Exp: 14,
  Expm1: 15,
  Floor: 16,
  Gelu: 17,
  GeluTanh: 18,
  HardSigmoid: 19,
  HardSwish: 20,
  IsFinite: 21,
  IsInf: 22,
  IsNan: 23,
  LeakyRelu: 24,
  Log: 25,
  Log1p: 26,
  Neg: 27,
  Not: 28,
  Ramp: 29,
  Reciprocal: 30,
  Round: 31,
  Rsqrt: 32,
  Selu: 33,
  Sigmoid: 34,
  Sign: 35,
  Sin: 36,
  Sinh: 37,
  Softplus: 38,
  Sqrt: 39,
  Square: 40,
  Step: 41,
  Swish: 42,
  Tan: 43,
  Tanh: 44,
};
export type UnaryFunction = keyof typeof UnaryFunctionCodes;

export interface WindowAxis {
  stride: number;
  dilation: number;
  padding: number;
  output: number;
}

function writeWindowAxis(wire: Float64Array, at: number, value: WindowAxis): number {
  at = writeNumber(wire, at, value.stride);
  at = writeNumber(wire, at, value.dilation);
  at = writeNumber(wire, at, value.padding);
  at = writeNumber(wire, at, value.output);
  return at;
}

// The engine's operators and their attributes, in the order of src/eager/decode.rs. src/ops documents each.

import type { DType } from './dtype.js';

export type WindowAxis = { stride: number; dilation: number; padding: number; output: number };
export type Patches = { size: readonly number[]; window: readonly number[]; windowAxes: readonly WindowAxis[] };
export type Epilogue = { bias: boolean; clamp: readonly [number, number] };
export type Axis = { len: number; stride: number };
export type UnaryFunction =
  | 'Abs'
  | 'Acos'
  | 'Acosh'
  | 'Affine'
  | 'Asin'
  | 'Asinh'
  | 'Atan'
  | 'Atanh'
  | 'Ceil'
  | 'Clamp'
  | 'Cos'
  | 'Cosh'
  | 'Elu'
  | 'Erf'
  | 'Exp'
  | 'Expm1'
  | 'Floor'
  | 'Gelu'
  | 'GeluTanh'
  | 'HardSigmoid'
  | 'HardSwish'
  | 'IsFinite'
  | 'IsInf'
  | 'IsNan'
  | 'LeakyRelu'
  | 'Log'
  | 'Log1p'
  | 'Neg'
  | 'Not'
  | 'Reciprocal'
  | 'Round'
  | 'Rsqrt'
  | 'Selu'
  | 'Sigmoid'
  | 'Sign'
  | 'Sin'
  | 'Sinh'
  | 'Softplus'
  | 'Sqrt'
  | 'Square'
  | 'Step'
  | 'Swish'
  | 'Tan'
  | 'Tanh';
export type BinaryFunction =
  | 'Add'
  | 'And'
  | 'Atan2'
  | 'Div'
  | 'Equal'
  | 'FloorDiv'
  | 'FloorMod'
  | 'Greater'
  | 'GreaterEqual'
  | 'Less'
  | 'LessEqual'
  | 'Maximum'
  | 'Minimum'
  | 'Mul'
  | 'NotEqual'
  | 'Or'
  | 'Pow'
  | 'ShiftLeft'
  | 'ShiftRight'
  | 'SquaredDifference'
  | 'Sub'
  | 'Xor';
export type Reduction = 'All' | 'Any' | 'Max' | 'Mean' | 'Min' | 'Prod' | 'Sum';
export type Thresholds = { iou: number; score: number; sigma: number };

export interface Ops {
  ArgMax: [axis: number, smallest: boolean];
  BestTap: [patches: Patches, numbering: 'Tap' | 'Volume' | 'Batch'];
  Binary: [fn: BinaryFunction];
  Cast: [to: DType];
  Concat: [axis: number];
  Conv: [windowAxes: readonly WindowAxis[], epilogue: Epilogue];
  Crop: [size: readonly number[], bilinear: boolean];
  Depthwise: [windowAxes: readonly WindowAxis[], epilogue: Epilogue];
  Fft: [inverse: boolean];
  Fold: [patches: Patches];
  Gather: [axis: number, batchDims: number];
  GatherNd: [];
  Lrn: [radius: number, bias: number, alpha: number, beta: number];
  MatMul: [transposed: boolean, epilogue: Epilogue];
  Multinomial: [samples: number, normalized: boolean];
  NonMaxSuppression: [maxSelected: number, thresholds: Thresholds];
  Normalize: [norm: 'Layer' | 'Rms' | 'L2', epsilon: number, gain: boolean, offset: boolean];
  OneHot: [axis: number, depth: number];
  Pad: [edges: readonly (readonly number[])[], mode: 'Constant' | 'Reflect' | 'Symmetric'];
  Pool: [fn: 'Average' | 'L2' | 'Max', size: readonly number[], windowAxes: readonly WindowAxis[]];
  Prelu: [];
  Project: [size: readonly number[], bilinear: boolean, beyond: 'Constant' | 'Nearest' | 'Reflect' | 'Wrap'];
  Range: [start: number, step: number, len: number, dtype: 'float32' | 'int32'];
  Reduce: [fn: Reduction, axes: readonly number[], keepDims: boolean];
  Reinterpret: [];
  Resize: [bilinear: boolean, size: readonly number[], alignCorners: boolean, halfPixel: boolean];
  Rotate: [sine: number, cosine: number, centerX: number, centerY: number];
  Scan: [product: boolean, axis: number, exclusive: boolean, reverse: boolean];
  Scatter: [combine: 'Replace' | 'Add' | 'Mul' | 'Min' | 'Max', skip: 'None' | 'Negative' | 'TooLarge' | 'Both'];
  SearchSorted: [right: boolean];
  Select: [];
  Softmax: [log: boolean];
  TopK: [k: number];
  TransposeConv: [windowAxes: readonly WindowAxis[], size: readonly number[]];
  Unary: [fn: UnaryFunction, params: readonly [number, number]];
  Unfold: [patches: Patches];
  Unique: [axis: number];
  View: [offset: number, axes: readonly Axis[], shape: readonly number[]];
}

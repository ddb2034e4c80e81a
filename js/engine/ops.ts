// The engine's operators and their attributes, in the order of src/backend/decode.rs. src/ops documents each.

export type Slide = { stride: number; dilation: number; before: number; output: number };
export type Epilogue = { bias: boolean; clamp: readonly [number, number] };
export type Axis = { len: number; stride: number };

export interface Ops {
  Conv: [slides: readonly Slide[], epilogue: Epilogue];
  Depthwise: [slides: readonly Slide[], epilogue: Epilogue];
  MatMul: [transposed: boolean, epilogue: Epilogue];
  TransposeConv: [slides: readonly Slide[], size: readonly number[]];
  View: [offset: number, axes: readonly Axis[], shape: readonly number[]];
}

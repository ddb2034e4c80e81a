import type { DType } from '../engine/dtype.js';

/** An input or an output of a program. */
export interface Port {
  /** For messages: `input "image"`. */
  label: string;
  dtype: DType;
  shape: number[];
  buffer: GPUBuffer;
}

// The options of ONNX Runtime's sessions and runs. Those with a comment have an effect; the rest only tune ORT.
import type { Global } from './globals.js';
import type { OnnxValueDataLocation } from './tensor.js';

export interface ExternalDataFileDescription {
  path: string;
  data: string | Blob | Uint8Array | ArrayBufferLike;
}
export type ExternalDataFileType = ExternalDataFileDescription | string;

export interface OnnxModelOptions {
  /** The files in which a model keeps weights, by the paths that it gives them. By default, those beside the model. */
  externalData?: readonly ExternalDataFileType[];
}

export interface ExecutionProviderOption {
  readonly name: string;
}

export interface WebGpuExecutionProviderOption extends ExecutionProviderOption {
  readonly name: 'webgpu';
  /** Takes the place of `env.webgpu.device`. */
  device?: Global<'GPUDevice'>;
  [setting: string]: unknown;
}

export type ExecutionProviderConfig =
  | string
  | ExecutionProviderOption
  | WebGpuExecutionProviderOption
  | (ExecutionProviderOption & Record<string, unknown>);

type Severity = 0 | 1 | 2 | 3 | 4;

export interface SessionOptions extends OnnxModelOptions {
  /** With `'webgpu'` among them, the model runs on the GPU if all of it can. Any other means the CPU. */
  executionProviders?: readonly ExecutionProviderConfig[];
  /** Takes the place of `env.wasm.numThreads`. */
  intraOpNumThreads?: number;
  /** The lengths of dynamic dimensions, by the model's names for them. */
  freeDimensionOverrides?: { readonly [dimensionName: string]: number };
  interOpNumThreads?: number;
  graphOptimizationLevel?: 'disabled' | 'basic' | 'extended' | 'layout' | 'all';
  enableCpuMemArena?: boolean;
  enableMemPattern?: boolean;
  executionMode?: 'sequential' | 'parallel';
  optimizedModelFilePath?: string;
  enableProfiling?: boolean;
  profileFilePrefix?: string;
  logId?: string;
  logSeverityLevel?: Severity;
  logVerbosityLevel?: number;
  preferredOutputLocation?: OnnxValueDataLocation | { readonly [outputName: string]: OnnxValueDataLocation };
  enableGraphCapture?: boolean;
  extra?: Record<string, unknown>;
}

export interface RunOptions {
  /** Makes the run reject. */
  terminate?: boolean;
  /** Any is refused. */
  activeLoraAdapters?: readonly unknown[];
  logSeverityLevel?: Severity;
  logVerbosityLevel?: number;
  tag?: string;
  extra?: Record<string, unknown>;
}

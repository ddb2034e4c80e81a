// ONNX Runtime's global settings. A session reads `wasm.numThreads`, `wasm.proxy` and `webgpu.device`; the rest only tune ORT.
import type { Global } from './globals.js';

export declare namespace Env {
  type WasmPathPrefix = string;
  interface WasmFilePaths {
    wasm?: URL | string;
    mjs?: URL | string;
  }
  type WasmPrefixOrFilePaths = WasmPathPrefix | WasmFilePaths;

  interface WebAssemblyFlags {
    /** The most threads that a new session uses. Without it, or with 0, there is one for each core, up to 4. */
    numThreads?: number;
    simd?: boolean | 'fixed' | 'relaxed';
    trace?: boolean;
    initTimeout?: number;
    wasmPaths?: WasmPrefixOrFilePaths;
    wasmBinary?: ArrayBufferLike | Uint8Array;
    /** Makes a new session on the CPU run in a worker of its own. */
    proxy?: boolean;
  }

  interface WebGLFlags {
    contextId?: 'webgl' | 'webgl2';
    matmulMaxBatchSize?: number;
    textureCacheMode?: 'initializerOnly' | 'full';
    pack?: boolean;
    async?: boolean;
  }

  interface WebGpuProfilingData {
    version: 1;
    inputsMetadata: readonly { dims: readonly number[]; dataType: string }[];
    outputsMetadata: readonly { dims: readonly number[]; dataType: string }[];
    kernelId: number;
    kernelType: string;
    kernelName: string;
    programName: string;
    startTime: number;
    endTime: number;
  }

  interface WebGpuFlags {
    /** The device of every session on a GPU. The first such session sets it, unless it is set. */
    get device(): Promise<Global<'GPUDevice'>>;
    set device(value: Global<'GPUDevice'>);
    adapter: Global<'GPUAdapter'>;
    powerPreference?: 'low-power' | 'high-performance';
    forceFallbackAdapter?: boolean;
    profiling: { mode?: 'off' | 'default'; ondata?: (data: WebGpuProfilingData) => void };
    profilingMode?: 'off' | 'default';
    validateInputContent?: boolean;
  }
}

export interface Env {
  logLevel?: 'verbose' | 'info' | 'warning' | 'error' | 'fatal';
  debug?: boolean;
  trace?: boolean;
  /** `common` is the version of ORT's API that Whippet follows. */
  readonly versions: { readonly common: string; readonly web?: string; readonly node?: string };
  readonly wasm: Env.WebAssemblyFlags;
  readonly webgl: Env.WebGLFlags;
  readonly webgpu: Env.WebGpuFlags;
  [name: string]: unknown;
}

export const env: Env = {
  logLevel: 'warning',
  // With `web`, Transformers.js would download ORT's wasm of that version.
  versions: { common: '1.31.1' },
  wasm: {},
  webgl: {},
  webgpu: { profiling: {} } as Env.WebGpuFlags,
};

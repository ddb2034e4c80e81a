// What src/bindings exports, through wasm-bindgen's glue.
import type { ErrorCode } from './errors.js';

export interface Host {
  error(code: ErrorCode, message: string): Error;
  terminateWorkers(): void;
}

export interface RawRegistry {
  mailbox(): number;
  fresh_id(): number;
  register_tensor(id: number, dtype: number, bytes: Uint8Array): void;
  rename(from: number, to: number): void;
  dispose_data(id: number): void;
  describe(id: number): void;
  locate(id: number): number;
  apply(length: number): number;
  flush(): void;
  num_tensors(): number;
  num_operators(): number;
  free(): void;
}

/** A scale of 0 means no quantization. `labels` names a file that is packed in the model, or is empty. */
export type RawPort = [
  name: string,
  tensor: number,
  dtype: number,
  shape: number[],
  scale: number,
  zeroPoint: number,
  labels: string,
];
export type RawSignature = [key: string, inputs: RawPort[], outputs: RawPort[]];
export type RawStep = [name: string, op: string, kernel: string, ms: number, work: number];

export interface RawModel {
  describe(): RawSignature[];
  mailbox(): number;
  input(tensor: number): number;
  output(tensor: number): number;
  run(signature: number): void;
  profile(signature: number): RawStep[];
  reset(): void;
  memory(): number;
  free(): void;
}

export interface Bindings {
  default(options: {
    module_or_path: WebAssembly.Module;
    memory?: WebAssembly.Memory;
  }): Promise<{ memory: WebAssembly.Memory }>;
  connect(host: Host, clock: Performance): void;
  allocate_stack(): number;
  RawModel: { load(file: Uint8Array, threads: number, memoryLimit: number, entropy: number): RawModel };
  RawRegistry: { create(defers: boolean, threads: number): RawRegistry };
}

/** One build of the engine, as scripts/build-wasm.mjs writes it. */
export interface Build {
  bindings: Bindings;
  /** The module, gzipped, in base64. As JS it needs nothing of a bundler, and a gzipping host sends no more bytes. */
  packed: string;
}

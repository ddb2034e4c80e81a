// What src/bindings/gpu.rs exports. Only the build `gpu` has it.
import { startBuild } from '../engine/load.js';
import type { RawSignature } from '../engine/wasm.js';

/** `place` starts a message about its node: `node 12 (GATHER): `. */
export type RawStep = [name: string, op: string, kernel: string, work: number, place: string];

/** A binding is the index of a buffer, or the complement of a weight's. */
export type RawDispatch = [
  shader: number,
  parameters: number[],
  bindings: number[],
  workgroups: [number, number],
  step: RawStep,
];

export type RawPort = [buffer: number, shape: number[]];

/** See `Program` in src/gpu/mod.rs. */
export type RawProgram = [
  shaders: string[],
  buffers: number[],
  weights: [id: number, bytes: number][],
  dispatches: RawDispatch[],
  inputs: RawPort[],
  outputs: RawPort[],
];

export interface RawGpuModel {
  describe(): RawSignature[];
  compile(signature: number, dims: Uint32Array | undefined): RawProgram;
  write_weight(index: number, into: Uint8Array): void;
  free(): void;
}

export interface Compiler {
  /** `precision` counts in the order of `Precision` in src/gpu/mod.rs. */
  load(
    file: Uint8Array,
    memoryLimit: number,
    precision: number,
    bufferBytes: number,
    bindings: number,
    workgroups: number,
    isSoftware: boolean,
  ): RawGpuModel;
  image_shader(dtype: number, texels: number, draws: boolean): string;
}

let compiler: Promise<Compiler> | undefined;

async function start(): Promise<Compiler> {
  const { bindings } = await startBuild('gpu', (await import('#build/gpu')).default, 'the model runs on a GPU');
  return (bindings as unknown as { RawGpuModel: Compiler }).RawGpuModel;
}

/** A failed start is tried again by the next call. */
export function loadCompiler(): Promise<Compiler> {
  compiler ??= start().catch((error: unknown) => {
    compiler = undefined;
    throw error;
  });
  return compiler;
}

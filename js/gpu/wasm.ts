// Starts the engine's build `gpu`, which compiles a model to shaders.
import { startBuild } from '../engine/load.js';
import type { Bindings, Build } from '../engine/wasm.js';

export type Compiler = Bindings['RawGpuModel'];

let started: Promise<Bindings> | undefined;

export const importGpuBuild = async (): Promise<Build> => (await import('#build/gpu')).default;

async function start(): Promise<Bindings> {
  return (await startBuild('gpu', await importGpuBuild(), 'the model runs on a GPU')).bindings;
}

/** A failed start is tried again by the next call. */
export function loadGpuBuild(): Promise<Bindings> {
  started ??= start().catch((error: unknown) => {
    started = undefined;
    throw error;
  });
  return started;
}

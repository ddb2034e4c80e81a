// Starts the engine's build `gpu`, which compiles a model to shaders.
import { once, startBuild } from '../engine/load.js';
import type { Bindings, Build } from '../engine/wasm.js';

export type Compiler = Bindings['RawGpuModel'];

export const importGpuBuild = async (): Promise<Build> => (await import('#build/gpu')).default;

/** A failed start is tried again by the next call. */
export const loadGpuBuild = once(async () => startBuild('gpu', await importGpuBuild(), 'the model runs on a GPU'));

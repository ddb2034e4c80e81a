// whippet-ml/lite: runs .tflite and .circle models.
import { importAsset } from '../engine/builds.js';
import * as errors from '../engine/errors.js';
import { loadOnCpu } from '../cpu/model.js';
import { ModelFiles } from '../model/files.js';
import { checkLoadOptions } from '../model/options.js';
import type { LoadOptions, Model, ModelSource } from '../model/types.js';

export type { DType, TypedArray } from '../engine/dtype.js';
export * from '../engine/errors.js';
export type * from '../model/types.js';

type Driver = typeof import('../gpu/index.js');

/** Vite gets a copy that imports nothing, for the reason in ../engine/builds.ts. It throws the errors that it is lent. */
async function importDriver(): Promise<Driver> {
  if (import.meta.env?.PROD && !import.meta.env.SSR) {
    const url = new URL('./internal/gpu-driver.js', import.meta.url);
    return (await importAsset<(lent: typeof errors) => Driver>(url)).default(errors);
  } else {
    return import('../gpu/index.js');
  }
}

/** Loads a model, and refuses here one that could not run. Bytes that are passed in are copied before this returns. */
export async function loadModel(source: ModelSource, options?: LoadOptions): Promise<Model> {
  const settings = { ...options };
  checkLoadOptions(settings);
  const files = new ModelFiles(source, settings);
  const loadOnGpu = async () => (await importDriver()).loadOnGpu(files, settings);
  if (settings.device === 'webgpu') return loadOnGpu();
  const mayHaveGpu = settings.device === 'auto' && (settings.gpuDevice ?? globalThis.navigator?.gpu);
  // If it is the file that is at fault, the CPU gives the same error.
  return mayHaveGpu ? loadOnGpu().catch(() => loadOnCpu(files, settings)) : loadOnCpu(files, settings);
}

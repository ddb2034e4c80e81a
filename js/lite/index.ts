// whippet-ml/lite: runs .tflite and .circle models.
import { loadOnCpu } from '../cpu/model.js';
import { importGpuDriver } from '../gpu/import.js';
import { ModelFiles } from '../model/files.js';
import { checkLoadOptions } from '../model/options.js';
import type { LoadOptions, Model, ModelSource } from '../model/types.js';

export type { DType, NumberArray, TypedArray } from '../engine/dtype.js';
export * from '../engine/errors.js';
export type * from '../model/types.js';

/** Loads a model, and refuses here one that could not run. Bytes that are passed in are copied before this returns. */
export async function loadModel(source: ModelSource, options?: LoadOptions): Promise<Model> {
  const settings = { ...options };
  checkLoadOptions(settings);
  const files = new ModelFiles(source, settings);
  const loadOnGpu = async () => (await importGpuDriver()).loadOnGpu(files, settings);
  if (settings.device === 'webgpu') return loadOnGpu();
  const mayHaveGpu = settings.device === 'auto' && (settings.gpuDevice ?? globalThis.navigator?.gpu);
  // If it is the file that is at fault, the CPU gives the same error.
  return mayHaveGpu ? loadOnGpu().catch(() => loadOnCpu(files, settings)) : loadOnCpu(files, settings);
}

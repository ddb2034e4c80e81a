// Loads a model on the device that its options ask for, to run from this thread.
import { loadOnCpu } from '../cpu/model.js';
import { importGpuDriver } from '../gpu/import.js';
import type { Files } from '../model/files.js';
import type { ParseOptions } from '../model/parse.js';
import type { Model } from '../model/types.js';

export function loadOnDevice(files: Files, options: ParseOptions): Promise<Model> {
  const loadOnGpu = async () => (await importGpuDriver()).loadOnGpu(files, options);
  if (options.device === 'webgpu') return loadOnGpu();
  const mayHaveGpu = options.device === 'auto' && (options.gpuDevice ?? globalThis.navigator?.gpu);
  // If it is the file that is at fault, the CPU gives the same error.
  return mayHaveGpu ? loadOnGpu().catch(() => loadOnCpu(files, options)) : loadOnCpu(files, options);
}

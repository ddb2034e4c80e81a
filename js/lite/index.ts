// whippet-ml/lite: runs .tflite, .circle and .onnx models.
import { loadOnDevice } from '../device/load.js';
import { FileCache } from '../model/cache.js';
import { ModelFiles } from '../model/files.js';
import { checkLoadOptions } from '../model/options.js';
import type { LoadOptions, Model, ModelSource } from '../model/types.js';
import { loadInWorker } from '../worker/load.js';

export type { DType, NumberArray, TypedArray } from '../engine/dtype.js';
export * from '../engine/errors.js';
export type * from '../model/types.js';
export { drawMask, pictureMap } from './results.js';

/** Loads a model, and refuses here one that could not run. Bytes that are passed in are copied before this returns. */
export async function loadModel(source: ModelSource, options?: LoadOptions): Promise<Model> {
  const settings = { ...options };
  checkLoadOptions(settings);
  const cache = settings.cache && 'caches' in globalThis ? new FileCache() : undefined;
  const files = new ModelFiles(source, settings, cache?.fetch);
  const model = await (settings.worker ? loadInWorker : loadOnDevice)(files, settings);
  await cache?.keep();
  return model;
}

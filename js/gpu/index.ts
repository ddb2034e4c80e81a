// Loads a model onto a GPU. whippet-ml/lite imports this only when it is asked for one.
import { InvalidInputError } from '../engine/errors.js';
import { checkMemoryLimit } from '../lite/cpu.js';
import { readEntries } from '../lite/entries.js';
import { kindOf } from '../engine/shown.js';
import type { LoadOptions, Model } from '../lite/types.js';
import { expectHardware, Gpu, requestDevice } from './device.js';
import { GpuModel } from './model.js';
import { Programs } from './programs.js';
import { loadCompiler } from './wasm.js';

/** With the device `'auto'`, a software adapter is refused, and so is a model that may fail at another shape. */
export async function loadOnGpu(file: Promise<Uint8Array>, options: LoadOptions): Promise<Model> {
  const [given, isChoice] = [options.gpuDevice as GPUDevice | undefined, options.device === 'auto'];
  if (given !== undefined && kindOf(given) !== 'GPUDevice') {
    throw new InvalidInputError(`gpuDevice must be a GPUDevice, but is ${kindOf(given)}`);
  }
  if (isChoice) expectHardware(given?.adapterInfo);
  const device = given ?? (await requestDevice(isChoice));
  let held: { dispose(): void } | undefined;
  try {
    const [bytes, compiler] = await Promise.all([file, loadCompiler()]);
    options.signal?.throwIfAborted();
    const { limits, features } = device;
    const raw = compiler.load(
      bytes,
      checkMemoryLimit(options),
      options.precision !== 'f16' ? 0 : features.has('shader-f16') ? 2 : 1,
      Math.min(limits.maxBufferSize, limits.maxStorageBufferBindingSize),
      limits.maxStorageBuffersPerShaderStage,
      limits.maxComputeWorkgroupsPerDimension,
      Boolean(device.adapterInfo?.isFallbackAdapter),
    );
    const gpu = Gpu.of(device);
    const programs = (held = new Programs(gpu, raw, checkMemoryLimit(options)));
    const model = (held = new GpuModel(gpu, compiler, programs, readEntries(raw.describe(), bytes), !given));
    await model.start(isChoice);
    options.signal?.throwIfAborted();
    return model;
  } catch (error) {
    held?.dispose();
    if (!given) device.destroy();
    throw error;
  }
}

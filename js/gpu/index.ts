// Loads a model onto a GPU. The entries reach this through import.ts.
import { InvalidInputError } from '../engine/errors.js';
import { kindOf } from '../engine/shown.js';
import type { Files } from '../model/files.js';
import { memoryLimitOf } from '../model/options.js';
import { parseModel, type ParseOptions } from '../model/parse.js';
import { readSignatures } from '../model/signatures.js';
import type { Model } from '../model/types.js';
import { expectHardware, Gpu, requestDevice } from './device.js';
import { GpuModel } from './model.js';
import { Programs } from './programs.js';
import { importGpuBuild, loadGpuBuild } from './wasm.js';

export { importGpuBuild, requestDevice };

/** With the device `'auto'`, a software adapter is refused, and so is a model that may fail at another shape. */
export async function loadOnGpu(files: Files, options: ParseOptions): Promise<Model> {
  const given = options.gpuDevice as GPUDevice | undefined;
  const isChoice = options.device === 'auto';
  if (given !== undefined && kindOf(given) !== 'GPUDevice') {
    throw new InvalidInputError(`gpuDevice must be a GPUDevice, but is ${kindOf(given)}`);
  }
  if (isChoice) expectHardware(given?.adapterInfo);
  const device = given ?? (await requestDevice(isChoice));
  let held: { dispose(): void } | undefined;
  try {
    const [engine] = await Promise.all([loadGpuBuild(), files.main]);
    const parsed = await parseModel(engine, files, options);
    const compiler = engine.bindings.RawGpuModel;
    const { limits, features } = device;
    const raw = compiler.load(
      parsed.raw,
      options.precision !== 'f16' ? 'Full' : features.has('shader-f16') ? 'Native' : 'Packed',
      Math.min(limits.maxBufferSize, limits.maxStorageBufferBindingSize),
      limits.maxStorageBuffersPerShaderStage,
      limits.maxComputeWorkgroupsPerDimension,
      Boolean(device.adapterInfo?.isFallbackAdapter),
    );
    const gpu = Gpu.of(device);
    const programs = (held = new Programs(gpu, raw, memoryLimitOf(options)));
    const signatures = readSignatures(raw.describe(), parsed.labels);
    const model = (held = new GpuModel(gpu, compiler, programs, signatures, !given));
    await model.start(isChoice);
    options.signal?.throwIfAborted();
    return model;
  } catch (error) {
    held?.dispose();
    if (!given) device.destroy();
    throw error;
  }
}

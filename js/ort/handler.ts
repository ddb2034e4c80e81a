// A session's model, on the device that suits it.
import { DisposedError, InvalidInputError, LimitExceededError, UnsupportedError } from '../engine/errors.js';
import { kindOf, shown } from '../engine/shown.js';
import { CpuModel, loadOnCpu, type CpuRunOptions } from '../cpu/model.js';
import { importGpuDriver } from '../gpu/import.js';
import { ModelFiles } from '../model/files.js';
import type { ParseOptions } from '../model/parse.js';
import type { Input, Model, ModelSource, PlacedOutput, Target } from '../model/types.js';
import { loadInWorker } from '../worker/load.js';
import { canStartWorker } from '../worker/start.js';
import { env } from './env.js';
import type { SessionOptions, WebGpuExecutionProviderOption } from './options.js';

const messageOf = (error: unknown): string => (error instanceof Error ? error.message : shown(error));

export class Handler {
  /** Loads the model on the CPU. It is kept while a new shape may yet prove too much for the GPU. */
  private fallBack: (() => Promise<Model>) | undefined;
  private moving: Promise<void> | undefined;
  private isDisposed = false;

  private constructor(
    public model: Model,
    public gpuObstacle?: string,
  ) {}

  static async create(source: ModelSource, options: SessionOptions): Promise<Handler> {
    const settings = settingsOf(options);
    const provider = gpuProviderOf(options);
    const files = new ModelFiles(source, options);
    const load = env.wasm.proxy && canStartWorker() ? loadInWorker : loadOnCpu;
    const onCpu = () => load(files, settings);
    if (!provider) return new Handler(await onCpu());
    try {
      const handler = new Handler(await loadOnGpu(files, settings, provider));
      if (handler.model.inputs.some(({ shape, anyRank }) => anyRank || shape.includes(-1))) handler.fallBack = onCpu;
      return handler;
    } catch (error) {
      // If it is the file that is at fault, the CPU gives the same error.
      return new Handler(await onCpu(), messageOf(error));
    }
  }

  /** Gives the outputs at the `wanted` positions, or else all. A GPU copies those that have a buffer in `into` there. */
  run(inputs: Input[], wanted?: number[], into: (Target | undefined)[] = []): PlacedOutput[] | Promise<PlacedOutput[]> {
    const { model } = this;
    if (model instanceof CpuModel) return model.runNow(inputs, { wanted, keeps: true });
    if (model.device === 'cpu') return model.run(inputs, { wanted } as CpuRunOptions);
    return model.run(inputs, { into }).then(
      (outputs) => wanted?.map((index) => outputs[index]!) ?? outputs,
      async (error: unknown) => {
        const isBeyondGpu = error instanceof UnsupportedError || error instanceof LimitExceededError;
        if (!isBeyondGpu || !this.fallBack) throw error;
        await (this.moving ??= this.moveToCpu(this.fallBack, error.message));
        return this.run(inputs, wanted);
      },
    );
  }

  /** Transformers.js 2 and 3 call this in place of the session's `release`. */
  async dispose(): Promise<void> {
    this.isDisposed = true;
    this.fallBack = undefined;
    this.model.dispose();
  }

  private async moveToCpu(load: () => Promise<Model>, obstacle: string): Promise<void> {
    const model = await load();
    this.model.dispose();
    this.model = model;
    this.gpuObstacle = obstacle;
    if (!this.isDisposed) return;
    model.dispose();
    throw new DisposedError('the model was disposed');
  }
}

function settingsOf({ intraOpNumThreads, freeDimensionOverrides: axisLengths = {} }: SessionOptions): ParseOptions {
  for (const [name, length] of Object.entries(axisLengths ?? {})) {
    if (!(Number.isInteger(length) && length >= 0 && length < 2 ** 31)) {
      throw new InvalidInputError(`freeDimensionOverrides must give "${name}" a length, but gives ${shown(length)}`);
    }
  }
  // To ORT, 0 means the default.
  return { threads: intraOpNumThreads || env.wasm.numThreads || undefined, axisLengths };
}

function gpuProviderOf({ executionProviders }: SessionOptions): WebGpuExecutionProviderOption | undefined {
  const providers = executionProviders ?? [];
  if (!Array.isArray(providers)) {
    throw new InvalidInputError(`executionProviders must be an array, but is ${kindOf(providers)}`);
  }
  return providers.map((own) => (typeof own === 'string' ? { name: own } : own)).find((own) => own?.name === 'webgpu');
}

async function loadOnGpu(files: ModelFiles, settings: ParseOptions, provider: WebGpuExecutionProviderOption) {
  const given = provider.device ?? (await env.webgpu.device);
  if (!given && !globalThis.navigator?.gpu) throw new UnsupportedError('this environment has no WebGPU');
  const driver = await importGpuDriver();
  const gpuDevice = given ?? (await shareDevice(() => driver.requestDevice(false)));
  return driver.loadOnGpu(files, { ...settings, device: 'webgpu', gpuDevice });
}

let requested: Promise<GPUDevice> | undefined;

/** Sessions share a device, as in ORT, so that one's buffers can be another's. A lost one is replaced. */
async function shareDevice(request: () => Promise<GPUDevice>): Promise<GPUDevice> {
  const device = await (requested ??= request().finally(() => (requested = undefined)));
  const flags = env.webgpu as { device?: unknown };
  flags.device = device;
  void device.lost.then(() => flags.device === device && delete flags.device);
  return device;
}

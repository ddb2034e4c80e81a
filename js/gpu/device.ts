// Finds a device, caches its pipelines, and turns its errors into ours.
import { DeviceLostError, OutOfMemoryError, UnsupportedError, type WhippetError } from '../engine/errors.js';

const WANTED_FEATURES: GPUFeatureName[] = ['shader-f16', 'timestamp-query'];
const WANTED_LIMITS = ['maxBufferSize', 'maxStorageBufferBindingSize', 'maxStorageBuffersPerShaderStage'] as const;
const ERROR_FILTERS: GPUErrorFilter[] = ['validation', 'internal', 'out-of-memory'];

export function expectHardware(info: GPUAdapterInfo | undefined): void {
  if (info?.isFallbackAdapter) throw new UnsupportedError('the WebGPU adapter is a software one');
}

/** A new device, with the largest buffers that the adapter allows. */
export async function requestDevice(hardwareOnly: boolean): Promise<GPUDevice> {
  if (!globalThis.navigator?.gpu) {
    throw new UnsupportedError('this environment has no WebGPU, which in a browser also needs HTTPS or localhost');
  }
  const adapter = await navigator.gpu.requestAdapter({ powerPreference: 'high-performance' });
  if (!adapter) throw new UnsupportedError('WebGPU has no adapter here: there is no GPU, or the browser blocks it');
  if (hardwareOnly) expectHardware(adapter.info);
  const requiredFeatures = WANTED_FEATURES.filter((feature) => adapter.features.has(feature));
  const requiredLimits = Object.fromEntries(WANTED_LIMITS.map((limit) => [limit, adapter.limits[limit]]));
  return adapter.requestDevice({ requiredFeatures, requiredLimits }).catch((cause: unknown) => {
    throw new UnsupportedError(`the WebGPU adapter gave no device: ${String(cause)}`, { cause });
  });
}

const known = new WeakMap<GPUDevice, Gpu>();

/** What the models on one device share. */
export class Gpu {
  readonly #kernels = new Map<string, GPUComputePipeline>();
  readonly #building = new Map<string, Promise<void>>();
  readonly #painters = new Map<string, GPURenderPipeline>();
  #loss: GPUDeviceLostInfo | undefined;

  static of(device: GPUDevice): Gpu {
    if (!known.has(device)) known.set(device, new Gpu(device));
    return known.get(device)!;
  }

  private constructor(readonly device: GPUDevice) {
    void device.lost.then((loss) => (this.#loss = loss));
  }

  lostError(cause?: unknown): DeviceLostError {
    return new DeviceLostError(`the GPU device was lost: ${this.#loss?.message ?? String(cause)}`, { cause });
  }

  checkAlive(): void {
    if (this.#loss) throw this.lostError();
  }

  #describeKernel(code: string): GPUComputePipelineDescriptor {
    return { layout: 'auto', compute: { module: this.device.createShaderModule({ code }), entryPoint: 'main' } };
  }

  async #build(code: string): Promise<void> {
    const pipeline = this.device.createComputePipelineAsync(this.#describeKernel(code));
    this.#kernels.set(code, await pipeline.finally(() => this.#building.delete(code)));
  }

  /** Builds pipelines side by side, and without holding up the page's other GPU work. */
  async prepare(shaders: string[]): Promise<void> {
    const build = (code: string) => {
      if (!this.#building.has(code)) this.#building.set(code, this.#build(code));
      return this.#building.get(code)!;
    };
    const missing = [...new Set(shaders)].filter((code) => !this.#kernels.has(code));
    const [builds, failure] = this.watch(() => Promise.allSettled(missing.map(build)));
    const refused = (await builds).find((outcome) => outcome.status === 'rejected');
    const error = await failure;
    if (refused) throw error ?? new UnsupportedError(`WebGPU refused a shader: ${String(refused.reason)}`);
  }

  kernel(code: string): GPUComputePipeline {
    if (!this.#kernels.has(code))
      this.#kernels.set(code, this.device.createComputePipeline(this.#describeKernel(code)));
    return this.#kernels.get(code)!;
  }

  painter(code: string, format: GPUTextureFormat): GPURenderPipeline {
    if (!this.#painters.has(format + code)) {
      const module = this.device.createShaderModule({ code });
      const fragment = { module, entryPoint: 'draw', targets: [{ format }] };
      const vertex = { module, entryPoint: 'corner' };
      this.#painters.set(format + code, this.device.createRenderPipeline({ layout: 'auto', vertex, fragment }));
    }
    return this.#painters.get(format + code)!;
  }

  bind(pipeline: GPUPipelineBase, resources: GPUBindingResource[]): GPUBindGroup {
    const entries = resources.map((resource, binding) => ({ binding, resource }));
    return this.device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries });
  }

  /** Gives the result of `work`, and the error that its calls to WebGPU cause. `Invalid` is the class of a refusal. */
  watch<T>(
    work: () => T,
    Invalid: new (message: string) => WhippetError = UnsupportedError,
  ): [T, Promise<WhippetError | undefined>] {
    ERROR_FILTERS.forEach((filter) => this.device.pushErrorScope(filter));
    // Some browsers reject once the device is lost, which the mapping that ends every load and run detects.
    const pop = () => Promise.all(ERROR_FILTERS.map(() => this.device.popErrorScope().catch(() => null)));
    let result: T;
    try {
      result = work();
    } catch (error) {
      void pop();
      throw error;
    }
    // A buffer that could not be allocated makes its uses invalid too, so memory comes first.
    const failure = pop().then(([memory, internal, validation]) => {
      if (memory) return new OutOfMemoryError(`out of memory on the GPU: ${memory.message}`);
      if (internal) return new UnsupportedError(`WebGPU failed: ${internal.message}`);
      return validation ? new Invalid(`WebGPU refused: ${validation.message}`) : undefined;
    });
    return [result, failure];
  }

  /** A buffer with the contents that `fill` writes. */
  filled(size: number, usage: GPUBufferUsageFlags, fill: (bytes: ArrayBuffer) => void): GPUBuffer {
    let buffer: GPUBuffer | undefined;
    try {
      buffer = this.device.createBuffer({ size, usage, mappedAtCreation: true });
      fill(buffer.getMappedRange());
      buffer.unmap();
      return buffer;
    } catch (cause) {
      buffer?.destroy();
      if (!(cause instanceof RangeError)) throw cause;
      this.checkAlive();
      throw new OutOfMemoryError(`out of memory: could not map a GPU buffer of ${size} bytes`, { cause });
    }
  }
}

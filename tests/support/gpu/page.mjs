// What the tests of WebGPU use inside the page.
import { loadModel } from '../../../dist/lite.js';
import { F32, build, constant, graph, input, node } from '../cases/define.mjs';

export * from '../cases/define.mjs';
export { writeModel } from '../model.mjs';
export { checkModel, decode, noise } from '../golden.mjs';
export { loadModel };

export async function newDevice(features = []) {
  const adapter = await navigator.gpu.requestAdapter();
  return adapter.requestDevice({ requiredFeatures: features.filter((feature) => adapter.features.has(feature)) });
}

/** With the default limits. Tests share it, so that each pipeline is built once. */
export const device = await newDevice(['shader-f16']);

export const onGpu = (source, options) => loadModel(source, { device: 'webgpu', gpuDevice: device, ...options });

/** The file and the inputs for these nodes. */
export const modelOf = (nodes, ports) => build({ name: 'model', graph: graph(nodes, ports) });

/** A small model with weights, for any number of rows of 64 values. */
export const dense = modelOf([
  node(
    'FULLY_CONNECTED',
    [{ ...input(F32, [-1, 64]), given: [1, 64] }, constant(F32, [8, 64]), constant(F32, [8])],
    F32,
  ),
]);

/** `Name: message` of the error that a promise rejects with. */
export const failure = (promise) => promise.then(() => 'no error', String);

export async function runOnce(loading, inputs) {
  const model = await loading;
  return model.run(inputs).finally(() => model.dispose());
}

const numbers = ({ dtype, data }) => (dtype === 'float16' ? new Float16Array(data.buffer) : data);

/** The largest difference between two lists of outputs. That of floats is a share of the largest wanted value. */
export function errorOf(outputs, wanted) {
  const types = (list) => list.map(({ dtype, shape, data }) => `${data.length} ${dtype}[${shape}]`).join();
  if (types(outputs) !== types(wanted)) throw new Error(`got ${types(outputs)}, but wanted ${types(wanted)}`);
  const errors = wanted.map((output, index) => {
    const [got, want] = [numbers(outputs[index]), numbers(output)];
    let [worst, largest] = [0, 0];
    want.forEach((value, at) => {
      if (!Object.is(got[at], value)) worst = Math.max(worst, Math.abs(Number(got[at] - value)));
      if (Number.isFinite(value)) largest = Math.max(largest, Math.abs(value));
    });
    return output.dtype.startsWith('float') ? worst / (largest || 1) : worst;
  });
  // Infinity and NaN would not survive the way back to the test.
  return Math.min(Math.max(0, ...errors.map((error) => (Number.isNaN(error) ? Infinity : error))), Number.MAX_VALUE);
}

/** How far the GPU is from the CPU, in each precision. */
export async function errorsOf({ bytes, inputs }, precisions = ['f32', 'f16']) {
  const errors = {};
  let wanted;
  for (const precision of precisions) {
    const outputs = await runOnce(onGpu(bytes, { precision }), inputs);
    wanted ??= await runOnce(loadModel(bytes, { threads: 1 }), inputs);
    errors[precision] = errorOf(outputs, wanted);
  }
  return errors;
}

/** Gives a property another value during `work`. */
export async function replacing(owner, name, value, work) {
  const own = Object.getOwnPropertyDescriptor(owner, name);
  Object.defineProperty(owner, name, { value, configurable: true });
  return work().finally(() => (own ? Object.defineProperty(owner, name, own) : delete owner[name]));
}

/** Has every adapter claim to be a software one, or not, during `work`. Only hardware gets kernels with barriers. */
export const asSoftware = (claim, work) => replacing(GPUAdapterInfo.prototype, 'isFallbackAdapter', claim, work);

/** Calls `listen(result, ...args)` after each call of a method during `work`. */
export function watching(owner, method, listen, work) {
  const own = owner[method];
  function watched(...args) {
    const result = own.apply(this, args);
    listen.call(this, result, ...args);
    return result;
  }
  return replacing(owner, method, watched, work);
}

export function bufferOf(data, usage = GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST) {
  const buffer = device.createBuffer({ size: Math.ceil(data.byteLength / 4) * 4, usage, mappedAtCreation: true });
  new data.constructor(buffer.getMappedRange()).set(data);
  buffer.unmap();
  return buffer;
}

export function textureOf(format, size, data) {
  const { COPY_SRC, COPY_DST, TEXTURE_BINDING, RENDER_ATTACHMENT } = GPUTextureUsage;
  const texture = device.createTexture({
    format,
    size,
    usage: COPY_SRC | COPY_DST | TEXTURE_BINDING | RENDER_ATTACHMENT,
  });
  if (data) device.queue.writeTexture({ texture }, data, { bytesPerRow: data.byteLength / size[1] }, size);
  return texture;
}

/** The first `length` values of a buffer, or of each line of a small texture. */
export async function readBack(source, Values, length) {
  const [lines, bytesPerRow] = [source.height ?? 1, source.size ?? 256];
  const usage = GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST;
  const [buffer, encoder] = [device.createBuffer({ size: lines * bytesPerRow, usage }), device.createCommandEncoder()];
  if (source instanceof GPUBuffer) encoder.copyBufferToBuffer(source, 0, buffer, 0, source.size);
  else encoder.copyTextureToBuffer({ texture: source }, { buffer, bytesPerRow }, [source.width, lines]);
  device.queue.submit([encoder.finish()]);
  await buffer.mapAsync(GPUMapMode.READ);
  const bytes = buffer.getMappedRange();
  return Array.from({ length: lines }, (_, line) => [...new Values(bytes, line * bytesPerRow, length)]).flat();
}

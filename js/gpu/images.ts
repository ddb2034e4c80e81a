// Images as inputs and outputs: textures, and whatever the browser can turn into one.
import { elementCount } from '../engine/dtype.js';
import { InvalidInputError } from '../engine/errors.js';
import { kindOf } from '../engine/shown.js';
import type { RawConversion } from '../engine/wasm.js';
import type { Image } from '../model/images.js';
import { layoutOf } from '../model/layout.js';
import { levelsOf } from '../model/levels.js';
import { bytesOfPicture, drawn, hasPixels, isVideo, readingPicture, sizeOf } from '../model/pictures.js';
import type { ImageOptions } from '../model/types.js';
import type { Job } from './job.js';
import type { Port } from './port.js';

type Texels = Parameters<Job['compiler']['image_shader']>[1];

/** As in src/gpu/shaders/main.wgsl, where each invocation takes four elements. */
const WORKGROUP_ELEMENTS = 4 * 64;

const texelsOf = ({ format }: GPUTexture): Texels => (/[su]int$/.exec(format)?.[0] as 'sint' | 'uint') ?? 'float';

/** `Image` in src/gpu/shaders/image.wgsl. */
function parameters(job: Job, { x, y, channels, isPlanar, scale, offset }: RawConversion): GPUBufferBinding {
  const buffer = job.gpu.filled(64, GPUBufferUsage.UNIFORM, (bytes) => {
    new Float32Array(bytes).set([...scale, ...offset]);
    new Int32Array(bytes, 32).set([x.target, y.target, x.start, y.start, x.length, y.length, channels, +isPlanar]);
  });
  return { buffer: job.keep(buffer) };
}

function copyToTexture(job: Job, picture: unknown): GPUTexture {
  const { device } = job.gpu;
  const size = sizeOf(picture);
  const usage = GPUTextureUsage.TEXTURE_BINDING | GPUTextureUsage.COPY_DST | GPUTextureUsage.RENDER_ATTACHMENT;
  const texture = job.keep(device.createTexture({ size, format: 'rgba8unorm', usage }));
  if (hasPixels(picture)) {
    // Firefox takes no ImageData as an external image.
    const bytes = bytesOfPicture(picture) as Uint8Array<ArrayBuffer>;
    device.queue.writeTexture({ texture }, bytes, { bytesPerRow: 4 * size[0] }, size);
  } else {
    device.queue.copyExternalImageToTexture({ source: picture as ImageBitmap }, { texture }, size);
  }
  return texture;
}

/** A video is read where it is, if the browser can do that. Another picture is first copied to a texture. */
function open(job: Job, picture: unknown): [GPUBindingResource, Texels] {
  let source = picture;
  if (isVideo(picture)) {
    try {
      return [job.gpu.device.importExternalTexture({ source: picture as VideoFrame }), 'external'];
    } catch {
      // Chromium refuses when it composites in software. A frame that is itself at fault fails here again.
      source = drawn(picture);
    }
  }
  const texture = kindOf(source) === 'GPUTexture' ? (source as GPUTexture) : copyToTexture(job, source);
  return [texture.createView(), texelsOf(texture)];
}

export function readImage(job: Job, port: Port, { picture, conversion }: Image): void {
  const [texture, texels] = readingPicture(port.label, () => open(job, picture));
  const pipeline = job.gpu.kernel(job.compiler.image_shader(port.dtype, texels, false));
  const group = job.gpu.bind(pipeline, [parameters(job, conversion), { buffer: port.buffer }, texture]);
  const workgroups = Math.ceil(elementCount(port.shape) / WORKGROUP_ELEMENTS);
  const lines = Math.ceil(workgroups / job.gpu.device.limits.maxComputeWorkgroupsPerDimension);
  const pass = job.encoder.beginComputePass();
  pass.setPipeline(pipeline);
  pass.setBindGroup(0, group);
  pass.dispatchWorkgroups(Math.ceil(workgroups / lines), lines);
  pass.end();
}

export function drawImage(job: Job, port: Port, target: ImageOptions & { image: unknown }): void {
  if (kindOf(target.image) !== 'GPUTexture') {
    throw new InvalidInputError(
      `${port.label} can go into a GPUBuffer or a GPUTexture, but got ${kindOf(target.image)}`,
    );
  }
  const texture = target.image as GPUTexture;
  const layout = layoutOf(port.label, port.shape, target);
  const over = (side: number, length: number) => ({ source: side, target: side, start: 0, length });
  const conversion = {
    ...layout,
    ...levelsOf(port.label, port, layout.channels, target),
    x: over(layout.width, texture.width),
    y: over(layout.height, texture.height),
  };
  const code = job.compiler.image_shader(port.dtype, texelsOf(texture), true);
  const pipeline = job.gpu.painter(code, texture.format);
  const group = job.gpu.bind(pipeline, [parameters(job, conversion), { buffer: port.buffer }]);
  const view = texture.createView({ mipLevelCount: 1 });
  const pass = job.encoder.beginRenderPass({ colorAttachments: [{ view, loadOp: 'clear', storeOp: 'store' }] });
  pass.setPipeline(pipeline);
  pass.setBindGroup(0, group);
  pass.draw(3);
  pass.end();
}

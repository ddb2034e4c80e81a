// Images as inputs and outputs: textures, and whatever the browser can turn into one.
import { DTYPES, elementCount } from '../engine/dtype.js';
import { InvalidInputError } from '../engine/errors.js';
import { kindOf } from '../engine/shown.js';
import type { Job } from './job.js';
import type { Port } from './ports.js';

export interface Image {
  image: unknown;
  range?: unknown;
}

/** In the order of `Texels` in src/gpu/image.rs. */
const TEXELS = { float: 0, sint: 1, uint: 2, external: 3 };
const VIDEOS = ['VideoFrame', 'HTMLVideoElement'];
const STILLS = ['ImageBitmap', 'ImageData', 'HTMLImageElement', 'HTMLCanvasElement', 'OffscreenCanvas'];
/** As in src/gpu/shaders/main.wgsl, where each invocation takes four elements. */
const WORKGROUP_ELEMENTS = 4 * 64;

export const isImage = (value: unknown): boolean => ['GPUTexture', ...VIDEOS, ...STILLS].includes(kindOf(value));

const texelsOf = ({ format }: GPUTexture): number => TEXELS[(/[su]int$/.exec(format)?.[0] as 'sint') ?? 'float'];

/** The last dimension is the channels if there are over two and it is at most 4. Height and width come before. */
function layoutOf({ label, shape }: Port): number[] {
  const hasChannels = shape.length > 2 && shape.at(-1)! <= 4;
  const [channels, width = 1, height = 1] = [...shape, ...(hasChannels ? [] : [1])].reverse();
  if (channels! * width * height !== elementCount(shape) || elementCount(shape) === 0) {
    throw new InvalidInputError(`${label} has shape [${shape}], which is not that of one image of 1 to 4 channels`);
  }
  return [width, height, channels!];
}

/** `Image` in src/gpu/shaders/image.wgsl. */
function parameters(job: Job, port: Port, { range }: Image, target: number[]): GPUBufferBinding {
  const usual =
    port.dtype.startsWith('float') || port.dtype === 'bool' ? [0, 1] : port.dtype === 'int8' ? [-128, 127] : [0, 255];
  const bounds = (range ?? usual) as [number, number];
  if (!Array.isArray(bounds) || bounds.length !== 2 || !bounds.every(Number.isFinite) || bounds[0] === bounds[1]) {
    throw new InvalidInputError(`the range of ${port.label} must be two different numbers, but is ${String(range)}`);
  }
  const sizes = [...layoutOf(port), 0, ...target];
  const buffer = job.gpu.filled(32, GPUBufferUsage.UNIFORM, (bytes) => {
    new Int32Array(bytes).set(sizes);
    new Float32Array(bytes).set([bounds[1] - bounds[0], bounds[0]], 6);
  });
  return { buffer: job.keep(buffer) };
}

function snapshot(video: VideoFrame & HTMLVideoElement): OffscreenCanvas {
  const canvas = new OffscreenCanvas(video.videoWidth ?? video.displayWidth, video.videoHeight ?? video.displayHeight);
  canvas.getContext('2d')!.drawImage(video, 0, 0);
  return canvas;
}

/** A video is read where it is, if the browser can do that. Another image is first copied to a texture. */
function open(job: Job, image: unknown): [GPUBindingResource, number] {
  const { device } = job.gpu;
  if (VIDEOS.includes(kindOf(image))) {
    try {
      return [device.importExternalTexture({ source: image as VideoFrame }), TEXELS.external];
    } catch {
      // Chromium refuses when it composites in software. A frame that is itself at fault fails here again.
      return open(job, snapshot(image as VideoFrame & HTMLVideoElement));
    }
  }
  let texture = image as GPUTexture;
  if (STILLS.includes(kindOf(image))) {
    const source = image as HTMLImageElement;
    const size = [source.naturalWidth ?? source.width, source.naturalHeight ?? source.height];
    const usage = GPUTextureUsage.TEXTURE_BINDING | GPUTextureUsage.COPY_DST | GPUTextureUsage.RENDER_ATTACHMENT;
    texture = job.keep(device.createTexture({ size, format: 'rgba8unorm', usage }));
    device.queue.copyExternalImageToTexture({ source }, { texture }, size);
  }
  return [texture.createView(), texelsOf(texture)];
}

export function readImage(job: Job, port: Port, input: Image): void {
  if (!isImage(input.image)) {
    throw new InvalidInputError(`${port.label} needs a texture, a video or an image, but got ${kindOf(input.image)}`);
  }
  let opened;
  try {
    opened = open(job, input.image);
  } catch (cause) {
    throw new InvalidInputError(`the image for ${port.label} cannot be read: ${String(cause)}`, { cause });
  }
  const [texture, texels] = opened;
  const pipeline = job.gpu.kernel(job.compiler.image_shader(DTYPES.indexOf(port.dtype), texels, false));
  const group = job.gpu.bind(pipeline, [parameters(job, port, input, []), { buffer: port.buffer }, texture]);
  const workgroups = Math.ceil(elementCount(port.shape) / WORKGROUP_ELEMENTS);
  const lines = Math.ceil(workgroups / job.gpu.device.limits.maxComputeWorkgroupsPerDimension);
  const pass = job.encoder.beginComputePass();
  pass.setPipeline(pipeline);
  pass.setBindGroup(0, group);
  pass.dispatchWorkgroups(Math.ceil(workgroups / lines), lines);
  pass.end();
}

export function drawImage(job: Job, port: Port, target: Image): void {
  if (kindOf(target.image) !== 'GPUTexture') {
    throw new InvalidInputError(
      `${port.label} can go into a GPUBuffer or a GPUTexture, but got ${kindOf(target.image)}`,
    );
  }
  const texture = target.image as GPUTexture;
  const code = job.compiler.image_shader(DTYPES.indexOf(port.dtype), texelsOf(texture), true);
  const pipeline = job.gpu.painter(code, texture.format);
  const size = [texture.width, texture.height];
  const group = job.gpu.bind(pipeline, [parameters(job, port, target, size), { buffer: port.buffer }]);
  const view = texture.createView({ mipLevelCount: 1 });
  const pass = job.encoder.beginRenderPass({ colorAttachments: [{ view, loadOp: 'clear', storeOp: 'store' }] });
  pass.setPipeline(pipeline);
  pass.setBindGroup(0, group);
  pass.draw(3);
  pass.end();
}

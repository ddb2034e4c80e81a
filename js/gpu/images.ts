// Images as inputs and outputs: textures, and whatever the browser can turn into one.
import { elementCount } from '../engine/dtype.js';
import { InvalidInputError } from '../engine/errors.js';
import { kindOf } from '../engine/shown.js';
import type { Job } from './job.js';
import type { Port } from './port.js';

export interface Image {
  image: unknown;
  range?: unknown;
}

type Texels = Parameters<Job['compiler']['image_shader']>[1];

const VIDEOS = ['VideoFrame', 'HTMLVideoElement'];
const STILLS = ['ImageBitmap', 'ImageData', 'HTMLImageElement', 'HTMLCanvasElement', 'OffscreenCanvas'];
/** As in src/gpu/shaders/main.wgsl, where each invocation takes four elements. */
const WORKGROUP_ELEMENTS = 4 * 64;

export const isImage = (value: unknown): boolean => ['GPUTexture', ...VIDEOS, ...STILLS].includes(kindOf(value));

const texelsOf = ({ format }: GPUTexture): Texels => (/[su]int$/.exec(format)?.[0] as 'sint' | 'uint') ?? 'float';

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

/** The source, drawn at this width and height. */
function drawn(source: CanvasImageSource, [width, height]: number[]): OffscreenCanvas {
  const canvas = new OffscreenCanvas(width!, height!);
  canvas.getContext('2d')!.drawImage(source, 0, 0, width!, height!);
  return canvas;
}

/** Whether the browser chose among sources. The natural size is then divided by a density, which nothing tells. */
const isResponsive = (image: HTMLImageElement): boolean =>
  image.srcset !== '' || kindOf(image.parentElement) === 'HTMLPictureElement';

function copyToTexture(job: Job, image: unknown): GPUTexture {
  const { device } = job.gpu;
  const source = image as HTMLImageElement;
  const size = [source.naturalWidth ?? source.width, source.naturalHeight ?? source.height];
  const usage = GPUTextureUsage.TEXTURE_BINDING | GPUTextureUsage.COPY_DST | GPUTextureUsage.RENDER_ATTACHMENT;
  const texture = job.keep(device.createTexture({ size, format: 'rgba8unorm', usage }));
  if (kindOf(image) === 'ImageData') {
    // Firefox takes no ImageData as an external image.
    device.queue.writeTexture({ texture }, srgbBytes(image as ImageData), { bytesPerRow: 4 * source.width }, size);
  } else {
    device.queue.copyExternalImageToTexture({ source }, { texture }, size);
  }
  return texture;
}

/** A canvas converts pixels of another color space or depth. */
function srgbBytes(pixels: ImageData): ImageData['data'] {
  const { data, width, height, colorSpace } = pixels;
  if (colorSpace !== 'display-p3' && data.BYTES_PER_ELEMENT === 1) return data;
  const context = new OffscreenCanvas(width, height).getContext('2d')!;
  context.putImageData(pixels, 0, 0);
  return context.getImageData(0, 0, width, height).data;
}

/** A video is read where it is, if the browser can do that. Another image is first copied to a texture. */
function open(job: Job, image: unknown, inputSize: number[]): [GPUBindingResource, Texels] {
  let source = image;
  if (VIDEOS.includes(kindOf(image))) {
    const video = image as VideoFrame & HTMLVideoElement;
    try {
      return [job.gpu.device.importExternalTexture({ source: video }), 'external'];
    } catch {
      // Chromium refuses when it composites in software. A frame that is itself at fault fails here again.
      source = drawn(video, [video.videoWidth ?? video.displayWidth, video.videoHeight ?? video.displayHeight]);
    }
  } else if (kindOf(image) === 'HTMLImageElement' && isResponsive(image as HTMLImageElement)) {
    const element = image as HTMLImageElement;
    // A canvas would draw nothing, and say nothing.
    if (!element.complete || element.naturalWidth === 0) throw new Error('it has not loaded');
    source = drawn(element, inputSize);
  }
  const texture = STILLS.includes(kindOf(source)) ? copyToTexture(job, source) : (source as GPUTexture);
  return [texture.createView(), texelsOf(texture)];
}

export function readImage(job: Job, port: Port, input: Image): void {
  if (!isImage(input.image)) {
    throw new InvalidInputError(`${port.label} needs a texture, a video or an image, but got ${kindOf(input.image)}`);
  }
  const size = layoutOf(port).slice(0, 2);
  let opened;
  try {
    opened = open(job, input.image, size);
  } catch (cause) {
    throw new InvalidInputError(`the image for ${port.label} cannot be read: ${String(cause)}`, { cause });
  }
  const [texture, texels] = opened;
  const pipeline = job.gpu.kernel(job.compiler.image_shader(port.dtype, texels, false));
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
  const code = job.compiler.image_shader(port.dtype, texelsOf(texture), true);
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

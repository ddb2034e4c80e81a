// Finds the faces and the people in a picture.
import { loadModel, type Model } from 'whippet-ml/lite';
import type { Device } from '../device.js';
import { median } from '../median.js';
import { expose, reportProgress } from '../rpc.js';
import { decodeFaces, DETECTOR_SIZE } from './faces.js';

const MASK_SIZE = 256;
const FILES = ['face_detection_short_range.tflite', 'selfie_segmentation.tflite'];

const canvas = new OffscreenCanvas(MASK_SIZE, MASK_SIZE).getContext('2d', { willReadFrequently: true })!;
canvas.imageSmoothingQuality = 'high';
let models: Model[] = [];

/** A square of RGB values from `low` to 1, with the picture drawn `width` by `height` in its top left corner. */
function pixels(picture: ImageBitmap, size: number, low: number, [width, height] = [size, size]): Float32Array {
  canvas.clearRect(0, 0, size, size);
  canvas.drawImage(picture, 0, 0, width, height);
  const rgba = canvas.getImageData(0, 0, size, size).data;
  const rgb = new Float32Array(size * size * 3);
  for (let at = 0; at < rgb.length; at++) rgb[at] = low + ((1 - low) * rgba[at + Math.floor(at / 3)]!) / 255;
  return rgb;
}

/** Opaque where there is a person. */
function toMask(shares: Float32Array): ImageData {
  const mask = new ImageData(MASK_SIZE, MASK_SIZE);
  shares.forEach((share, at) => (mask.data[4 * at + 3] = 255 * share));
  return mask;
}

const api = {
  /** If it fails, the models that were loaded before stay. */
  async load(device: Device) {
    const shares = FILES.map(() => 0);
    const loading = FILES.map((file, index) =>
      loadModel(new URL(`../models/${file}`, location.href), {
        device,
        onProgress({ loaded, total }) {
          shares[index] = total ? loaded / total : 0;
          reportProgress(shares.reduce((sum, share) => sum + share) / shares.length);
        },
      }),
    );
    const loaded = await Promise.all(loading);
    for (const model of models) model.dispose();
    models = loaded;
    const { build, threads, threadsObstacle } = models[0]!;
    return { build, threads, threadsObstacle };
  },

  /** Each model runs once, and again until `ms` have passed. Its time is the median. */
  async analyse(picture: ImageBitmap, ms: number) {
    const scale = DETECTOR_SIZE / Math.max(picture.width, picture.height);
    const inputs = [
      pixels(picture, DETECTOR_SIZE, -1, [picture.width * scale, picture.height * scale]),
      pixels(picture, MASK_SIZE, 0),
    ];
    picture.close();
    const timed = async (index: number) => {
      const times = [];
      for (const end = performance.now() + ms; ;) {
        const start = performance.now();
        const outputs = await models[index]!.run([inputs[index]!]);
        times.push(performance.now() - start);
        if (performance.now() >= end)
          return { data: outputs.map(({ data }) => data as Float32Array), ms: median(times) };
      }
    };
    const [detection, segmentation] = [await timed(0), await timed(1)];
    return {
      faces: decodeFaces(detection.data[0]!, detection.data[1]!),
      mask: toMask(segmentation.data[0]!),
      detectionMs: detection.ms,
      segmentationMs: segmentation.ms,
    };
  },
};

export type Vision = typeof api;
expose(api);

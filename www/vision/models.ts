// The first section's two models. Each runs in a worker of its own, and is kept for the next visit.
import { loadModel, UnsupportedError, type Model } from 'whippet-ml/lite';
import { LostScript, type Job } from '../activity.js';

const FILES = ['face_detection_full_range_sparse.tflite', 'selfie_segmentation.tflite'];

export interface Models {
  detector: Model;
  segmenter: Model;
}

export function disposeModels(models?: Models): void {
  models?.detector.dispose();
  models?.segmenter.dispose();
}

/** import() rejects with a TypeError, which Whippet passes on, or gives as the cause when its worker cannot start. */
const isFailedImport = (error: unknown) =>
  error instanceof TypeError || (error instanceof UnsupportedError && error.cause instanceof TypeError);

/** Loads both, or neither. */
export async function loadModels(device: Model['device'], job: Job): Promise<Models> {
  const shares = FILES.map(() => 0);
  const loading = FILES.map((file, index) =>
    loadModel(`models/${file}`, {
      device,
      worker: true,
      cache: true,
      signal: job.signal,
      onProgress({ loaded, total }) {
        shares[index] = total ? loaded / total : 0;
        job.showProgress(shares.reduce((sum, share) => sum + share) / shares.length);
      },
    }),
  );
  try {
    const [detector, segmenter] = await Promise.all(loading);
    job.signal.throwIfAborted();
    return { detector: detector!, segmenter: segmenter! };
  } catch (error) {
    for (const load of loading)
      load.then(
        (model) => model.dispose(),
        () => {},
      );
    throw isFailedImport(error) ? new LostScript('a part of Whippet could not be downloaded') : error;
  }
}

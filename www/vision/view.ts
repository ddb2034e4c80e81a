// The first section: a photo or the camera, with its faces found and its background blurred.
import type { Model } from 'whippet-ml/lite';
import { Activity, Refusal, type Job } from '../activity.js';
import { byId, onFilesChosen } from '../dom.js';
import { counted, messageOf, milliseconds } from '../format.js';
import { openDevice } from '../media.js';
import { median } from '../median.js';
import { addFacesIn, findFaces, tilesOf } from './faces.js';
import { disposeModels, loadModels, type Models } from './models.js';
import { draw, markFaces, type Scene } from './stage.js';

/** Whether the site's build could fetch the portrait that the page credits. */
declare const HAS_PORTRAIT: boolean;

/** A larger photo is shrunk as it is read. */
const MAX_SIDE = 1600;
/** A still picture is run again after it is shown, so that the times on the page are not a cold start's. */
const WARM_MS = 150;

const activity = new Activity('vision-activity');
const cameraButton = byId('camera');
const deviceChoice = byId<HTMLSelectElement>('device');

let models: Models | undefined;
/** What the stage shows while the camera is off. */
let photo: (Scene & { isCredited: boolean }) | undefined;
let isFilming = false;

/** Loads the models, unless they are on the chosen device already. */
async function openModels(job: Job): Promise<Models> {
  const device = deviceChoice.value as Model['device'];
  if (models?.detector.device === device) return models;
  job.say('Loading the models…');
  const loaded = await loadModels(device, job).catch((error: unknown) => {
    if (device === 'cpu' || job.signal.aborted) throw error;
    deviceChoice.value = 'cpu';
    throw new Refusal(`WebGPU cannot be used: ${messageOf(error)}`);
  });
  disposeModels(models);
  const { build, threads, threadsObstacle } = loaded.detector;
  byId('build').textContent = device === 'cpu' ? build : 'WebGPU';
  byId('threads').textContent = device === 'cpu' ? String(threads) : '–';
  byId('threads-note').textContent = threadsObstacle ? `There are no more threads because ${threadsObstacle}.` : '';
  return (models = loaded);
}

/** Runs `work` once, and again until `ms` have passed. Shows its median time in the element `id`. */
async function timed<Result>(id: string, ms: number, work: () => Promise<Result>): Promise<Result> {
  const times = [];
  for (const end = performance.now() + ms; ;) {
    const start = performance.now();
    const result = await work();
    times.push(performance.now() - start);
    if (performance.now() < end) continue;
    byId(id).textContent = milliseconds(median(times));
    return result;
  }
}

async function analyse(picture: ImageBitmap, job: Job, ms = 0): Promise<Required<Scene>> {
  const { detector, segmenter } = await openModels(job);
  try {
    const faces = await timed('detection-time', ms, () => findFaces(detector, picture));
    const [mask] = await timed('segmentation-time', ms, () => segmenter.run([picture]));
    job.signal.throwIfAborted();
    return { picture, mask: mask!, faces };
  } catch (error) {
    // A lost worker or GPU does not come back, so a second try loads the models anew.
    if (!job.signal.aborted) {
      disposeModels(models);
      models = undefined;
    }
    throw error;
  }
}

function drawPhoto(): void {
  if (photo) draw(photo);
  byId('credit').hidden = !photo?.isCredited;
}

async function fetchSample(signal: AbortSignal): Promise<Blob> {
  const response = await fetch('sample.png', { signal });
  if (!response.ok) throw new Error(`sample.png could not be downloaded (HTTP ${response.status})`);
  return response.blob();
}

/** Shows the visitor's file as it is, or else the sample. */
async function readPhoto(job: Job, file?: File): Promise<void> {
  let picture = await createImageBitmap(file ?? (await fetchSample(job.signal))).catch(() => {
    throw new Refusal('it is not a picture in a format that this browser reads');
  });
  const scale = MAX_SIDE / Math.max(picture.width, picture.height);
  if (scale < 1) {
    const full = picture;
    const size = { resizeWidth: Math.ceil(full.width * scale), resizeHeight: Math.ceil(full.height * scale) };
    picture = await createImageBitmap(full, { ...size, resizeQuality: 'high' }).finally(() => full.close());
  }
  job.signal.throwIfAborted();
  photo = { picture, isCredited: !file && HAS_PORTRAIT };
  drawPhoto();
}

async function analysePhoto(job: Job, file?: File): Promise<string> {
  job.say('Reading the picture…');
  const reading = file || !photo ? readPhoto(job, file) : undefined;
  // The picture is shown even if the models fail.
  const loading = openModels(job);
  await Promise.allSettled([reading, loading]);
  const [, { detector }] = await Promise.all([reading, loading]);
  const shown = photo!;

  job.say('Looking for faces…');
  draw(Object.assign(shown, await analyse(shown.picture, job)));
  let faces = shown.faces!;
  const tiles = tilesOf(shown.picture);
  for (const [index, tile] of tiles.entries()) {
    faces = await addFacesIn(tile, detector, shown.picture, faces);
    job.signal.throwIfAborted();
    job.showProgress((index + 1) / tiles.length);
  }
  markFaces(Object.assign(shown, { faces }));
  await analyse(shown.picture, job, WARM_MS);
  return `Found ${faces.length > 0 ? counted(faces.length, 'face') : 'no faces'}. The picture never leaves this device.`;
}

/** Without a file, it goes back to the last photo. */
export const showPhoto = (file?: File): Promise<void> =>
  activity.run(`${file?.name ?? 'The picture'} could not be analysed`, (job) => analysePhoto(job, file));

function setFilming(isOn: boolean): void {
  isFilming = isOn;
  cameraButton.textContent = isOn ? 'Stop the camera' : 'Use the camera';
  if (isOn) byId('credit').hidden = true;
  else drawPhoto();
}

/** Returns only if the camera is unplugged. */
async function film(job: Job): Promise<void> {
  await openModels(job);
  job.say('Waiting for the camera…');
  const { stream, ended, close } = await openDevice({ video: { facingMode: 'user' } }, job.signal);
  const video = Object.assign(document.createElement('video'), { muted: true, playsInline: true, srcObject: stream });
  const stop = () => setFilming(false);
  job.signal.addEventListener('abort', stop);
  setFilming(true);
  let isLive = true;
  void ended.then(() => (isLive = false));
  try {
    await Promise.race([video.play(), ended]);
    job.settle('The camera is on. Its pictures never leave this device.');
    while (isLive) {
      // The frame is held, so that the mask is drawn on the picture that it was made from.
      const frame = await createImageBitmap(video);
      await analyse(frame, job)
        .then(draw)
        .finally(() => frame.close());
      await new Promise(requestAnimationFrame);
    }
    job.signal.throwIfAborted();
  } finally {
    close();
    job.signal.removeEventListener('abort', stop);
    if (!job.signal.aborted) stop();
  }
}

const startCamera = () =>
  activity.run('The camera could not be used', async (job) => {
    await film(job);
    return `The camera was disconnected. ${await analysePhoto(job)}`;
  });

/** Resolves when the photo is back, and the processor is free. */
export async function stopCamera(): Promise<void> {
  if (isFilming) await showPhoto();
}

export function startVision(): void {
  void showPhoto();
  onFilesChosen('photo', ([file]) => showPhoto(file));
  cameraButton.onclick = () => (isFilming ? showPhoto() : startCamera());
  deviceChoice.onchange = () => (isFilming ? startCamera() : showPhoto());
  const blur = byId<HTMLInputElement>('blur');
  blur.oninput = () => byId('stage').style.setProperty('--blur', `${blur.value}px`);
}

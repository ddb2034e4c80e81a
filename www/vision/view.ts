// The first section: a photo or the camera, with its faces found and its background blurred.
import { chosenDevice, deviceChoice } from '../device.js';
import { byId, milliseconds, onFileChosen, say } from '../dom.js';
import { connect, messageOf } from '../rpc.js';
import { draw } from './stage.js';
import type { Vision } from './worker.js';

/** A still picture is run again after it is shown, so that the times on the page are not a cold start's. */
const WARM_MS = 250;

const status = byId('vision-status');
const progress = byId<HTMLProgressElement>('progress');
const cameraButton = byId('camera');
const vision = connect<Vision>(
  new Worker(new URL('vision/worker.js', import.meta.url), { type: 'module' }),
  (share) => {
    progress.value = share;
  },
);

let photo: ImageBitmap | undefined;
let camera: MediaStream | undefined;
let queue: Promise<unknown> = Promise.resolve();

/** Runs jobs in order, so that no picture meets a half-loaded model. Resolves to whether this one succeeded. */
function enqueue(job: () => Promise<void>, failure: string): Promise<boolean> {
  const outcome = queue.then(job).then(
    () => true,
    (error: unknown) => (say(status, `${failure}: ${messageOf(error)}`, true), false),
  );
  queue = outcome;
  return outcome;
}

async function loadModels(): Promise<void> {
  byId('loading').hidden = false;
  const device = chosenDevice();
  const { build, threads, threadsObstacle } = await vision.load(device).finally(() => (byId('loading').hidden = true));
  byId('build').textContent = device === 'cpu' ? build : 'WebGPU';
  byId('threads').textContent = device === 'cpu' ? String(threads) : '–';
  say(byId('threads-note'), threadsObstacle ? `There are no more threads because ${threadsObstacle}.` : '');
}

async function analyse(picture: ImageBitmap, ms = 0): Promise<number> {
  const { faces, mask, detectionMs, segmentationMs } = await vision.analyse(picture, ms);
  draw(picture, mask, faces);
  byId('detection-time').textContent = milliseconds(detectionMs);
  byId('segmentation-time').textContent = milliseconds(segmentationMs);
  return faces.length;
}

async function analysePhoto(): Promise<void> {
  if (!photo || camera) return;
  const count = await analyse(photo);
  await analyse(photo, WARM_MS);
  say(status, `Found ${count || 'no'} face${count === 1 ? '' : 's'}. The picture never leaves this device.`);
}

export function showPhoto(file: Blob | Promise<Blob>): Promise<boolean> {
  stopCamera();
  return enqueue(async () => {
    photo = await createImageBitmap(await file);
    byId('credit').hidden = file instanceof File;
    await analysePhoto();
  }, 'That picture could not be used');
}

export function stopCamera(): void {
  for (const track of camera?.getTracks() ?? []) track.stop();
  camera = undefined;
  cameraButton.textContent = 'Use the camera';
}

async function film(): Promise<void> {
  const video = Object.assign(document.createElement('video'), { muted: true, playsInline: true });
  let stream: MediaStream | undefined;
  let isWorking = await enqueue(async () => {
    stopCamera();
    if (!isSecureContext) throw new Error('a browser lends it only to a page on HTTPS or localhost');
    video.srcObject = camera = stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: 'user' } });
    await video.play();
    cameraButton.textContent = 'Stop the camera';
    byId('credit').hidden = true;
    say(status, 'The camera is on. Its pictures never leave this device.');
  }, 'The camera could not start');
  while (isWorking && camera === stream) {
    isWorking = await enqueue(async () => {
      if (camera !== stream) return;
      const frame = await createImageBitmap(video);
      await analyse(frame).finally(() => frame.close());
    }, 'The camera stopped');
    await new Promise(requestAnimationFrame);
  }
  if (camera === stream) stopCamera();
}

export function startVision(): void {
  const sample = fetch('sample.png').then((response) => response.blob());
  const preview = async () => draw((photo = await createImageBitmap(await sample)));
  void enqueue(async () => {
    await Promise.all([preview(), loadModels()]);
    await analysePhoto();
  }, 'The demo could not start');
  onFileChosen('photo', showPhoto);
  cameraButton.onclick = () => void (camera ? showPhoto(sample) : film());
  byId<HTMLInputElement>('blur').oninput = ({ target }) => {
    byId('stage').style.setProperty('--blur', `${(target as HTMLInputElement).value}px`);
  };
  deviceChoice.addEventListener('change', async () => {
    if (await enqueue(loadModels, 'That device cannot be used'))
      await enqueue(analysePhoto, 'The models could not run');
    else deviceChoice.value = 'cpu';
  });
}

// Sound from a file or from the microphone.
import { Refusal } from '../activity.js';
import { megabytes } from '../format.js';
import { openDevice } from '../media.js';

/** What Whisper was trained on. */
export const SAMPLE_RATE = 16_000;
const MAX_BYTES = 50e6;
const MAX_MINUTES = 10;
/** Whisper makes up words for silence, which is anything below this. */
const LEAST_PEAK = 0.001;

/** A file's length in seconds, if its header tells it. An hour of sound may be a small file, and a gigabyte decoded. */
async function declaredSeconds(file: Blob): Promise<number | undefined> {
  const player = Object.assign(new Audio(URL.createObjectURL(file)), { preload: 'metadata' });
  // Safari on a phone loads nothing until it is played, and says so with `suspend`.
  await new Promise((resolve) => (player.onloadedmetadata = player.onerror = player.onsuspend = resolve));
  URL.revokeObjectURL(player.src);
  return Number.isFinite(player.duration) ? player.duration : undefined;
}

function checkLength(seconds = 0): void {
  if (seconds > 60 * MAX_MINUTES) throw new Refusal(`it is longer than ${MAX_MINUTES} minutes`);
}

/** Gives one channel at `SAMPLE_RATE`. */
export async function decode(file: Blob): Promise<Float32Array> {
  if (file.size > MAX_BYTES) throw new Refusal(`it is larger than ${megabytes(MAX_BYTES)}`);
  checkLength(await declaredSeconds(file));
  const context = new OfflineAudioContext(1, 1, SAMPLE_RATE);
  const sound = await context.decodeAudioData(await file.arrayBuffer()).catch(() => {
    throw new Refusal('it is not sound in a format that this browser reads');
  });
  checkLength(sound.duration);
  const samples = new Float32Array(sound.length);
  for (let channel = 0; channel < sound.numberOfChannels; channel++) {
    sound.getChannelData(channel).forEach((sample, at) => (samples[at]! += sample / sound.numberOfChannels));
  }
  if (samples.every((sample) => Math.abs(sample) < LEAST_PEAK)) throw new Refusal('it is silent');
  return samples;
}

/** Calls `listen` once the microphone is on, and records until that resolves, or the microphone is unplugged. */
export async function record(signal: AbortSignal, listen: () => Promise<unknown>): Promise<Blob> {
  const { stream, ended, close } = await openDevice({ audio: true }, signal);
  try {
    const recorder = new MediaRecorder(stream);
    const recording = new Promise<Blob>((resolve) => (recorder.ondataavailable = ({ data }) => resolve(data)));
    recorder.start();
    await Promise.race([listen(), ended]);
    recorder.stop();
    signal.throwIfAborted();
    return await recording;
  } finally {
    close();
  }
}

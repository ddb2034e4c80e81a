import { Refusal } from './activity.js';

/** Turns on a camera or a microphone until `close` or `signal`. `ended` resolves then too, or when it is unplugged. */
export async function openDevice(constraints: MediaStreamConstraints, signal: AbortSignal) {
  if (!isSecureContext) throw new Refusal('a browser lends it only to a page on HTTPS or localhost');
  const stream = await navigator.mediaDevices.getUserMedia(constraints);
  const track = stream.getTracks()[0]!;
  const close = () => track.stop();
  // The visitor may have moved on while the browser asked for permission.
  if (signal.aborted) close();
  signal.throwIfAborted();
  const ended = new Promise((resolve) => {
    track.addEventListener('ended', resolve);
    signal.addEventListener('abort', resolve);
  }).then(close);
  return { stream, ended, close };
}

// The whole models that the tests always have: MediaPipe's, and those that scripts/convert-keras.py wrote.
import fs from 'node:fs';
import { gunzipSync } from 'node:zlib';

const FOLDERS = [
  ...['face_detection', 'hands', 'pose', 'selfie_segmentation'].map((name) => `../../node_modules/@mediapipe/${name}/`),
  '../fixtures/keras/',
].map((folder) => new URL(folder, import.meta.url));

/** By name, a function that gives the file's bytes. */
export const models = Object.fromEntries(
  FOLDERS.flatMap((folder) =>
    fs
      .readdirSync(folder)
      .filter((file) => /\.tflite(\.gz)?$/.test(file))
      .map((file) => {
        const read = () => fs.readFileSync(new URL(file, folder));
        return [file.split('.')[0], file.endsWith('.gz') ? () => gunzipSync(read()) : read];
      }),
  ),
);

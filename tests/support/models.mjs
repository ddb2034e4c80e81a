// The whole models that the tests always have: MediaPipe's, and those that scripts/convert-keras.py wrote.
import fs from 'node:fs';
import path from 'node:path';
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

const CORPUS = process.env.WHIPPET_MODELS;

/** The same for the folder that WHIPPET_MODELS names, if it is set. */
export const corpus = Object.fromEntries(
  (CORPUS ? fs.readdirSync(CORPUS) : [])
    .filter((file) => /\.(tflite|circle)$/.test(file))
    .map((file) => [path.parse(file).name, () => fs.readFileSync(path.join(CORPUS, file))]),
);

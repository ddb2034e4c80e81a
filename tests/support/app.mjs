// A small application that uses the package, and what it should give.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { root } from '../../scripts/toolchain.mjs';
import { node, writeNamed } from './onnx-names.mjs';

export const MODEL = path.join(root, 'node_modules/@mediapipe/face_detection/face_detection_short_range.tflite');

export const APP_FILES = Object.fromEntries(
  ['lite.js', 'both.js', 'ort.js'].map((file) => [
    file,
    fs.readFileSync(path.join(import.meta.dirname, 'app', file), 'utf8'),
  ]),
);

/** LiteRT's, for the input in app/lite.js. */
const SCORES = [-4.9222, -4.1785, -4.5362, -3.893, -4.1744, -3.5014, -4.2342, -3.6396];

export function assertLite(result, threads) {
  assert.equal(result.threads, threads, JSON.stringify(result));
  for (const [at, want] of SCORES.entries()) {
    assert.ok(Math.abs(result.scores[at] - want) < 2e-3, `score ${at} is ${result.scores[at]}, not ${want}`);
  }
}

export function assertBoth(result, threads) {
  assertLite(result, threads);
  assert.deepEqual(result.tfjs, ['wasm', threads, 11]);
}

export const ORT_NAMES = ['onnxruntime-web', 'onnxruntime-node', 'onnxruntime-common'];

/** For app/ort.js. */
export const ONNX_MODEL = writeNamed({
  inputs: { x: ['float32', 2] },
  nodes: [node('Add', 'x x', 'y')],
  outputs: { y: ['float32', 2] },
});

export const assertOrt = (result) => assert.deepEqual(result, { threads: 2, isTensor: true, values: [2, 4] });

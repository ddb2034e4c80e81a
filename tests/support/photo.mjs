// Where the face is in the demo's photo.
import assert from 'node:assert/strict';

/** Her face is about 95 pixels wide, around (224, 122). Detectors differ in how much of the head they take in. */
export function assertOnFace([x, y, width, height]) {
  const offset = Math.hypot(x + width / 2 - 224, y + height / 2 - 122);
  assert.ok(offset < 20 && width > 70 && width < 170, `the box is at ${[x, y, width, height].map(Math.round)}`);
}

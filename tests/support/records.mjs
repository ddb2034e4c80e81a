// The outputs that scripts/record-litert.mjs recorded, and how close to them a run must be.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { decode, mismatch } from './golden.mjs';
import { typed } from './model.mjs';

export const recordsFile = (name) => new URL(`../fixtures/litert-${name}.json`, import.meta.url);
export const readRecords = (name) => JSON.parse(fs.readFileSync(recordsFile(name), 'utf8'));

/** Tells whether a record is of the case as it is now. */
export function fingerprint({ reference, inputs = [] }) {
  const hash = createHash('sha256').update(reference);
  inputs.forEach(({ data }) => hash.update(data));
  return hash.digest('base64url').slice(0, 6);
}

let records;

/** The outputs of all of a case's runs, in a row, as { dtype, shape, data }. */
export function expectedOutputs(testCase) {
  const { name, expected } = testCase;
  if (expected)
    return expected.map(({ shape, values }) => ({ dtype: 'float32', shape, data: typed('float32', values) }));
  const [print, ...outputs] = (records ??= { ...readRecords('cases'), ...readRecords('types') })[name] ?? [];
  assert.equal(print, fingerprint(testCase), 'the case has changed: run scripts/record-litert.mjs');
  return outputs.map(([dtype, shape, data]) => ({ dtype, shape, data: decode(dtype, data) }));
}

/** `allowed(value)` is how far off an element may be. */
export const assertClose = (got, want, allowed) => assert.ifError(mismatch(got, want, allowed));

const FLOAT_TOLERANCE = 1e-5;

/** A float16 may be off by its last bit. */
export function allowance({ dtype, quantization }, steps) {
  if (dtype === 'float32' || dtype === 'complex64') return (value) => FLOAT_TOLERANCE * Math.max(Math.abs(value), 1);
  return () => (quantization || dtype === 'float16' ? steps : 0);
}

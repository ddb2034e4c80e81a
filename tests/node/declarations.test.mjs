import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { DECLARATIONS, declarations } from '../../scripts/build-wasm.mjs';

test('the checked-in types of the bindings are those that wasm-bindgen gives', () => {
  assert.equal(fs.readFileSync(DECLARATIONS, 'utf8'), declarations());
});

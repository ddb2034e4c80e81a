// Reaches the engine's heap and workers, which no entry shows. Import it before the engine starts.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { BUILDS, HOOKED_WASM } from '../../scripts/build-wasm.mjs';
import { root } from '../../scripts/toolchain.mjs';

let wasm;
let memory;

/** The package's builds lack the hooks, so each gives way to the copy from before they were removed. */
function withHooks(bytes) {
  for (const name of Object.keys(BUILDS)) {
    const [shipped, hooked] = ['whippet_bg.wasm', HOOKED_WASM].map((file) => path.join(root, 'build', name, file));
    if (fs.existsSync(hooked) && fs.readFileSync(shipped).equals(new Uint8Array(bytes))) return fs.readFileSync(hooked);
  }
  return bytes;
}

const compile = WebAssembly.compile;
WebAssembly.compile = (bytes) => compile(withHooks(bytes));

const instantiate = WebAssembly.instantiate;
WebAssembly.instantiate = async (module, imports) => {
  const made = await instantiate(module, imports);
  const { exports } = made.instance ?? made;
  if (exports.heap_live_bytes) [wasm, memory] = [exports, exports.memory];
  return made;
};

export const heap = {
  live: () => wasm.heap_live_bytes(),
  allocations: () => wasm.heap_allocations(),
  /** Of linear memory, which never shrinks. */
  size: () => memory.buffer.byteLength,
};

/**
 * Makes the heap act full from each of `work`'s allocations in turn. Each time, it must give its usual result or an
 * OutOfMemoryError, and `cleanUp` must then bring the heap back to where it was. Resolves to the number of errors.
 */
export async function failEachAllocation(work, cleanUp = () => {}) {
  const attempt = async (spared) => {
    wasm.heap_fail_after(spared);
    try {
      return await work();
    } finally {
      wasm.heap_fail_after(-1);
      await cleanUp();
    }
  };
  const expected = await attempt(-1);
  const [live, before] = [heap.live(), heap.allocations()];
  await attempt(-1);
  const count = heap.allocations() - before;
  let errors = 0;
  for (let spared = 0; spared < count; spared++) {
    try {
      assert.deepEqual(await attempt(spared), expected);
    } catch (error) {
      assert.ok(error.code === 'OUT_OF_MEMORY' && /memory/.test(error.message), `allocation ${spared}: ${error.stack}`);
      errors++;
    }
    assert.ok(heap.live() <= live, `a leak when allocation ${spared} of ${count} fails`);
  }
  assert.deepEqual(await attempt(-1), expected);
  return errors;
}

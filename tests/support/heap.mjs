// Reaches the engine's heap and workers, which no door shows. Import it before the engine starts.
import assert from 'node:assert/strict';

let wasm;
let memory;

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
 * OutOfMemoryError, and `settle` must then bring the heap back to where it was. Resolves to the number of errors.
 */
export async function failEachAllocation(work, settle = () => {}) {
  const attempt = async (spared) => {
    wasm.heap_fail_after(spared);
    try {
      return await work();
    } finally {
      wasm.heap_fail_after(-1);
      await settle();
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

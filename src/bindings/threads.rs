use crate::error::Result;
use crate::memory::Buffer;
use crate::pool;
use wasm_bindgen::prelude::*;

const STACK_BYTES: usize = 256 << 10;

/// Reserves a worker's stack for good, and gives its top. Workers themselves never allocate.
#[wasm_bindgen]
pub fn allocate_stack() -> Result<usize> {
    let stack = std::mem::ManuallyDrop::new(Buffer::new(STACK_BYTES)?);
    Ok(stack.as_ptr_range().end.addr())
}

/// Called by a worker, on its own instance and stack.
#[wasm_bindgen]
pub fn serve(lane: usize) {
    pool::serve(lane);
}

//! For tests, which find these among the instance's exports. No door shows them.

use crate::memory::allocator;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
pub fn heap_live_bytes() -> f64 {
    allocator::live_bytes() as f64
}

#[wasm_bindgen]
pub fn heap_allocations() -> f64 {
    allocator::allocations() as f64
}

/// A negative count ends the failures.
#[wasm_bindgen]
pub fn heap_fail_after(count: i32) {
    allocator::fail_after(count.try_into().ok());
}

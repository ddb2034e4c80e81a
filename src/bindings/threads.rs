//! The workers' side of the pool, and what is left when the pool gives one up.
#![allow(unsafe_code)]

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

/// The address by which JS can name an exported object to `abandoned`.
pub fn address_of<T>(object: &T) -> usize {
    std::ptr::from_ref(object).expose_provenance()
}

/// Takes an object whose call was abandoned. wasm-bindgen counts it as borrowed from then on, and neither lends nor drops it.
pub fn abandoned<T>(address: usize) -> T {
    // SAFETY: JS passes `address_of` such an object, once. The call that borrowed it never goes on.
    unsafe { std::ptr::with_exposed_provenance::<T>(address).read() }
}

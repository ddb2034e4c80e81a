//! For tests. These are plain exports, which the glue does not know, so that the build can remove them from what it ships.
#![allow(unsafe_code)]

use crate::memory::allocator;

#[unsafe(no_mangle)]
extern "C" fn heap_live_bytes() -> f64 {
    allocator::live_bytes() as f64
}

#[unsafe(no_mangle)]
extern "C" fn heap_allocations() -> f64 {
    allocator::allocations() as f64
}

/// A negative count ends the failures.
#[unsafe(no_mangle)]
extern "C" fn heap_fail_after(count: i32) {
    allocator::fail_after(count.try_into().ok());
}

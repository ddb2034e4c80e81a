//! How much of the heap is in use.
#![allow(unsafe_code)]

pub(super) static BUFFER_BYTES: Counter = Counter::new(0);
pub(super) static OTHER_BYTES: Counter = Counter::new(0);

/// What is in use outside buffers.
pub(super) fn other_bytes() -> usize {
    OTHER_BYTES.get() as usize
}

/// Native tests allocate on many threads. In wasm only the calling thread does, and atomics would double its cost.
#[cfg(not(target_arch = "wasm32"))]
pub(super) use shared::Counter;
#[cfg(target_arch = "wasm32")]
pub(super) use unshared::Counter;

#[cfg(not(target_arch = "wasm32"))]
mod shared {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

    pub struct Counter(AtomicU64);

    impl Counter {
        pub const fn new(count: u64) -> Self {
            Counter(AtomicU64::new(count))
        }

        pub fn get(&self) -> u64 {
            self.0.load(Relaxed)
        }

        pub fn set(&self, count: u64) {
            self.0.store(count, Relaxed)
        }

        pub fn add(&self, change: i64) {
            self.0.fetch_add(change as u64, Relaxed);
        }
    }
}

#[cfg(target_arch = "wasm32")]
mod unshared {
    pub struct Counter(std::cell::Cell<u64>);

    // SAFETY: workers never allocate.
    unsafe impl Sync for Counter {}

    impl Counter {
        pub const fn new(count: u64) -> Self {
            Counter(std::cell::Cell::new(count))
        }

        pub fn get(&self) -> u64 {
            self.0.get()
        }

        pub fn set(&self, count: u64) {
            self.0.set(count)
        }

        pub fn add(&self, change: i64) {
            self.set(self.get().wrapping_add_signed(change))
        }
    }
}

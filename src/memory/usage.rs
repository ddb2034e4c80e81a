//! How much of the heap is in use.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

pub(super) static BUFFER_BYTES: AtomicUsize = AtomicUsize::new(0);
pub(super) static OTHER_BYTES: AtomicUsize = AtomicUsize::new(0);

/// What is in use outside buffers.
pub(super) fn other_bytes() -> usize {
    OTHER_BYTES.load(Relaxed)
}

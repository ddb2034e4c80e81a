//! The global allocator, which turns a full heap into an error.
//!
//! A `Buffer` can fail, but a `Vec`, `Rc` or `String` cannot: it would trap. So the allocator holds a reserve, and lets go of
//! it when one of those finds the heap full. The next `check` cannot take it back, and ends the call with an error.
//! The reserve is twice the size of all of them together, so that between two checks any one may double, or all be cloned.
#![allow(unsafe_code)]

use super::budget;
use super::spares::{self, Spares};
use super::usage::{BUFFER_BYTES, Counter, OTHER_BYTES, other_bytes};
use crate::error::Result;
use crate::{ensure, error};
use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

/// Of every buffer: a cache line.
pub const ALIGNMENT: usize = 64;
/// One allocation cannot be larger in 32-bit Rust.
pub const MAX_BYTES: usize = i32::MAX as usize - ALIGNMENT;

/// It may need the room between spare blocks.
const LARGE_BUFFER: usize = 1 << 20;

const MIN_RESERVE: usize = 256 << 10;
const MAX_RESERVE: usize = 1 << 30;

/// Null, or a block that starts with its own size. It is never touched beyond that, so it takes only address space.
static RESERVE: AtomicPtr<usize> = AtomicPtr::new(ptr::null_mut());
static RESERVE_BYTES: AtomicUsize = AtomicUsize::new(0);
static ALLOCATIONS: Counter = Counter::new(0);
static TAKEN_BYTES: Counter = Counter::new(0);
/// For tests: the count of allocations after which the heap acts as if it were full.
static FULL_AFTER: Counter = Counter::new(u64::MAX);

/// What is in use, without the reserve.
pub fn live_bytes() -> usize {
    BUFFER_BYTES.get() as usize + other_bytes()
}

/// All that was ever allocated.
pub fn taken_bytes() -> u64 {
    TAKEN_BYTES.get()
}

/// How many were ever asked for.
pub fn allocations() -> u64 {
    ALLOCATIONS.get()
}

/// For tests: the heap is full after that many more allocations, until this is called with `None`.
pub fn fail_after(count: Option<u32>) {
    FULL_AFTER.set(count.map_or(u64::MAX, |count| allocations() + u64::from(count)));
}

/// Fails if the heap is full or the budget is overdrawn.
/// Every loop that makes a collection grow must come by here; making a `Buffer` does.
pub fn check() -> Result<()> {
    check_room(0)
}

/// Like `check`, before `bytes` are allocated in one step by something that cannot fail.
pub fn check_room(bytes: usize) -> Result<()> {
    budget::check()?;
    let wanted = other_bytes().saturating_add(bytes).min(MAX_RESERVE / 4) * 2 + MIN_RESERVE;
    if (wanted..wanted.saturating_mul(4)).contains(&RESERVE_BYTES.load(Relaxed)) {
        return Ok(());
    }
    renew_reserve(wanted + wanted / 4)
}

#[cold]
fn renew_reserve(bytes: usize) -> Result<()> {
    replace_reserve(ptr::null_mut(), 0);
    spares::release();
    // SAFETY: the size is not zero.
    let block = if acts_full() { ptr::null_mut() } else { unsafe { System.alloc(reserve_layout(bytes)) } };
    ensure!(!block.is_null(), OutOfMemory, "out of memory: the heap is full, with {} bytes in use", live_bytes());
    // SAFETY: the block is large enough for its size, and aligned for it.
    unsafe { block.cast::<usize>().write(bytes) };
    replace_reserve(block.cast(), bytes);
    Ok(())
}

fn replace_reserve(block: *mut usize, bytes: usize) {
    RESERVE_BYTES.store(bytes, Relaxed);
    if let Some(old) = NonNull::new(RESERVE.swap(block, AcqRel)) {
        // SAFETY: the swap took the block out of everyone else's reach, and it holds the size that it was made with.
        unsafe { System.dealloc(old.as_ptr().cast(), reserve_layout(old.read())) }
    }
}

fn reserve_layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes, align_of::<usize>()).unwrap()
}

fn acts_full() -> bool {
    allocations() > FULL_AFTER.get()
}

/// Counts an allocation, and makes it unless a test forbids it.
fn attempt(allocate: &dyn Fn() -> *mut u8) -> *mut u8 {
    ALLOCATIONS.add(1);
    if acts_full() { ptr::null_mut() } else { allocate() }
}

fn account(total: &Counter, freed: usize, taken: usize) {
    total.add(taken as i64 - freed as i64);
    TAKEN_BYTES.add(taken as i64);
}

/// Asked for alignment, wasm's allocator looks for more room than it takes, so it would never reuse the hole that a
/// weight leaves for the next of that size. A buffer is therefore aligned inside a plain block, with its offset before it.
const PADDING: usize = if cfg!(target_arch = "wasm32") { ALIGNMENT } else { 0 };

fn buffer_layout(len: usize) -> Layout {
    // SAFETY: the alignment is a power of two, and `MAX_BYTES` leaves room for it or for the padding.
    unsafe { Layout::from_size_align_unchecked(len + PADDING, if PADDING != 0 { 1 } else { ALIGNMENT }) }
}

/// Aligned, zeroed memory that never draws on the reserve.
///
/// # Safety
/// `len` is from 1 to `MAX_BYTES`.
pub(super) unsafe fn allocate_buffer(len: usize) -> Result<NonNull<u8>> {
    check()?;
    if len >= LARGE_BUFFER {
        spares::release();
    }
    // SAFETY: the caller's promise.
    let mut start = NonNull::new(attempt(&|| unsafe { Spares.alloc_zeroed(buffer_layout(len)) })).ok_or_else(|| {
        error!(OutOfMemory, "out of memory: could not allocate {len} bytes, with {} in use", live_bytes())
    })?;
    account(&BUFFER_BYTES, 0, len);
    if PADDING != 0 {
        let offset = ALIGNMENT - start.addr().get() % ALIGNMENT;
        // SAFETY: the offset is from 1 to `PADDING`.
        unsafe {
            start = start.add(offset);
            start.sub(1).write(offset as u8);
        }
    }
    Ok(start)
}

/// # Safety
/// `allocate_buffer` gave `start` for this length.
pub(super) unsafe fn free_buffer(start: NonNull<u8>, len: usize) {
    account(&BUFFER_BYTES, len, 0);
    // SAFETY: the caller's promise.
    unsafe {
        let offset = if PADDING != 0 { start.sub(1).read().into() } else { 0 };
        Spares.dealloc(start.sub(offset).as_ptr(), buffer_layout(len))
    }
}

#[inline(never)]
fn with_reserve(freed: usize, taken: usize, allocate: &dyn Fn() -> *mut u8) -> *mut u8 {
    let mut start = attempt(allocate);
    if start.is_null() {
        replace_reserve(ptr::null_mut(), 0);
        start = allocate();
    }
    if !start.is_null() {
        account(&OTHER_BYTES, freed, taken);
    }
    start
}

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: every call goes on to `Spares` with its own arguments, and a failed `realloc` may be tried again.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        with_reserve(0, layout.size(), &|| unsafe { Spares.alloc(layout) })
    }

    unsafe fn realloc(&self, start: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        with_reserve(layout.size(), size, &|| unsafe { Spares.realloc(start, layout, size) })
    }

    #[inline(never)]
    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        account(&OTHER_BYTES, layout.size(), 0);
        unsafe { Spares.dealloc(start, layout) }
    }
}

//! Small blocks that were freed, kept for the next allocations of their size. Planning makes thousands that live for a
//! moment, and the system's allocator takes a lock for each.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr;

/// Small blocks are a multiple of this in size, and aligned to half of it.
const UNIT: usize = 16;
const SIZES: usize = 32;
/// Of one size.
const MAX_SPARES: usize = 256;

/// It is not linked through the blocks, which a run has pushed out of the caches.
struct List {
    len: Cell<usize>,
    blocks: [Cell<*mut u8>; MAX_SPARES],
}

struct Lists([List; SIZES]);

// SAFETY: they are used only in wasm, where workers never allocate.
unsafe impl Sync for Lists {}

static LISTS: Lists =
    Lists([const { List { len: Cell::new(0), blocks: [const { Cell::new(ptr::null_mut()) }; MAX_SPARES] } }; SIZES]);

/// The index of the list for blocks of this layout, if they are small.
fn list_of(layout: Layout) -> Option<usize> {
    let index = layout.size().wrapping_sub(1) / UNIT;
    (cfg!(target_arch = "wasm32") && index < SIZES && layout.align() <= UNIT / 2).then_some(index)
}

fn layout_of(list: usize) -> Layout {
    // SAFETY: the alignment is a power of two, and the size is small.
    unsafe { Layout::from_size_align_unchecked((list + 1) * UNIT, UNIT / 2) }
}

fn pop(list: &List) -> Option<*mut u8> {
    list.len.set(list.len.get().checked_sub(1)?);
    Some(list.blocks[list.len.get()].get())
}

/// Frees them all, so that none divides a stretch of free memory.
pub fn release() {
    for (index, list) in LISTS.0.iter().enumerate() {
        while let Some(block) = pop(list) {
            // SAFETY: the system made it with this layout.
            unsafe { System.dealloc(block, layout_of(index)) }
        }
    }
}

/// The system's allocator, behind the spare blocks.
pub struct Spares;

// SAFETY: the system makes and frees each small block with its list's layout, which holds any of the list's.
unsafe impl GlobalAlloc for Spares {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let index = list_of(layout);
        let spare = index.and_then(|index| pop(&LISTS.0[index]));
        spare.unwrap_or_else(|| unsafe { System.alloc(index.map_or(layout, layout_of)) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe {
            if list_of(layout).is_none() {
                return System.alloc_zeroed(layout);
            }
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    unsafe fn realloc(&self, start: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe {
            let new = Layout::from_size_align_unchecked(size, layout.align());
            if list_of(layout).is_none() && list_of(new).is_none() {
                return System.realloc(start, layout, size);
            }
            let moved = self.alloc(new);
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(start, size.min(layout.size()));
                self.dealloc(start, layout);
            }
            moved
        }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        let index = list_of(layout);
        match index.map(|index| &LISTS.0[index]).filter(|list| list.len.get() < MAX_SPARES) {
            Some(list) => {
                list.blocks[list.len.get()].set(start);
                list.len.update(|len| len + 1);
            }
            None => unsafe { System.dealloc(start, index.map_or(layout, layout_of)) },
        }
    }
}

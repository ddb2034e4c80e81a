//! Copies and fills of runs that are often only a few bytes long, as one pixel's channels are.

use crate::pool;
use crate::simd::{U8x16, repeated};

/// The cost of a run, for the pool.
pub fn run_work(bytes: usize) -> usize {
    bytes / 8 + 4
}

/// Copies equal slices. `memory.copy` leaves wasm for a call, and on shared memory moves a word at a time.
#[inline]
pub fn copy_bytes(from: &[u8], to: &mut [u8]) {
    let Some(last) = from.last_chunk::<16>() else {
        return to.iter_mut().zip(from).for_each(|(to, from)| *to = std::hint::black_box(*from));
    };
    let (from_blocks, from_rest) = from.as_chunks::<64>();
    let (to_blocks, to_rest) = to.as_chunks_mut::<64>();
    // Going through a vector operation keeps LLVM from turning the loops back into `memory.copy`.
    let zero = std::hint::black_box(U8x16::splat(0));
    for (to, from) in to_blocks.iter_mut().zip(from_blocks) {
        (U8x16::load_at(from, 0) | zero).store_at(to, 0);
        (U8x16::load_at(from, 16) | zero).store_at(to, 16);
        (U8x16::load_at(from, 32) | zero).store_at(to, 32);
        (U8x16::load_at(from, 48) | zero).store_at(to, 48);
    }
    for (to, from) in to_rest.as_chunks_mut().0.iter_mut().zip(from_rest.as_chunks().0) {
        (U8x16::load(from) | zero).store(to);
    }
    U8x16::load(last).store_at(to, from.len() - 16);
}

/// Copies equal slices. A short one is two moves that overlap, without a loop.
#[inline(always)]
pub fn copy_run(from: &[u8], to: &mut [u8]) {
    #[inline(always)]
    fn copy_ends<const N: usize>(from: &[u8], to: &mut [u8]) {
        *to.first_chunk_mut::<N>().unwrap() = *from.first_chunk().unwrap();
        *to.last_chunk_mut::<N>().unwrap() = *from.last_chunk().unwrap();
    }
    let from = &from[..to.len()];
    match to.len() {
        33.. => copy_bytes(from, to),
        16.. => copy_ends::<16>(from, to),
        8.. => copy_ends::<8>(from, to),
        4.. => copy_ends::<4>(from, to),
        2.. => copy_ends::<2>(from, to),
        1 => to[0] = from[0],
        0 => {}
    }
}

/// Copies equal slices on the pool.
pub fn copy_all(from: &[u8], to: &mut [u8]) {
    /// The unit in which threads share the copy, so that they never write to one cache line.
    const PAGE: usize = 4096;
    let (pages, rest) = to.split_at_mut(from.len() / PAGE * PAGE);
    copy_bytes(&from[pages.len()..], rest);
    pool::for_rows(pages, PAGE, run_work(PAGE), &|page, to| copy_bytes(&from[page * PAGE..][..to.len()], to));
}

/// An element of 1, 2, 4 or 8 bytes, repeated once for many fills.
pub struct Filler([u8; 16]);

impl Filler {
    pub fn new(element: &[u8]) -> Self {
        Filler(bytemuck::cast([repeated(element, element.len()); 2]))
    }

    #[inline]
    pub fn fill(&self, to: &mut [u8]) {
        let pattern = U8x16::load(&self.0);
        let Some(last) = to.last_chunk_mut() else { return copy_run(&self.0, to) };
        pattern.store(last);
        let (blocks, rest) = to.as_chunks_mut::<64>();
        for block in blocks {
            pattern.store_at(block, 0);
            pattern.store_at(block, 16);
            pattern.store_at(block, 32);
            pattern.store_at(block, 48);
        }
        rest.as_chunks_mut().0.iter_mut().for_each(|to| pattern.store(to));
    }
}

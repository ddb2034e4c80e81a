//! The checked calls of sparse.c.

use super::{Destination, Offsets, PANEL, Store, sys};
use crate::memory::MatrixMut;

/// As in sparse.c.
pub const SLICE: usize = 128;
const BLOCK_ROWS: usize = 52;
const CHANNEL_BYTES: usize = 4 * BLOCK_ROWS;

/// The rows are transposed four channels at a time.
pub const MIN_SPARSE_DEPTH: usize = 4;

/// A weight that is not zero: its bits, and where its channel is in a slice of a block.
pub type Term = [u16; 3];

/// `channel` counts from the start of its slice.
pub fn term(channel: usize, weight: f32) -> Term {
    let [low, high] = bytemuck::cast(weight);
    [low, high, (channel * CHANNEL_BYTES) as u16]
}

/// The right side of a product, without its zeros.
#[derive(Clone, Copy)]
pub struct SparseWeights<'a> {
    /// For each slice of the depth, the index of each column's first term. They begin at the first column to use.
    pub starts: &'a [u32],
    pub starts_per_slice: usize,
    pub terms: &'a [Term],
}

/// The left side of a sparse product: finite floats, transposed in blocks of rows.
pub struct SparseData<'a> {
    blocks: &'a [u8],
    rows: usize,
    depth: usize,
}

impl<'a> SparseData<'a> {
    pub fn scratch(rows: usize, depth: usize) -> usize {
        // Room for any offset that a term can hold costs less than checking them.
        depth.saturating_mul(CHANNEL_BYTES).saturating_mul(rows.div_ceil(BLOCK_ROWS)).saturating_add(1 << u16::BITS)
    }

    /// It gives nothing for a NaN or an infinity, whose product with zero must not be skipped, nor where the values'
    /// sizes may add up to 2^42. Below that, the subnormal weights that are skipped would add less than 2^-84 to a sum.
    pub fn new(data: &[u8], data_rows: &Offsets, depth: usize, scratch: &'a mut [u8]) -> Option<Self> {
        let rows = data_rows.rows();
        let blocks = &mut scratch[..SparseData::scratch(rows, depth)];
        assert!(depth >= MIN_SPARSE_DEPTH && data_rows.max_offset() as u64 + 4 * depth as u64 <= data.len() as u64);
        // SAFETY: all that the call names is inside its slices, as checked above.
        let is_small =
            unsafe { sys::whippet_sparse_blocks(data.as_ptr(), data_rows.as_ptr(), rows, depth, blocks.as_mut_ptr()) };
        is_small.then_some(SparseData { blocks, rows, depth })
    }

    /// Writes the destination's rows of `out`, across its whole width.
    pub fn multiply(&self, weights: SparseWeights, to: Destination, out: &mut MatrixMut) {
        let SparseData { blocks, rows, depth } = *self;
        let columns = to.columns(out);
        let SparseWeights { starts, starts_per_slice, terms } = weights;
        assert!(to.rows.rows() == rows && to.epilogue.store == Store::Floats);
        for slice in 0..depth.div_ceil(SLICE) {
            let used = &starts[slice.strict_mul(starts_per_slice)..][..=columns.next_multiple_of(PANEL)];
            assert!(used.iter().all(|&start| start as usize <= terms.len()));
        }
        let call = sys::Sparse {
            blocks: blocks.as_ptr(),
            rows,
            depth,
            terms: terms.as_ptr(),
            starts: starts.as_ptr(),
            starts_per_slice,
            to: to.checked(out, 0, columns),
        };
        // SAFETY: all that the call names is inside its slices, as checked above and in `new`.
        unsafe { sys::whippet_sparse(&call) };
    }
}

//! Matrix products and convolutions: how each is cut into blocks and tasks for the tiles of `ukernel`.
//!
//! Each kernel is a struct that is made once for a plan, with its geometry, its tables and the sizes of its scratch.

pub mod blocks;
pub mod conv;
pub mod conversion;
pub mod depthwise;
mod expansion;
pub mod gemv;
pub mod geometry;
pub mod panels;
pub mod pruned;
pub mod shorts;
mod strip;
pub mod transpose_conv;
pub mod winograd;

use crate::memory::MatrixMut;
use crate::ukernel::TileEpilogue;
use conversion::DataQuant;

/// Rows are cut at multiples of this, which both heights of tile divide.
const ROW_MULTIPLE: usize = 12;

/// Works in place on a block of the output, given the block's first pixel and first channel.
pub type Sweep<'a> = dyn Fn(usize, usize, &mut MatrixMut) + Sync + 'a;

/// What one run of a product takes besides its data.
#[derive(Clone, Copy)]
pub struct Operands<'a> {
    /// The pack.
    pub weights: &'a [u8],
    /// That of all the data, unless it is `Dynamic`.
    pub quant: DataQuant,
    /// The head of the epilogue.
    pub tile: TileEpilogue<'a>,
    /// The rest of the epilogue, for each block while it is in cache.
    pub sweep: Option<&'a Sweep<'a>>,
}

impl Operands<'_> {
    fn sweep(&self, pixel: usize, channel: usize, block: &mut MatrixMut) {
        if let Some(sweep) = self.sweep {
            sweep(pixel, channel, block);
        }
    }
}

/// The first of the fewest, nearly equal parts of `len` rows that are each at most `most`.
/// `most` is a multiple of `ROW_MULTIPLE`.
fn first_part(len: usize, most: usize) -> usize {
    len.div_ceil(len.div_ceil(most)).next_multiple_of(ROW_MULTIPLE).min(len)
}

/// The cost of a product for the pool. A tile does about eight multiply-adds in the time of one simple operation, and
/// an output's epilogue costs about as much as that.
fn work(rows: usize, columns: usize, depth: usize) -> usize {
    crate::kernels::scratch::size(&[rows, columns, depth + 8]) / 8
}

//! The checked calls of blocks.c.

use super::{Destination, Dot, GEMV_ROWS, Machine, PANEL, Store, sys};
use crate::memory::MatrixMut;
use std::ptr;

/// A step of a panel is a 32-bit word of each column.
const STEP_BYTES: usize = 4 * PANEL;

/// How a column of weights is cut into blocks. A block is a multiple of 16 values, which have 2, 4 or 8 bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BlockFormat {
    pub bits: usize,
    pub block_size: usize,
    pub blocks: usize,
}

impl BlockFormat {
    /// The values in a column, with those that fill up its last block.
    pub fn padded_depth(&self) -> usize {
        self.blocks * self.block_size
    }

    /// The 32-bit words in a column.
    pub fn words(&self) -> usize {
        self.blocks * self.block_words()
    }

    fn block_words(&self) -> usize {
        self.block_size / 16 * self.bits / 2
    }

    /// The values of the data that share a scale once they are rounded. With more, a sum would not fit in 16 bits.
    pub fn group_size(&self) -> usize {
        if self.block_size.is_multiple_of(32) { 32 } else { 16 }
    }
}

/// How the integer tiles multiply. All give the same sums.
#[derive(Clone, Copy, PartialEq)]
pub enum BlockDot {
    /// Two 16-bit values at a time, without relaxed SIMD.
    Pairs,
    /// Two bytes at a time, into sums of 16 bits.
    Shorts,
    /// Four bytes at a time, where that is one instruction.
    Quads,
}

/// What comes before the values of a group, in a rounded row of the data.
///
/// Each eight values are in the order in which the tiles take a word apart: as 16-bit integers 0, 4, 1, 5, 2, 6, 3, 7
/// for `Pairs`, and otherwise as signed bytes 0, 2, 4, 6, 1, 3, 5, 7.
pub struct Group {
    /// What the sums start from: -8 times the sum of the values. For `Shorts` it is two halves, of which the low one is
    /// for the first four of each eight values.
    pub start: i32,
    pub scale: f32,
    pub sum: f32,
}

impl Group {
    pub const BYTES: usize = 16;

    pub fn write(&self, to: &mut [u8; Group::BYTES]) {
        *to = bytemuck::cast([self.start as u32, self.scale.to_bits(), self.sum.to_bits(), 0]);
    }
}

impl BlockDot {
    pub fn get() -> BlockDot {
        match Machine::get().dot {
            _ if cfg!(all(target_arch = "wasm32", not(target_feature = "relaxed-simd"))) => BlockDot::Pairs,
            Dot::Saturating | Dot::Unusable => BlockDot::Shorts,
            Dot::Signed | Dot::Unsigned => BlockDot::Quads,
        }
    }

    /// The bytes in a value of the data, and in a weight once it is widened.
    pub fn width(self) -> usize {
        if self == BlockDot::Pairs { 2 } else { 1 }
    }

    pub fn group_bytes(self, format: &BlockFormat) -> usize {
        Group::BYTES + format.group_size() * self.width()
    }

    /// Those of GEMM, and those of GEMV.
    fn tiles(self) -> [unsafe extern "C" fn(&sys::Blocks); 2] {
        #[cfg(all(target_arch = "wasm32", not(target_feature = "relaxed-simd")))]
        return [sys::whippet_blocks_gemm_pairs, sys::whippet_blocks_gemv_pairs];
        #[cfg(any(target_feature = "relaxed-simd", not(target_arch = "wasm32")))]
        match self {
            BlockDot::Quads => [sys::whippet_blocks_gemm_quads, sys::whippet_blocks_gemv_quads],
            _ => [sys::whippet_blocks_gemm_shorts, sys::whippet_blocks_gemv_shorts],
        }
    }
}

/// Three packs in panels: the words of each column, and a float for each of its blocks.
#[derive(Clone, Copy)]
pub struct BlockWeights<'a> {
    pub format: BlockFormat,
    pub words: &'a [u8],
    pub scales: &'a [u8],
    /// Without them, they are the middle of the range.
    pub zero_points: Option<&'a [u8]>,
}

impl BlockWeights<'_> {
    /// Writes the destination's rows of `out`. `data` has those rows, padded with zeros to whole blocks: floats, or
    /// else groups for `BlockDot::get`. For more than `GEMV_ROWS` of the latter, `widened` has room for a panel.
    pub fn multiply(&self, data: &[u8], is_rounded: bool, to: &Destination, out: &mut MatrixMut, widened: &mut [u8]) {
        let (rows, columns) = (to.rows.rows(), to.columns(out));
        let depth = self.format.padded_depth();
        let mut call = self.checked(to.first_column, columns);
        let mut tiles: unsafe extern "C" fn(&sys::Blocks) = sys::whippet_blocks_gemv_float;
        call.row_bytes = depth.checked_mul(4).unwrap();
        if is_rounded {
            let dot = BlockDot::get();
            assert!(self.format.bits == 4);
            call.row_bytes = depth / self.format.group_size() * dot.group_bytes(&self.format);
            tiles = dot.tiles()[usize::from(rows <= GEMV_ROWS)];
            assert!(rows <= GEMV_ROWS || widened.len() / PANEL / dot.width() >= depth);
        }
        assert!(to.epilogue.store == Store::Floats && rows as u64 * call.row_bytes as u64 <= data.len() as u64);
        let to = to.checked(out, 0, columns);
        // SAFETY: all that the call names has been found to be inside its slices.
        unsafe { tiles(&sys::Blocks { data: data.as_ptr(), rows, widened: widened.as_mut_ptr(), to, ..call }) }
    }

    /// Writes the real values of the panel that starts at `column`, as a panel of floats.
    pub fn widen(&self, column: usize, to: &mut [u8]) {
        assert!(to.len() / STEP_BYTES >= self.format.padded_depth());
        // SAFETY: it reads one panel, and writes one step for each value of a column.
        unsafe { sys::whippet_blocks_widen(&sys::Blocks { widened: to.as_mut_ptr(), ..self.checked(column, PANEL) }) }
    }

    /// A call with only its weights filled in.
    fn checked(&self, first: usize, columns: usize) -> sys::Blocks {
        let format = self.format;
        assert!(matches!(format.bits, 2 | 4 | 8) && format.block_size > 0 && format.block_size.is_multiple_of(16));
        let panels = |pack: &[u8], steps: usize| {
            pack[first / PANEL * steps * STEP_BYTES..][..columns.div_ceil(PANEL) * steps * STEP_BYTES].as_ptr()
        };
        sys::Blocks {
            weights: panels(self.words, format.words()),
            scales: panels(self.scales, format.blocks),
            zero_points: self.zero_points.map_or(ptr::null(), |pack| panels(pack, format.blocks)),
            bits: format.bits,
            blocks: format.blocks,
            block_steps: format.block_words(),
            group_steps: format.group_size() / 8,
            // SAFETY: it is numbers, flags and raw pointers.
            ..unsafe { std::mem::zeroed() }
        }
    }
}

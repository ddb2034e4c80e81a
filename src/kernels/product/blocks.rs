//! A product with weights of a few bits, which have a scale for each block along the depth.

use super::{Operands, work};
use crate::error::Result;
use crate::kernels::copy::{copy_bytes, fill_bytes};
use crate::kernels::math::k;
use crate::kernels::scratch::{self, size};
use crate::memory::{Grid, MatrixMut};
use crate::pool;
use crate::simd::{F32x4, I16x8, I32x4, U8x16};
use crate::ukernel::{
    Arithmetic, BlockDot, BlockFormat, BlockWeights, Destination, GEMV_ROWS, Gemm, Group, Offsets, PANEL, ROUNDER, Run,
    Weights,
};
use bytemuck::{cast_slice, cast_slice_mut};

/// The rows that share one widening of a panel. It then costs a few percent, and the rows still fit in the L2 cache.
const BLOCK_ROWS: usize = 96;
/// The columns that are swept together, while they are in cache. Tasks are cut at multiples of a cache line's.
const BLOCK_COLUMNS: usize = 256;
const LINE_COLUMNS: usize = 16;
/// Of a task of GEMV, unless a thread would be idle. It waits for memory, which is quickest in long runs.
const LEAST_GEMV_WEIGHTS: usize = 256 << 10;

scratch::parts! {
    struct Parts {
        data_rows,
        out_rows,
        widened,
    }
}

pub struct BlockProduct {
    rows: usize,
    depth: usize,
    columns: usize,
    format: BlockFormat,
    /// How the data is multiplied, if it is rounded to 8 bits.
    dot: Option<BlockDot>,
    /// Of a row in the copy of the data that the tiles of blocks.c read. It is 0 if GEMM tiles read the data itself.
    row_bytes: usize,
    parts: Parts<usize>,
}

impl BlockProduct {
    /// Only weights of four bits have integer tiles, so `may_round` does nothing for the others.
    pub fn new([rows, depth, columns]: [usize; 3], format: BlockFormat, may_round: bool) -> Result<Self> {
        let dot = (may_round && format.bits == 4).then(BlockDot::get);
        let padded = format.padded_depth();
        let row_bytes = match dot {
            Some(dot) => size(&[padded / format.group_size(), dot.group_bytes(&format)]),
            None if rows <= GEMV_ROWS => size(&[padded, 4]),
            None => 0,
        };
        let widened = if rows <= GEMV_ROWS { 0 } else { size(&[padded, PANEL, dot.map_or(4, BlockDot::width)]) };
        let table = Offsets::bytes(BLOCK_ROWS);
        let parts = Parts { data_rows: table, out_rows: table, widened };
        let product = BlockProduct { rows, depth, columns, format, dot, row_bytes, parts };
        scratch::check(product.scratch()).map(|()| product)
    }

    pub fn scratch(&self) -> usize {
        scratch::total(&[size(&[self.rows, self.row_bytes]), pool::scratch_for_threads(self.parts.total())])
    }

    pub fn run(
        &self,
        data: &[f32],
        weights: BlockWeights,
        operands: &Operands,
        out: &mut [f32],
        mut scratch: &mut [u8],
    ) {
        let copy = scratch::take(&mut scratch, self.rows * self.row_bytes);
        pool::for_rows(copy, self.row_bytes, self.depth, &|first, rows| {
            for (from, to) in data[first * self.depth..].chunks(self.depth).zip(rows.chunks_mut(self.row_bytes)) {
                self.convert_row(from, to);
            }
        });
        let data: &[u8] = if self.row_bytes == 0 { cast_slice(data) } else { copy };
        let cell_rows = super::first_part(self.rows, BLOCK_ROWS);
        let mut tasks =
            pool::tasks_for(work(self.rows, self.columns, self.depth)).div_ceil(self.rows.div_ceil(cell_rows));
        if self.rows <= GEMV_ROWS {
            let long_runs = self.columns.saturating_mul(self.depth) / LEAST_GEMV_WEIGHTS;
            tasks = tasks.min(long_runs.max(1).next_multiple_of(pool::threads()));
        }
        let cell_columns = self.columns.div_ceil(tasks).next_multiple_of(LINE_COLUMNS);
        let grid = Grid::new(MatrixMut::new(out, self.columns), cell_rows, 4 * cell_columns);
        pool::for_cells(grid, scratch, self.parts.total(), &|row, byte, mut cell, scratch| {
            for start in (0..cell.width()).step_by(4 * BLOCK_COLUMNS) {
                let mut block = cell.part(0..cell.rows(), start..cell.width().min(start + 4 * BLOCK_COLUMNS));
                let corner = [row, (byte + start) / 4];
                self.multiply(data, &weights, operands, corner, &mut block, self.parts.cut(scratch));
                operands.sweep(corner[0], corner[1], &mut block);
            }
        });
    }

    fn multiply(
        &self,
        data: &[u8],
        weights: &BlockWeights,
        operands: &Operands,
        [row, column]: [usize; 2],
        block: &mut MatrixMut,
        parts: Parts<&mut [u8]>,
    ) {
        let mut out_rows = Offsets::new(parts.out_rows, block.stride());
        out_rows.push(0, 1, block.rows());
        let destination = |column| Destination::new(&out_rows, &operands.tile, [row, column], 4 * self.columns);
        if self.row_bytes > 0 {
            let data = &data[row * self.row_bytes..];
            return weights.multiply(data, self.dot.is_some(), &destination(column), block, parts.widened);
        }
        let mut data_rows = Offsets::new(parts.data_rows, 4 * self.depth);
        data_rows.push(row, 1, block.rows());
        for start in (0..block.width()).step_by(4 * PANEL) {
            weights.widen(column + start / 4, parts.widened);
            let panel = Weights {
                arithmetic: Arithmetic::Float,
                panels: parts.widened,
                panel_bytes: parts.widened.len(),
                zero_point: 0,
                few_columns: false,
                short_sums: Default::default(),
            };
            let to = destination(column + start / 4);
            Gemm { data, data_rows: &data_rows, runs: &[Run::WHOLE], steps: self.depth, weights: panel, to }
                .run(&mut block.part(0..block.rows(), start..block.width().min(start + 4 * PANEL)), &mut []);
        }
    }

    fn convert_row(&self, from: &[f32], to: &mut [u8]) {
        let Some(dot) = self.dot else {
            let (own, padding) = to.split_at_mut(size_of_val(from));
            copy_bytes(cast_slice(from), own);
            return fill_bytes(&[0], padding);
        };
        let len = self.format.group_size();
        for (index, to) in to.chunks_exact_mut(dot.group_bytes(&self.format)).enumerate() {
            let rest = from.get(index * len..).unwrap_or_default();
            if rest.len() >= len {
                round_group(rest[..len].as_chunks().0, dot, to);
            } else {
                let mut padded = [[0.0; 16]; 2];
                padded.as_flattened_mut()[..rest.len()].copy_from_slice(rest);
                round_group(&padded[..len / 16], dot, to);
            }
        }
    }
}

/// Writes a `Group` and its values. If one is not finite, the scale is NaN, and so is every sum that the group is in.
fn round_group(from: &[[f32; 16]], dot: BlockDot, to: &mut [u8]) {
    // As integers, magnitudes keep their order, and NaN is above infinity.
    let mut peaks = I32x4::splat(0);
    for sixteen in from {
        let magnitude = |at: usize| F32x4::load_at(sixteen, at).abs().to_bits();
        peaks = peaks.max(magnitude(0).max(magnitude(4))).max(magnitude(8).max(magnitude(12)));
    }
    let [a, b, c, d] = peaks.to_array();
    let peak = f32::from_bits(a.max(b).max(c.max(d)) as u32);
    let scale = if peak.is_finite() { peak / 127.0 } else { f32::NAN };
    let inverse = F32x4::splat(if scale >= f32::MIN_POSITIVE { 1.0 / scale } else { 0.0 });
    let rounder = k!(ROUNDER);
    let (header, values) = to.split_first_chunk_mut().unwrap();
    let values: &mut [[i32; 4]] = cast_slice_mut(values);
    let mut low_sums = I32x4::splat(0);
    let mut high_sums = I32x4::splat(0);
    for (index, sixteen) in from.iter().enumerate() {
        let round = |at: usize| (F32x4::load_at(sixteen, at) * inverse + rounder).to_bits() - rounder.to_bits();
        let [a, b, c, d] = [round(0), round(4), round(8), round(12)];
        low_sums = low_sums + a + c;
        high_sums = high_sums + b + d;
        if dot == BlockDot::Pairs {
            ((a & I32x4::splat(0xffff)) | b.shift_left(16)).store(&mut values[2 * index]);
            ((c & I32x4::splat(0xffff)) | d.shift_left(16)).store(&mut values[2 * index + 1]);
        } else {
            let bytes = (a.narrow(b) + I16x8::splat(128)).narrow(c.narrow(d) + I16x8::splat(128)) ^ U8x16::splat(128);
            let order = U8x16::from_array([0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15]);
            bytes.swizzle(order).to_words().store(&mut values[index]);
        }
    }
    let (low, high) = (low_sums.to_f32().sum(), high_sums.to_f32().sum());
    let start = |sum: f32| (-8.0 * sum) as i32;
    let start = if dot == BlockDot::Shorts { start(low) & 0xffff | start(high) << 16 } else { start(low + high) };
    Group { start, scale, sum: low + high }.write(header);
}

//! Fills a tensor from RGBA bytes: resamples them, scales each channel and converts to the dtype, in one pass.
//!
//! The filter is a triangle that widens as the picture shrinks, so it is bilinear going up and does not alias going
//! down. It runs down the columns and then along the row, in 16-bit fixed point, on two taps at a time.

use super::cast::{Overflow, cast};
use super::scratch::{self, parts};
use crate::memory::{Grid, MatrixMut};
use crate::pool;
use crate::simd::{F32x4, I32x4, U8x16};
use crate::tensor::DType;
use bytemuck::{cast_slice, cast_slice_mut};
use std::ops::Range;

/// The picture is read in bands of about this size, which stay in the second-level cache.
const BAND_BYTES: usize = 512 << 10;
/// The pixels that the first pass takes at once.
const BLOCK: usize = 8;
/// The bits after the point of a weight, and of a color between the passes. Both must fit in an `i16`.
const WEIGHT_BITS: u32 = 14;
const COLOR_BITS: u32 = 7;

/// Along one axis, the picture's `source` pixels cover `length` of the tensor's `target`, from `start`. That may leave
/// some black, or reach outside. No count is 0, and the two overlap.
#[derive(Clone, Copy)]
pub struct Placement {
    pub source: usize,
    pub target: usize,
    pub start: i32,
    pub length: usize,
}

/// A placement's table has a row for each of the tensor's pixels: these two, and then pairs of weights.
const FIRST: usize = 0;
const END: usize = 1;
const WEIGHTS: usize = 2;

impl Placement {
    fn step(self) -> f64 {
        self.source as f64 / self.length as f64
    }

    /// The most source pixels under the filter, with one that aligns the first, in fours.
    fn taps(self) -> usize {
        (((2.0 * self.step().max(1.0)).ceil() as usize).min(self.source) + 1).next_multiple_of(4)
    }

    fn row_len(self) -> usize {
        WEIGHTS + self.taps() / 2
    }

    /// Each row's `FIRST` is a multiple of `align`.
    fn write_table(self, align: usize, table: &mut [i32]) {
        let (step, radius) = (self.step(), self.step().max(1.0));
        table.fill(0);
        for (pixel, row) in table.chunks_exact_mut(self.row_len()).enumerate() {
            let position = pixel as f64 - f64::from(self.start);
            let inside = position.max(0.0).min(self.length as f64 - 1.0);
            let center = (inside + 0.5) * step - 0.5;
            let first = (center - radius + 1.0) as usize / align * align;
            let end = ((center + radius).ceil() as usize).min(self.source).min(first + self.taps());
            row[FIRST] = first as i32;
            row[END] = end as i32;
            if inside != position {
                continue;
            }
            let weight = |tap: usize| (radius - (tap as f64 - center).abs()).max(0.0);
            let unit = f64::from(1 << WEIGHT_BITS) / (first..end).map(weight).sum::<f64>();
            // Rounding the running sum makes the weights add up to exactly 1.
            let mut sum = 0.0;
            let mut given = 0;
            for (to, tap) in cast_slice_mut::<i32, i16>(&mut row[WEIGHTS..]).iter_mut().zip(first..end) {
                sum += weight(tap) * unit;
                *to = (sum + 0.5) as i16 - given;
                given += *to;
            }
        }
    }
}

pub struct Conversion {
    pub x: Placement,
    pub y: Placement,
    /// The first 1 to 4 of RGBA.
    pub channels: usize,
    /// Whether the tensor holds one channel after another.
    pub is_planar: bool,
    /// A color from 0 to 1 is stored as `color * scale + offset`.
    pub scale: [f32; 4],
    pub offset: [f32; 4],
    pub dtype: DType,
}

parts! {
    struct Shared {
        x_table,
        y_table,
        band,
        threads,
    }
}

parts! {
    /// What a thread needs for one row of the tensor.
    struct Own {
        /// The result of the first pass: for each two pixels, each channel's two colors.
        pairs,
        values,
        plane,
        words,
    }
}

impl Conversion {
    fn stride(&self) -> usize {
        4 * self.x.source
    }

    fn band_rows(&self) -> usize {
        (BAND_BYTES / self.stride()).max(self.y.taps()).min(self.y.source)
    }

    fn own(&self) -> Own<usize> {
        let values = scratch::size(&[self.x.target, 4, size_of::<f32>()]);
        let pairs = scratch::size(&[self.x.source.next_multiple_of(BLOCK) + self.x.taps(), 4, size_of::<i16>()]);
        Own { pairs, values, plane: values / 4, words: values }
    }

    fn shared(&self) -> Shared<usize> {
        let table = |axis: Placement| scratch::size(&[axis.target, axis.row_len(), size_of::<i32>()]);
        Shared {
            x_table: table(self.x),
            y_table: table(self.y),
            // A last pair of taps may reach one row further, and a last block past its row's end.
            band: scratch::size(&[self.band_rows() + 1, self.stride()]).saturating_add(4 * BLOCK),
            threads: pool::scratch_for_threads(self.own().total()),
        }
    }

    pub fn scratch_bytes(&self) -> usize {
        self.shared().total()
    }

    /// `read(at, into)` copies the picture's bytes from that offset. Only this thread calls it.
    pub fn run(&self, read: &dyn Fn(usize, &mut [u8]), tensor: &mut [u8], scratch: &mut [u8]) {
        let Shared { x_table, y_table, band, threads } = self.shared().cut(scratch);
        self.x.write_table(2, cast_slice_mut(x_table));
        self.y.write_table(1, cast_slice_mut(y_table));
        let (x_table, y_table): (&[i32], &[i32]) = (cast_slice(x_table), cast_slice(y_table));
        let y_len = self.y.row_len();
        let taps_of = |row: usize| &y_table[row * y_len..][..y_len];
        let columns = x_table[FIRST] as usize..x_table[x_table.len() - self.x.row_len() + END] as usize;

        let planes = if self.is_planar { self.channels } else { 1 };
        let row_bytes = tensor.len() / planes / self.y.target;
        let mut tensor = MatrixMut::new(tensor, self.y.target * row_bytes);
        let own = self.own();
        let mut top = 0;
        while top < self.y.target {
            let first = taps_of(top)[FIRST] as usize;
            let limit = first + self.band_rows();
            let rows = (top..self.y.target).take_while(|&row| taps_of(row)[END] as usize <= limit).count();
            let end = taps_of(top + rows - 1)[END] as usize;
            read(first * self.stride(), &mut band[..(end - first) * self.stride()]);

            let work = scratch::size(&[rows, columns.len() * self.y.taps() / 2 + self.x.target * self.x.taps()]);
            let part = tensor.part(0..planes, top * row_bytes..(top + rows) * row_bytes);
            let grid = Grid::new(part, planes, rows.div_ceil(pool::tasks_for(work)) * row_bytes);
            pool::for_cells(grid, threads, own.total(), &|_, first_byte, mut cell, scratch| {
                let mut own = own.cut(scratch);
                for at in (0..cell.width()).step_by(row_bytes) {
                    let taps = taps_of(top + (first_byte + at) / row_bytes);
                    let lines = &band[(taps[FIRST] as usize - first) * self.stride()..];
                    let weights = &taps[WEIGHTS..][..((taps[END] - taps[FIRST]) as usize).div_ceil(2)];
                    filter_columns(lines, self.stride(), weights, columns.clone(), cast_slice_mut(own.pairs));
                    self.filter_row(cast_slice(own.pairs), x_table, cast_slice_mut(own.values));
                    self.store(&mut own, cell.part(0..planes, at..at + row_bytes));
                }
            });
            top += rows;
        }
    }

    /// Gives each pixel's values: all four for a planar tensor, and otherwise its channels alone.
    #[inline(never)]
    fn filter_row(&self, pairs: &[[i32; 4]], table: &[i32], values: &mut [f32]) {
        let white = (255 << (WEIGHT_BITS + COLOR_BITS)) as f32;
        let (scale, offset) = (F32x4::load(&self.scale) / F32x4::splat(white), F32x4::load(&self.offset));
        let rounds = self.dtype.is_integer() || self.dtype == DType::Bool;
        let pitch = if self.is_planar { 4 } else { self.channels };
        let mut at = 0;
        for row in table.chunks_exact(self.x.row_len()) {
            let mut sum = I32x4::splat(0);
            let colors = pairs[row[FIRST] as usize / 2..].as_chunks::<2>().0;
            for (weights, colors) in row[WEIGHTS..].as_chunks::<2>().0.iter().zip(colors) {
                sum = sum + weigh(&colors[0], weights[0]) + weigh(&colors[1], weights[1]);
            }
            let value = sum.to_f32() * scale + offset;
            (if rounds { value.round_ties_even() } else { value }).store_at(values, at);
            at += pitch;
        }
    }

    /// `row` has a row for each plane.
    fn store(&self, own: &mut Own<&mut [u8]>, mut row: MatrixMut) {
        let bytes = row.width() / self.dtype.size() * size_of::<f32>();
        for channel in 0..row.rows() {
            if self.is_planar {
                let pixels = cast_slice::<u8, [f32; 4]>(own.values);
                cast_slice_mut(own.plane).iter_mut().zip(pixels).for_each(|(to, pixel)| *to = pixel[channel % 4]);
            }
            let values = if self.is_planar { &own.plane[..bytes] } else { &own.values[..bytes] };
            cast(values, DType::F32, row.row(channel), self.dtype, Overflow::Saturate, &mut own.words[..bytes]);
        }
    }
}

#[inline(always)]
fn weigh(colors: &[i32; 4], weights: i32) -> I32x4 {
    I32x4::load(colors).to_halves().dot(I32x4::splat(weights).to_halves())
}

/// Sums the first lines, two for each pair of weights.
#[inline(never)]
fn filter_columns(lines: &[u8], stride: usize, weights: &[i32], columns: Range<usize>, pairs: &mut [[i32; 4]]) {
    const DROPPED_BITS: u32 = WEIGHT_BITS - COLOR_BITS;
    let half = I32x4::splat(1 << (DROPPED_BITS - 1));
    for block in columns.start / BLOCK..columns.end.div_ceil(BLOCK) {
        let mut sums = [half; BLOCK];
        let mut at = 4 * BLOCK * block;
        for &weights in weights {
            let weights = I32x4::splat(weights).to_halves();
            let (upper, lower) = (&lines[at..][..4 * BLOCK], &lines[at + stride..][..4 * BLOCK]);
            macro_rules! add_four_pixels {
                ($($first:literal)*) => {$(
                    let [low, high] = U8x16::load_at(upper, 4 * $first).interleave(U8x16::load_at(lower, 4 * $first));
                    let ([a, b], [c, d]) = (low.widen(), high.widen());
                    sums[$first] = sums[$first] + a.dot(weights);
                    sums[$first + 1] = sums[$first + 1] + b.dot(weights);
                    sums[$first + 2] = sums[$first + 2] + c.dot(weights);
                    sums[$first + 3] = sums[$first + 3] + d.dot(weights);
                )*};
            }
            add_four_pixels!(0 4);
            at += 2 * stride;
        }
        let to = &mut pairs[block * BLOCK / 2..][..BLOCK / 2];
        macro_rules! store_pairs {
            ($($pair:literal)*) => {$(
                let (even, odd) = (sums[2 * $pair], sums[2 * $pair + 1]);
                (even.shift_right(DROPPED_BITS) | odd.shift_right(DROPPED_BITS).shift_left(16)).store(&mut to[$pair]);
            )*};
        }
        store_pairs!(0 1 2 3);
    }
}

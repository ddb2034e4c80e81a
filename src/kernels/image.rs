//! Fills a tensor from RGBA bytes: resamples them, scales each channel and converts to the dtype, in one pass.
//!
//! The filter is a triangle that widens as the picture shrinks, so it is bilinear going up and does not alias going
//! down. It runs along the rows and then down the columns, in 16-bit fixed point, on two taps at a time.

use super::cast::{Overflow, cast};
use super::scratch::{self, parts};
use super::unary::{self, Function};
use crate::memory::{Grid, MatrixMut};
use crate::pool;
use crate::tensor::DType;
use crate::ukernel::image::{
    END_TAP, FIRST_TAP, IMAGE_BLOCK, Pair, TAP_WEIGHTS, WEIGHT_BITS, filter_columns, filter_rows,
};
use bytemuck::{cast_slice, cast_slice_mut};

/// The picture is read in bands of about this size, which stay in the second-level cache.
const BAND_BYTES: usize = 384 << 10;

/// Along one axis, the picture's `source` pixels cover `length` of the tensor's `target`, from `start`. That may leave
/// some black, or reach outside. No count is 0, and the two overlap.
#[derive(Clone, Copy)]
pub struct Placement {
    pub source: usize,
    pub target: usize,
    pub start: i32,
    pub length: usize,
}

impl Placement {
    fn step(self) -> f64 {
        self.source as f64 / self.length as f64
    }

    /// The most source pixels under the filter, with one that may align the first, in fours.
    fn taps(self) -> usize {
        (((2.0 * self.step().max(1.0)).ceil() as usize).min(self.source) + 1).next_multiple_of(4)
    }

    fn row_len(self) -> usize {
        TAP_WEIGHTS + self.taps() / 2
    }

    /// Each row's first tap is a multiple of `align`.
    fn write_table(self, align: usize, table: &mut [i32]) {
        let (step, radius) = (self.step(), self.step().max(1.0));
        table.fill(0);
        for (pixel, row) in table.chunks_exact_mut(self.row_len()).enumerate() {
            let position = pixel as f64 - f64::from(self.start);
            let inside = position.max(0.0).min(self.length as f64 - 1.0);
            let center = (inside + 0.5) * step - 0.5;
            let first = (center - radius + 1.0) as usize / align * align;
            let end = ((center + radius).ceil() as usize).min(self.source).min(first + self.taps());
            row[FIRST_TAP] = first as i32;
            row[END_TAP] = end as i32;
            if inside != position {
                continue;
            }
            let weight = |tap: usize| (radius - (tap as f64 - center).abs()).max(0.0);
            let unit = f64::from(1 << WEIGHT_BITS) / (first..end).map(weight).sum::<f64>();
            // Rounding the running sum makes the weights add up to exactly 1.
            let mut sum = 0.0;
            let mut given = 0;
            for (to, tap) in cast_slice_mut::<i32, i16>(&mut row[TAP_WEIGHTS..]).iter_mut().zip(first..end) {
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
        /// The band after the first pass.
        pairs,
        threads,
    }
}

parts! {
    /// What a thread needs for one row of the tensor.
    struct Own {
        values,
        plane,
        words,
    }
}

impl Conversion {
    fn stride(&self) -> usize {
        4 * self.x.source
    }

    /// The pixels in a line of pairs.
    fn width(&self) -> usize {
        self.x.target.next_multiple_of(IMAGE_BLOCK)
    }

    fn band_rows(&self) -> usize {
        let row_bytes = self.stride().saturating_add(self.width().saturating_mul(size_of::<Pair>() / 2));
        (BAND_BYTES / row_bytes).max(self.y.taps()).min(self.y.source).next_multiple_of(IMAGE_BLOCK)
    }

    fn own(&self) -> Own<usize> {
        let values = scratch::size(&[self.width(), 4, size_of::<f32>()]);
        Own { values, plane: values / 4, words: values }
    }

    fn shared(&self) -> Shared<usize> {
        let table = |axis: Placement| scratch::size(&[axis.target, axis.row_len(), size_of::<i32>()]);
        Shared {
            x_table: table(self.x),
            y_table: table(self.y),
            // The last pixel's taps may reach past its row's end.
            band: scratch::size(&[self.band_rows(), self.stride()]).saturating_add(4 * self.x.taps()),
            pairs: scratch::size(&[self.band_rows() / 2, self.width(), size_of::<Pair>()]),
            threads: pool::scratch_for_threads(self.own().total()),
        }
    }

    pub fn scratch_bytes(&self) -> usize {
        self.shared().total()
    }

    /// `read(at, into)` copies the picture's bytes from that offset. Only this thread calls it.
    pub fn run(&self, read: &dyn Fn(usize, &mut [u8]), tensor: &mut [u8], scratch: &mut [u8]) {
        let Shared { x_table, y_table, band, pairs, threads } = self.shared().cut(scratch);
        self.x.write_table(1, cast_slice_mut(x_table));
        self.y.write_table(2, cast_slice_mut(y_table));
        let (y_table, y_len): (&[i32], _) = (cast_slice(y_table), self.y.row_len());
        let taps_of = |row: usize| &y_table[row * y_len..][..y_len];

        let planes = if self.is_planar { self.channels } else { 1 };
        let row_bytes = tensor.len() / planes / self.y.target;
        let mut tensor = MatrixMut::new(tensor, self.y.target * row_bytes);
        let own = self.own();
        let mut top = 0;
        while top < self.y.target {
            let first = taps_of(top)[FIRST_TAP] as usize;
            let limit = first + self.band_rows();
            let rows = (top..self.y.target).take_while(|&row| taps_of(row)[END_TAP] as usize <= limit).count();
            let band_rows = taps_of(top + rows - 1)[END_TAP] as usize - first;
            read(first * self.stride(), &mut band[..band_rows * self.stride()]);
            let pairs = &mut cast_slice_mut(pairs)[..band_rows.next_multiple_of(IMAGE_BLOCK) / 2 * self.width()];
            self.filter_band(band, cast_slice(x_table), pairs);

            let work = scratch::size(&[rows, self.x.target, self.y.taps()]);
            let part = tensor.part(0..planes, top * row_bytes..(top + rows) * row_bytes);
            let grid = Grid::new(part, planes, rows.div_ceil(pool::tasks_for(work)) * row_bytes);
            pool::for_cells(grid, threads, own.total(), &|_, first_byte, mut cell, scratch| {
                let mut own = own.cut(scratch);
                for at in (0..cell.width()).step_by(row_bytes) {
                    let taps = taps_of(top + (first_byte + at) / row_bytes);
                    let lines = &pairs[(taps[FIRST_TAP] as usize - first) / 2 * self.width()..];
                    self.sum_lines(lines, taps, cast_slice_mut(own.values));
                    self.store(&mut own, cell.part(0..planes, at..at + row_bytes));
                }
            });
            top += rows;
        }
    }

    fn filter_band(&self, band: &[u8], table: &[i32], pairs: &mut [Pair]) {
        let work = scratch::size(&[IMAGE_BLOCK, self.x.target, self.x.taps()]);
        pool::for_rows(pairs, IMAGE_BLOCK / 2 * self.width(), work, &|block, pairs| {
            let rows = &band[block * IMAGE_BLOCK * self.stride()..];
            filter_rows(rows, self.stride(), (table, self.x.taps()), pairs, self.width());
        });
    }

    /// Gives each pixel's values: all four for a planar tensor, and otherwise its channels alone.
    fn sum_lines(&self, lines: &[Pair], taps: &[i32], values: &mut [f32]) {
        let weights = &taps[TAP_WEIGHTS..][..((taps[END_TAP] - taps[FIRST_TAP]) as usize).div_ceil(2)];
        let pitch = if self.is_planar { 4 } else { self.channels };
        filter_columns(lines, self.width(), weights, [self.scale, self.offset], values, pitch);
        if self.dtype.is_integer() || self.dtype == DType::Bool {
            unary::floats_in_place(Function::Round, [0.0; 2], &mut values[..pitch * self.x.target]);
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

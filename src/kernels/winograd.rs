//! Dense 3 by 3 convolution by Winograd's F(4x4, 3x3): 36 products for a tile of 16 outputs, instead of 144.
//!
//! The weights are transformed as they are used, a panel at a time, from the ordinary pack. That costs less than
//! streaming four times as many from memory would. The points 0, ±1/√2, ±√2 and ∞ lose the least precision.

use super::conv::{Convolution, Geometry, ROW_MULTIPLE, share};
use super::copy::{copy_bytes, fill_bytes};
use super::feed::{Source, bytes_to_steps};
use super::scratch::{self, product};
use crate::memory::{Grid, MatrixMut};
use crate::pool;
use crate::simd::{F32x4, I16x8, U8x16};
use crate::ukernel::{Arithmetic, Finish, Gemm, Offsets, PANEL, ROW_SLACK, Store};
use bytemuck::{cast, cast_slice, cast_slice_mut};
use std::f32::consts::{FRAC_1_SQRT_2, SQRT_2};
use std::hint::black_box;

type Vector = [f32; 4];

/// The outputs along a tile's side, and the inputs under them.
const TILE: usize = 4;
const PATCH: usize = 6;
const POINTS: usize = PATCH * PATCH;
const BLOCK_TILES: usize = 5 * ROW_MULTIPLE;
/// The channels must be a multiple of this.
pub const CHANNEL_MULTIPLE: usize = 4;

fn block_tiles(geometry: &Geometry) -> usize {
    geometry.window_axes.iter().map(|window_axis| window_axis.output.div_ceil(TILE)).product::<usize>().min(BLOCK_TILES)
}

/// In floats: a patch before and after its first transform, the transformed data, a panel of weights after none, one and
/// both transforms, the sums likewise, and a table.
fn scratch_sizes(geometry: &Geometry) -> [usize; 10] {
    let (channels, tiles) = (geometry.channels, block_tiles(geometry));
    [
        [POINTS, channels],
        [POINTS, channels],
        [POINTS * tiles, channels],
        [9 * PANEL, channels],
        [3 * PATCH * PANEL, channels],
        [PATCH * PANEL, channels],
        [POINTS * PANEL, tiles],
        [TILE * PATCH * PANEL, tiles],
        [TILE * TILE * PANEL, tiles],
        [2, tiles + ROW_SLACK],
    ]
    .map(|[a, b]| product(&[a, b, 4]))
}

pub fn scratch_per_thread(geometry: &Geometry) -> usize {
    scratch::total(&scratch_sizes(geometry))
}

/// Runs an ungrouped convolution of stride 1 whose finish is that of float sums. Its pack holds floats, or pairs.
pub fn run(convolution: &Convolution, out: &mut [u8], scratch: &mut [u8]) {
    let Convolution { geometry, panels, sink, .. } = convolution;
    let ([down, across], columns, element) = (geometry.window_axes, panels.columns.len, sink.finish.store.width());
    let per_thread = scratch_per_thread(geometry);
    for (image, out) in out.chunks_exact_mut(geometry.pixels() * columns * element).enumerate() {
        let (out, threads, tile_rows) =
            (MatrixMut::new(out, columns * element), pool::threads(), down.output.div_ceil(TILE));
        // Tasks that share rows each transform the data, and those that share columns each transform the weights.
        let grid = if columns >= 2 * tile_rows * across.output.div_ceil(TILE) {
            Grid::new(out, usize::MAX, columns.div_ceil(threads).next_multiple_of(2 * PANEL) * element)
        } else {
            Grid::new(out, tile_rows.div_ceil(threads) * TILE * across.output, usize::MAX)
        };
        pool::for_cells(grid, scratch, per_thread, &|pixel, byte, mut cell, scratch| {
            let part = Part { convolution, image, first_row: pixel / across.output, first_column: byte / element };
            part.run(&mut cell, scratch);
        });
    }
}

/// Whole rows of tiles in one image, for some of the output channels.
struct Part<'a> {
    convolution: &'a Convolution<'a>,
    image: usize,
    first_row: usize,
    first_column: usize,
}

impl Part<'_> {
    fn width(&self) -> usize {
        self.convolution.geometry.window_axes[1].output
    }

    fn first_pixel(&self) -> usize {
        self.image * self.convolution.geometry.pixels() + self.first_row * self.width()
    }

    /// The row and column of a tile's first output, within this part.
    fn corner(&self, tile: usize) -> [usize; 2] {
        let across = self.width().div_ceil(TILE);
        [tile / across * TILE, tile % across * TILE]
    }

    fn run(&self, out: &mut MatrixMut, scratch: &mut [u8]) {
        let tiles = (out.rows() / self.width()).div_ceil(TILE) * self.width().div_ceil(TILE);
        let mut first = 0;
        while first < tiles {
            let count = share(tiles - first, BLOCK_TILES);
            self.run_block(first, count, out, scratch);
            first += count;
        }
        self.convolution.sink.stages.apply(self.first_pixel(), self.first_column, out);
    }

    fn run_block(&self, first: usize, tiles: usize, out: &mut MatrixMut, mut scratch: &mut [u8]) {
        let Convolution { geometry, panels, weights, sink, .. } = self.convolution;
        let [patch, half_patch, data, widened, half_weights, row_weights, sums, half_sums, results, tables] =
            scratch::cut(&mut scratch, scratch_sizes(geometry));
        let (patch, half_patch, data) =
            (cast_slice_mut(patch), cast_slice_mut(half_patch), cast_slice_mut::<_, Vector>(data));
        let (channels, vectors) = (geometry.channels, geometry.channels / 4);
        for tile in 0..tiles {
            self.gather(self.corner(first + tile), patch);
            transform_data(patch, half_patch, PATCH * vectors);
            for (row, from) in half_patch.chunks_exact(PATCH * vectors).enumerate() {
                transform_data(from, &mut data[(row * PATCH * tiles + tile) * vectors..], tiles * vectors);
            }
        }

        let (data_table, sum_table) = cast_slice_mut(tables).split_at_mut(tiles + ROW_SLACK);
        let (mut data_rows, mut sum_rows) =
            (Offsets::new(data_table, 4 * channels), Offsets::new(sum_table, 4 * PANEL));
        data_rows.push(0, 1, tiles);
        sum_rows.push(0, 1, tiles);
        let unbounded = [f32::NEG_INFINITY, f32::INFINITY];
        let plain =
            Finish { start: &[0; PANEL], scale_and_offset: None, slopes: None, clamp: unbounded, store: Store::Floats };
        let (half_weights, line) = (cast_slice_mut::<_, Vector>(half_weights), tiles * PANEL / 4);
        let sums = &mut cast_slice_mut::<_, Vector>(sums)[..POINTS * line];
        let (half_sums, results) = (cast_slice_mut::<_, Vector>(half_sums), cast_slice_mut::<_, Vector>(results));
        for column in (0..out.width() / sink.finish.store.width()).step_by(PANEL) {
            let (mut panel, later) =
                weights[(self.first_column + column) / PANEL * panels.panel_bytes()..].split_at(panels.panel_bytes());
            let upcoming = &later[..later.len().min(panel.len())];
            if panels.arithmetic == Arithmetic::Pairs {
                widen_pairs(panel, panels.element.packed_zero_point(), cast_slice_mut(widened));
                panel = widened;
            }
            transform_weights(cast_slice(panel), half_weights);
            for (row, from) in half_weights.chunks_exact(3 * channels * PANEL / 4).enumerate() {
                transform_weights(from, cast_slice_mut(row_weights));
                for (point, weights) in (row * PATCH..).zip(row_weights.chunks_exact(4 * PANEL * channels)) {
                    Gemm {
                        arithmetic: Arithmetic::Float,
                        data: cast_slice(&data[point * tiles * vectors..]),
                        data_rows: &data_rows,
                        runs: &[[0, 0]],
                        steps: channels,
                        weights,
                        panel_bytes: weights.len(),
                        zero_point: 0,
                        narrow: false,
                        upcoming: &upcoming[point * upcoming.len() / POINTS..][..upcoming.len() / POINTS],
                        out_rows: &sum_rows,
                        residual: None,
                        terms: None,
                        row_scales: None,
                        finish: &plain,
                        first_column: 0,
                    }
                    .run(&mut MatrixMut::new(&mut sums[point * line..][..line], PANEL / 4), &mut []);
                }
            }
            transform_sums(sums, half_sums);
            for (from, to) in half_sums.chunks_exact(PATCH * line).zip(results.chunks_exact_mut(TILE * line)).take(TILE)
            {
                transform_sums(from, to);
            }
            self.store(first, tiles, column, cast_slice(&results[..TILE * TILE * line]), out);
        }
    }

    /// Writes the inputs under a tile as floats, with zeros for the padding.
    fn gather(&self, [row, column]: [usize; 2], patch: &mut [Vector]) {
        let Convolution { geometry: Geometry { input, channels, window_axes: [down, across], .. }, feed, data, .. } =
            *self.convolution;
        let left = across.padding.saturating_sub(column).min(PATCH);
        let right = (across.padding + input[1]).saturating_sub(column).clamp(left, PATCH);
        let (vectors, pixel_bytes) = (channels / 4, channels * feed.source.width());
        for (row, to) in (self.first_row + row..).zip(patch.chunks_exact_mut(PATCH * vectors)) {
            let row = row.checked_sub(down.padding).filter(|&row| row < input[0] && left < right);
            if row.is_none() || right - left < PATCH {
                fill_bytes(&[0], cast_slice_mut(to));
            }
            let Some(row) = row else { continue };
            let first = (self.image * input[0] + row) * input[1] + column + left - across.padding;
            let (from, to) = (
                &data[first * pixel_bytes..][..(right - left) * pixel_bytes],
                &mut to[left * vectors..right * vectors],
            );
            match feed.source {
                Source::Bytes { flip, zero_point } => widen_bytes(from, flip, zero_point, cast_slice_mut(to)),
                _ => copy_bytes(from, cast_slice_mut(to)),
            }
        }
    }

    /// Finishes a panel of results, which are `[row][column][tile]`, as a GEMM tile would.
    fn store(&self, first: usize, tiles: usize, column: usize, results: &[[Vector; 2]], out: &mut MatrixMut) {
        let (sink, width) = (&self.convolution.sink, self.width());
        let (finish, channel) = (sink.finish, self.first_column + column);
        let (element, rows) = (finish.store.width(), out.rows() / width);
        let columns = PANEL.min(out.width() / element - column);
        let pair = |values: &[f32]| [F32x4::load_at(values, channel), F32x4::load_at(values, channel + 4)];
        let (start, [min, max], zero) =
            (pair(cast_slice(finish.start)), finish.clamp.map(F32x4::splat), F32x4::splat(0.0));
        let (affine, slopes) = (finish.scale_and_offset.map(|both| both.map(pair)), finish.slopes.map(pair));
        for tile in 0..tiles {
            let [top, left] = self.corner(first + tile);
            for (y, x) in (0..TILE.min(rows - top)).flat_map(|y| (0..TILE.min(width - left)).map(move |x| (y, x))) {
                let (pixel, sums) = ((top + y) * width + left + x, &results[(y * TILE + x) * tiles + tile]);
                let (mut low, mut high) = (F32x4::load(&sums[0]), F32x4::load(&sums[1]));
                if (low * zero + high * zero).not_equal(zero).any() {
                    [low, high] = self.direct_sums(pixel, channel);
                }
                (low, high) = (low + start[0], high + start[1]);
                if let Some([scale, offset]) = affine {
                    (low, high) = (low.mul_add(scale[0], offset[0]), high.mul_add(scale[1], offset[1]));
                }
                if let Some(residual) = sink.residual {
                    let from = &cast_slice(residual)[(self.first_pixel() + pixel) * out.stride() / 4 + channel..];
                    let mut padded = [0.0; PANEL];
                    let from = from.first_chunk::<PANEL>().unwrap_or_else(|| {
                        padded[..from.len()].copy_from_slice(from);
                        &padded
                    });
                    (low, high) = (low + F32x4::load_at(from, 0), high + F32x4::load_at(from, 4));
                }
                if let Some(slopes) = slopes {
                    let leak = |lanes: F32x4, slopes| lanes.at_most(zero).mul_add(slopes, lanes.at_least(zero));
                    (low, high) = (leak(low, slopes[0]), leak(high, slopes[1]));
                }
                (low, high) = (low.at_least(min).at_most(max), high.at_least(min).at_most(max));
                let to = &mut out.row::<u8>(pixel)[column * element..][..columns * element];
                if finish.store == Store::Bytes {
                    let byte = |lanes: F32x4| lanes.to_bits().shift_left(24).shift_right(24);
                    let words = byte(low).narrow(byte(high)) + I16x8::splat(128);
                    let bytes = (words.narrow(words) ^ U8x16::splat(0x80)).to_array();
                    store_prefix::<PANEL>(*bytes.first_chunk().unwrap(), to);
                } else {
                    store_prefix::<{ 4 * PANEL }>(cast([low.to_array(), high.to_array()]), to);
                }
            }
        }
    }

    /// The transforms spread a NaN or an infinity over a whole tile, so such outputs are summed again by definition.
    #[cold]
    #[inline(never)]
    fn direct_sums(&self, pixel: usize, channel: usize) -> [F32x4; 2] {
        let Convolution {
            geometry: Geometry { input, channels, window_axes: [down, across], .. },
            panels,
            weights,
            data,
            ..
        } = *self.convolution;
        let (row, column) = (self.first_row + pixel / self.width(), pixel % self.width());
        let panel: &[[Vector; 2]] =
            cast_slice(&weights[channel / PANEL * panels.panel_bytes()..][..panels.panel_bytes()]);
        let mut sums = [F32x4::splat(0.0); 2];
        for y in down.taps_inside(row, 3, input[0]) {
            for x in across.taps_inside(column, 3, input[1]) {
                let from = (self.image * input[0] + row + y - down.padding) * input[1] + column + x - across.padding;
                for (&value, step) in
                    cast_slice(data)[from * channels..][..channels].iter().zip(&panel[(y * 3 + x) * channels..])
                {
                    sums = [0, 1].map(|half| F32x4::splat(value).mul_add(F32x4::load(&step[half]), sums[half]));
                }
            }
        }
        sums
    }
}

#[inline(always)]
fn store_prefix<const N: usize>(bytes: [u8; N], to: &mut [u8]) {
    match to.first_chunk_mut() {
        Some(whole) => *whole = bytes,
        None => to.copy_from_slice(&bytes[..to.len()]),
    }
}

fn widen_bytes(from: &[u8], flip: u8, zero_point: u8, to: &mut [f32]) {
    let (flips, zero) = (U8x16::splat(flip), I16x8::splat(zero_point.into()));
    let ((blocks, tail), (to_blocks, to_tail)) = (from.as_chunks(), to.as_chunks_mut::<16>());
    for (from, to) in blocks.iter().zip(to_blocks) {
        let [a, b, c, d] = bytes_to_steps(U8x16::load(from), flips, zero);
        *to = cast([a.to_array(), b.to_array(), c.to_array(), d.to_array()]);
    }
    to_tail.iter_mut().zip(tail).for_each(|(to, byte)| *to = f32::from(byte ^ flip) - f32::from(zero_point));
}

/// Turns each step of pairs into two steps of floats.
fn widen_pairs(panel: &[u8], zero_point: i32, to: &mut [[Vector; 4]]) {
    let zero = F32x4::splat(zero_point as f32);
    for (to, step) in to.iter_mut().zip(cast_slice(panel)) {
        let [left, right] = I16x8::load(step).widen();
        (left.shift_left(24).shift_right(24).to_f32() - zero).store(&mut to[0]);
        (right.shift_left(24).shift_right(24).to_f32() - zero).store(&mut to[1]);
        (left.shift_right(8).to_f32() - zero).store(&mut to[2]);
        (right.shift_right(8).to_f32() - zero).store(&mut to[3]);
    }
}

/// Cuts `$lines` into as many lines of `$len` vectors, `$stride` apart, as there are names.
macro_rules! lines {
    ($lines:ident, $len:expr, $stride:expr, $split:ident: $($name:ident)* ; $last:ident) => {
        $(let ($name, $lines) = $lines.$split($stride); let $name = $name.$split($len).0;)*
        let $last = $lines.$split($len).0;
    };
}

/// Opaque, so that V8 keeps them in registers instead of building each anew where it is used.
#[inline(always)]
fn constant(value: f32) -> F32x4 {
    F32x4::splat(black_box(value))
}

/// Each transform maps lines of vectors to lines of vectors, along one axis. Here `from` is six whole lines.
#[inline(never)]
fn transform_data(from: &[Vector], to: &mut [Vector], to_stride: usize) {
    let len = from.len() / PATCH;
    lines!(from, len, len, split_at: d0 d1 d2 d3 d4; d5);
    lines!(to, len, to_stride, split_at_mut: v0 v1 v2 v3 v4; v5);
    let (both, a, b, less_a2, less_b2) =
        (constant(-2.5), constant(FRAC_1_SQRT_2), constant(SQRT_2), constant(-0.5), constant(-2.0));
    for at in 0..len {
        let (d1, d2, d3, d4) = (F32x4::load(&d1[at]), F32x4::load(&d2[at]), F32x4::load(&d3[at]), F32x4::load(&d4[at]));
        d2.mul_add(both, F32x4::load(&d0[at]) + d4).store(&mut v0[at]);
        d3.mul_add(both, F32x4::load(&d5[at]) + d1).store(&mut v5[at]);
        let (even, odd) = (d2.mul_add(less_b2, d4), d1.mul_add(less_b2, d3) * a);
        (even + odd).store(&mut v1[at]);
        (even - odd).store(&mut v2[at]);
        let (even, odd) = (d2.mul_add(less_a2, d4), d1.mul_add(less_a2, d3) * b);
        (even + odd).store(&mut v3[at]);
        (even - odd).store(&mut v4[at]);
    }
}

#[inline(never)]
fn transform_weights(from: &[Vector], to: &mut [Vector]) {
    let len = from.len() / 3;
    lines!(from, len, len, split_at: g0 g1; g2);
    lines!(to, len, len, split_at_mut: u0 u1 u2 u3 u4; u5);
    let (a0, a1, a2) = (constant(-2.0 / 3.0), constant(-SQRT_2 / 3.0), constant(-1.0 / 3.0));
    let (b0, b1, b2) = (constant(1.0 / 6.0), constant(SQRT_2 / 6.0), constant(1.0 / 3.0));
    for at in 0..len {
        let (g0, g1, g2) = (F32x4::load(&g0[at]), F32x4::load(&g1[at]), F32x4::load(&g2[at]));
        g0.store(&mut u0[at]);
        g2.store(&mut u5[at]);
        let (even, odd) = (g2.mul_add(a2, g0 * a0), g1 * a1);
        (even + odd).store(&mut u1[at]);
        (even - odd).store(&mut u2[at]);
        let (even, odd) = (g2.mul_add(b2, g0 * b0), g1 * b1);
        (even + odd).store(&mut u3[at]);
        (even - odd).store(&mut u4[at]);
    }
}

#[inline(never)]
fn transform_sums(from: &[Vector], to: &mut [Vector]) {
    let len = from.len() / PATCH;
    lines!(from, len, len, split_at: m0 m1 m2 m3 m4; m5);
    lines!(to, len, len, split_at_mut: y0 y1 y2; y3);
    let (a, b, a2, b2) = (constant(FRAC_1_SQRT_2), constant(SQRT_2), constant(0.5), constant(2.0));
    for at in 0..len {
        let (m1, m2, m3, m4) = (F32x4::load(&m1[at]), F32x4::load(&m2[at]), F32x4::load(&m3[at]), F32x4::load(&m4[at]));
        let (even_a, odd_a, even_b, odd_b) = (m1 + m2, (m1 - m2) * a, m3 + m4, (m3 - m4) * b);
        (F32x4::load(&m0[at]) + even_a + even_b).store(&mut y0[at]);
        (odd_a + odd_b).store(&mut y1[at]);
        even_a.mul_add(a2, even_b * b2).store(&mut y2[at]);
        odd_a.mul_add(a2, odd_b.mul_add(b2, F32x4::load(&m5[at]))).store(&mut y3[at]);
    }
}

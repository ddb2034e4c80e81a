//! The input under some rows of a depthwise convolution's output, and its copy in a padded plane of floats.

use super::conversion::{DataKind, center_bytes};
use super::geometry::Geometry;
use crate::kernels::copy::fill_bytes;
use crate::simd::{F32x4, I16x8, U8x16};
use crate::ukernel::PLANE_CHANNELS;
use bytemuck::{cast_slice, cast_slice_mut};
use std::ops::Range;

pub type Pixel = [f32; PLANE_CHANNELS];

/// Where the input under a strip lies in the data and in the plane.
pub struct Strip<'a> {
    /// The rows of the input that the plane holds, whole.
    pub data: &'a [u8],
    pub data_width: usize,
    data_channels: usize,
    kind: DataKind,
    plane_width: usize,
    /// The part of the plane that is not padding.
    inner_rows: Range<usize>,
    pub inner_columns: Range<usize>,
}

impl<'a> Strip<'a> {
    /// `rows` are the output's. They count through all images, and lie in one.
    pub fn new(geometry: &Geometry, data: &'a [u8], kind: DataKind, data_channels: usize, rows: Range<usize>) -> Self {
        let Geometry { input, window_axes: [vertical, horizontal], .. } = *geometry;
        let top = rows.start % vertical.output * vertical.stride;
        let plane_width = geometry.padded_width();
        let inner = |start: usize, end: usize, len: usize| start.min(len)..end.min(len);
        let inner_rows = inner(
            vertical.padding.saturating_sub(top),
            (vertical.padding + input[0]).saturating_sub(top),
            geometry.rows_under(rows.len()),
        );
        let inner_columns = inner(horizontal.padding, horizontal.padding + input[1], plane_width);
        let first = rows.start / vertical.output * input[0] + top.saturating_sub(vertical.padding).min(input[0]);
        let row_bytes = input[1] * data_channels * kind.width();
        let data = &data[first * row_bytes..][..inner_rows.len() * row_bytes];
        Strip { data, data_width: input[1], data_channels, kind, plane_width, inner_rows, inner_columns }
    }

    /// The first pixel of each row of the plane's inner part.
    pub fn inner_starts(&self) -> impl Iterator<Item = usize> {
        self.inner_rows.clone().map(|row| row * self.plane_width + self.inner_columns.start)
    }

    pub fn zero_padding(&self, plane: &mut [Pixel]) {
        let mut from = 0;
        for start in self.inner_starts() {
            fill_bytes(&[0], cast_slice_mut(&mut plane[from..start]));
            from = start + self.inner_columns.len();
        }
        fill_bytes(&[0], cast_slice_mut(&mut plane[from..]));
    }

    /// Writes the inputs of the output's `channels`, of which each of the data's gives `multiplier`.
    pub fn fill(&self, channels: Range<usize>, multiplier: usize, plane: &mut [Pixel]) {
        let stride = self.data_channels;
        let sources = channels.start / multiplier..channels.end.div_ceil(multiplier);
        for (row, start) in self.inner_starts().enumerate() {
            let to = &mut plane[start..][..self.inner_columns.len()];
            let first = row * self.data_width * stride;
            // Whole vectors are read even when fewer channels are wanted, as long as they are inside the data.
            let readable =
                (self.data.len() / self.kind.width()).saturating_sub(first + sources.start + PLANE_CHANNELS - 1);
            let (fast, slow) = to.split_at_mut(readable.div_ceil(stride).min(to.len()));
            let slow_first = first + fast.len() * stride;
            match self.kind {
                DataKind::Bytes { flip, zero_point } => {
                    copy_centered(self.data, first + sources.start, stride, flip, zero_point, fast);
                    let value = |at: usize| f32::from(self.data[at] ^ flip) - f32::from(zero_point);
                    copy_one_by_one(&value, slow_first, stride, &channels, multiplier, slow);
                }
                _ => {
                    let floats: &[f32] = cast_slice(self.data);
                    copy_floats(floats, first + sources.start, stride, sources.len() > 8, fast);
                    copy_one_by_one(&|at| floats[at], slow_first, stride, &channels, multiplier, slow);
                }
            }
            if multiplier > 1 {
                repeat_channels(channels.start % multiplier, multiplier, fast);
            }
        }
    }
}

/// Copies eight channels of each pixel or, if `is_wide`, sixteen.
#[inline(never)]
fn copy_floats(data: &[f32], mut at: usize, stride: usize, is_wide: bool, plane: &mut [Pixel]) {
    for to in plane {
        let from: &Pixel = data[at..].first_chunk().unwrap();
        // Loading before storing keeps LLVM from calling `memory.copy` for each pixel.
        let (a, b) = (F32x4::load_at(from, 0), F32x4::load_at(from, 4));
        a.store_at(to, 0);
        b.store_at(to, 4);
        if is_wide {
            let (c, d) = (F32x4::load_at(from, 8), F32x4::load_at(from, 12));
            c.store_at(to, 8);
            d.store_at(to, 12);
        }
        at += stride;
    }
}

#[inline(never)]
fn copy_centered(data: &[u8], mut at: usize, stride: usize, flip: u8, zero_point: u8, plane: &mut [Pixel]) {
    let flip = U8x16::splat(flip);
    let zero_point = I16x8::splat(zero_point.into());
    for to in plane {
        let [a, b, c, d] = center_bytes(U8x16::load_at(data, at), flip, zero_point);
        a.store_at(to, 0);
        b.store_at(to, 4);
        c.store_at(to, 8);
        d.store_at(to, 12);
        at += stride;
    }
}

/// Repeats each pixel's first channels `multiplier` times, less the first `skipped` copies.
#[inline(never)]
fn repeat_channels(skipped: usize, multiplier: usize, plane: &mut [Pixel]) {
    // Four neighbouring copies come from four neighbouring channels at most.
    let source = |lane: usize| (lane + skipped) / multiplier;
    let picks: [(usize, U8x16); 4] = std::array::from_fn(|vector| {
        let first = source(4 * vector);
        (
            first,
            U8x16::from_array(std::array::from_fn(|byte| {
                (4 * (source(4 * vector + byte / 4) - first) + byte % 4) as u8
            })),
        )
    });
    for pixel in plane {
        let repeated =
            |(first, picks): (usize, U8x16)| F32x4::load_at(pixel, first).to_bits().to_bytes().swizzle(picks);
        let vectors = [repeated(picks[0]), repeated(picks[1]), repeated(picks[2]), repeated(picks[3])];
        *pixel = bytemuck::cast(vectors.map(U8x16::to_array));
    }
}

fn copy_one_by_one(
    value: &dyn Fn(usize) -> f32,
    first: usize,
    stride: usize,
    channels: &Range<usize>,
    multiplier: usize,
    plane: &mut [Pixel],
) {
    for (pixel, to) in plane.iter_mut().enumerate() {
        let mut source = channels.start / multiplier;
        let mut lane = 0;
        while lane < channels.len() {
            let end = ((source + 1) * multiplier - channels.start).min(channels.len());
            to[lane..end].fill(value(first + pixel * stride + source));
            source += 1;
            lane = end;
        }
    }
}

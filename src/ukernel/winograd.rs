//! The checked call of winograd.c, which has the algorithm.

use super::gemm::{UNROLL, tile_count};
use super::{Arithmetic, Destination, Machine, Offsets, PANEL, ROW_SLACK, Store, Weights, sys};
use crate::memory::MatrixMut;

/// The most patches in a call. Each call transforms the weights again, which takes about as long as four patches do.
pub const MAX_PATCHES: usize = 96;
/// As in winograd.c.
const POINTS: usize = 16;
const SUMS_STRIDE: usize = 51 * CACHE_LINE;
const CACHE_LINE: usize = 64;

const _: () = assert!((MAX_PATCHES + ROW_SLACK) * 4 * PANEL <= SUMS_STRIDE);

/// A 3 by 3 convolution of some patches of 4 by 4 pixels, each of which gives 2 by 2 outputs.
#[derive(Clone, Copy)]
pub struct Winograd<'a> {
    /// Floats or pairs, padded, with a vector to spare at the end.
    pub image: &'a [u8],
    pub pixel_bytes: usize,
    pub row_bytes: usize,
    /// The first pixel of each patch.
    pub corners: &'a Offsets<'a>,
    /// Nine taps, each of a pixel's length.
    pub weights: Weights<'a>,
    /// Four rows for each patch, from its last output to its first. One that is outside the image names the first.
    pub to: Destination<'a>,
}

/// The bytes from one point of the transformed image to the next. They are an odd number of cache lines, so that a
/// patch's points fall in different sets of the cache.
fn point_stride(pixel_bytes: usize, patches: usize) -> usize {
    let bytes = pixel_bytes.next_multiple_of(16).saturating_mul(patches + ROW_SLACK);
    (bytes.div_ceil(CACHE_LINE) | 1).saturating_mul(CACHE_LINE)
}

/// Four points of one panel.
fn filter_bytes(pixel_bytes: usize) -> usize {
    pixel_bytes.saturating_mul(4 * PANEL)
}

impl Winograd<'_> {
    pub fn scratch(pixel_bytes: usize, patches: usize) -> usize {
        let points = point_stride(pixel_bytes, patches).saturating_add(SUMS_STRIDE).saturating_mul(POINTS);
        points.saturating_add(filter_bytes(pixel_bytes))
    }

    /// Writes the destination's rows of `out`, across its whole width.
    pub fn run(&self, out: &mut MatrixMut, scratch: &mut [u8]) {
        let Winograd { pixel_bytes, row_bytes, corners, weights, .. } = *self;
        let Weights { arithmetic, panels, panel_bytes, .. } = weights;
        let patches = corners.rows();
        let columns = self.to.columns(out);
        let steps = pixel_bytes / 4;
        assert!((1..=MAX_PATCHES).contains(&patches) && self.to.rows.rows() == 4 * patches);
        assert!(steps > 0 && pixel_bytes.is_multiple_of(4) && !weights.few_columns);
        assert!(9 * steps as u64 * arithmetic.step_bytes() as u64 <= panel_bytes as u64);
        assert!(panels.len().is_multiple_of(panel_bytes) && columns.div_ceil(PANEL) <= panels.len() / panel_bytes);
        let reach = corners.max_offset() as u64 + 3 * row_bytes as u64 + 4 * pixel_bytes as u64 + 16;
        assert!(reach <= self.image.len() as u64);
        let tiles = match arithmetic {
            Arithmetic::Float if self.to.epilogue.store == Store::Floats => sys::whippet_winograd_float,
            Arithmetic::Pairs => sys::whippet_winograd_pairs,
            _ => unreachable!("the transformed factors are floats or 16-bit integers"),
        };

        let point_stride = point_stride(pixel_bytes, patches);
        let (data, scratch) = scratch.split_at_mut(point_stride.strict_mul(POINTS));
        let (sums, filter) = scratch.split_at_mut(POINTS * SUMS_STRIDE);
        let tall_patches = Machine::get().tall_rows(arithmetic, patches);
        let rounds = POINTS * tile_count(patches, tall_patches) * steps.div_ceil(UNROLL);
        let call = sys::Winograd {
            image: self.image.as_ptr(),
            pixel_bytes,
            row_bytes,
            corners: corners.as_ptr(),
            patches,
            tall_patches,
            padded_patches: tall_patches + patches.saturating_sub(tall_patches).next_multiple_of(4),
            weights: panels.as_ptr(),
            weights_end: panels.as_ptr_range().end,
            panel_bytes,
            zero_points: [weights.zero_point as i16; 2],
            prefetch_stride: panel_bytes / rounds,
            data: data.as_mut_ptr(),
            point_stride,
            patch_stride: pixel_bytes.next_multiple_of(16),
            filter: filter[..filter_bytes(pixel_bytes)].as_mut_ptr(),
            sums: sums.as_mut_ptr(),
            to: self.to.checked(out, 0, columns),
        };
        // SAFETY: all that the call names is inside its slices, as checked above.
        unsafe { tiles(&call) };
    }
}

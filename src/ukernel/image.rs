//! The checked calls of image.c, which resamples RGBA bytes along the rows and then down the columns.
//!
//! Between the passes, a _pair_ is one pixel of two neighbouring rows: each channel's two colors, in 16 bits.

use super::sys;

/// The bits after the point of a weight, and of a color between the passes. Both must fit in an `i16`.
pub const WEIGHT_BITS: u32 = 14;
const COLOR_BITS: u32 = 7;

/// The rows that the first pass takes at once, and the pixels that the second does.
pub const IMAGE_BLOCK: usize = 4;

pub type Pair = [i32; 4];

/// A table has a row for each pixel of the result: its first tap, the end of its taps, and then pairs of weights.
pub const FIRST_TAP: usize = 0;
pub const END_TAP: usize = 1;
pub const TAP_WEIGHTS: usize = 2;

/// Fills `pairs`, which is an even number of lines of `width`, from twice as many `rows`. Each of the table's rows has
/// `taps`, a multiple of four, which may reach past a row's end.
pub fn filter_rows(rows: &[u8], stride: usize, (table, taps): (&[i32], usize), pairs: &mut [Pair], width: usize) {
    let row_len = TAP_WEIGHTS + taps / 2;
    let pixels = table.len() / row_len;
    let last = table.chunks_exact(row_len).map(|row| row[FIRST_TAP] as u32).max().unwrap_or(0);
    assert!(taps > 0 && taps.is_multiple_of(4) && pixels <= width);
    for (block, pairs) in pairs.chunks_exact_mut(2 * width).enumerate() {
        let rows = &rows[IMAGE_BLOCK * block * stride..];
        assert!(3 * stride as u64 + 4 * (u64::from(last) + taps as u64) <= rows.len() as u64);
        let (table, to) = (table.as_ptr(), pairs.as_mut_ptr());
        // SAFETY: it reads those taps of four rows, and writes the first `pixels` of two lines.
        unsafe { sys::whippet_filter_rows(rows.as_ptr(), stride, table, taps / 4, pixels, to, 16 * width) };
    }
}

/// Sums the first lines of `pairs`, one for each pair of `weights`. Each pixel's colors, from 0 to 1, are written as
/// `color * scale + offset`, `pitch` values after the last pixel's. The `width` is a multiple of `IMAGE_BLOCK`.
pub fn filter_columns(
    pairs: &[Pair],
    width: usize,
    weights: &[i32],
    [scale, offset]: [[f32; 4]; 2],
    values: &mut [f32],
    pitch: usize,
) {
    let white = (255 << (WEIGHT_BITS + COLOR_BITS)) as f32;
    let affine = [scale.map(|scale| scale / white), offset];
    assert!(width.is_multiple_of(IMAGE_BLOCK) && (1..=pairs.len() / width).contains(&weights.len()));
    assert!(pitch <= 4 && width <= values.len() / 4);
    let (from, to) = (pairs.as_ptr(), values.as_mut_ptr());
    // SAFETY: it reads a line for each pair of weights, and writes four values for each pixel at most.
    unsafe { sys::whippet_filter_columns(from, 16 * width, weights.as_ptr(), weights.len(), &affine, to, 4 * pitch) };
}

//! Moves elements by their width, whatever their type.

pub use super::runs::copy_bytes;

use super::runs::Filler;
use crate::pool;
use crate::simd::I32x4;
use bytemuck::{Pod, cast_slice, cast_slice_mut};

/// A view may split each of a tensor's axes in two.
pub const MAX_AXES: usize = 2 * crate::tensor::MAX_RANK;

/// `len` elements, `stride` elements apart in the source.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Axis {
    pub len: usize,
    pub stride: isize,
}

/// Fills `to` with copies of one element of 1, 2, 4 or 8 bytes.
pub fn fill_bytes(element: &[u8], to: &mut [u8]) {
    Filler::new(element).fill(to);
}

/// Drops axes of one element, and merges neighbours that step through the source as one.
pub fn simplify(axes: &[Axis]) -> Vec<Axis> {
    let mut merged: Vec<Axis> = Vec::new();
    for &axis in axes.iter().filter(|axis| axis.len != 1) {
        match merged.last_mut() {
            Some(outer) if Some(outer.stride) == axis.stride.checked_mul(axis.len as isize) => {
                *outer = Axis { len: outer.len.saturating_mul(axis.len), stride: axis.stride }
            }
            _ => merged.push(axis),
        }
    }
    merged
}

/// Writes, in order, the elements of `width` bytes that `axes` reach from `offset` in `from`.
pub fn strided(from: &[u8], offset: usize, axes: &[Axis], width: usize, to: &mut [u8]) {
    let single = Axis { len: 1, stride: 1 };
    let (&columns, outer) = axes.split_last().unwrap_or((&single, &[]));
    let (&rows, outer) = outer.split_last().unwrap_or((&single, &[]));
    let row_bytes = columns.len * width;
    let row_work = if columns.stride == 1 { row_bytes / 8 + 8 } else { columns.len };
    pool::for_rows(to, row_bytes, row_work, &|mut row, mut to| {
        while !to.is_empty() {
            let (mut plane, first) = (row / rows.len, row % rows.len);
            let mut start = offset as isize + first as isize * rows.stride;
            for axis in outer.iter().rev() {
                start += (plane % axis.len) as isize * axis.stride;
                plane /= axis.len;
            }
            let len = (rows.len - first).min(to.len() / row_bytes);
            let (block, rest) = to.split_at_mut(len * row_bytes);
            copy_plane(from, start, rows.stride, columns, width, block);
            (row, to) = (row + len, rest);
        }
    });
}

fn copy_plane(from: &[u8], start: isize, row_stride: isize, columns: Axis, width: usize, to: &mut [u8]) {
    let row_bytes = columns.len * width;
    if matches!(columns.stride, 0 | 1) && row_bytes >= 16 {
        for (row, to) in to.chunks_exact_mut(row_bytes).enumerate() {
            let from = &from[(start + row as isize * row_stride) as usize * width..];
            if columns.stride == 1 { copy_bytes(&from[..row_bytes], to) } else { fill_bytes(&from[..width], to) }
        }
        return;
    }
    match width {
        1 => copy_elements::<u8>(from, start, row_stride, columns, to),
        2 => copy_elements::<u16>(from, start, row_stride, columns, to),
        4 if row_stride == 1 && columns.len >= 4 && to.len() >= 4 * row_bytes => {
            transpose_words(cast_slice(from), start, columns, cast_slice_mut(to))
        }
        4 => copy_elements::<u32>(from, start, row_stride, columns, to),
        _ => copy_elements::<[u32; 2]>(from, start, row_stride, columns, to),
    }
}

fn copy_elements<T: Pod>(from: &[u8], start: isize, row_stride: isize, columns: Axis, to: &mut [u8]) {
    let from: &[T] = cast_slice(from);
    for (row, to) in cast_slice_mut::<u8, T>(to).chunks_exact_mut(columns.len).enumerate() {
        let mut at = start + row as isize * row_stride;
        for to in to {
            *to = from[at as usize];
            at = at.wrapping_add(columns.stride);
        }
    }
}

/// Transposes by 4 by 4 blocks. The last block on each axis overlaps its neighbour.
fn transpose_words(from: &[i32], start: isize, columns: Axis, to: &mut [i32]) {
    /// Columns in one walk down the rows: the source lines that they touch stay in the first-level cache.
    const BAND: usize = 32;
    let rows = to.len() / columns.len;
    for band in (0..columns.len).step_by(BAND) {
        for row in (0..rows).step_by(4).map(|row| row.min(rows - 4)) {
            for column in (band..columns.len.min(band + BAND)).step_by(4).map(|column| column.min(columns.len - 4)) {
                let at = start + row as isize + column as isize * columns.stride;
                let load = |line: isize| I32x4::load_at(from, (at + line * columns.stride) as usize);
                let [a, b, c, d] = I32x4::transpose([load(0), load(1), load(2), load(3)]);
                let at = row * columns.len + column;
                a.store_at(to, at);
                b.store_at(to, at + columns.len);
                c.store_at(to, at + 2 * columns.len);
                d.store_at(to, at + 3 * columns.len);
            }
        }
    }
}

//! What a tile does to its sums while they are in registers, and where it puts them.

use super::{Offsets, PANEL, ROW_SLACK, sys};
use crate::memory::MatrixMut;
use std::ptr;

/// 1.5 * 2^23. Adding it to a float rounds that to an integer, which the low bits then hold.
pub const ROUNDER: f32 = 12_582_912.0;

/// A quantized value is rounded by an offset of `ROUNDER` plus its zero point, which the clamp then includes too.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Store {
    Floats,
    /// The low byte of each rounded value.
    Bytes,
    /// Each rounded value less the offset: a quantized value less its zero point, as a float.
    Centered,
}

impl Store {
    pub fn width(self) -> usize {
        if self == Store::Bytes { 1 } else { 4 }
    }
}

/// The head of an epilogue, in the order in which it runs. Its vectors are all as long as `start`, with an entry for
/// each column up to the end of the last panel.
#[derive(Clone, Copy)]
pub struct TileEpilogue<'a> {
    /// The bits that each sum starts from.
    pub start: &'a [u32],
    /// An integer sum gains its column's term times its row's, and then becomes a float.
    pub column_terms: Option<&'a [i32]>,
    /// Any number of pairs of vectors. By each in turn, a sum becomes `sum * first + second`.
    pub affine: &'a [f32],
    /// Floats to add, laid out like the output.
    pub residual: Option<&'a [u8]>,
    /// A value becomes `max(x, 0) + slope * min(x, 0)` or, with `slopes_by_abs`, `max(x, 0) + slope * (x - abs(x))`.
    pub slopes: Option<&'a [f32]>,
    pub slopes_by_abs: bool,
    pub clamp: [f32; 2],
    pub store: Store,
}

impl<'a> TileEpilogue<'a> {
    /// Stores floats as they were summed.
    pub fn plain(start: &'a [u32]) -> Self {
        TileEpilogue {
            start,
            column_terms: None,
            affine: &[],
            residual: None,
            slopes: None,
            slopes_by_abs: false,
            clamp: [f32::NEG_INFINITY, f32::INFINITY],
            store: Store::Floats,
        }
    }

    /// For `columns` entries from `first`, without the residual.
    pub(super) fn checked(&self, first: usize, columns: usize) -> sys::Epilogue {
        assert!(self.affine.len().is_multiple_of(2 * self.start.len()));
        assert!(self.store == Store::Floats || !self.affine.is_empty());
        let affine = self.affine.as_ptr().wrapping_add(first);
        sys::Epilogue {
            start: self.start[first..][..columns].as_ptr(),
            column_terms: self.column_terms.map_or(ptr::null(), |terms| terms[first..][..columns].as_ptr()),
            affine,
            affine_end: affine.wrapping_add(self.affine.len()),
            vector_bytes: size_of_val(self.start),
            residual: ptr::null(),
            slopes: self.slopes.map_or(ptr::null(), |slopes| slopes[first..][..columns].as_ptr()),
            min: self.clamp[0],
            max: self.clamp[1],
            has_min: self.clamp[0] != f32::NEG_INFINITY,
            has_max: self.clamp[1] != f32::INFINITY,
            slopes_by_abs: self.slopes_by_abs,
            store: self.store as u32,
        }
    }
}

/// Where the sums of one call go, in a block of the output.
#[derive(Clone, Copy)]
pub struct Destination<'a> {
    /// In units of the block's stride.
    pub rows: &'a Offsets<'a>,
    pub epilogue: &'a TileEpilogue<'a>,
    /// The place of the block's first column in the epilogue's vectors.
    pub first_column: usize,
    /// The place of the block's first byte in the residual.
    pub residual_offset: usize,
    /// They are used if the epilogue has column terms.
    pub row_terms: &'a [i32],
    /// What each row's integer sums are multiplied by, once they are floats.
    pub row_scales: Option<&'a [f32]>,
}

impl<'a> Destination<'a> {
    /// For a block whose first element is at `first_row` and `first_column` of an output with that `stride`.
    pub fn new(
        rows: &'a Offsets<'a>,
        epilogue: &'a TileEpilogue<'a>,
        [first_row, first_column]: [usize; 2],
        stride: usize,
    ) -> Self {
        let residual_offset = first_row * stride + first_column * epilogue.store.width();
        Destination { rows, epilogue, first_column, residual_offset, row_terms: &[], row_scales: None }
    }

    pub(super) fn columns(&self, out: &MatrixMut) -> usize {
        out.width() / self.epilogue.store.width()
    }

    /// For `columns` of the block's columns, from `first`.
    pub(super) fn checked(&self, out: &mut MatrixMut, first: usize, columns: usize) -> sys::Destination {
        assert!(self.rows.fit(out) && first + columns <= self.columns(out));
        let mut epilogue = self.epilogue.checked(self.first_column + first, columns.next_multiple_of(PANEL));
        if let Some(residual) = self.epilogue.residual {
            epilogue.residual =
                residual[self.residual_offset + 4 * first..][..self.rows.max_offset() + 4 * columns].as_ptr();
        }
        let entries = self.rows.rows() + ROW_SLACK;
        sys::Destination {
            out: out.as_mut_ptr().wrapping_add(first * self.epilogue.store.width()),
            rows: self.rows.as_ptr(),
            columns,
            row_terms: self.epilogue.column_terms.map_or(ptr::null(), |_| self.row_terms[..entries].as_ptr()),
            row_scales: self.row_scales.map_or(ptr::null(), |scales| scales[..entries].as_ptr()),
            epilogue,
        }
    }
}

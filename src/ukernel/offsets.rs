//! The tables through which a tile finds its rows.

use crate::memory::MatrixMut;
use crate::simd::I32x4;

/// A last tile of four may have this many rows too many. Tables with an entry for each row repeat the last one there.
pub const ROW_SLACK: usize = 3;

/// The byte offsets of rows, each an index times `unit`. It knows the largest, so a call checks them all at once.
pub struct Offsets<'a> {
    table: &'a mut [u32],
    len: usize,
    unit: usize,
    max_index: usize,
}

impl<'a> Offsets<'a> {
    /// The size of a table for `rows` rows.
    pub fn bytes(rows: usize) -> usize {
        rows.saturating_add(ROW_SLACK).saturating_mul(4)
    }

    pub fn new(table: &'a mut [u8], unit: usize) -> Self {
        Offsets { table: bytemuck::cast_slice_mut(table), len: 0, unit, max_index: 0 }
    }

    pub fn rows(&self) -> usize {
        self.len
    }

    pub fn get(&self) -> &[u32] {
        &self.table[..self.len]
    }

    pub fn clear(&mut self) {
        self.len = 0;
        self.max_index = 0;
    }

    /// Adds `count` rows whose indices go up from `first` by `stride`.
    pub fn push(&mut self, first: usize, stride: usize, count: usize) {
        let Some(more) = count.checked_sub(1) else { return };
        let last = first as u64 + more as u64 * stride as u64;
        let last_offset = u32::try_from(last.saturating_mul(self.unit as u64)).unwrap();
        let table: &mut [i32] = bytemuck::cast_slice_mut(&mut self.table[self.len..][..count + ROW_SLACK]);
        let strides = I32x4::splat(stride.wrapping_mul(self.unit) as i32);
        let mut offsets = I32x4::splat((first * self.unit) as i32) + strides * I32x4::from_array([0, 1, 2, 3]);
        for four in table.as_chunks_mut().0 {
            offsets.store(four);
            offsets = offsets + strides.shift_left(2);
        }
        I32x4::splat(last_offset as i32).store_at(table, more);
        self.len += count;
        self.max_index = self.max_index.max(last as usize);
    }

    pub fn push_four(&mut self, indices: [usize; 4]) {
        let [a, b, c, d] = indices;
        self.max_index = self.max_index.max(a.max(b).max(c.max(d)));
        assert!(u32::try_from(self.max_index as u64 * self.unit as u64).is_ok());
        let table: &mut [i32] = bytemuck::cast_slice_mut(&mut self.table[self.len..]);
        (I32x4::from_array([a as i32, b as i32, c as i32, d as i32]) * I32x4::splat(self.unit as i32))
            .store_at(table, 0);
        I32x4::splat((d * self.unit) as i32).store_at(table, 3);
        self.len += 4;
    }

    pub(super) fn max_offset(&self) -> usize {
        self.max_index * self.unit
    }

    /// Whether these are rows of `matrix`.
    pub(super) fn fit(&self, matrix: &MatrixMut) -> bool {
        self.unit == matrix.stride() && self.max_index < matrix.rows()
    }

    /// It can be read `ROW_SLACK` entries beyond the last row.
    pub(super) fn as_ptr(&self) -> *const u32 {
        self.table.as_ptr()
    }
}

//! Aligned, fallible memory, and views that let threads write disjoint parts of it.
#![allow(unsafe_code)]

use super::allocator::{ALIGNMENT, MAX_BYTES, allocate_buffer, free_buffer};
use super::budget::Charge;
use crate::ensure;
use crate::error::Result;
use bytemuck::Pod;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};
use std::ptr::NonNull;

/// Zeroed bytes. Anything whose size a model or an input decides is held in one of these, not in a `Vec`.
pub struct Buffer {
    start: NonNull<u8>,
    len: usize,
    capacity: usize,
    _charge: Charge,
}

impl Buffer {
    pub fn new(len: usize) -> Result<Self> {
        if len == 0 {
            return Ok(Buffer::default());
        }
        ensure!(len <= MAX_BYTES, LimitExceeded, "{len} bytes of memory in one piece is above the limit of 2 GiB");
        let charge = Charge::for_buffer(len)?;
        // SAFETY: the length was checked.
        let start = unsafe { allocate_buffer(len) }?;
        Ok(Buffer { start, len, capacity: len, _charge: charge })
    }

    pub fn from_values<T: Pod>(values: &[T]) -> Result<Self> {
        let mut buffer = Buffer::new(size_of_val(values))?;
        buffer.copy_from_slice(bytemuck::cast_slice(values));
        Ok(buffer)
    }

    /// Leaves any contents. A length that creeps up, as a cache's does, is given an eighth more room than it needs.
    pub fn resize(&mut self, len: usize) -> Result<()> {
        if !(len..=len.saturating_add(len / 8)).contains(&self.capacity) {
            let creeps = (self.capacity..=self.capacity + self.capacity / 8).contains(&len);
            *self = Buffer::default();
            let roomy = creeps.then(|| Buffer::new(len + len / 8).ok()).flatten();
            *self = roomy.map_or_else(|| Buffer::new(len), Ok)?;
        }
        self.len = len;
        Ok(())
    }

    /// Makes the buffer at least `len` long. Growing loses the contents, and frees them first.
    pub fn grow_to(&mut self, len: usize) -> Result<()> {
        if self.len < len {
            *self = Buffer::default();
            *self = Buffer::new(len)?;
        }
        Ok(())
    }
}

// SAFETY: a shared buffer gives only its bytes to read. Its charge is touched only when it is dropped.
unsafe impl Sync for Buffer {}

impl std::fmt::Debug for Buffer {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Buffer({} bytes)", self.len)
    }
}

impl Default for Buffer {
    fn default() -> Self {
        let aligned = NonNull::without_provenance(const { std::num::NonZero::new(ALIGNMENT).unwrap() });
        Buffer { start: aligned, len: 0, capacity: 0, _charge: Charge::default() }
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the buffer owns `len` initialized bytes.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `deref`, and the borrow is unique.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.capacity > 0 {
            // SAFETY: `new` allocated it with this length.
            unsafe { free_buffer(self.start, self.capacity) }
        }
    }
}

/// A unique borrow of `rows` runs of `width` bytes, `stride` bytes apart. The bytes between them may be another's.
pub struct MatrixMut<'a> {
    start: *mut u8,
    rows: usize,
    width: usize,
    stride: usize,
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> MatrixMut<'a> {
    /// Views `values` as whole rows of `columns` elements.
    pub fn new<T: Pod>(values: &'a mut [T], columns: usize) -> Self {
        let (rows, width) = (values.len().checked_div(columns).unwrap_or(0), columns * size_of::<T>());
        MatrixMut { start: values.as_mut_ptr().cast(), rows, width, stride: width, borrow: PhantomData }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Bytes in a row.
    pub fn width(&self) -> usize {
        self.width
    }

    pub fn stride(&self) -> usize {
        self.stride
    }

    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.start
    }

    #[inline]
    pub fn row<T: Pod>(&mut self, row: usize) -> &mut [T] {
        assert!(row < self.rows);
        // SAFETY: the row lies inside the borrow.
        bytemuck::cast_slice_mut(unsafe {
            std::slice::from_raw_parts_mut(self.start.add(row * self.stride), self.width)
        })
    }

    /// All rows as one slice, if nothing lies between them.
    pub fn contiguous<T: Pod>(&mut self) -> Option<&mut [T]> {
        // SAFETY: without gaps, the rows are one run of borrowed bytes.
        (self.width == self.stride || self.rows == 1).then(|| {
            bytemuck::cast_slice_mut(unsafe { std::slice::from_raw_parts_mut(self.start, self.rows * self.width) })
        })
    }

    /// Some of the rows, and some of each one's bytes.
    pub fn part(&mut self, rows: Range<usize>, bytes: Range<usize>) -> MatrixMut<'_> {
        self.aliased_part(rows, bytes)
    }

    fn aliased_part(&self, rows: Range<usize>, bytes: Range<usize>) -> MatrixMut<'a> {
        assert!(rows.start <= rows.end && rows.end <= self.rows && bytes.start <= bytes.end && bytes.end <= self.width);
        let start = self.start.wrapping_add(rows.start * self.stride + bytes.start);
        MatrixMut { start, rows: rows.len(), width: bytes.len(), ..*self }
    }
}

/// A matrix cut into cells of `cell_rows` by `cell_width` bytes, for the pool to hand out.
pub struct Grid<'a> {
    matrix: MatrixMut<'a>,
    cell_rows: usize,
    cell_width: usize,
}

// SAFETY: the only access is `cell`, whose callers keep to disjoint cells.
unsafe impl Sync for Grid<'_> {}

impl<'a> Grid<'a> {
    pub fn new(matrix: MatrixMut<'a>, cell_rows: usize, cell_width: usize) -> Self {
        Grid { matrix, cell_rows: cell_rows.max(1), cell_width: cell_width.max(1) }
    }

    pub fn cells(&self) -> usize {
        self.matrix.rows.div_ceil(self.cell_rows) * self.matrix.width.div_ceil(self.cell_width)
    }

    /// A cell's first row, its first byte in a row, and the cell. Cells count along rows first.
    ///
    /// # Safety
    /// No other view of the same cell may be alive.
    pub unsafe fn cell(&self, index: usize) -> (usize, usize, MatrixMut<'a>) {
        let MatrixMut { rows, width, .. } = self.matrix;
        let columns = width.div_ceil(self.cell_width);
        let (row, byte) = (index / columns * self.cell_rows, index % columns * self.cell_width);
        let (row_end, byte_end) = (row + self.cell_rows.min(rows - row), byte + self.cell_width.min(width - byte));
        (row, byte, self.matrix.aliased_part(row..row_end, byte..byte_end))
    }
}

use super::machine::tiles;
use super::{Arithmetic, Finish, Machine, Store, sys};
use crate::memory::MatrixMut;
use crate::simd::I32x4;
use std::ptr;

/// The columns in a panel of packed weights.
pub const PANEL: usize = 8;
/// The steps in one round of a tile's loop.
const UNROLL: usize = 8;
/// Tables with an entry for each row need this many more, for the last tile.
pub const ROW_SLACK: usize = 3;
/// The most columns that gain from the narrow tiles.
pub const NARROW_COLUMNS: usize = 4;

/// The byte offsets of rows, each an index times `unit`. It knows the largest, so a call checks them all at once.
pub struct Offsets<'a> {
    table: &'a mut [u32],
    len: usize,
    unit: usize,
    max_index: usize,
}

impl<'a> Offsets<'a> {
    pub fn new(table: &'a mut [u32], unit: usize) -> Self {
        Offsets { table, len: 0, unit, max_index: 0 }
    }

    pub fn rows(&self) -> usize {
        self.len
    }

    pub fn get(&self) -> &[u32] {
        &self.table[..self.len]
    }

    pub fn clear(&mut self) {
        (self.len, self.max_index) = (0, 0);
    }

    /// Adds `count` rows whose indices go up from `first` by `step`.
    pub fn push(&mut self, first: usize, step: usize, count: usize) {
        let Some(more) = count.checked_sub(1) else { return };
        let last = first as u64 + more as u64 * step as u64;
        let last_offset = u32::try_from(last.saturating_mul(self.unit as u64)).unwrap();
        let table: &mut [i32] = bytemuck::cast_slice_mut(&mut self.table[self.len..][..count + ROW_SLACK]);
        let stride = I32x4::splat(step.wrapping_mul(self.unit) as i32);
        let mut offsets = I32x4::splat((first * self.unit) as i32) + stride * I32x4::from_array([0, 1, 2, 3]);
        for four in table.as_chunks_mut().0 {
            offsets.store(four);
            offsets = offsets + stride.shift_left(2);
        }
        I32x4::splat(last_offset as i32).store_at(table, more);
        (self.len, self.max_index) = (self.len + count, self.max_index.max(last as usize));
    }
}

/// A product of rows of data and panels of weights.
#[derive(Clone, Copy)]
pub struct Gemm<'a> {
    pub arithmetic: Arithmetic,
    pub data: &'a [u8],
    pub data_rows: &'a Offsets<'a>,
    /// For each run of `steps` steps, its byte offsets from the start of a row and from the start of a panel.
    pub runs: &'a [[u32; 2]],
    pub steps: usize,
    /// From the first panel to use.
    pub weights: &'a [u8],
    pub panel_bytes: usize,
    /// Of the weights. Only the tiles for pairs subtract it; those for quads need `terms`.
    pub zero_point: i32,
    /// Whether the one panel is laid out for the tiles of narrow.c.
    pub narrow: bool,
    /// Bytes to bring into the cache meanwhile. If there are none, each panel brings in the next.
    pub upcoming: &'a [u8],
    /// In units of the output's stride.
    pub out_rows: &'a Offsets<'a>,
    /// Floats to add, laid out like the output.
    pub residual: Option<&'a [u8]>,
    /// An integer sum gains the product of a term for its row and one for its column.
    pub terms: Option<[&'a [i32]; 2]>,
    pub row_scales: Option<&'a [f32]>,
    pub finish: &'a Finish<'a>,
    /// The place of the output's first column in `finish` and in the column terms.
    pub first_column: usize,
}

impl Gemm<'_> {
    /// Writes the rows of `out` that `out_rows` names, across its whole width. See `Arithmetic::spare_bytes`.
    pub fn run(&self, out: &mut MatrixMut, spare: &mut [u8]) {
        let (rows, columns) = (self.out_rows.len, out.width() / self.finish.store.width());
        if rows == 0 || columns == 0 {
            return;
        }
        let [down, across] = tiles(self.arithmetic);
        let wide_columns = if rows <= 2 { columns - columns % (4 * PANEL) } else { 0 };
        let rest = if self.narrow { sys::whippet_gemm_narrow } else { down };
        for (tiles, range) in [(across, 0..wide_columns), (rest, wide_columns..columns)] {
            if !range.is_empty() {
                let call = self.checked(out, spare, range.start, range.len());
                // SAFETY: `checked` has made sure that all that the call names is inside its slices.
                unsafe { tiles(&call) };
            }
        }
    }

    fn checked(&self, out: &mut MatrixMut, spare: &mut [u8], first: usize, columns: usize) -> sys::Gemm {
        let Gemm { data_rows, out_rows, runs, steps, panel_bytes, .. } = *self;
        let (rows, padded) = (out_rows.len, columns.next_multiple_of(PANEL));
        assert!(data_rows.len == rows && out_rows.unit == out.stride() && out_rows.max_index < out.rows());
        assert!(self.arithmetic != Arithmetic::Float || self.finish.store == Store::Floats);
        assert!(!self.narrow || (self.arithmetic == Arithmetic::Float && columns <= PANEL && steps.is_multiple_of(4)));
        assert!(panel_bytes.is_multiple_of(16));
        let last_row = (data_rows.max_index * data_rows.unit) as u64;
        for &[data, weights] in runs {
            assert!(steps > 0 && last_row + u64::from(data) + 4 * steps as u64 <= self.data.len() as u64);
            assert!(u64::from(weights) + steps as u64 * self.arithmetic.step_bytes() as u64 <= panel_bytes as u64);
        }
        let residual_bytes = out_rows.max_index * out_rows.unit + 4 * columns;
        let column = self.first_column + first;
        let (weights, panels) = (&self.weights[first / PANEL * panel_bytes..], padded / PANEL);
        let tall_rows = Machine::get().tall_rows(self.arithmetic, rows);
        let tiles = tall_rows / 6 + rows.saturating_sub(tall_rows).div_ceil(4);
        let ahead = match self.upcoming {
            [] => &weights[panel_bytes..weights.len().min((panels + 1) * panel_bytes)],
            upcoming => upcoming,
        };
        let rounds = tiles.saturating_mul(runs.len() * steps.div_ceil(UNROLL)).max(1);
        sys::Gemm {
            data: self.data.as_ptr(),
            data_rows: data_rows.table.as_ptr(),
            out_rows: out_rows.table.as_ptr(),
            rows,
            tall_rows,
            runs: runs.as_ptr(),
            run_count: runs.len(),
            steps,
            weights: weights[..panels * panel_bytes].as_ptr(),
            panel_bytes,
            columns,
            widened: spare[..self.arithmetic.spare_bytes(panel_bytes)].as_mut_ptr(),
            zero_points: [self.zero_point as i16; 2],
            ahead: if ahead.is_empty() { weights } else { ahead }.as_ptr(),
            ahead_stride: ahead.len() / panels,
            ahead_step: ahead.len() / panels / rounds,
            out: out.as_mut_ptr().wrapping_add(first * self.finish.store.width()),
            residual: self.residual.map_or(ptr::null(), |floats| floats[4 * first..][..residual_bytes].as_ptr()),
            row_terms: self.terms.map_or(ptr::null(), |[terms, _]| terms[..rows + ROW_SLACK].as_ptr()),
            column_terms: self.terms.map_or(ptr::null(), |[_, terms]| terms[column..][..padded].as_ptr()),
            row_scales: self.row_scales.map_or(ptr::null(), |scales| scales[..rows + ROW_SLACK].as_ptr()),
            finish: self.finish.raw(column, padded),
        }
    }
}

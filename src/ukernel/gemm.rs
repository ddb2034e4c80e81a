//! The checked call of gemm.c and few_columns.c.

use super::{Arithmetic, Destination, Machine, Offsets, PANEL, Run, ShortSums, Store, sys};
use crate::memory::MatrixMut;

/// The steps in one round of a tile's loop.
pub(super) const UNROLL: usize = 8;
/// With this many columns or fewer, half of a panel's lanes would be idle, and few_columns.c is quicker.
pub const FEW_COLUMNS: usize = 4;
/// With this many rows or fewer, half of a GEMM tile would be idle, and GEMV tiles take one row at a time.
pub const GEMV_ROWS: usize = 2;
/// The columns of a GEMV tile. Its eight sums are independent, which hides the latency of a multiply-add.
pub const GEMV_COLUMNS: usize = 4 * PANEL;
/// The shallow tiles gain a sixth at 8 steps, and a few percent at this many.
const MAX_SHALLOW_STEPS: usize = 64;
/// They do not prefetch, so each panel must serve several of them.
const MIN_SHALLOW_ROWS: usize = 32;

/// The right side of a product.
#[derive(Clone, Copy)]
pub struct Weights<'a> {
    pub arithmetic: Arithmetic,
    /// From the first panel to use. Those after the last are only prefetched.
    pub panels: &'a [u8],
    pub panel_bytes: usize,
    /// The tiles for pairs subtract it, and those for quads need terms in the epilogue. Shorts are packed without it.
    pub zero_point: i32,
    /// Whether the one panel is laid out for few_columns.c.
    pub few_columns: bool,
    pub short_sums: ShortSums<'a>,
}

/// A product of rows of data and panels of weights.
#[derive(Clone, Copy)]
pub struct Gemm<'a> {
    pub data: &'a [u8],
    pub data_rows: &'a Offsets<'a>,
    /// Each has `steps` steps, and counts from the start of a row and from the start of a panel.
    pub runs: &'a [Run],
    pub steps: usize,
    pub weights: Weights<'a>,
    pub to: Destination<'a>,
}

type Tiles = unsafe extern "C" fn(&sys::Gemm);

impl Gemm<'_> {
    /// Writes the destination's rows of `out`, across its whole width. See `Arithmetic::widened_bytes`.
    pub fn run(&self, out: &mut MatrixMut, widened: &mut [u8]) {
        let rows = self.to.rows.rows();
        let columns = self.to.columns(out);
        if rows == 0 || columns == 0 {
            return;
        }
        let [gemm, shallow, gemv]: [Tiles; 3] = match self.weights.arithmetic {
            Arithmetic::Float if self.weights.few_columns => [sys::whippet_gemm_few_columns; 3],
            Arithmetic::Float => [sys::whippet_gemm_float, sys::whippet_shallow_float, sys::whippet_gemv_float],
            Arithmetic::Pairs => [sys::whippet_gemm_pairs, sys::whippet_shallow_pairs, sys::whippet_gemv_pairs],
            #[cfg(any(target_feature = "relaxed-simd", not(target_arch = "wasm32")))]
            Arithmetic::Quads => [sys::whippet_gemm_quads, sys::whippet_shallow_quads, sys::whippet_gemv_quads],
            #[cfg(any(target_feature = "relaxed-simd", not(target_arch = "wasm32")))]
            Arithmetic::Shorts => [sys::whippet_gemm_shorts, sys::whippet_gemm_shorts, sys::whippet_gemv_shorts],
            #[allow(unreachable_patterns)]
            _ => unreachable!("the probe finds no dot product in this build"),
        };
        let is_one_run = matches!(self.runs, [Run { data: 0, weights: 0 }]);
        let is_shallow = is_one_run && self.steps <= MAX_SHALLOW_STEPS && rows >= MIN_SHALLOW_ROWS;
        // The general tiles take the columns that the others leave.
        let (first_tiles, split) = match rows {
            ..=GEMV_ROWS => (gemv, columns - columns % GEMV_COLUMNS),
            _ if is_shallow => (shallow, columns - columns % PANEL),
            _ => (gemm, columns),
        };
        for (tiles, range, is_gemv) in [(first_tiles, 0..split, rows <= GEMV_ROWS), (gemm, split..columns, false)] {
            if !range.is_empty() {
                let call = self.checked(out, widened, [range.start, range.len()], is_gemv);
                // SAFETY: `checked` has made sure that all that the call names is inside its slices.
                unsafe { tiles(&call) };
            }
        }
    }

    fn checked(
        &self,
        out: &mut MatrixMut,
        widened: &mut [u8],
        [first, columns]: [usize; 2],
        is_gemv: bool,
    ) -> sys::Gemm {
        let Gemm { data_rows, runs, steps, weights: Weights { arithmetic, panel_bytes, few_columns, .. }, .. } = *self;
        let rows = data_rows.rows();
        assert!(self.to.rows.rows() == rows && panel_bytes.is_multiple_of(16));
        assert!(arithmetic != Arithmetic::Float || self.to.epilogue.store == Store::Floats);
        assert!(!few_columns || (arithmetic == Arithmetic::Float && columns <= PANEL && steps.is_multiple_of(4)));
        let last_row = data_rows.max_offset() as u64;
        for run in runs {
            assert!(steps > 0 && last_row + u64::from(run.data) + 4 * steps as u64 <= self.data.len() as u64);
            assert!(u64::from(run.weights) + steps as u64 * arithmetic.step_bytes() as u64 <= panel_bytes as u64);
        }
        let weights = &self.weights.panels[first / PANEL * panel_bytes..];
        let panels = columns.div_ceil(PANEL);
        let tall_rows = Machine::get().tall_rows(arithmetic, rows);
        let mut short_sums = self.weights.short_sums;
        let mut tile_rounds = runs.len() * steps.div_ceil(UNROLL);
        if arithmetic == Arithmetic::Shorts {
            short_sums.starts = &short_sums.starts[first / PANEL..];
            short_sums.check_excesses(panels, runs.len(), steps);
            if !is_gemv {
                tile_rounds = short_sums.check_spans(panels, runs.len(), steps);
            }
        }
        // Each panel prefetches the next, evenly over the rounds of its tiles.
        let next = &weights[panel_bytes..weights.len().min((panels + 1) * panel_bytes)];
        let rounds = tile_count(rows, tall_rows).saturating_mul(tile_rounds).max(1);
        sys::Gemm {
            data: self.data.as_ptr(),
            data_rows: data_rows.as_ptr(),
            rows,
            tall_rows,
            runs: runs.as_ptr(),
            run_count: runs.len(),
            steps,
            weights: weights[..panels * panel_bytes].as_ptr(),
            panel_bytes,
            widened: widened[..arithmetic.widened_bytes(panel_bytes)].as_mut_ptr(),
            zero_points: [self.weights.zero_point as i16; 2],
            prefetch: if next.is_empty() { weights } else { next }.as_ptr(),
            prefetch_panel_stride: next.len() / panels,
            prefetch_stride: next.len() / panels / rounds,
            starts: short_sums.starts.as_ptr(),
            spans: short_sums.spans.as_ptr(),
            excesses: short_sums.excesses.as_ptr(),
            to: self.to.checked(out, first, columns),
        }
    }
}

pub(super) fn tile_count(rows: usize, tall_rows: usize) -> usize {
    tall_rows / 6 + rows.saturating_sub(tall_rows).div_ceil(4)
}

impl Run {
    /// The one run of a row that is contiguous.
    pub const WHOLE: Run = Run { data: 0, weights: 0 };
}

//! Pointwise convolutions with pruned weights, which `ukernel/sparse.c` runs.
//!
//! If a filter has enough zeros, its pack holds its other weights a second time, after the panels: where each column's
//! terms start, and then the terms. The panels stay, for a few rows and for data that is huge or not finite.
//!
//! Subnormal weights count as zeros. Weight decay leaves them in dead channels, and Intel's processors multiply them
//! dozens of times more slowly than others.

use super::panels::Panels;
use crate::error::Result;
use crate::memory::Buffer;
use crate::simd::F32x4;
use crate::ukernel::{MIN_SPARSE_DEPTH, Offsets, PANEL, SLICE, SparseData, SparseWeights, Term, term};
use bytemuck::{cast_slice, cast_slice_mut};

/// With fewer rows, a term's cost is mostly that of fetching it.
const MIN_ROWS: usize = 16;

/// What the sparse product costs, beside GEMM's cost for a weight: for each term, for transposing each channel of the
/// data, and for transposing each column of the result. A large filter gains when under 4 in 7 of its weights are left.
const WEIGHT_COST: usize = 4;
const TERM_COST: usize = 7;
const CHANNEL_COST: usize = 20;
const COLUMN_COST: usize = 24;
/// The terms that cost as much as a subnormal weight does in GEMM, on a processor that is slow on those.
const TERMS_PER_SUBNORMAL: usize = 16;

fn starts_per_slice(panels: &Panels) -> usize {
    panels.columns.len.next_multiple_of(PANEL)
}

/// The entries before the terms. The last is where those end.
fn start_count(panels: &Panels) -> usize {
    panels.depth.len.div_ceil(SLICE) * starts_per_slice(panels) + 1
}

/// The most terms with which the sparse product is the quicker one, if there is such a number.
fn most_terms(panels: &Panels) -> Option<usize> {
    let (depth, columns) = (panels.depth.len, panels.columns.len);
    if !panels.may_be_pruned || depth < MIN_SPARSE_DEPTH {
        return None;
    }
    let transposes = depth.saturating_mul(CHANNEL_COST).saturating_add(columns.saturating_mul(COLUMN_COST));
    Some((WEIGHT_COST * depth * columns).checked_sub(transposes)? / TERM_COST)
}

/// The weights in the panels that are not skipped, if they are few enough.
fn count_terms(panels: &Panels, packed: &[u8]) -> Option<usize> {
    let mut most = most_terms(panels)?;
    let (zero, least_normal) = (F32x4::splat(0.0), F32x4::splat(f32::MIN_POSITIVE));
    let mut terms = 0;
    for panel in packed.chunks_exact(panels.panel_bytes()) {
        let mut counts = [zero.to_bits(); 2];
        for four in cast_slice(panel) {
            let size = F32x4::load(four).abs();
            // A lane where the comparison holds is -1.
            counts = [counts[0] - size.less(least_normal), counts[1] - size.less_equal(zero)];
        }
        let [skipped, zeros] = counts.map(|lanes| lanes.to_array().iter().sum::<i32>() as usize);
        terms += panel.len() / size_of::<f32>() - skipped;
        most = most.saturating_add((skipped - zeros).saturating_mul(TERMS_PER_SUBNORMAL));
        if terms > most {
            return None;
        }
    }
    Some(terms)
}

/// The panels, and then their terms if enough of their weights are zero.
pub fn with_terms(panels: &Panels, packed: Buffer) -> Result<Buffer> {
    let Some(count) = count_terms(panels, &packed) else { return Ok(packed) };
    let mut pack = Buffer::new(packed.len() + 4 * start_count(panels) + count * size_of::<Term>())?;
    let (copy, rest) = pack.split_at_mut(packed.len());
    copy.copy_from_slice(&packed);
    let (starts, terms) = rest.split_at_mut(4 * start_count(panels));
    fill_terms(panels, cast_slice(copy), cast_slice_mut(starts), cast_slice_mut(terms));
    Ok(pack)
}

fn is_skipped(weight: f32) -> bool {
    weight.abs() < f32::MIN_POSITIVE
}

fn fill_terms(panels: &Panels, steps: &[[f32; PANEL]], starts: &mut [u32], terms: &mut [Term]) {
    let (depth, columns) = (panels.depth.len, starts_per_slice(panels));
    let mut count = 0;
    for (index, end) in starts[1..].iter_mut().enumerate() {
        let (first, column) = (index / columns * SLICE, index % columns);
        for (channel, step) in steps[column / PANEL * depth + first..][..SLICE.min(depth - first)].iter().enumerate() {
            // A zero is overwritten by the next weight, which is quicker than a branch that cannot be predicted.
            let Some(to) = terms.get_mut(count) else { break };
            *to = term(channel, step[column % PANEL]);
            count += usize::from(!is_skipped(step[column % PANEL]));
        }
        *end = count as u32;
    }
}

/// The terms in a pack, from a column that starts a panel, if it has any.
pub fn weights<'a>(panels: &Panels, pack: &'a [u8], first_column: usize) -> Option<SparseWeights<'a>> {
    let extra = panels.may_be_pruned.then(|| &pack[panels.batch_bytes()..])?;
    let (starts, terms) = extra.split_at_checked(4 * start_count(panels))?;
    let starts = &cast_slice(starts)[first_column..];
    Some(SparseWeights { starts, starts_per_slice: starts_per_slice(panels), terms: cast_slice(terms) })
}

/// The panels of a `pack` that may be known already. If it has no terms, a kernel needs no scratch for them.
pub fn as_packed(panels: Panels, pack: Option<&[u8]>) -> Panels {
    let lacks_terms = pack.is_some_and(|pack| weights(&panels, pack, 0).is_none());
    Panels { may_be_pruned: panels.may_be_pruned && !lacks_terms, ..panels }
}

/// The bytes that `data` needs for up to so many rows.
pub fn scratch(panels: &Panels, rows: usize) -> usize {
    if suits(panels, rows) { SparseData::scratch(rows, panels.depth.len) } else { 0 }
}

/// The rows as the sparse product reads them, unless GEMM should take them.
pub fn data<'a>(panels: &Panels, data: &[u8], rows: &Offsets, scratch: &'a mut [u8]) -> Option<SparseData<'a>> {
    if suits(panels, rows.rows()) { SparseData::new(data, rows, panels.depth.len, scratch) } else { None }
}

fn suits(panels: &Panels, rows: usize) -> bool {
    rows >= MIN_ROWS && most_terms(panels).is_some()
}

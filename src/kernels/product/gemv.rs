//! A product of one vector and a matrix on the calling thread, for an operator that makes many, one after another.

use super::panels::Panels;
use crate::memory::MatrixMut;
use crate::ukernel::{Destination, Gemm, Offsets, ROW_SLACK, Run, TileEpilogue};
use bytemuck::{cast_slice, cast_slice_mut};

/// `panels` are one matrix of floats, in one run. `zeros` has an entry for each column, to the end of the last panel.
pub fn gemv(panels: &Panels, packed: &[u8], zeros: &[u32], vector: &[f32], out: &mut [f32]) {
    let mut table = [0u32; 1 + ROW_SLACK];
    let mut first_row = Offsets::new(cast_slice_mut(&mut table), size_of_val(out));
    first_row.push(0, 1, 1);
    Gemm {
        data: cast_slice(vector),
        data_rows: &first_row,
        runs: &[Run::WHOLE],
        steps: vector.len(),
        weights: panels.weights(packed, 0, 0),
        to: Destination::new(&first_row, &TileEpilogue::plain(zeros), [0, 0], 0),
    }
    .run(&mut MatrixMut::new(out, out.len()), &mut []);
}

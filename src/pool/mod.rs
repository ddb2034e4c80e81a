//! One parallel-for over disjoint parts of an output.
//!
//! A task must compute the same values however the output is cut, so that results do not depend on the number of
//! threads. Tasks neither allocate nor call JS.
#![allow(unsafe_code)]

mod team;

pub use team::{MAX_THREADS, Watchdog, serve, set_threads, set_watchdog, threads, wake_workers};

use crate::memory::{ALIGNMENT, Grid, MatrixMut};
use bytemuck::Pod;

/// Work, in simple operations on one element, below which waking another thread costs more than it saves.
const MIN_TASK_WORK: usize = 12_000;
/// More tasks than threads let a fast thread take over from a slow one.
const TASKS_PER_THREAD: usize = 4;

/// How many tasks `work` simple operations deserve.
pub fn tasks_for(work: usize) -> usize {
    match threads() {
        1 => 1,
        threads if work < 32 * MIN_TASK_WORK * threads => (work / MIN_TASK_WORK).clamp(1, threads * TASKS_PER_THREAD),
        threads => 2 * threads * TASKS_PER_THREAD,
    }
}

/// The scratch bytes to ask for, so that each thread has `per_thread` of its own.
pub fn scratch_for_threads(per_thread: usize) -> usize {
    per_thread.div_ceil(ALIGNMENT).saturating_mul(ALIGNMENT).saturating_mul(threads())
}

/// Calls `task(first_row, rows)` on runs of whole rows that cover `out`. A row costs about `row_work` operations.
pub fn for_rows<T: Pod>(out: &mut [T], row_len: usize, row_work: usize, task: &(dyn Fn(usize, &mut [T]) + Sync)) {
    if threads() == 1 && row_len > 0 && !out.is_empty() && out.len().is_multiple_of(row_len) {
        return task(0, out);
    }
    for_rows_with_scratch(out, row_len, row_work, &mut [], 0, &|row, rows, _| task(row, rows));
}

/// Like `for_rows`, and lends each task `per_thread` bytes of `scratch`, which `scratch_for_threads` sized.
pub fn for_rows_with_scratch<T: Pod>(
    out: &mut [T],
    row_len: usize,
    row_work: usize,
    scratch: &mut [u8],
    per_thread: usize,
    task: &RowTask<T>,
) {
    let matrix = MatrixMut::new(out, row_len);
    let cell_rows = matrix.rows().div_ceil(tasks_for(matrix.rows().saturating_mul(row_work)));
    for_cells(Grid::new(matrix, cell_rows, usize::MAX), scratch, per_thread, &|row, _, mut cell, scratch| {
        task(row, cell.contiguous().unwrap_or_default(), scratch)
    });
}

pub type RowTask<'a, T> = dyn Fn(usize, &mut [T], &mut [u8]) + Sync + 'a;
pub type CellTask<'a> = dyn Fn(usize, usize, MatrixMut, &mut [u8]) + Sync + 'a;

/// Calls `task(first_row, first_byte, cell, scratch)` on every cell of the grid.
pub fn for_cells(grid: Grid, scratch: &mut [u8], per_thread: usize, task: &CellTask) {
    let stride = per_thread.next_multiple_of(ALIGNMENT);
    let lanes = scratch.len().checked_div(stride).unwrap_or(MAX_THREADS);
    let scratch = Grid::new(MatrixMut::new(scratch, stride), 1, stride);
    team::run(grid.cells(), lanes, &|index, lane| {
        // SAFETY: the team runs each index once, and a lane runs one task at a time.
        let (row, byte, cell) = unsafe { grid.cell(index) };
        let mut own = (stride > 0).then(|| unsafe { scratch.cell(lane).2 });
        task(row, byte, cell, own.as_mut().map_or(&mut [], |own| own.row(0)));
    });
}

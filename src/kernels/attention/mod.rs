//! Attention, for a block of queries at a time: their scores, the softmax of each, and the sums of the values.
//!
//! A single query reads the keys and the values where they are. For more, those are packed once for the GEMM tiles.

mod scoring;

pub use scoring::{MAX_MASKS, Mask, Scoring, Undefined};

use super::copy::{copy_bytes, fill_bytes};
use super::product::panels::{Extent, Panels};
use super::scratch::{self, size};
use crate::memory::{Grid, MatrixMut};
use crate::pool;
use crate::simd::F32x4;
use crate::ukernel::{Arithmetic, Destination, Gemm, HeadRows, Offsets, PANEL, Run, TileEpilogue};
use bytemuck::{cast_slice, cast_slice_mut};
use std::ops::Range;

/// The queries in a block. Fewer would read the packs too often, and more would push their scores out of the L2 cache.
const BLOCK_QUERIES: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// `[batch, heads, length, size]`.
    HeadsFirst,
    /// `[batch, length, heads, size]`.
    LengthFirst,
}

impl Layout {
    /// From this layout's order of the axes to that of `HeadsFirst`, or back.
    pub fn order(self, [a, b, c, d]: [usize; 4]) -> [usize; 4] {
        if self == Layout::HeadsFirst { [a, b, c, d] } else { [a, c, b, d] }
    }
}

#[derive(Clone, Copy)]
pub struct Extents {
    pub batch: usize,
    pub heads: usize,
    /// The heads of the keys and of the values.
    pub groups: usize,
    pub queries: usize,
    pub keys: usize,
    /// The channels of a query and of a key.
    pub size: usize,
    pub value_size: usize,
}

scratch::parts! {
    /// What all threads read.
    struct Shared {
        keys,
        values,
        zeros,
    }
}

scratch::parts! {
    /// Each has a row for each query of a block.
    struct Own {
        queries,
        scores,
        factors,
        data_rows,
        out_rows,
    }
}

impl Extents {
    fn reads_in_place(&self) -> bool {
        self.queries == 1 && self.size.is_multiple_of(4) && self.value_size.is_multiple_of(4)
    }

    /// The floats in a row of scores. An odd number of cache lines spreads the rows over the cache's sets.
    fn score_stride(&self) -> usize {
        (self.keys.div_ceil(16) | 1) * 16
    }

    fn shared(&self) -> Shared<usize> {
        let Extents { groups, keys, value_size, .. } = *self;
        let packs = if self.reads_in_place() { 0 } else { groups };
        Shared {
            keys: size(&[packs, keys.div_ceil(PANEL), PANEL, self.size, 4]),
            values: size(&[packs, value_size.div_ceil(PANEL), PANEL, keys, 4]),
            zeros: size(&[packs.min(1), keys.max(value_size).div_ceil(PANEL), PANEL, 4]),
        }
    }

    fn own(&self) -> Own<usize> {
        let rows = if self.reads_in_place() { self.heads / self.groups } else { self.queries.min(BLOCK_QUERIES) };
        Own {
            queries: size(&[rows, self.size, 4]),
            scores: size(&[rows, self.score_stride(), 4]),
            factors: size(&[rows, 4]),
            data_rows: Offsets::bytes(rows),
            out_rows: Offsets::bytes(rows),
        }
    }

    pub fn scratch(&self) -> usize {
        scratch::total(&[self.shared().total(), pool::scratch_for_threads(self.own().total())])
    }

    /// The cost for the pool of one of the batch, which has so many valid keys. A tile does four multiply-adds at once.
    fn work(&self, keys: usize) -> usize {
        size(&[self.heads, self.queries, keys, self.size + self.value_size]) / 4
    }
}

/// Queries, keys or values.
#[derive(Clone, Copy)]
pub struct Heads<'a> {
    floats: &'a [f32],
    batch_stride: usize,
    head_stride: usize,
    row_stride: usize,
}

impl<'a> Heads<'a> {
    pub fn new(floats: &'a [f32], layout: Layout, dims: &[usize]) -> Self {
        let strides = [dims[1] * dims[2] * dims[3], dims[2] * dims[3], dims[3], 1];
        let [batch_stride, head_stride, row_stride, _] = layout.order(strides);
        Heads { floats, batch_stride, head_stride, row_stride }
    }

    /// The floats from a row on, if there is such a row.
    fn from(&self, batch: usize, head: usize, row: usize) -> &'a [f32] {
        let start = batch * self.batch_stride + head * self.head_stride + row * self.row_stride;
        self.floats.get(start..).unwrap_or_default()
    }

    fn rows(&self, batch: usize, head: usize, rows: &Range<usize>, size: usize) -> HeadRows<'a> {
        HeadRows { floats: self.from(batch, head, rows.start), stride: self.row_stride, count: rows.len(), size }
    }
}

/// `ops::attention::Attention` explains the fields.
pub struct Problem<'a> {
    pub extents: Extents,
    pub queries: Heads<'a>,
    pub keys: Heads<'a>,
    pub values: Heads<'a>,
    pub scale: f32,
    pub scoring: Scoring<'a>,
    pub lengths: Option<&'a [i32]>,
    pub reach: [Option<usize>; 2],
    pub first_position: Option<usize>,
}

/// The keys and the values of one of the batch, for the GEMM tiles.
struct Packs<'a> {
    keys: (Panels, &'a [u8]),
    values: (Panels, &'a [u8]),
    plain: TileEpilogue<'a>,
}

/// Multiplies `from`, or else the old values. Rows are so short that a call of the general kernel would cost more.
fn multiply(from: Option<&[f32]>, factor: f32, to: &mut [f32]) {
    if let Some(from) = from {
        copy_bytes(cast_slice(&from[..to.len()]), cast_slice_mut(to));
    }
    let (vectors, tail) = to.as_chunks_mut();
    vectors.iter_mut().for_each(|four| (F32x4::load(four) * F32x4::splat(factor)).store(four));
    tail.iter_mut().for_each(|value| *value *= factor);
}

fn zero(floats: &mut [f32]) {
    if !floats.is_empty() {
        fill_bytes(&[0], cast_slice_mut(floats));
    }
}

impl Problem<'_> {
    /// `out` is not empty.
    pub fn run(&self, out: &mut [f32], layout: Layout, mut scratch: &mut [u8]) {
        let extents = &self.extents;
        let shared = scratch::take(&mut scratch, extents.shared().total());
        if extents.reads_in_place() {
            return self.run_in_place(out, scratch);
        }
        for (batch, out) in out.chunks_mut(out.len() / extents.batch).enumerate() {
            self.run_packed(batch, out, layout, extents.shared().cut(shared), scratch);
        }
    }

    fn valid_keys(&self, batch: usize) -> usize {
        self.lengths.map_or(self.extents.keys, |lengths| lengths[batch] as usize)
    }

    /// The keys that a query sees. Neither end moves back from one query to the next.
    fn band(&self, batch: usize, query: usize) -> Range<usize> {
        let valid = self.valid_keys(batch) as i64;
        let position =
            self.first_position.map_or(valid - self.extents.queries as i64, |first| first as i64) + query as i64;
        let start = self.reach[0].map_or(0, |reach| position - reach as i64);
        let end = self.reach[1].map_or(valid, |reach| position + reach as i64 + 1);
        start.clamp(0, valid) as usize..end.clamp(0, valid) as usize
    }

    fn run_in_place(&self, out: &mut [f32], scratch: &mut [u8]) {
        let Extents { batch, heads, groups, value_size, .. } = self.extents;
        let sharers = heads / groups;
        // More tasks than threads would cut more groups, whose keys are then read twice.
        let tasks = pool::tasks_for(size(&[batch, self.extents.work(self.valid_keys(0))])).min(pool::threads());
        let grid = Grid::new(MatrixMut::new(out, value_size), (batch * heads).div_ceil(tasks), usize::MAX);
        pool::for_cells(grid, scratch, self.extents.own().total(), &|mut row, _, mut cell, scratch| {
            let mut out: &mut [f32] = cell.contiguous().unwrap_or_default();
            while !out.is_empty() {
                let count = (sharers - row % sharers).min(out.len() / value_size);
                let own = out.split_off_mut(..count * value_size).unwrap();
                self.attend_in_place(row / heads, row % heads, own, self.extents.own().cut(scratch));
                row += count;
            }
        });
    }

    /// For heads from `head` on, which share their keys.
    fn attend_in_place(&self, batch: usize, head: usize, out: &mut [f32], own: Own<&mut [u8]>) {
        let Extents { heads, groups, size, value_size, .. } = self.extents;
        let (count, stride, band) = (out.len() / value_size, self.extents.score_stride(), self.band(batch, 0));
        let group = head / (heads / groups);
        let queries = &mut cast_slice_mut(own.queries)[..count * size];
        multiply(Some(self.queries.from(batch, head, 0)), self.scale, queries);
        let (scores, factors): (&mut [f32], &mut [f32]) = (cast_slice_mut(own.scores), cast_slice_mut(own.factors));
        self.keys.rows(batch, group, &band, size).score(queries, scores, stride);
        for (index, row) in scores.chunks_mut(stride).take(count).enumerate() {
            factors[index] = self.scoring.weigh([batch, head + index, 0, band.start], &mut row[..band.len()]);
        }
        zero(out);
        self.values.rows(batch, group, &band, value_size).weigh(scores, stride, out);
        out.chunks_mut(value_size).zip(factors).for_each(|(row, factor)| multiply(None, *factor, row));
    }

    fn run_packed(&self, batch: usize, out: &mut [f32], layout: Layout, shared: Shared<&mut [u8]>, scratch: &mut [u8]) {
        let Extents { heads, groups, queries, size, value_size, .. } = self.extents;
        let valid = self.valid_keys(batch);
        if valid == 0 {
            return zero(out);
        }
        let along_rows = |of: &Heads| Extent { len: valid, stride: of.row_stride };
        let channels = |len| Extent { len, stride: 1 };
        let keys = Panels::of_floats(groups, self.keys.head_stride, channels(size), along_rows(&self.keys));
        let values = Panels::of_floats(groups, self.values.head_stride, along_rows(&self.values), channels(value_size));
        keys.fill(cast_slice(self.keys.from(batch, 0, 0)), &mut shared.keys[..groups * keys.batch_bytes()]);
        values.fill(cast_slice(self.values.from(batch, 0, 0)), &mut shared.values[..groups * values.batch_bytes()]);
        fill_bytes(&[0], shared.zeros);
        let plain = TileEpilogue::plain(cast_slice(shared.zeros));
        let packs = Packs { keys: (keys, shared.keys), values: (values, shared.values), plain };

        // A cell is some queries of one head or, with heads first, of several in turn.
        let width = if layout == Layout::HeadsFirst { value_size } else { heads * value_size };
        let matrix = MatrixMut::new(out, width);
        let cuts = pool::tasks_for(self.extents.work(valid)).div_ceil(width / value_size);
        let cell_rows = matrix.rows().div_ceil(cuts).next_multiple_of(BLOCK_QUERIES);
        let grid = Grid::new(matrix, cell_rows, 4 * value_size);
        pool::for_cells(grid, scratch, self.extents.own().total(), &|first, byte, mut cell, scratch| {
            let mut done = 0;
            while done < cell.rows() {
                let (head, query) = ((first + done) / queries + byte / 4 / value_size, (first + done) % queries);
                // Blocks end at the same queries however the cells are cut.
                let count = (BLOCK_QUERIES - query % BLOCK_QUERIES).min(queries - query).min(cell.rows() - done);
                let mut block = cell.part(done..done + count, 0..cell.width());
                self.attend_packed([batch, head, query], &packs, &mut block, self.extents.own().cut(scratch));
                done += count;
            }
        });
    }

    fn attend_packed(&self, [batch, head, query]: [usize; 3], packs: &Packs, out: &mut MatrixMut, own: Own<&mut [u8]>) {
        let Extents { heads, groups, size, .. } = self.extents;
        let (count, stride, group) = (out.rows(), self.extents.score_stride(), head / (heads / groups));
        // The keys that any query of the whole block sees, from the start of a panel.
        let block = query - query % BLOCK_QUERIES;
        let start = self.band(batch, block).start / PANEL * PANEL;
        let len = self.band(batch, self.extents.queries.min(block + BLOCK_QUERIES) - 1).end - start;
        if len == 0 {
            return (0..count).for_each(|row| zero(out.row(row)));
        }
        for (row, to) in cast_slice_mut::<u8, f32>(own.queries).chunks_mut(size).take(count).enumerate() {
            multiply(Some(self.queries.from(batch, head, query + row)), self.scale, to);
        }
        let mut product = |data: &[u8], data_stride: usize, run: Run, steps: usize, weights, out: &mut MatrixMut| {
            let mut data_rows = Offsets::new(own.data_rows, 4 * data_stride);
            let mut out_rows = Offsets::new(own.out_rows, out.stride());
            data_rows.push(0, 1, count);
            out_rows.push(0, 1, count);
            let to = Destination::new(&out_rows, &packs.plain, [0, 0], 0);
            Gemm { data, data_rows: &data_rows, runs: &[run], steps, weights, to }.run(out, &mut []);
        };
        let mut scores = MatrixMut::new(own.scores, 4 * stride);
        let mut scores = scores.part(0..count, 0..4 * len);
        product(own.queries, size, Run::WHOLE, size, packs.keys.0.weights(packs.keys.1, group, start), &mut scores);
        let factors: &mut [f32] = &mut cast_slice_mut(own.factors)[..count];
        for (row, factor) in factors.iter_mut().enumerate() {
            let band = self.band(batch, query + row);
            let (before, rest) = scores.row(row).split_at_mut(band.start - start);
            let (seen, after) = rest.split_at_mut(band.len());
            *factor = self.scoring.weigh([batch, head, query + row, band.start], seen);
            zero(before);
            zero(after);
        }
        let from_start = Run { data: 0, weights: (start * Arithmetic::Float.step_bytes()) as u32 };
        product(own.scores, stride, from_start, len, packs.values.0.weights(packs.values.1, group, 0), out);
        factors.iter().enumerate().for_each(|(row, &factor)| multiply(None, factor, out.row(row)));
    }
}

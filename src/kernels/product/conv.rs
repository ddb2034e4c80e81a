//! Convolution as indirect GEMM. A matrix product is the case of one tap on an image one pixel wide.
//!
//! A task takes consecutive output pixels, a chunk at a time, and the tiles take a chunk a block at a time. If the data
//! needs padding or converting, the input rows under a chunk are first copied to scratch, which stays in cache.

use super::conversion::{Conversion, DataKind, DataQuant};
use super::geometry::Geometry;
use super::panels::{Panels, run_bytes};
use super::{Operands, ROW_MULTIPLE, first_part, pruned};
use crate::error::Result;
use crate::kernels::copy::fill_bytes;
use crate::kernels::scratch::{self, size};
use crate::memory::{Buffer, Grid, MatrixMut};
use crate::pool;
use crate::ukernel::{Destination, GEMV_COLUMNS, GEMV_ROWS, Gemm, Offsets, PANEL, ROW_SLACK, Run};
use bytemuck::{cast_slice, cast_slice_mut};

/// Rows in one call of the tiles: enough to repay bringing each panel into the first-level cache, while the block's
/// data stays in the second.
const BLOCK_ROWS: usize = 8 * ROW_MULTIPLE;
/// A chunk's copy takes about this much: under half of the smallest common second-level cache.
const CHUNK_BYTES: usize = 96 << 10;
/// Tasks that share rows each convert them. Over this many columns, that is a small share of a task.
const COLUMNS_FOR_A_CONVERSION: usize = 256;

scratch::parts! {
    /// One thread's.
    struct Scratch {
        padded,
        /// The scale's bits and the zero point of each row that has its own.
        row_quants,
        data_rows,
        out_rows,
        row_terms,
        row_scales,
        widened,
        transposed,
    }
}

pub struct Convolution {
    geometry: Geometry,
    conversion: Conversion,
    /// A matrix for each group, or for each batch of a matrix product.
    panels: Panels,
    /// Whether the tiles read the data where it is.
    is_direct: bool,
    /// The pixels in a row of what the tiles read.
    width: usize,
    chunk_pixels: usize,
    /// The values in each run of a window, and the runs. A single run needs no table.
    run_len: usize,
    runs: Option<Buffer>,
    scratch: Scratch<usize>,
}

/// For an image of the output, the image of the data and the first matrix of the weights.
pub type Batches<'a> = dyn Fn(usize) -> [usize; 2] + Sync + 'a;

impl Convolution {
    pub fn new(geometry: Geometry, conversion: Conversion, panels: Panels) -> Result<Self> {
        let Geometry { channels, groups, size: taps, window_axes: [vertical, horizontal], .. } = geometry;
        let run_len = geometry.run_taps() * (channels / groups);
        let is_direct = conversion.is_identity()
            && !geometry.is_padded()
            && run_len.is_multiple_of(conversion.arithmetic.values_per_step());
        let width = if is_direct { geometry.input[1] } else { geometry.padded_width() };

        let row_bytes = size(&[geometry.padded_width(), channels, conversion.width()]);
        let chunk_pixels = match horizontal.output {
            1 => BLOCK_ROWS,
            pixels => {
                let rows = CHUNK_BYTES / row_bytes.saturating_mul(vertical.stride).max(pixels).max(1);
                (rows * pixels).max(BLOCK_ROWS).next_multiple_of(ROW_MULTIPLE)
            }
        };
        // A chunk need not start at the start of a row, and a last step may reach beyond the last pixel.
        let chunk_rows = (chunk_pixels.div_ceil(horizontal.output.max(1)) + 1).min(vertical.output);
        let padded = size(&[geometry.rows_under(chunk_rows), row_bytes]).saturating_add(4);
        let table = Offsets::bytes(BLOCK_ROWS);
        let scratch = Scratch {
            padded: if is_direct { 0 } else { padded },
            row_quants: 8 * BLOCK_ROWS,
            data_rows: table,
            out_rows: table,
            row_terms: table,
            row_scales: table,
            widened: conversion.arithmetic.widened_bytes(panels.panel_bytes()),
            transposed: pruned::scratch(&panels, geometry.pixels().min(BLOCK_ROWS)),
        };
        scratch::check(scratch.total())?;

        let runs_in_row = taps[1] / geometry.run_taps();
        let run_count = if channels == 0 { 0 } else { taps[0] * runs_in_row };
        let mut runs = (run_count != 1).then(|| Buffer::new(size(&[run_count, size_of::<Run>()]))).transpose()?;
        for (index, run) in runs.iter_mut().flat_map(|runs| cast_slice_mut(runs)).enumerate() {
            let pixel = index / runs_in_row * vertical.dilation * width + index % runs_in_row * horizontal.dilation;
            *run = Run {
                data: (pixel * channels * conversion.width()) as u32,
                weights: (index * run_bytes(conversion.arithmetic, run_len)) as u32,
            };
        }
        Ok(Convolution { geometry, conversion, panels, is_direct, width, chunk_pixels, run_len, runs, scratch })
    }

    pub fn scratch_per_thread(&self) -> usize {
        self.scratch.total()
    }

    pub(super) fn columns(&self) -> usize {
        self.geometry.groups * self.panels.columns.len
    }

    fn runs(&self) -> &[Run] {
        self.runs.as_ref().map_or(&[Run::WHOLE], |runs| cast_slice(runs))
    }

    /// Cuts the output into tasks: by rows, which share the weights, unless the weights are the larger part.
    fn grid<'o>(&self, out: MatrixMut<'o>, element_bytes: usize, is_pruned: bool) -> Grid<'o> {
        let Geometry { groups, channels, size: taps, .. } = self.geometry;
        let rows = out.rows();
        let columns = self.columns();
        let threads = pool::threads();
        let tasks = pool::tasks_for(super::work(rows.max(4), columns, channels / groups * taps[0] * taps[1]));
        let converts = is_pruned || !self.conversion.is_identity();
        if groups == 1 && columns >= 2 * rows && !(converts && rows >= 4 * ROW_MULTIPLE * threads) {
            let most =
                if converts { columns.div_ceil(COLUMNS_FOR_A_CONVERSION).next_multiple_of(threads) } else { tasks };
            // Two panels of floats are a cache line, which tasks then do not share.
            let unit = if rows <= GEMV_ROWS { GEMV_COLUMNS } else { 2 * PANEL };
            return Grid::new(out, rows, columns.div_ceil(tasks.min(most)).next_multiple_of(unit) * element_bytes);
        }
        // Each task reads all the weights, so it should have several tiles of rows.
        let tasks = tasks.min(rows.div_ceil(3 * ROW_MULTIPLE).next_multiple_of(threads));
        Grid::new(out, rows.div_ceil(tasks).next_multiple_of(2), usize::MAX)
    }

    pub fn run(&self, data: &[u8], operands: &Operands, batches: &Batches, out: &mut [u8], scratch: &mut [u8]) {
        let element_bytes = operands.tile.store.width();
        let is_pruned = pruned::weights(&self.panels, operands.weights, 0).is_some();
        let grid = self.grid(MatrixMut::new(out, self.columns() * element_bytes), element_bytes, is_pruned);
        pool::for_cells(grid, scratch, self.scratch.total(), &|pixel, byte, mut cell, scratch| {
            let mut task = Task::new(self, operands, [pixel, byte / element_bytes], cell.stride(), scratch);
            task.run(data, batches, pixel, &mut cell);
        });
    }

    /// A matrix product on this thread, of as many of `data`'s first rows as `out` has. The epilogue knows the first of
    /// them as `first_pixel`.
    pub(super) fn run_rows(
        &self,
        data: &[u8],
        operands: &Operands,
        first_pixel: usize,
        out: &mut MatrixMut,
        scratch: &mut [u8],
    ) {
        Task::new(self, operands, [first_pixel, 0], out.stride(), scratch).run(data, &|_| [0, 0], 0, out);
    }
}

/// One thread's part of the output, and its tables.
struct Task<'a> {
    convolution: &'a Convolution,
    operands: &'a Operands<'a>,
    /// The place in the output of the next block.
    next_pixel: usize,
    first_column: usize,
    padded: &'a mut [u8],
    row_quants: &'a mut [[u32; 2]],
    data_rows: Offsets<'a>,
    out_rows: Offsets<'a>,
    row_terms: &'a mut [i32],
    row_scales: &'a mut [f32],
    widened: &'a mut [u8],
    transposed: &'a mut [u8],
}

impl<'a> Task<'a> {
    fn new(
        convolution: &'a Convolution,
        operands: &'a Operands<'a>,
        [first_pixel, first_column]: [usize; 2],
        out_stride: usize,
        scratch: &'a mut [u8],
    ) -> Self {
        let parts = convolution.scratch.cut(scratch);
        if convolution.conversion.kind == DataKind::Ranged {
            fill_bytes(&operands.quant.scale.to_ne_bytes(), parts.row_scales);
        }
        Task {
            convolution,
            operands,
            next_pixel: first_pixel,
            first_column,
            padded: parts.padded,
            row_quants: cast_slice_mut(parts.row_quants),
            data_rows: Offsets::new(parts.data_rows, convolution.geometry.channels * convolution.conversion.width()),
            out_rows: Offsets::new(parts.out_rows, out_stride),
            row_terms: cast_slice_mut(parts.row_terms),
            row_scales: cast_slice_mut(parts.row_scales),
            widened: parts.widened,
            transposed: parts.transposed,
        }
    }

    /// Computes `out`, whose first row is `first_pixel` of all the images.
    fn run(&mut self, data: &[u8], batches: &Batches, first_pixel: usize, out: &mut MatrixMut) {
        let Convolution { ref geometry, ref conversion, is_direct, width, chunk_pixels, .. } = *self.convolution;
        let (pixels, output_width) = (geometry.pixels(), geometry.output_width());
        let image_bytes = geometry.input[0] * geometry.input[1] * geometry.channels * conversion.kind.width();
        let pixel_bytes = geometry.channels * conversion.width();
        let per_pixel = matches!(conversion.kind, DataKind::Dynamic { per_pixel: true, .. });
        let padded = std::mem::take(&mut self.padded);
        let mut done = 0;
        while done < out.rows() {
            let [image, matrix] = batches((first_pixel + done) / pixels);
            let image = &data[image * image_bytes..][..image_bytes];
            let quant = match conversion.kind {
                DataKind::Dynamic { per_pixel: false, .. } => conversion.quant(image),
                _ => self.operands.quant,
            };
            let mut pixel = (first_pixel + done) % pixels;
            let end = pixels.min(pixel + out.rows() - done);
            while pixel < end {
                let chunk_end = pixel + first_part(end - pixel, chunk_pixels);
                let first_row = pixel / output_width;
                let last_row = (chunk_end - 1) / output_width;
                let top = first_row * geometry.window_axes[0].stride;
                let chunk = if is_direct {
                    &image[top * width * pixel_bytes..]
                } else {
                    let rows = geometry.rows_under(last_row - first_row + 1);
                    let filled = &mut padded[..rows * width * pixel_bytes];
                    if per_pixel {
                        self.quantize_rows(&image[4 * top * geometry.channels..], rows, filled);
                    } else if pixel_bytes > 0 {
                        geometry.pad_rows(conversion, quant, image, top, width, filled);
                    }
                    &*padded
                };
                while pixel < chunk_end {
                    let rows = first_part(chunk_end - pixel, BLOCK_ROWS);
                    self.locate_rows(pixel - first_row * output_width, rows);
                    let mut block = out.part(done..done + rows, 0..out.width());
                    self.multiply(chunk, quant, matrix, &mut block);
                    self.operands.sweep(self.next_pixel, self.first_column, &mut block);
                    self.next_pixel += rows;
                    pixel += rows;
                    done += rows;
                }
            }
        }
    }

    fn quantize_rows(&mut self, from: &[u8], rows: usize, to: &mut [u8]) {
        let Convolution { geometry: Geometry { channels, .. }, conversion, .. } = *self.convolution;
        let row_bytes = channels * conversion.width();
        for (row, kept) in self.row_quants[..rows].iter_mut().enumerate() {
            let from = &from[4 * row * channels..][..4 * channels];
            let quant = conversion.quant(from);
            conversion.convert(quant, from, &mut to[row * row_bytes..][..row_bytes]);
            *kept = [quant.scale.to_bits(), quant.zero_point.into()];
        }
    }

    /// Fills the tables for `rows` output pixels from `pixel`, which counts from the chunk's first row.
    fn locate_rows(&mut self, mut pixel: usize, rows: usize) {
        let [vertical, horizontal] = self.convolution.geometry.window_axes;
        let row_stride = vertical.stride.wrapping_mul(self.convolution.width);
        let is_repeat = self.out_rows.rows() == rows;
        if !is_repeat {
            self.out_rows.clear();
            self.out_rows.push(0, 1, rows);
        }
        if horizontal.output == 1 {
            // A chunk is then one block, so the table depends on its length alone.
            if !is_repeat {
                self.data_rows.clear();
                self.data_rows.push(0, row_stride, rows);
            }
            return;
        }
        self.data_rows.clear();
        while let left @ 1.. = rows - self.data_rows.rows() {
            let (row, column) = (pixel / horizontal.output, pixel % horizontal.output);
            let count = left.min(horizontal.output - column);
            self.data_rows.push(row * row_stride + column * horizontal.stride, horizontal.stride, count);
            pixel += count;
        }
    }

    fn multiply(&mut self, chunk: &[u8], quant: DataQuant, matrix: usize, out: &mut MatrixMut) {
        let Convolution { geometry, conversion, panels, run_len, .. } = self.convolution;
        let Operands { weights, tile, .. } = self.operands;
        let group_bytes = geometry.channels / geometry.groups * conversion.width();
        let group_width = out.width() / geometry.groups;
        // Integer matrices each have their own entries in the epilogue's vectors, which hold their columns' sums.
        let first_entry = if conversion.kind == DataKind::Floats { 0 } else { matrix * panels.columns.len };
        for group in 0..geometry.groups {
            let data = &chunk[group * group_bytes..];
            if tile.column_terms.is_some() {
                self.fill_row_terms(data, quant);
            }
            let column = group * panels.columns.len + self.first_column;
            let to = Destination {
                first_column: first_entry + column,
                row_terms: self.row_terms,
                row_scales: matches!(conversion.kind, DataKind::Dynamic { .. } | DataKind::Ranged)
                    .then_some(self.row_scales),
                ..Destination::new(&self.out_rows, tile, [self.next_pixel, column], out.stride())
            };
            if let Some(sparse) = pruned::weights(panels, weights, self.first_column)
                && let Some(rows) = pruned::data(panels, data, &self.data_rows, self.transposed)
            {
                return rows.multiply(sparse, to, out);
            }
            Gemm {
                data,
                data_rows: &self.data_rows,
                runs: self.convolution.runs(),
                steps: run_len.div_ceil(conversion.arithmetic.values_per_step()),
                weights: panels.weights(weights, matrix + group, self.first_column),
                to,
            }
            .run(&mut out.part(0..out.rows(), group * group_width..(group + 1) * group_width), self.widened);
        }
    }

    /// For dynamic data, each row's scale and negated zero point. Otherwise the sum of each row.
    fn fill_row_terms(&mut self, data: &[u8], quant: DataQuant) {
        let conversion = &self.convolution.conversion;
        let runs = self.convolution.runs();
        let run_bytes = self.convolution.run_len * conversion.width();
        for (row, &start) in self.data_rows.get().iter().enumerate() {
            if let DataKind::Dynamic { per_pixel, .. } = conversion.kind {
                let [scale, zero_point] = self.row_quants[row];
                let own = DataQuant { scale: f32::from_bits(scale), zero_point: zero_point as u8 };
                let quant = if per_pixel { own } else { quant };
                self.row_terms[row] = -conversion.zero(quant);
                self.row_scales[row] = quant.scale;
            } else {
                let sums = runs.iter().map(|run| conversion.sum(&data[(start + run.data) as usize..][..run_bytes]));
                self.row_terms[row] = sums.fold(0, i32::wrapping_add);
            }
        }
        let last = self.data_rows.rows() - 1;
        for slack in last + 1..=last + ROW_SLACK {
            self.row_terms[slack] = self.row_terms[last];
            self.row_scales[slack] = self.row_scales[last];
        }
    }
}

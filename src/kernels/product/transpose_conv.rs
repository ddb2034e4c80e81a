//! Transposed convolution of floats. The outputs whose places are equal modulo the stride use the same taps, and so
//! form an ordinary convolution: nothing is multiplied by an inserted zero, and each output is written once.

use super::Operands;
use super::conversion::{Conversion, DataKind};
use super::geometry::Geometry;
use super::panels::Panels;
use crate::kernels::scratch::{self, size};
use crate::kernels::window::WindowAxis;
use crate::memory::{Grid, MatrixMut};
use crate::pool;
use crate::ukernel::{Arithmetic, Destination, Gemm, Offsets, PANEL, Run};
use bytemuck::cast_slice_mut;

scratch::parts! {
    /// One thread's.
    struct Scratch {
        runs,
        data_rows,
        out_rows,
    }
}

pub struct TransposeConv {
    /// That of the convolution that this undoes, whose input is this one's output. Its channels are the data's.
    forward: Geometry,
    images: usize,
    /// With a run for each tap.
    panels: Panels,
    /// The zeros before each row of the data, and the pixels in the padded row.
    left_padding: usize,
    padded_width: usize,
    /// Zero if the rows need no padding, as when the windows do not overlap.
    padded_bytes: usize,
    scratch: Scratch<usize>,
}

impl TransposeConv {
    pub fn new(forward: Geometry, images: usize, panels: Panels) -> Self {
        let Geometry { input: [_, width], channels, size: taps, window_axes: [vertical, horizontal], .. } = forward;
        let left_padding = (horizontal.extent(taps[1]) - 1).saturating_sub(horizontal.padding) / horizontal.stride;
        let reached = (width + horizontal.padding).saturating_sub(1) / horizontal.stride + 1;
        let padded_width = left_padding + reached.max(horizontal.output);
        let is_padded = padded_width > horizontal.output;
        let padded_bytes = if is_padded { size(&[images, vertical.output, padded_width, channels, 4]) } else { 0 };
        let runs = size(&[taps[0], taps[1], size_of::<Run>()]);
        let scratch = Scratch { runs, data_rows: Offsets::bytes(width), out_rows: Offsets::bytes(width) };
        TransposeConv { forward, images, panels, left_padding, padded_width, padded_bytes, scratch }
    }

    pub fn scratch(&self) -> usize {
        scratch::total(&[self.padded_bytes, pool::scratch_for_threads(self.scratch.total())])
    }

    /// The taps that reach output `at` along an axis, each with the input that it takes, which may be outside.
    fn taps(&self, axis: usize, at: usize) -> impl Iterator<Item = (usize, isize)> {
        let WindowAxis { stride, dilation, padding, .. } = self.forward.window_axes[axis];
        (0..self.forward.size[axis]).filter_map(move |tap| {
            let origin = (at + padding) as isize - (tap * dilation) as isize;
            (origin % stride as isize == 0).then_some((tap, origin / stride as isize))
        })
    }

    pub fn run(&self, data: &[u8], operands: &Operands, out: &mut [u8], mut scratch: &mut [u8]) {
        let Geometry { input: [_, width], channels, size: taps, window_axes: [vertical, horizontal], .. } =
            self.forward;
        let padded = scratch::take(&mut scratch, self.padded_bytes);
        let mut rows = Geometry::matrix(self.images * vertical.output, channels);
        rows.input[1] = horizontal.output;
        rows.window_axes[1].padding = self.left_padding;
        let copy = Conversion::new(DataKind::Floats);
        let row_bytes = self.padded_width * channels * 4;
        pool::for_rows(padded, row_bytes, row_bytes / 8, &|top, to| {
            rows.pad_rows(&copy, copy.quant(&[]), data, top, self.padded_width, to)
        });
        let data = if padded.is_empty() { data } else { padded };

        let columns = self.panels.columns.len;
        let out = MatrixMut::new(out, 4 * columns);
        let depth = taps[0].div_ceil(vertical.stride) * taps[1].div_ceil(horizontal.stride) * channels;
        let tasks = pool::tasks_for(super::work(out.rows(), columns.max(PANEL), depth));
        let cell_rows = (out.rows() / width).div_ceil(tasks) * width;
        let grid = Grid::new(out, cell_rows, usize::MAX);
        pool::for_cells(grid, scratch, self.scratch.total(), &|pixel, _, mut cell, scratch| {
            for start in (0..cell.rows()).step_by(width) {
                let mut row = cell.part(start..start + width, 0..cell.width());
                self.run_row(data, operands, pixel + start, &mut row, scratch);
            }
        });
    }

    fn run_row(&self, data: &[u8], operands: &Operands, first_pixel: usize, out: &mut MatrixMut, scratch: &mut [u8]) {
        let horizontal = self.forward.window_axes[1];
        let width = self.forward.input[1];
        let right_padding = self.padded_width - self.left_padding - horizontal.output;
        for phase in 0..horizontal.stride.min(width) {
            let count = (width - phase).div_ceil(horizontal.stride);
            self.multiply(data, operands, first_pixel, [phase, count], out, scratch);
            // The padding is no part of the definition, but an infinite weight makes a NaN of it.
            let first_inner = self.left_padding.min(count);
            for index in (0..first_inner).chain(count.saturating_sub(right_padding).max(first_inner)..count) {
                let column = phase + index * horizontal.stride;
                if out.row::<f32>(column).iter().any(|value| value.is_nan()) {
                    self.multiply(data, operands, first_pixel, [column, 1], out, scratch);
                }
            }
        }
        operands.sweep(first_pixel, 0, out);
    }

    /// Computes `count` outputs of the row that starts at `first_pixel`, a stride apart from `column` on.
    /// A single output reads no padding.
    fn multiply(
        &self,
        data: &[u8],
        operands: &Operands,
        first_pixel: usize,
        [column, count]: [usize; 2],
        out: &mut MatrixMut,
        scratch: &mut [u8],
    ) {
        let Geometry { input: [height, width], channels, size: taps, window_axes: [vertical, horizontal], .. } =
            self.forward;
        let parts = self.scratch.cut(scratch);
        let runs: &mut [Run] = cast_slice_mut(parts.runs);
        let image = first_pixel / width / height;
        let row = first_pixel / width % height;
        let tap_bytes = channels * Arithmetic::Float.step_bytes();
        let mut run_count = 0;
        for (tap_row, y) in self.taps(0, row).filter(|&(_, y)| (y as usize) < vertical.output && channels > 0) {
            let row_start = (image * vertical.output + y as usize) * self.padded_width;
            for (tap_column, x) in self.taps(1, column).filter(|&(_, x)| count > 1 || (x as usize) < horizontal.output)
            {
                runs[run_count] = Run {
                    data: ((row_start + self.left_padding.wrapping_add_signed(x)) * channels * 4) as u32,
                    weights: ((tap_row * taps[1] + tap_column) * tap_bytes) as u32,
                };
                run_count += 1;
            }
        }
        let mut data_rows = Offsets::new(parts.data_rows, 4 * channels);
        let mut out_rows = Offsets::new(parts.out_rows, out.stride());
        data_rows.push(0, 1, count);
        out_rows.push(column, horizontal.stride, count);
        Gemm {
            data,
            data_rows: &data_rows,
            runs: &runs[..run_count],
            steps: channels,
            weights: self.panels.weights(operands.weights, 0, 0),
            to: Destination::new(&out_rows, &operands.tile, [first_pixel, 0], out.stride()),
        }
        .run(out, &mut []);
    }
}

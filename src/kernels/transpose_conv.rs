//! Transposed convolution of floats. The outputs whose places are equal modulo the stride use the same taps, and so
//! form an ordinary convolution: nothing is multiplied by an inserted zero, and each output is written once.

use super::conv::{Geometry, Sink};
use super::feed::{Feed, Source};
use super::pack::Panels;
use super::scratch::{self, product};
use super::window::WindowAxis;
use crate::memory::{Grid, MatrixMut};
use crate::pool;
use crate::ukernel::{Arithmetic, Gemm, Offsets, ROW_SLACK};
use bytemuck::cast_slice_mut;

#[derive(Clone, Copy)]
pub struct Layout {
    /// Those of the convolution that this undoes.
    pub window_axes: [WindowAxis; 2],
    pub size: [usize; 2],
    pub output: [usize; 2],
    pub channels: usize,
}

impl Layout {
    /// The zeros needed before a row of the input, and the length of the padded row.
    fn padded_row(&self) -> (usize, usize) {
        let across = self.window_axes[1];
        let before = (across.extent(self.size[1]) - 1).saturating_sub(across.padding) / across.stride;
        (before, before + ((self.output[1] + across.padding).saturating_sub(1) / across.stride + 1).max(across.output))
    }

    /// The taps that reach output `at` along an axis, each with the input that it takes, which may be outside.
    fn taps(&self, axis: usize, at: usize) -> impl Iterator<Item = (usize, isize)> {
        let WindowAxis { stride, dilation, padding, .. } = self.window_axes[axis];
        (0..self.size[axis]).filter_map(move |tap| {
            let origin = (at + padding) as isize - (tap * dilation) as isize;
            (origin % stride as isize == 0).then_some((tap, origin / stride as isize))
        })
    }

    /// None if the rows need no padding, as when the windows do not overlap.
    fn padded_bytes(&self, images: usize) -> usize {
        let is_padded = self.padded_row().1 > self.window_axes[1].output;
        product(&[is_padded.into(), images, self.window_axes[0].output, self.padded_row().1, self.channels, 4])
    }

    fn thread_sizes(&self) -> [usize; 3] {
        let table = product(&[self.output[1] + ROW_SLACK, 4]);
        [product(&[self.size[0], self.size[1], 8]), table, table]
    }

    pub fn scratch(&self, images: usize) -> usize {
        scratch::total(&[self.padded_bytes(images), pool::scratch_for_threads(scratch::total(&self.thread_sizes()))])
    }
}

pub struct TransposeConv<'a> {
    pub layout: Layout,
    pub images: usize,
    pub data: &'a [u8],
    /// With a run for each tap.
    pub panels: Panels,
    pub weights: &'a [u8],
    pub sink: Sink<'a>,
}

impl TransposeConv<'_> {
    pub fn run(&self, out: &mut [u8], mut scratch: &mut [u8]) {
        let Layout { window_axes: [down, across], size, output, channels } = self.layout;
        let (before, width) = self.layout.padded_row();
        let padded = scratch::take(&mut scratch, self.layout.padded_bytes(self.images));
        let mut rows = Geometry::matrix(self.images * down.output, channels);
        (rows.input[1], rows.window_axes[1].padding) = (across.output, before);
        let (feed, row_bytes) = (Feed::new(Source::Floats), width * channels * 4);
        pool::for_rows(padded, row_bytes, row_bytes / 8, &|top, to| {
            rows.fill_window(&feed, feed.range(&[]), self.data, top, width, to)
        });

        let padded = if padded.is_empty() { self.data } else { padded };

        let out = MatrixMut::new(out, 4 * self.panels.columns.len);
        let taps = size[0].div_ceil(down.stride) * size[1].div_ceil(across.stride);
        let tasks = pool::tasks_for(product(&[out.rows(), self.panels.columns.len.max(8), taps, channels]) / 8);
        let cell_rows = (out.rows() / output[1]).div_ceil(tasks) * output[1];
        let per_thread = scratch::total(&self.layout.thread_sizes());
        pool::for_cells(Grid::new(out, cell_rows, usize::MAX), scratch, per_thread, &|pixel, _, mut cell, scratch| {
            for start in (0..cell.rows()).step_by(output[1]) {
                self.run_row(padded, pixel + start, &mut cell.part(start..start + output[1], 0..cell.width()), scratch);
            }
        });
    }

    fn run_row(&self, padded: &[u8], first_pixel: usize, out: &mut MatrixMut, mut scratch: &mut [u8]) {
        let Layout { window_axes: [down, across], size, output, channels } = self.layout;
        let [runs, data_rows, out_rows] = scratch::cut(&mut scratch, self.layout.thread_sizes());
        let runs: &mut [[u32; 2]] = cast_slice_mut(runs);
        let (before, width) = self.layout.padded_row();
        let (image, row) = (first_pixel / output[1] / output[0], first_pixel / output[1] % output[0]);
        let tap_bytes = channels * Arithmetic::Float.step_bytes();
        for phase in 0..across.stride.min(output[1]) {
            let mut count = 0;
            for (tap_row, y) in self.layout.taps(0, row).filter(|&(_, y)| (y as usize) < down.output && channels > 0) {
                for (tap_column, x) in self.layout.taps(1, phase) {
                    let pixel = (image * down.output + y as usize) * width + before.wrapping_add_signed(x);
                    runs[count] =
                        [(pixel * channels * 4) as u32, ((tap_row * size[1] + tap_column) * tap_bytes) as u32];
                    count += 1;
                }
            }
            let pixels = (output[1] - phase).div_ceil(across.stride);
            let mut data_rows = Offsets::new(cast_slice_mut(data_rows), 4 * channels);
            let mut out_rows = Offsets::new(cast_slice_mut(out_rows), out.stride());
            data_rows.push(0, 1, pixels);
            out_rows.push(phase, across.stride, pixels);
            Gemm {
                arithmetic: Arithmetic::Float,
                data: padded,
                data_rows: &data_rows,
                runs: &runs[..count],
                steps: channels,
                weights: self.weights,
                panel_bytes: self.panels.panel_bytes(),
                zero_point: 0,
                narrow: self.panels.narrow,
                upcoming: &[],
                out_rows: &out_rows,
                residual: self.sink.residual.map(|residual| &residual[first_pixel * out.stride()..]),
                terms: None,
                row_scales: None,
                finish: &self.sink.finish,
                first_column: 0,
            }
            .run(out, &mut []);
        }
        self.sink.stages.apply(first_pixel, 0, out);
    }
}

//! Convolution as indirect GEMM. A matrix product is the case of one tap on an image one pixel wide.
//!
//! A task takes a run of output pixels. If the data needs padding or converting, the input rows under a chunk of them
//! are first written to a window in scratch, which stays in cache.

use super::feed::{Feed, Range, Source};
use super::pack::{Panels, panel_bytes, run_bytes};
use super::scratch::{self, product};
use super::window::WindowAxis;
use crate::memory::{Grid, MatrixMut};
use crate::pool;
use crate::ukernel::{Finish, Gemm, Offsets, PANEL, ROW_SLACK};
use bytemuck::cast_slice_mut;

/// Rows in one call of the tiles. Like every cut of the rows, it is a multiple of both tile heights.
const BLOCK_ROWS: usize = 96;
pub const ROW_MULTIPLE: usize = 12;
const WINDOW_BYTES: usize = 96 << 10;

/// Where sums go: the tile's own finish, and then whatever else is fused, while the block is in cache.
#[derive(Clone, Copy)]
pub struct Sink<'a> {
    pub finish: Finish<'a>,
    /// Floats to add, laid out like the whole output.
    pub residual: Option<&'a [u8]>,
    /// What a row's term is multiplied by in each column: the columns' sums for dynamic data, otherwise the negated
    /// zero point of the weights.
    pub column_terms: Option<&'a [i32]>,
    pub stages: &'a dyn Stages,
}

pub trait Stages: Sync {
    /// Works in place on a block of the output that starts at `pixel` and `channel`.
    fn apply(&self, pixel: usize, channel: usize, block: &mut MatrixMut);

    /// Without any, it does not matter where a block lies.
    fn have_operands(&self) -> bool;
}

#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub input: [usize; 2],
    pub channels: usize,
    pub groups: usize,
    pub size: [usize; 2],
    pub window_axes: [WindowAxis; 2],
}

impl Geometry {
    /// The left side of a matrix product.
    pub fn matrix(rows: usize, channels: usize) -> Self {
        let window_axis = |output| WindowAxis { stride: 1, dilation: 1, padding: 0, output };
        Geometry {
            input: [rows, 1],
            channels,
            groups: 1,
            size: [1, 1],
            window_axes: [window_axis(rows), window_axis(1)],
        }
    }

    /// Whether each output pixel is made from the input pixel of the same index.
    pub fn is_pointwise(&self) -> bool {
        let keeps = |axis: usize| {
            let WindowAxis { stride, padding, output, .. } = self.window_axes[axis];
            self.size[axis] == 1 && stride == 1 && padding == 0 && output == self.input[axis]
        };
        keeps(0) && keeps(1)
    }

    pub fn pixels(&self) -> usize {
        self.window_axes[0].output * self.window_axes[1].output
    }

    /// How many neighbouring taps are contiguous in the data.
    pub fn run_taps(&self) -> usize {
        if self.groups == 1 && self.window_axes[1].dilation == 1 { self.size[1] } else { 1 }
    }

    fn run_len(&self) -> usize {
        self.run_taps() * (self.channels / self.groups)
    }

    fn run_count(&self) -> usize {
        if self.channels == 0 { 0 } else { self.size[0] * (self.size[1] / self.run_taps()) }
    }

    pub fn is_padded(&self) -> bool {
        (0..2).any(|axis| {
            self.window_axes[axis].padding > 0 || self.window_axes[axis].reach(self.size[axis]) > self.input[axis]
        })
    }

    fn is_direct(&self, feed: &Feed) -> bool {
        feed.is_direct() && !self.is_padded() && self.run_len().is_multiple_of(feed.arithmetic.values_per_step())
    }

    /// The pixels in a row of the window.
    fn window_width(&self) -> usize {
        self.window_axes[1].reach(self.size[1])
    }

    fn chunk_pixels(&self, feed: &Feed) -> usize {
        let row_bytes = product(&[self.window_axes[0].stride, self.window_width(), self.channels, feed.width()]);
        match self.window_axes[1].output {
            1 => BLOCK_ROWS,
            width => {
                (WINDOW_BYTES / row_bytes.max(width).max(1) * width).max(BLOCK_ROWS).next_multiple_of(ROW_MULTIPLE)
            }
        }
    }

    /// The window, its rows' ranges, the runs, four tables with an entry for each row of a block, and the tiles' own.
    fn scratch_sizes(&self, feed: &Feed) -> [usize; 8] {
        let [down, across] = self.window_axes;
        let output = (self.chunk_pixels(feed).div_ceil(across.output.max(1)) + 1).min(down.output);
        let rows = WindowAxis { output, ..down }.reach(self.size[0]);
        let window = product(&[rows, self.window_width(), self.channels, feed.width()]).saturating_add(4);
        let table = 4 * (BLOCK_ROWS + ROW_SLACK);
        let runs = self.run_count().saturating_mul(8);
        let spare = feed.arithmetic.spare_bytes(panel_bytes(feed.arithmetic, self.run_count(), self.run_len()));
        [if self.is_direct(feed) { 0 } else { window }, 8 * BLOCK_ROWS, runs, table, table, table, table, spare]
    }

    pub fn scratch_per_thread(&self, feed: &Feed) -> usize {
        scratch::total(&self.scratch_sizes(feed))
    }

    /// Writes padded, converted input rows, from row `top` of the padded image on.
    pub fn fill_window(&self, feed: &Feed, range: Range, image: &[u8], top: usize, width: usize, window: &mut [u8]) {
        let (from_pixel, to_pixel) = (self.channels * feed.source.width(), self.channels * feed.width());
        let left = self.window_axes[1].padding.min(width);
        let used = self.input[1].min(width - left);
        if used == self.input[1] && used == width && !self.is_padded() {
            return feed.convert(
                range,
                &image[top * width * from_pixel..][..window.len() / to_pixel * from_pixel],
                window,
            );
        }
        for (row, to) in (top..).zip(window.chunks_exact_mut(width * to_pixel)) {
            match row.checked_sub(self.window_axes[0].padding).filter(|&row| row < self.input[0]) {
                None => feed.pad(range, to),
                Some(row) => {
                    let (before, rest) = to.split_at_mut(left * to_pixel);
                    let (inside, after) = rest.split_at_mut(used * to_pixel);
                    feed.pad(range, before);
                    feed.convert(range, &image[row * self.input[1] * from_pixel..][..used * from_pixel], inside);
                    feed.pad(range, after);
                }
            }
        }
    }
}

#[derive(Clone, Copy)]
pub struct Convolution<'a> {
    pub geometry: Geometry,
    pub feed: Feed,
    pub data: &'a [u8],
    /// A matrix for each group, or for each batch of a matrix product.
    pub panels: Panels,
    pub weights: &'a [u8],
    /// For an image of the output, the image of the data and the first matrix of the weights.
    pub operands: &'a (dyn Fn(usize) -> [usize; 2] + Sync),
    pub sink: Sink<'a>,
}

impl Convolution<'_> {
    /// Cuts the output into tasks: by rows, which share the weights, unless the weights are the larger part.
    fn grid<'o>(&self, out: MatrixMut<'o>) -> Grid<'o> {
        let (Geometry { groups, channels, size, .. }, width) = (self.geometry, self.sink.finish.store.width());
        let (rows, columns, threads) = (out.rows(), out.width() / width, pool::threads());
        let tasks = pool::tasks_for(product(&[rows.max(4), columns, channels / groups * size[0] * size[1] + 8]) / 8);
        // Tasks that share rows would each convert them.
        let converts = !self.feed.is_direct();
        if groups == 1 && columns >= 2 * rows && !(converts && rows >= 4 * ROW_MULTIPLE * threads) {
            let tasks = if converts { tasks.min(columns.div_ceil(256).next_multiple_of(threads)) } else { tasks };
            let unit = if rows <= 2 { 4 * PANEL } else { 2 * PANEL };
            return Grid::new(out, rows, columns.div_ceil(tasks).next_multiple_of(unit) * width);
        }
        let tasks = tasks.min(rows.div_ceil(3 * ROW_MULTIPLE).next_multiple_of(threads));
        Grid::new(out, rows.div_ceil(tasks).next_multiple_of(2), usize::MAX)
    }

    pub fn run(&self, out: &mut [u8], scratch: &mut [u8]) {
        let width = self.sink.finish.store.width();
        let grid = self.grid(MatrixMut::new(out, self.geometry.groups * self.panels.columns.len * width));
        let per_thread = self.geometry.scratch_per_thread(&self.feed);
        pool::for_cells(grid, scratch, per_thread, &|pixel, byte, mut cell, scratch| {
            self.run_part(pixel, pixel, byte / width, &mut cell, scratch)
        });
    }

    /// Computes `out`, which starts at `first_pixel` and `first_column`. The sink knows that pixel as `sink_pixel`.
    pub fn run_part(
        &self,
        first_pixel: usize,
        sink_pixel: usize,
        first_column: usize,
        out: &mut MatrixMut,
        mut scratch: &mut [u8],
    ) {
        let Convolution { geometry, feed, .. } = self;
        let [window, ranges, runs, data_rows, out_rows, terms, scales, spare] =
            scratch::cut(&mut scratch, geometry.scratch_sizes(feed));
        let direct = geometry.is_direct(feed);
        let width = if direct { geometry.input[1] } else { geometry.window_width() };
        let pixel_bytes = geometry.channels * feed.width();
        let mut task = Task {
            convolution: self,
            width,
            runs: self.fill_runs(width, cast_slice_mut(runs)),
            data_rows: Offsets::new(cast_slice_mut(data_rows), pixel_bytes),
            out_rows: Offsets::new(cast_slice_mut(out_rows), out.stride()),
            terms: cast_slice_mut(terms),
            scales: cast_slice_mut(scales),
            ranges: cast_slice_mut(ranges),
            spare,
            first_column,
        };
        let ([down, across], pixels) = (geometry.window_axes, geometry.pixels());
        let image_bytes = geometry.input[0] * geometry.input[1] * geometry.channels * feed.source.width();
        let per_pixel = matches!(feed.source, Source::Dynamic { per_pixel: true, .. });
        let mut done = 0;
        while done < out.rows() {
            let [image, matrix] = (self.operands)((first_pixel + done) / pixels);
            let image = &self.data[image * image_bytes..][..image_bytes];
            let range = feed.range(if per_pixel { &image[..0] } else { image });
            let mut pixel = (first_pixel + done) % pixels;
            let end = pixels.min(pixel + out.rows() - done);
            while pixel < end {
                let chunk_end = pixel + share(end - pixel, geometry.chunk_pixels(feed));
                let (first_row, last_row) = (pixel / across.output, (chunk_end - 1) / across.output);
                let (top, rows) = (
                    first_row * down.stride,
                    WindowAxis { output: last_row - first_row + 1, ..down }.reach(geometry.size[0]),
                );
                let data = if direct {
                    &image[top * width * pixel_bytes..]
                } else {
                    let filled = &mut window[..rows * width * pixel_bytes];
                    if per_pixel {
                        task.quantize_rows(&image[4 * top * geometry.channels..], rows, filled);
                    } else if pixel_bytes > 0 {
                        geometry.fill_window(feed, range, image, top, width, filled);
                    }
                    &*window
                };
                while pixel < chunk_end {
                    let rows = share(chunk_end - pixel, BLOCK_ROWS);
                    task.locate_rows(pixel - first_row * across.output, rows);
                    let mut block = out.part(done..done + rows, 0..out.width());
                    task.multiply(data, range, matrix, sink_pixel + done, &mut block);
                    self.sink.stages.apply(sink_pixel + done, first_column, &mut block);
                    (pixel, done) = (pixel + rows, done + rows);
                }
            }
        }
    }

    fn fill_runs<'t>(&self, width: usize, runs: &'t mut [[u32; 2]]) -> &'t [[u32; 2]] {
        let Convolution { geometry, feed, .. } = self;
        let ([down, across], per_row) = (geometry.window_axes, geometry.size[1] / geometry.run_taps());
        let run_bytes = run_bytes(feed.arithmetic, geometry.run_len());
        for (index, run) in runs.iter_mut().enumerate() {
            let pixel = index / per_row * down.dilation * width + index % per_row * across.dilation;
            *run = [(pixel * geometry.channels * feed.width()) as u32, (index * run_bytes) as u32];
        }
        runs
    }
}

/// The first of the fewest, nearly equal parts of `len` rows that are each at most `most`, a multiple of `ROW_MULTIPLE`.
pub fn share(len: usize, most: usize) -> usize {
    len.div_ceil(len.div_ceil(most)).next_multiple_of(ROW_MULTIPLE).min(len)
}

/// One thread's tables.
struct Task<'a> {
    convolution: &'a Convolution<'a>,
    /// The pixels in a row of what the tiles read.
    width: usize,
    runs: &'a [[u32; 2]],
    data_rows: Offsets<'a>,
    out_rows: Offsets<'a>,
    terms: &'a mut [i32],
    scales: &'a mut [f32],
    /// The scale's bits and the zero point of each row that has its own.
    ranges: &'a mut [[u32; 2]],
    spare: &'a mut [u8],
    first_column: usize,
}

impl Task<'_> {
    fn quantize_rows(&mut self, from: &[u8], rows: usize, window: &mut [u8]) {
        let Convolution { geometry: Geometry { channels, .. }, feed, .. } = *self.convolution;
        for (row, kept) in self.ranges[..rows].iter_mut().enumerate() {
            let from = &from[4 * row * channels..][..4 * channels];
            let range = feed.range(from);
            feed.convert(range, from, &mut window[row * channels * feed.width()..][..channels * feed.width()]);
            *kept = [range.scale.to_bits(), range.zero_point.into()];
        }
    }

    /// Fills the tables for `rows` output pixels from `pixel`, which counts from the window's first row.
    fn locate_rows(&mut self, mut pixel: usize, rows: usize) {
        let [down, across] = self.convolution.geometry.window_axes;
        let row_step = down.stride.wrapping_mul(self.width);
        let is_repeat = self.out_rows.rows() == rows;
        if !is_repeat {
            self.out_rows.clear();
            self.out_rows.push(0, 1, rows);
        }
        if across.output == 1 {
            // A chunk is then one block, so the table depends on its length alone.
            if !is_repeat {
                self.data_rows.clear();
                self.data_rows.push(0, row_step, rows);
            }
            return;
        }
        self.data_rows.clear();
        while let left @ 1.. = rows - self.data_rows.rows() {
            let (row, column) = (pixel / across.output, pixel % across.output);
            let count = left.min(across.output - column);
            self.data_rows.push(row * row_step + column * across.stride, across.stride, count);
            pixel += count;
        }
    }

    fn multiply(&mut self, data: &[u8], range: Range, matrix: usize, sink_pixel: usize, out: &mut MatrixMut) {
        let Convolution { geometry, feed, panels, weights, sink, .. } = self.convolution;
        let (group_bytes, group_width) =
            (geometry.channels / geometry.groups * feed.width(), out.width() / geometry.groups);
        let is_dynamic = matches!(feed.source, Source::Dynamic { .. });
        for group in 0..geometry.groups {
            let data = &data[group * group_bytes..];
            if sink.column_terms.is_some() {
                self.fill_row_terms(data, range);
            }
            let first_panel =
                (matrix + group) * panels.batch_bytes() + self.first_column / PANEL * panels.panel_bytes();
            let residual_start = sink_pixel * out.stride() + 4 * self.first_column + group * group_width;
            // Integer matrices each have their own entries in the finish, which hold their columns' sums.
            let own_columns = if feed.source == Source::Floats { 0 } else { matrix };
            Gemm {
                arithmetic: feed.arithmetic,
                data,
                data_rows: &self.data_rows,
                runs: self.runs,
                steps: geometry.run_len().div_ceil(feed.arithmetic.values_per_step()),
                weights: &weights[first_panel..],
                panel_bytes: panels.panel_bytes(),
                zero_point: panels.element.packed_zero_point(),
                narrow: panels.narrow,
                upcoming: &[],
                out_rows: &self.out_rows,
                residual: sink.residual.map(|residual| &residual[residual_start..]),
                terms: sink.column_terms.map(|columns| [&*self.terms, columns]),
                row_scales: is_dynamic.then_some(self.scales),
                finish: &sink.finish,
                first_column: (own_columns + group) * panels.columns.len + self.first_column,
            }
            .run(&mut out.part(0..out.rows(), group * group_width..(group + 1) * group_width), self.spare);
        }
    }

    /// For dynamic data, each row's scale and negated zero point. Otherwise the sum of each row.
    fn fill_row_terms(&mut self, data: &[u8], range: Range) {
        let Convolution { geometry, feed, .. } = self.convolution;
        let (rows, run_bytes) = (self.data_rows.rows(), geometry.run_len() * feed.width());
        for (row, &start) in self.data_rows.get().iter().enumerate() {
            if let Source::Dynamic { per_pixel, .. } = feed.source {
                let [scale, zero_point] = self.ranges[row];
                let own = if per_pixel {
                    Range { scale: f32::from_bits(scale), zero_point: zero_point as u8 }
                } else {
                    range
                };
                (self.terms[row], self.scales[row]) = (-feed.zero(own), own.scale);
            } else {
                let sums = self.runs.iter().map(|run| feed.sum(&data[(start + run[0]) as usize..][..run_bytes]));
                self.terms[row] = sums.fold(0, i32::wrapping_add);
            }
        }
        let (term, scale) = (self.terms[rows - 1], self.scales[rows - 1]);
        self.terms[rows..][..ROW_SLACK].fill(term);
        self.scales[rows..][..ROW_SLACK].fill(scale);
    }
}

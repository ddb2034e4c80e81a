//! Depthwise convolution, alone or between two pointwise ones.
//!
//! A task takes strips of rows. For each sixteen channels it writes the input under the strip to a padded plane of
//! floats, by copying or by the expanding convolution itself, and runs the tiles on that. An expanded image thus never
//! exists in full. Floats hold the sums of 8-bit products exactly for windows of up to 256 taps.

use super::conv::{Convolution, Geometry, Sink};
use super::copy::fill_bytes;
use super::feed::{Feed, Source, bytes_to_steps};
use super::pack::panel_bytes;
use super::scratch::{self, product};
use super::window::WindowAxis;
use crate::memory::{Grid, MatrixMut};
use crate::pool;
use crate::simd::{F32x4, I16x8, U8x16};
use crate::ukernel::{self, Gemm, Offsets, PANEL, PLANE_CHANNELS, ROW_SLACK, Window};
use bytemuck::{cast_slice, cast_slice_mut};
use std::ops::Range;

type Pixel = [f32; PLANE_CHANNELS];

/// What a strip's plane, input and output may take together, to stay in the second-level cache.
const STRIP_BYTES: usize = 288 << 10;

/// The shapes of the work.
#[derive(Clone, Copy)]
pub struct Layout {
    /// Its `channels` are those of the depthwise convolution's output.
    pub geometry: Geometry,
    pub source: Source,
    /// The channels of the data: fewer than the geometry's with a multiplier or an expansion.
    pub data_channels: usize,
    pub expands: bool,
    pub projects: bool,
}

impl Layout {
    fn plane_width(&self) -> usize {
        self.geometry.window_axes[1].reach(self.geometry.size[1])
    }

    fn plane_rows(&self, output: usize) -> usize {
        WindowAxis { output, ..self.geometry.window_axes[0] }.reach(self.geometry.size[0])
    }

    /// Rows under two strips are prepared twice, so a strip is several times as tall as that overlap.
    fn least_strip_rows(&self) -> usize {
        let Geometry { window_axes: [down, across], size, .. } = self.geometry;
        let overlap = down.extent(size[0]).saturating_sub(down.stride).div_ceil(down.stride);
        overlap.saturating_mul(if self.expands { 7 } else { 3 }).max(48 / across.output.max(1)).max(1)
    }

    fn strip_rows(&self) -> usize {
        let Geometry { window_axes: [down, across], channels, .. } = self.geometry;
        let width = self.source.width();
        let input = product(&[down.stride, self.plane_width(), size_of::<Pixel>() + self.data_channels * width]);
        let row_bytes = input.saturating_add(product(&[across.output, channels, width]));
        (STRIP_BYTES / row_bytes.max(1)).max(self.least_strip_rows()).clamp(1, down.output.max(1))
    }

    /// The plane and the runs; the expansion's data, tables, row terms and scratch; the projection's data and scratch.
    fn scratch_sizes(&self) -> [usize; 9] {
        let Geometry { input, window_axes: [_, across], channels, size, .. } = self.geometry;
        let (rows, feed) = (self.strip_rows(), Feed::new(self.source));
        let overrun = product(&[3, across.stride]);
        let plane = product(&[self.plane_rows(rows), self.plane_width()]).saturating_add(overrun);
        let expanded = if self.expands { self.plane_rows(rows).min(input[0]) * input[1] } else { 0 };
        let (table, projected) = (product(&[expanded + ROW_SLACK, 4]), usize::from(self.projects));
        [
            product(&[plane, size_of::<Pixel>()]),
            product(&[size[0], size[1], 8]),
            if self.source == Source::Floats {
                0
            } else {
                product(&[expanded, self.data_channels, 2]).saturating_add(4)
            },
            table,
            table,
            table,
            feed.arithmetic.spare_bytes(panel_bytes(feed.arithmetic, usize::from(self.expands), self.data_channels)),
            product(&[projected, rows, across.output, channels, self.source.width()]),
            projected * Geometry::matrix(rows * across.output, channels).scratch_per_thread(&feed),
        ]
    }

    pub fn scratch_per_thread(&self) -> usize {
        scratch::total(&self.scratch_sizes())
    }
}

pub struct Depthwise<'a> {
    pub layout: Layout,
    pub data: &'a [u8],
    pub weights: &'a [f32],
    pub sink: Sink<'a>,
    /// Pointwise convolutions; their own geometry and data are not used. The first one's stages also see the padding,
    /// and must keep it zero.
    pub expand: Option<Convolution<'a>>,
    pub project: Option<Convolution<'a>>,
}

impl Depthwise<'_> {
    pub fn run(&self, out: &mut [u8], scratch: &mut [u8]) {
        let Layout { geometry, data_channels, expands, projects, source } = self.layout;
        let (width, channels, element) = (geometry.window_axes[1].output, geometry.channels, source.width());
        let out = MatrixMut::new(out, self.project.map_or(channels, |project| project.panels.columns.len) * element);
        let pointwise = if expands { data_channels } else { 0 } + if projects { out.width() / element } else { 0 };
        let tasks =
            pool::tasks_for(product(&[out.rows(), channels, geometry.size[0] * geometry.size[1] + pointwise + 8]) / 8);
        let rows = out.rows() / width;
        // Channels are cut without any work being done twice, but rows keep a thread on the data that it wrote.
        let grid = if !projects && rows <= 16 && channels >= 2 * PLANE_CHANNELS * pool::threads() {
            Grid::new(out, usize::MAX, channels.div_ceil(tasks).next_multiple_of(PLANE_CHANNELS) * element)
        } else {
            let strips = rows.div_ceil(self.layout.least_strip_rows()).next_multiple_of(pool::threads());
            Grid::new(out, rows.div_ceil(tasks.min(strips)) * width, usize::MAX)
        };
        pool::for_cells(grid, scratch, self.layout.scratch_per_thread(), &|pixel, byte, mut cell, scratch| {
            let (height, mut done) = (geometry.window_axes[0].output, 0);
            while let left @ 1.. = cell.rows() / width - done {
                let row = pixel / width + done;
                let left = left.min(height - row % height);
                let rows = left.div_ceil(left.div_ceil(self.layout.strip_rows()));
                let mut strip = cell.part(done * width..(done + rows) * width, 0..cell.width());
                self.run_strip(row, byte / element, &mut strip, scratch);
                done += rows;
            }
        });
    }

    /// `first_row` counts through all images, and the strip lies in one.
    fn run_strip(&self, first_row: usize, first_channel: usize, out: &mut MatrixMut, mut scratch: &mut [u8]) {
        let [plane, runs, converted, data_rows, plane_rows, terms, spare, filtered, project_scratch] =
            scratch::cut(&mut scratch, self.layout.scratch_sizes());
        let Layout { geometry, source, .. } = self.layout;
        let ([down, across], element) = (geometry.window_axes, source.width());
        let (first_pixel, pixels) = (first_row * across.output, out.rows());
        let strip = Strip::new(&self.layout, self.data, first_row, pixels / across.output);
        let plane = &mut cast_slice_mut::<u8, Pixel>(plane)[..strip.rows * strip.width + 3 * across.stride];
        strip.zero_padding(plane);
        let tap_steps = [down.dilation.wrapping_mul(strip.width), across.dilation];
        let window = Window::new(geometry.size, tap_steps, across.stride, cast_slice_mut(runs));
        let expansion = self.expand.as_ref().map(|expand| {
            Expansion::new(
                expand,
                &strip,
                converted,
                cast_slice_mut(data_rows),
                cast_slice_mut(plane_rows),
                cast_slice_mut(terms),
            )
        });

        let filtered = &mut filtered[..if self.layout.projects { pixels * geometry.channels * element } else { 0 }];
        let mut target = match self.project {
            Some(_) => MatrixMut::new(filtered, geometry.channels * element),
            None => out.part(0..pixels, 0..out.width()),
        };
        let taps = geometry.size[0] * geometry.size[1];
        for start in (0..target.width() / element).step_by(PLANE_CHANNELS) {
            let end = (start + PLANE_CHANNELS).min(target.width() / element);
            let channels = first_channel + start..first_channel + end;
            match &expansion {
                Some(expansion) => expansion.fill(channels.clone(), plane, spare),
                None => strip.fill(&self.layout, channels.clone(), plane),
            }
            ukernel::Depthwise {
                plane: cast_slice(plane),
                row_step: down.stride.wrapping_mul(strip.width),
                window: &window,
                weights: &self.weights[channels.start * taps..],
                width: across.output,
                finish: &self.sink.finish,
                first_channel: channels.start,
            }
            .run(&mut target.part(0..pixels, start * element..end * element));
        }
        self.sink.stages.apply(first_pixel, first_channel, &mut target);
        if let Some(project) = self.project {
            let geometry = Geometry::matrix(pixels, geometry.channels);
            Convolution { geometry, data: filtered, ..project }.run_part(0, first_pixel, 0, out, project_scratch);
        }
    }
}

/// Where the input under a strip lies in the data and in the plane.
struct Strip<'a> {
    /// The rows of the input that the plane holds, whole.
    data: &'a [u8],
    data_width: usize,
    /// The plane's size, and the part of it that is not padding.
    rows: usize,
    width: usize,
    inner_rows: Range<usize>,
    inner_columns: Range<usize>,
}

impl<'a> Strip<'a> {
    fn new(layout: &Layout, data: &'a [u8], first_row: usize, output_rows: usize) -> Self {
        let Geometry { input, window_axes: [down, across], .. } = layout.geometry;
        let (rows, width, top) =
            (layout.plane_rows(output_rows), layout.plane_width(), first_row % down.output * down.stride);
        let inner = |start: usize, end: usize, len: usize| start.min(len)..end.min(len);
        let inner_rows = inner(down.padding.saturating_sub(top), (down.padding + input[0]).saturating_sub(top), rows);
        let first = first_row / down.output * input[0] + top.saturating_sub(down.padding).min(input[0]);
        let row_bytes = input[1] * layout.data_channels * layout.source.width();
        let data = &data[first * row_bytes..][..inner_rows.len() * row_bytes];
        Strip {
            data,
            data_width: input[1],
            rows,
            width,
            inner_rows,
            inner_columns: inner(across.padding, across.padding + input[1], width),
        }
    }

    /// The first pixel of each row of the plane's inner part.
    fn inner_starts(&self) -> impl Iterator<Item = usize> {
        self.inner_rows.clone().map(|row| row * self.width + self.inner_columns.start)
    }

    fn zero_padding(&self, plane: &mut [Pixel]) {
        let mut from = 0;
        for start in self.inner_starts() {
            fill_bytes(&[0], cast_slice_mut(&mut plane[from..start]));
            from = start + self.inner_columns.len();
        }
        fill_bytes(&[0], cast_slice_mut(&mut plane[from..]));
    }

    fn fill(&self, layout: &Layout, channels: Range<usize>, plane: &mut [Pixel]) {
        let (pixel_len, multiplier) = (layout.data_channels, layout.geometry.channels / layout.data_channels);
        for (row, start) in self.inner_starts().enumerate() {
            let to = &mut plane[start..][..self.inner_columns.len()];
            let first = row * self.data_width * pixel_len;
            // Whole vectors are read even when fewer channels are wanted, as long as they are inside the data.
            let readable =
                (self.data.len() / layout.source.width()).saturating_sub(first + channels.start + PLANE_CHANNELS - 1);
            let (fast, slow) =
                to.split_at_mut(if multiplier == 1 { readable.div_ceil(pixel_len).min(to.len()) } else { 0 });
            let slow_first = first + fast.len() * pixel_len;
            match layout.source {
                Source::Bytes { flip, zero_point } => {
                    copy_bytes_as_steps(self.data, first + channels.start, pixel_len, flip, zero_point, fast);
                    let value = |at: usize| f32::from(self.data[at] ^ flip) - f32::from(zero_point);
                    copy_one_by_one(&value, slow_first, pixel_len, &channels, multiplier, slow);
                }
                _ => {
                    let floats: &[f32] = cast_slice(self.data);
                    copy_floats(floats, first + channels.start, pixel_len, channels.len() > 8, fast);
                    copy_one_by_one(&|at| floats[at], slow_first, pixel_len, &channels, multiplier, slow);
                }
            }
        }
    }
}

/// Copies eight channels of each pixel or, if `is_wide`, sixteen.
#[inline(never)]
fn copy_floats(data: &[f32], mut at: usize, step: usize, is_wide: bool, plane: &mut [Pixel]) {
    for to in plane {
        let from: &Pixel = data[at..].first_chunk().unwrap();
        // Loading before storing keeps LLVM from calling `memory.copy` for each pixel.
        let (a, b) = (F32x4::load_at(from, 0), F32x4::load_at(from, 4));
        a.store_at(to, 0);
        b.store_at(to, 4);
        if is_wide {
            let (c, d) = (F32x4::load_at(from, 8), F32x4::load_at(from, 12));
            c.store_at(to, 8);
            d.store_at(to, 12);
        }
        at += step;
    }
}

#[inline(never)]
fn copy_bytes_as_steps(data: &[u8], mut at: usize, step: usize, flip: u8, zero_point: u8, plane: &mut [Pixel]) {
    let (flip, zero_point) = (U8x16::splat(flip), I16x8::splat(zero_point.into()));
    for to in plane {
        let [a, b, c, d] = bytes_to_steps(U8x16::load_at(data, at), flip, zero_point);
        a.store_at(to, 0);
        b.store_at(to, 4);
        c.store_at(to, 8);
        d.store_at(to, 12);
        at += step;
    }
}

fn copy_one_by_one(
    value: &dyn Fn(usize) -> f32,
    first: usize,
    step: usize,
    channels: &Range<usize>,
    multiplier: usize,
    plane: &mut [Pixel],
) {
    for (pixel, to) in plane.iter_mut().enumerate() {
        let (mut source, mut lane) = (channels.start / multiplier, 0);
        while lane < channels.len() {
            let end = ((source + 1) * multiplier - channels.start).min(channels.len());
            to[lane..end].fill(value(first + pixel * step + source));
            (source, lane) = (source + 1, end);
        }
    }
}

/// A pointwise convolution of a strip's input, ready to write any sixteen channels to the plane.
struct Expansion<'a> {
    convolution: &'a Convolution<'a>,
    data: &'a [u8],
    data_rows: Offsets<'a>,
    plane_rows: Offsets<'a>,
    terms: &'a [i32],
}

impl<'a> Expansion<'a> {
    fn new(
        convolution: &'a Convolution<'a>,
        strip: &Strip<'a>,
        converted: &'a mut [u8],
        data_rows: &'a mut [u32],
        plane_rows: &'a mut [u32],
        terms: &'a mut [i32],
    ) -> Self {
        let Convolution { feed, geometry, sink, .. } = convolution;
        let pixel_bytes = geometry.channels * feed.width();
        let mut data = strip.data;
        if feed.source != Source::Floats {
            feed.convert(feed.range(&[]), data, &mut converted[..data.len() * feed.width()]);
            data = converted;
        }
        let (mut data_rows, mut plane_rows) =
            (Offsets::new(data_rows, pixel_bytes), Offsets::new(plane_rows, size_of::<Pixel>()));
        for (row, start) in strip.inner_starts().enumerate() {
            data_rows.push(row * strip.data_width, 1, strip.inner_columns.len());
            plane_rows.push(start, 1, strip.inner_columns.len());
        }
        if let (Some(_), rows @ [.., last]) = (sink.column_terms, data_rows.get()) {
            for (term, &start) in terms.iter_mut().zip(rows.iter().chain([last; ROW_SLACK])) {
                *term = feed.sum(&data[start as usize..][..pixel_bytes]);
            }
        }
        Expansion { convolution, data, data_rows, plane_rows, terms }
    }

    fn fill(&self, channels: Range<usize>, plane: &mut [Pixel], spare: &mut [u8]) {
        let Convolution { feed, geometry, panels, weights, sink, .. } = self.convolution;
        let mut plane = MatrixMut::new(plane, 1);
        Gemm {
            arithmetic: feed.arithmetic,
            data: self.data,
            data_rows: &self.data_rows,
            runs: &[[0, 0]],
            steps: geometry.channels.div_ceil(feed.arithmetic.values_per_step()),
            weights: &weights[channels.start / PANEL * panels.panel_bytes()..],
            panel_bytes: panels.panel_bytes(),
            zero_point: panels.element.packed_zero_point(),
            narrow: panels.narrow,
            upcoming: &[],
            out_rows: &self.plane_rows,
            residual: None,
            terms: sink.column_terms.map(|columns| [self.terms, columns]),
            row_scales: None,
            finish: &sink.finish,
            first_column: channels.start,
        }
        .run(&mut plane.part(0..plane.rows(), 0..4 * channels.len().next_multiple_of(PANEL)), spare);
        let width = if sink.stages.have_operands() { 4 * channels.len() } else { plane.width() };
        sink.stages.apply(0, channels.start, &mut plane.part(0..plane.rows(), 0..width));
    }
}

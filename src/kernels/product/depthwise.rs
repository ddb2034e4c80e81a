//! Depthwise convolution, alone or between two pointwise ones.
//!
//! A task takes strips of rows. For each sixteen channels it writes the input under the strip to a padded plane of
//! floats, by copying or by the expanding convolution itself, and runs the tiles on that. An expanded image thus never
//! exists in full. Floats hold the sums of 8-bit products exactly for windows of up to 256 taps.

use super::Operands;
use super::conv::Convolution;
use super::conversion::{Conversion, DataKind};
use super::expansion::Expansion;
use super::geometry::Geometry;
use super::panels::Panels;
use super::strip::{Pixel, Strip};
use crate::error::Result;
use crate::kernels::scratch::{self, size};
use crate::memory::{Grid, MatrixMut};
use crate::pool;
use crate::ukernel::{self, PLANE_CHANNELS, Window};
use bytemuck::{cast_slice, cast_slice_mut};

/// What a strip's plane, input and output may take together, to stay in the second-level cache.
const STRIP_BYTES: usize = 288 << 10;
/// Rows under two strips are written twice, so a strip is this many times as tall as that overlap. An expansion costs
/// more than a copy.
const OVERLAPS_WITH_COPY: usize = 3;
const OVERLAPS_WITH_EXPANSION: usize = 7;
/// With fewer outputs, setting up a strip takes longer than its tiles do.
const MIN_STRIP_PIXELS: usize = 48;
/// An image with no more rows has too few strips for the threads, which share its channels instead.
const FEW_ROWS: usize = 16;

scratch::parts! {
    /// One thread's.
    struct Scratch {
        plane,
        expansion,
        /// The depthwise convolution's output, if a projection follows.
        filtered,
        projection,
    }
}

pub struct Depthwise {
    /// Its `channels` are those of the depthwise convolution's output.
    geometry: Geometry,
    kind: DataKind,
    /// Fewer than the geometry's with a multiplier or an expansion.
    data_channels: usize,
    window: Window,
    expansion: Option<Expansion>,
    projection: Option<Convolution>,
    least_strip_rows: usize,
    strip_rows: usize,
    scratch: Scratch<usize>,
}

/// Something for each of the convolutions.
#[derive(Clone, Copy)]
pub struct Parts<T> {
    pub expansion: Option<T>,
    pub depthwise: T,
    pub projection: Option<T>,
}

/// A plane's pixels, with those that a row's last tile of four may read beyond it.
fn plane_pixels(geometry: &Geometry, output_rows: usize) -> usize {
    let overrun = size(&[3, geometry.window_axes[1].stride]);
    size(&[geometry.rows_under(output_rows), geometry.padded_width()]).saturating_add(overrun)
}

impl Depthwise {
    /// `kind` and `data_channels` are those of the first convolution's input.
    pub fn new(
        geometry: Geometry,
        kind: DataKind,
        data_channels: usize,
        expansion: Option<(Conversion, Panels)>,
        projection: Option<(Conversion, Panels)>,
    ) -> Result<Self> {
        let Geometry { input, channels, size: taps, window_axes: [vertical, horizontal], .. } = geometry;
        let overlap = vertical.extent(taps[0]).saturating_sub(vertical.stride).div_ceil(vertical.stride);
        let overlaps = if expansion.is_some() { OVERLAPS_WITH_EXPANSION } else { OVERLAPS_WITH_COPY };
        let least_strip_rows = overlap.saturating_mul(overlaps).max(MIN_STRIP_PIXELS / horizontal.output.max(1)).max(1);
        let input_pixel_bytes = size_of::<Pixel>() + data_channels * kind.width();
        let output_row_bytes = size(&[horizontal.output, channels, kind.width()]);
        let row_bytes =
            size(&[vertical.stride, geometry.padded_width(), input_pixel_bytes]).saturating_add(output_row_bytes);
        let strip_rows = (STRIP_BYTES / row_bytes.max(1)).max(least_strip_rows).clamp(1, vertical.output.max(1));

        let input_pixels = geometry.rows_under(strip_rows).min(input[0]) * input[1];
        let expansion = expansion.map(|(conversion, panels)| Expansion::new(conversion, panels, input_pixels));
        let strip = Geometry::matrix(strip_rows * horizontal.output, channels);
        let projection =
            projection.map(|(conversion, panels)| Convolution::new(strip, conversion, panels)).transpose()?;
        let scratch = Scratch {
            plane: size(&[plane_pixels(&geometry, strip_rows), size_of::<Pixel>()]),
            expansion: expansion.as_ref().map_or(0, Expansion::scratch),
            filtered: if projection.is_some() { size(&[strip_rows, output_row_bytes]) } else { 0 },
            projection: projection.as_ref().map_or(0, Convolution::scratch_per_thread),
        };
        scratch::check(scratch.total())?;
        let tap_strides = [vertical.dilation.wrapping_mul(geometry.padded_width()), horizontal.dilation];
        let window = Window::new(taps, tap_strides, horizontal.stride)?;
        Ok(Depthwise {
            geometry,
            kind,
            data_channels,
            window,
            expansion,
            projection,
            least_strip_rows,
            strip_rows,
            scratch,
        })
    }

    pub fn scratch_per_thread(&self) -> usize {
        self.scratch.total()
    }

    /// An expansion's sweep also sees the padding and the plane's spare channels, and not the pixels' true places.
    pub fn run(&self, data: &[u8], operands: &Parts<Operands>, out: &mut [u8], scratch: &mut [u8]) {
        let Geometry { channels, size: taps, .. } = self.geometry;
        let (height, width) = (self.geometry.output_height(), self.geometry.output_width());
        let element_bytes = self.kind.width();
        let projected = self.projection.as_ref().map(Convolution::columns);
        let out = MatrixMut::new(out, projected.unwrap_or(channels) * element_bytes);
        let depth =
            self.expansion.as_ref().map_or(0, |_| self.data_channels) + taps[0] * taps[1] + projected.unwrap_or(0);
        let tasks = pool::tasks_for(super::work(out.rows(), channels, depth));
        let rows = out.rows() / width;
        // Channels are cut without any work being done twice, but rows keep a thread on the data that it wrote.
        let grid = if projected.is_none() && rows <= FEW_ROWS && channels >= 2 * PLANE_CHANNELS * pool::threads() {
            Grid::new(out, usize::MAX, channels.div_ceil(tasks).next_multiple_of(PLANE_CHANNELS) * element_bytes)
        } else {
            let strips = rows.div_ceil(self.least_strip_rows).next_multiple_of(pool::threads());
            Grid::new(out, rows.div_ceil(tasks.min(strips)) * width, usize::MAX)
        };
        pool::for_cells(grid, scratch, self.scratch.total(), &|pixel, byte, mut cell, scratch| {
            let mut done = 0;
            while let left @ 1.. = cell.rows() / width - done {
                let row = pixel / width + done;
                let left = left.min(height - row % height);
                let rows = left.div_ceil(left.div_ceil(self.strip_rows));
                let mut strip = cell.part(done * width..(done + rows) * width, 0..cell.width());
                self.run_strip(data, operands, [row, byte / element_bytes], &mut strip, scratch);
                done += rows;
            }
        });
    }

    /// `first_row` counts through all images, and the strip lies in one.
    fn run_strip(
        &self,
        data: &[u8],
        operands: &Parts<Operands>,
        [first_row, first_channel]: [usize; 2],
        out: &mut MatrixMut,
        scratch: &mut [u8],
    ) {
        let geometry = &self.geometry;
        let parts = self.scratch.cut(scratch);
        let element_bytes = self.kind.width();
        let width = geometry.output_width();
        let pixels = out.rows();
        let strip = Strip::new(geometry, data, self.kind, self.data_channels, first_row..first_row + pixels / width);
        let plane = &mut cast_slice_mut::<u8, Pixel>(parts.plane)[..plane_pixels(geometry, pixels / width)];
        strip.zero_padding(plane);
        let expansion = self.expansion.as_ref().zip(operands.expansion.as_ref());
        let mut expansion = expansion.map(|(kernel, operands)| kernel.of_strip(&strip, operands, parts.expansion));

        let pixel_bytes = geometry.channels * element_bytes;
        let mut filtered = match self.projection {
            Some(_) => MatrixMut::new(&mut parts.filtered[..pixels * pixel_bytes], pixel_bytes),
            None => out.part(0..pixels, 0..out.width()),
        };
        let weights: &[f32] = cast_slice(operands.depthwise.weights);
        let channel_count = filtered.width() / element_bytes;
        for start in (0..channel_count).step_by(PLANE_CHANNELS) {
            let end = (start + PLANE_CHANNELS).min(channel_count);
            let channels = first_channel + start..first_channel + end;
            match &mut expansion {
                Some(expansion) => expansion.fill(channels.clone(), plane),
                None => strip.fill(channels.clone(), geometry.channels / self.data_channels, plane),
            }
            ukernel::Depthwise {
                plane: cast_slice(plane),
                row_stride: geometry.window_axes[0].stride.wrapping_mul(geometry.padded_width()),
                window: &self.window,
                weights: &weights[channels.start * geometry.size[0] * geometry.size[1]..],
                width,
                epilogue: &operands.depthwise.tile,
                first_channel: channels.start,
            }
            .run(&mut filtered.part(0..pixels, start * element_bytes..end * element_bytes));
        }
        operands.depthwise.sweep(first_row * width, first_channel, &mut filtered);
        if let Some((projection, operands)) = self.projection.as_ref().zip(operands.projection.as_ref()) {
            projection.run_rows(parts.filtered, operands, first_row * width, out, parts.projection);
        }
    }
}

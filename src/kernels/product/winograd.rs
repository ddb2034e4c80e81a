//! Dense 3 by 3 convolution by Winograd's F(2x2, 3x3), which `ukernel/winograd.c` explains.
//!
//! A patch is 2 by 2 outputs and the 4 by 4 inputs under them. A task takes whole rows of patches, a chunk at a time:
//! it makes a padded copy of the input under the chunk, and gives the tiles a block of its patches at a time.

use super::conversion::{Conversion, DataKind};
use super::geometry::Geometry;
use super::panels::Panels;
use super::{Operands, first_part};
use crate::error::Result;
use crate::kernels::scratch::{self, size};
use crate::kernels::window::WindowAxis;
use crate::memory::{Grid, MatrixMut};
use crate::pool;
use crate::ukernel::{self, Arithmetic, Destination, MAX_PATCHES, Offsets, PANEL};

/// With fewer channels on either side, the transforms cost as much as they save.
const MIN_CHANNELS: usize = 8;
/// A smaller image has too few patches to repay transforming the weights. With `MANY_CHANNELS`, the
/// other costs of a call matter less, and four patches do.
const MIN_SIDE: usize = 6;
const MIN_SIDE_WITH_MANY: usize = 4;
const MANY_CHANNELS: usize = 128;

scratch::parts! {
    /// One thread's.
    struct Scratch {
        padded,
        corners,
        out_rows,
        tiles,
    }
}

pub struct Winograd {
    /// The output's height and width are rounded up to whole patches.
    padded_geometry: Geometry,
    height: usize,
    width: usize,
    conversion: Conversion,
    panels: Panels,
    /// The most rows of patches in a chunk.
    chunk_rows: usize,
    scratch: Scratch<usize>,
}

impl Winograd {
    /// Whether the algorithm applies, gives what the direct product does, and is quicker.
    pub fn suits(geometry: &Geometry, conversion: &Conversion, panels: &Panels) -> bool {
        let channels = geometry.channels;
        let has_arithmetic = match (conversion.arithmetic, conversion.kind) {
            (Arithmetic::Float, _) => true,
            // Before it is halved, a sum has up to 36 products of a byte and a weight for each channel.
            (Arithmetic::Pairs, DataKind::Bytes { .. }) => {
                let zero_point = panels.element.packed_zero_point();
                let max_weight = (127 - zero_point).max(zero_point + 128) as usize;
                channels.is_multiple_of(2) && size(&[channels, 36, 255, max_weight]) <= i32::MAX as usize
            }
            // An 8-bit dot product is quicker directly, since transformed values need 16 bits.
            _ => false,
        };
        let fewest_channels = channels.min(panels.columns.len);
        let min_side = if fewest_channels >= MANY_CHANNELS { MIN_SIDE_WITH_MANY } else { MIN_SIDE };
        has_arithmetic
            && geometry.size == [3, 3]
            && geometry.groups == 1
            && geometry.window_axes.iter().all(|axis| axis.stride == 1 && axis.dilation == 1 && axis.output >= min_side)
            && fewest_channels >= MIN_CHANNELS
    }

    pub fn new(geometry: Geometry, conversion: Conversion, panels: Panels) -> Result<Self> {
        let (height, width) = (geometry.output_height(), geometry.output_width());
        let window_axes =
            geometry.window_axes.map(|axis| WindowAxis { output: axis.output.next_multiple_of(2), ..axis });
        let padded_geometry = Geometry { window_axes, ..geometry };
        let chunk_rows = (MAX_PATCHES / width.div_ceil(2)).clamp(1, height.div_ceil(2));
        let patches = MAX_PATCHES.min(chunk_rows * width.div_ceil(2));
        let pixel_bytes = geometry.channels * conversion.width();
        let padded = size(&[padded_geometry.rows_under(2 * chunk_rows), padded_geometry.padded_width(), pixel_bytes]);
        let scratch = Scratch {
            padded: padded.saturating_add(16),
            corners: Offsets::bytes(patches),
            out_rows: Offsets::bytes(4 * patches),
            tiles: ukernel::Winograd::scratch(pixel_bytes, patches),
        };
        scratch::check(scratch.total())?;
        Ok(Winograd { padded_geometry, height, width, conversion, panels, chunk_rows, scratch })
    }

    pub fn scratch_per_thread(&self) -> usize {
        self.scratch.total()
    }

    pub fn run(&self, data: &[u8], operands: &Operands, out: &mut [u8], scratch: &mut [u8]) {
        let Winograd { height, width, .. } = *self;
        let Geometry { input, channels, .. } = self.padded_geometry;
        let image_bytes = input[0] * input[1] * channels * self.conversion.kind.width();
        let columns = self.panels.columns.len;
        let element_bytes = operands.tile.store.width();
        let threads = pool::threads();
        for (index, out) in out.chunks_exact_mut(height * width * columns * element_bytes).enumerate() {
            let image = &data[index * image_bytes..][..image_bytes];
            let out = MatrixMut::new(out, columns * element_bytes);
            // Tasks that share rows each transform the data, and those that share columns each transform the weights.
            let grid = if columns >= 2 * height.div_ceil(2) * width.div_ceil(2) {
                Grid::new(out, usize::MAX, columns.div_ceil(threads).next_multiple_of(2 * PANEL) * element_bytes)
            } else {
                let rows = height.div_ceil(2);
                let tasks = pool::tasks_for(super::work(out.rows(), columns, 4 * channels));
                let tasks = tasks.min(rows.div_ceil(self.chunk_rows).next_multiple_of(threads));
                Grid::new(out, rows.div_ceil(tasks) * 2 * width, usize::MAX)
            };
            pool::for_cells(grid, scratch, self.scratch.total(), &|pixel, byte, mut cell, scratch| {
                let mut done = 0;
                while let left @ 1.. = cell.rows() / width - done {
                    let rows = left.div_ceil(left.div_ceil(2 * self.chunk_rows)).next_multiple_of(2).min(left);
                    let mut chunk = cell.part(done * width..(done + rows) * width, 0..cell.width());
                    let top = pixel / width + done;
                    let first = [(index * height + top) * width, byte / element_bytes];
                    self.run_chunk(image, top, operands, first, &mut chunk, scratch);
                    done += rows;
                }
            });
        }
    }

    /// `out` starts at row `top` of the image's output, and at the pixel and the column `first` of the whole output.
    fn run_chunk(
        &self,
        image: &[u8],
        top: usize,
        operands: &Operands,
        first: [usize; 2],
        out: &mut MatrixMut,
        scratch: &mut [u8],
    ) {
        let Winograd { padded_geometry: ref geometry, ref conversion, width, .. } = *self;
        let parts = self.scratch.cut(scratch);
        let rows = out.rows() / width;
        let padded_width = geometry.padded_width();
        let pixel_bytes = geometry.channels * conversion.width();
        let row_bytes = padded_width * pixel_bytes;
        let filled = &mut parts.padded[..geometry.rows_under(rows.next_multiple_of(2)) * row_bytes];
        geometry.pad_rows(conversion, conversion.quant(&[]), image, top, padded_width, filled);

        let mut corners = Offsets::new(parts.corners, pixel_bytes);
        let mut out_rows = Offsets::new(parts.out_rows, out.stride());
        let row_patches = width.div_ceil(2);
        let mut done = 0;
        while let left @ 1.. = rows.div_ceil(2) * row_patches - done {
            let end = done + first_part(left, MAX_PATCHES);
            corners.clear();
            out_rows.clear();
            while done < end {
                let (y, first_x) = (done / row_patches * 2, done % row_patches * 2);
                let count = (end - done).min(row_patches - first_x / 2);
                corners.push(y * padded_width + first_x, 2, count);
                for x in (first_x..first_x + 2 * count).step_by(2) {
                    let has_below = y + 1 < rows;
                    let has_right = x + 1 < width;
                    let pixel = |exists: bool, offset: usize| y * width + x + if exists { offset } else { 0 };
                    let last = pixel(has_below && has_right, width + 1);
                    out_rows.push_four([last, pixel(has_below, width), pixel(has_right, 1), pixel(true, 0)]);
                }
                done += count;
            }
            ukernel::Winograd {
                image: parts.padded,
                pixel_bytes,
                row_bytes,
                corners: &corners,
                weights: self.panels.weights(operands.weights, 0, first[1]),
                to: Destination::new(&out_rows, &operands.tile, first, out.stride()),
            }
            .run(out, parts.tiles);
        }
        operands.sweep(first[0], first[1], out);
    }
}

//! The shapes of a convolution, and the padded copy of its input.

use super::conversion::{Conversion, DataQuant};
use crate::kernels::window::WindowAxis;

/// Each pair is for the height and then the width.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub input: [usize; 2],
    pub channels: usize,
    pub groups: usize,
    /// The filter's taps.
    pub size: [usize; 2],
    pub window_axes: [WindowAxis; 2],
}

impl Geometry {
    /// The left side of a matrix product: one tap on an image one pixel wide.
    pub fn matrix(rows: usize, channels: usize) -> Self {
        let window_axes = [rows, 1].map(|output| WindowAxis { stride: 1, dilation: 1, padding: 0, output });
        Geometry { input: [rows, 1], channels, groups: 1, size: [1, 1], window_axes }
    }

    /// Whether each output pixel is made from the input pixel of the same index.
    pub fn is_pointwise(&self) -> bool {
        let keeps = |axis: usize| {
            let WindowAxis { stride, padding, output, .. } = self.window_axes[axis];
            self.size[axis] == 1 && stride == 1 && padding == 0 && output == self.input[axis]
        };
        keeps(0) && keeps(1)
    }

    pub fn output_height(&self) -> usize {
        self.window_axes[0].output
    }

    pub fn output_width(&self) -> usize {
        self.window_axes[1].output
    }

    /// Those of one image of the output.
    pub fn pixels(&self) -> usize {
        self.output_height() * self.output_width()
    }

    /// How many neighbouring taps are contiguous in the data.
    pub fn run_taps(&self) -> usize {
        if self.groups == 1 && self.window_axes[1].dilation == 1 { self.size[1] } else { 1 }
    }

    pub(super) fn is_padded(&self) -> bool {
        (0..2).any(|axis| {
            self.window_axes[axis].padding > 0 || self.window_axes[axis].reach(self.size[axis]) > self.input[axis]
        })
    }

    /// The pixels in a row of the padded input.
    pub(super) fn padded_width(&self) -> usize {
        self.window_axes[1].reach(self.size[1])
    }

    /// The rows of the padded input that so many rows of the output read.
    pub(super) fn rows_under(&self, output: usize) -> usize {
        WindowAxis { output, ..self.window_axes[0] }.reach(self.size[0])
    }

    /// Fills `padded` with converted rows of `width` pixels, from row `top` of the padded image on.
    pub(super) fn pad_rows(
        &self,
        conversion: &Conversion,
        quant: DataQuant,
        image: &[u8],
        top: usize,
        width: usize,
        padded: &mut [u8],
    ) {
        let from_pixel = self.channels * conversion.kind.width();
        let to_pixel = self.channels * conversion.width();
        let left = self.window_axes[1].padding.min(width);
        let used = self.input[1].min(width - left);
        if used == self.input[1] && used == width && !self.is_padded() {
            let from = &image[top * width * from_pixel..][..padded.len() / to_pixel * from_pixel];
            return conversion.convert(quant, from, padded);
        }
        for (row, to) in (top..).zip(padded.chunks_exact_mut(width * to_pixel)) {
            match row.checked_sub(self.window_axes[0].padding).filter(|&row| row < self.input[0]) {
                None => conversion.pad(quant, to),
                Some(row) => {
                    let (before, rest) = to.split_at_mut(left * to_pixel);
                    let (inside, after) = rest.split_at_mut(used * to_pixel);
                    conversion.pad(quant, before);
                    conversion.convert(quant, &image[row * self.input[1] * from_pixel..][..used * from_pixel], inside);
                    conversion.pad(quant, after);
                }
            }
        }
    }
}

//! Two-dimensional pooling.

use super::binary::{Function, UNBOUNDED};
use super::quantize::quantized_form;
use super::window::WindowAxis;
use super::{Input, Operator, Output, arity, expect_dtype};
use crate::error::Result;
use crate::kernels::fold::{Fold, MAX_FLAT_TAPS, Taps, for_channels};
use crate::kernels::integer::sign_flip;
use crate::kernels::quantize::{Ties, quantize, quantize_one};
use crate::kernels::{binary, unary};
use crate::simd::{Operand, U8x16, zip};
use crate::tensor::{DType, Quant, TensorType};
use crate::{ensure, pool};
use bytemuck::{cast_slice, cast_slice_mut};

crate::named_enum! {
    /// Padding takes no part.
    pub enum Pooling {
        Average,
        /// The root of the mean of the squares. Float32 only.
        L2,
        /// Passes over NaN.
        Max,
    }
}

/// Takes an NHWC image of float32, int8, uint8 or int32. The output has its dtype and quantization.
/// An average of int32 rounds toward zero, and a window of int32 that is all padding gives 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pool {
    pub function: Pooling,
    /// Height and width, as in `window_axes`.
    pub size: [usize; 2],
    pub window_axes: [WindowAxis; 2],
    /// Bounds on the real value.
    pub clamp: [f32; 2],
}

const UNIT: Quant = Quant { scale: 1.0, zero_point: 0 };

impl Pool {
    /// The first input that output `at` reads along an axis of length `input`, and the number of its taps.
    fn reach(&self, axis: usize, at: usize, input: usize) -> (usize, usize) {
        let (window_axis, size) = (&self.window_axes[axis], self.size[axis]);
        match (at * window_axis.stride).checked_sub(window_axis.padding) {
            Some(first) if first + window_axis.extent(size) <= input => (first, size),
            _ => match window_axis.taps_inside(at, size, input) {
                taps if taps.is_empty() => (0, 0),
                taps => (at * window_axis.stride + taps.start * window_axis.dilation - window_axis.padding, taps.len()),
            },
        }
    }

    /// The most taps that a window has inside the image.
    fn most_taps(&self, x: &TensorType) -> usize {
        self.size[0].min(x.shape[1]) * self.size[1].min(x.shape[2])
    }

    fn fold(&self, dtype: DType) -> Fold {
        match self.function {
            Pooling::Max if dtype != DType::F32 => Fold::ByteMax { flip: sign_flip(dtype) },
            Pooling::Max => Fold::MaxOfNumbers,
            Pooling::Average => Fold::Sum,
            Pooling::L2 => Fold::SumOfSquares,
        }
    }

    /// The data from the first tap of an output's window on, and the taps. `row` counts through all images.
    fn window<'a>(&self, x: Input<'a>, row: usize, column: usize, channel: usize) -> (&'a [u8], Taps) {
        let [vertical, horizontal] = self.window_axes;
        let (height, width, channels) = (x.ty.shape[1], x.ty.shape[2], x.ty.shape[3]);
        let (top, rows) = self.reach(0, row % vertical.output, height);
        let (left, columns) = self.reach(1, column, width);
        let start = ((row / vertical.output * height + top) * width + left) * channels + channel;
        let row_stride = vertical.dilation.min(height) * width * channels;
        let column_stride = horizontal.dilation.min(width) * channels;
        (
            x.bytes.get(start * x.ty.dtype.size()..).unwrap_or_default(),
            Taps { rows, row_stride, columns, column_stride },
        )
    }

    /// Small windows, of which all those that no edge cuts go in one call.
    fn run_by_rows(&self, x: Input, to: &mut [u8]) {
        let horizontal = self.window_axes[1];
        let pixel_bytes = x.ty.shape[3] * x.ty.dtype.size();
        let uncut = (x.ty.shape[2] + horizontal.padding + 1)
            .saturating_sub(horizontal.extent(self.size[1]))
            .div_ceil(horizontal.stride);
        let row_bytes = horizontal.output * pixel_bytes;
        pool::for_rows(to, row_bytes, self.most_taps(x.ty).saturating_mul(row_bytes / 8), &|first, to| {
            for (row, to) in (first..).zip(to.chunks_mut(row_bytes)) {
                let mut column = 0;
                while column < horizontal.output {
                    let (from, taps) = self.window(x, row, column, 0);
                    let end = if taps.columns == self.size[1] { uncut.min(horizontal.output) } else { column + 1 };
                    let to = &mut to[column * pixel_bytes..end * pixel_bytes];
                    self.fold(x.ty.dtype).fold_windows(
                        from,
                        taps,
                        [pixel_bytes, horizontal.stride.wrapping_mul(pixel_bytes)],
                        to,
                    );
                    if x.ty.dtype == DType::F32 {
                        self.finish_floats(taps, to);
                    }
                    column = end;
                }
            }
        });
    }

    /// Sums the windows of a row that have as many taps, and rounds them together.
    fn average_rows_of_bytes(&self, x: Input, to: &mut [u8]) {
        let channels = x.ty.shape[3];
        let width = self.window_axes[1].output;
        let fold = Fold::ByteSum { flip: sign_flip(x.ty.dtype), zero_point: 0 };
        pool::for_rows(to, channels, self.most_taps(x.ty) * channels / 8 + 16, &|mut pixel, mut to| {
            let mut sums = [0f32; BYTE_SUMS];
            while !to.is_empty() {
                let mut count = 0;
                let mut divisor = 0;
                for sums in sums[..BYTE_SUMS.min(to.len())].chunks_exact_mut(channels) {
                    let (from, taps) = self.window(x, pixel / width, pixel % width, 0);
                    if count > 0 && taps.rows * taps.columns != divisor {
                        break;
                    }
                    divisor = taps.rows * taps.columns;
                    fold.fold_windows(from, taps, [0; 2], cast_slice_mut(sums));
                    count += channels;
                    pixel += 1;
                }
                divide_sums(x.ty, &mut sums[..count], divisor, to.split_off_mut(..count).unwrap());
            }
        });
    }

    fn run_by_pixels(&self, x: Input, to: &mut [u8]) {
        let dtype = x.ty.dtype;
        let width = self.window_axes[1].output;
        for_channels(to, x.ty.shape[3], dtype.size(), self.most_taps(x.ty), &|pixel, channel, to, spare| {
            let (from, taps) = self.window(x, pixel / width, pixel % width, channel);
            if dtype == DType::I32 {
                return self.pool_words(cast_slice(from), taps, cast_slice_mut(to));
            }
            if dtype != DType::F32 && self.function == Pooling::Average {
                return average_bytes(x.ty, from, taps, to, spare);
            }
            self.fold(dtype).run(from, taps, to, spare);
            if dtype == DType::F32 {
                self.finish_floats(taps, to);
            }
        });
    }

    fn pool_words(&self, from: &[i32], taps: Taps, to: &mut [i32]) {
        let count = taps.rows * taps.columns;
        for (channel, to) in to.iter_mut().enumerate() {
            let start = |tap: usize| tap / taps.columns * taps.row_stride + tap % taps.columns * taps.column_stride;
            let window = (0..count).map(|tap| i64::from(from[start(tap) + channel]));
            *to = match self.function {
                Pooling::Max => window.max().unwrap_or(0),
                _ => window.sum::<i64>() / count.max(1) as i64,
            } as i32;
        }
    }

    fn finish_floats(&self, taps: Taps, to: &mut [u8]) {
        if self.function != Pooling::Max {
            let count = Operand::float((taps.rows * taps.columns) as f32);
            binary::floats(Function::Div, UNBOUNDED, Operand::Target, count, to);
        }
        if self.function == Pooling::L2 {
            unary::floats(unary::Function::Sqrt, UNBOUNDED, Operand::Target, to);
        }
        if self.clamp != UNBOUNDED {
            unary::floats(unary::Function::Clamp, self.clamp, Operand::Target, to);
        }
    }
}

/// The sums of bytes that are kept on the stack at once.
const BYTE_SUMS: usize = 512;

fn average_bytes(ty: &TensorType, from: &[u8], taps: Taps, to: &mut [u8], spare: &mut [u8]) {
    let mut sums = [0f32; BYTE_SUMS];
    for (block, to) in to.chunks_mut(BYTE_SUMS).enumerate() {
        let from = from.get(block * BYTE_SUMS..).unwrap_or_default();
        let sums = &mut sums[..to.len()];
        Fold::ByteSum { flip: sign_flip(ty.dtype), zero_point: 0 }.run(from, taps, cast_slice_mut(sums), spare);
        divide_sums(ty, sums, taps.rows * taps.columns, to);
    }
}

/// A window without taps gives a real zero.
fn divide_sums(ty: &TensorType, sums: &mut [f32], taps: usize, to: &mut [u8]) {
    if taps == 0 {
        return to.fill(ty.quant.unwrap_or(UNIT).zero_point as u8);
    }
    let divisor = Quant { scale: taps as f32, ..UNIT };
    quantize(Operand::Target, cast_slice_mut(sums), ty.dtype, divisor, Ties::AwayFromZero, to);
}

impl Operator for Pool {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x] = arity(inputs)?;
        let dtypes = [DType::F32, DType::I8, DType::U8, DType::I32];
        expect_dtype(x, if self.function == Pooling::L2 { &dtypes[..1] } else { &dtypes }, "the input of this Pool")?;
        let is_plain = x.quant.is_none() && self.clamp == UNBOUNDED;
        ensure!(x.dtype != DType::I32 || is_plain, Unsupported, "a Pool of {x} cannot be quantized or clamped");
        if x.dtype != DType::F32 && x.quant.is_some() {
            quantized_form(x)?;
        }
        let [batch, _, _, channels] = x.shape.fixed("the input of Pool")?;
        self.window_axes[0].check(self.size[0])?;
        self.window_axes[1].check(self.size[1])?;
        Ok(vec![x.with_dims(&[batch, self.window_axes[0].output, self.window_axes[1].output, channels])?])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let x = inputs[0];
        let dtype = inputs[0].ty.dtype;
        let is_one_fold = dtype == DType::F32 || (dtype.size() == 1 && self.function == Pooling::Max);
        if is_one_fold && self.most_taps(x.ty) <= MAX_FLAT_TAPS && self.window_axes[1].output > 1 {
            self.run_by_rows(x, outputs[0].bytes);
        } else if !is_one_fold
            && dtype.size() == 1
            && self.most_taps(x.ty) <= MAX_FLAT_TAPS
            && x.ty.shape[3] <= BYTE_SUMS
        {
            self.average_rows_of_bytes(x, outputs[0].bytes);
        } else {
            self.run_by_pixels(x, outputs[0].bytes);
        }
        if dtype != DType::F32 && self.clamp != UNBOUNDED {
            let flip = U8x16::splat(sign_flip(dtype));
            let bound = |side: usize| {
                U8x16::splat(quantize_one(self.clamp[side], dtype, x.ty.quant.unwrap_or(UNIT)) as u8) ^ flip
            };
            zip(Operand::Target, Operand::Target, outputs[0].bytes, &|lanes| {
                let (min, max) = (bound(0), bound(1));
                lanes.words::<false>(|x, _| ((x.to_bytes() ^ flip).max(min).min(max) ^ flip).to_words())
            });
        }
        Ok(())
    }

    fn work(&self, inputs: &[TensorType], outputs: &[TensorType]) -> u64 {
        outputs[0].count() as u64 * (self.most_taps(&inputs[0]) as u64 + 1)
    }
}

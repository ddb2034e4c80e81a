//! Two-dimensional pooling.

use super::binary::{Function, UNBOUNDED};
use super::quantize::quantized_form;
use super::window::Slide;
use super::{Input, Operator, Output, arity, expect_dtype};
use crate::error::Result;
use crate::kernels::fold::{Fold, Taps, for_channels};
use crate::kernels::integer::sign_flip;
use crate::kernels::quantize::{quantize, quantize_one};
use crate::kernels::{binary, unary};
use crate::simd::{Operand, U8x16, zip};
use crate::tensor::{DType, Quant, TensorType};
use bytemuck::cast_slice_mut;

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

/// Takes an NHWC image of float32, int8 or uint8. The output has its dtype and quantization.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pool {
    pub function: Pooling,
    /// Down, then across, like `slides`.
    pub size: [usize; 2],
    pub slides: [Slide; 2],
    /// Bounds on the real value.
    pub clamp: [f32; 2],
}

const UNIT: Quant = Quant { scale: 1.0, zero_point: 0 };

impl Pool {
    /// The first input that output `at` reads along an axis of length `input`, and the number of its taps.
    fn reach(&self, axis: usize, at: usize, input: usize) -> (usize, usize) {
        let (slide, size) = (&self.slides[axis], self.size[axis]);
        match (at * slide.stride).checked_sub(slide.before) {
            Some(first) if first + slide.extent(size) <= input => (first, size),
            _ => match slide.taps_inside(at, size, input) {
                taps if taps.is_empty() => (0, 0),
                taps => (at * slide.stride + taps.start * slide.dilation - slide.before, taps.len()),
            },
        }
    }

    /// The most taps that a window has inside the image.
    fn most_taps(&self, x: &TensorType) -> usize {
        self.size[0].min(x.shape[1]) * self.size[1].min(x.shape[2])
    }

    fn floats(&self, from: &[u8], taps: Taps, to: &mut [u8], spare: &mut [u8]) {
        let fold = match self.function {
            Pooling::Average => Fold::Sum,
            Pooling::L2 => Fold::SumOfSquares,
            Pooling::Max => Fold::MaxOfNumbers,
        };
        fold.run(from, taps, to, spare);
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

    fn bytes(&self, ty: &TensorType, from: &[u8], taps: Taps, to: &mut [u8], spare: &mut [u8]) {
        const BLOCK: usize = 64;
        let (dtype, flip) = (ty.dtype, sign_flip(ty.dtype));
        if self.function == Pooling::Max {
            return Fold::ByteMax { flip }.run(from, taps, to, spare);
        }
        if taps.rows * taps.columns == 0 {
            return to.fill(ty.quant.unwrap_or(UNIT).zero_point as u8);
        }
        let (mut sums, divisor) = ([0f32; BLOCK], Quant { scale: (taps.rows * taps.columns) as f32, ..UNIT });
        for (block, to) in to.chunks_mut(BLOCK).enumerate() {
            let (from, sums) = (&from[block * BLOCK..], cast_slice_mut(&mut sums[..to.len()]));
            Fold::ByteSum { flip, zero_point: 0 }.run(from, taps, sums, spare);
            quantize(Operand::Target, sums, dtype, divisor, to);
        }
    }
}

impl Operator for Pool {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x] = arity(inputs)?;
        let dtypes = [DType::F32, DType::I8, DType::U8];
        expect_dtype(x, if self.function == Pooling::L2 { &dtypes[..1] } else { &dtypes }, "the input of this Pool")?;
        if x.dtype != DType::F32 && x.quant.is_some() {
            quantized_form(x)?;
        }
        let [batch, _, _, channels] = x.shape.fixed("the input of Pool")?;
        self.slides[0].check(self.size[0])?;
        self.slides[1].check(self.size[1])?;
        Ok(vec![x.with_dims(&[batch, self.slides[0].output, self.slides[1].output, channels])?])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let (x, [down, across]) = (inputs[0], self.slides);
        let ([_, height, width, channels], dtype) = (x.ty.shape.fixed("an image")?, x.ty.dtype);
        let row_stride = down.dilation.min(height) * width * channels;
        let column_stride = across.dilation.min(width) * channels;
        for_channels(outputs[0].bytes, channels, dtype.size(), self.most_taps(x.ty), &|pixel, channel, to, spare| {
            let row = pixel / across.output;
            let (top, rows) = self.reach(0, row % down.output, height);
            let (left, columns) = self.reach(1, pixel % across.output, width);
            let start = ((row / down.output * height + top) * width + left) * channels + channel;
            let from = x.bytes.get(start * dtype.size()..).unwrap_or_default();
            let taps = Taps { rows, row_stride, columns, column_stride };
            if dtype == DType::F32 {
                self.floats(from, taps, to, spare)
            } else {
                self.bytes(x.ty, from, taps, to, spare)
            }
        });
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

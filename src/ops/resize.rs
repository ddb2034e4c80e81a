//! Scaling of images.

use super::{Input, Operator, Output, arity, expect_dtype};
use crate::error::Result;
use crate::kernels::resize::{Between, Column, Scaling, bilinear_scratch};
use crate::memory::ALIGNMENT;
use crate::tensor::{DType, TensorType};
use crate::{ensure, pool};
use bytemuck::cast_slice_mut;

/// Takes an NHWC image: of any dtype for the nearest neighbour, and of float32, int8 or uint8 if `bilinear`.
/// The output has its dtype and quantization.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Resize {
    pub bilinear: bool,
    /// Height, then width.
    pub size: [usize; 2],
    pub align_corners: bool,
    pub half_pixel: bool,
    pub positions: Positions,
}

/// How positions in the input are computed. It can decide which neighbours they have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Positions {
    /// In float64, as in TensorFlow.js.
    Double,
    /// In float32, as in LiteRT.
    Single,
    /// With ten bits of fraction, as in LiteRT's bilinear resize of int8 and int16.
    Fixed,
}

impl Resize {
    /// Where output `at` reads along an axis of length `input`. The nearest neighbour is the first.
    fn source(&self, axis: usize, at: usize, input: usize) -> Between {
        let round = |value: f64| match self.positions {
            Positions::Double => value,
            Positions::Single => f64::from(value as f32),
            Positions::Fixed => (value * 1024.0).floor() / 1024.0,
        };
        let inset = usize::from(self.align_corners && self.size[axis] > 1);
        let ratio = (input - inset) as f64 / (self.size[axis] - inset) as f64;
        let ratio = round(if self.positions == Positions::Fixed { ratio + 0.5 / 1024.0 } else { ratio });
        let half = if self.half_pixel { 0.5 } else { 0.0 };
        let scaled = round((at as f64 + half) * ratio);
        let position = match self.bilinear {
            true => round(scaled - half),
            false if self.align_corners => scaled + 0.5,
            false => scaled,
        };
        let first = (position as usize).min(input - 1);
        Between { first, second: (position.ceil() as usize).min(input - 1), share: (position - first as f64) as f32 }
    }

    /// The bytes of scratch for the table of columns, and for each thread.
    fn scratch_parts(&self, x: &TensorType) -> (usize, usize) {
        let table = self.size[1].saturating_mul(size_of::<Column>()).div_ceil(ALIGNMENT).saturating_mul(ALIGNMENT);
        (table, if self.bilinear { bilinear_scratch(self.size[1] * x.shape.channels()) } else { 0 })
    }
}

impl Operator for Resize {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x] = arity(inputs)?;
        if self.bilinear {
            expect_dtype(x, &[DType::F32, DType::I8, DType::U8], "the input of a bilinear Resize")?;
        }
        let [batch, _, _, channels] = x.shape.fixed("the input of Resize")?;
        let y = x.with_dims(&[batch, self.size[0], self.size[1], channels])?;
        ensure!(x.count() > 0 || y.count() == 0, InvalidInput, "{x} is empty, and cannot be resized to {}", y.shape);
        Ok(vec![y])
    }

    fn scratch(&self, inputs: &[TensorType], _: &[TensorType]) -> usize {
        let (table, per_thread) = self.scratch_parts(&inputs[0]);
        table.saturating_add(pool::scratch_for_threads(per_thread))
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], scratch: &mut [u8]) -> Result<()> {
        let x = inputs[0];
        let [_, height, width, channels] = x.ty.shape.fixed("an image")?;
        let dtype = x.ty.dtype;
        let (table, per_thread) = self.scratch_parts(x.ty);
        let pixel_bytes = channels * dtype.size();
        let (table, scratch) = scratch.split_at_mut(table);
        let columns: &mut [Column] = cast_slice_mut(&mut table[..self.size[1] * size_of::<Column>()]);
        for (at, column) in columns.iter_mut().enumerate() {
            *column = self.source(1, at, width).to_column(pixel_bytes);
        }
        let rows = |row: usize| {
            let image = row / self.size[0] * height;
            let within = self.source(0, row % self.size[0], height);
            Between { first: image + within.first, second: image + within.second, ..within }
        };
        let scaling = Scaling { from: x.bytes, dtype, channels, row_bytes: width * pixel_bytes, columns, rows: &rows };
        let row_bytes = self.size[1] * pixel_bytes;
        let row_work = self.size[1].saturating_mul(channels + 4);
        pool::for_rows_with_scratch(
            outputs[0].bytes,
            row_bytes,
            row_work,
            scratch,
            per_thread,
            &|first, to, scratch| {
                if self.bilinear { scaling.bilinear(first, to, scratch) } else { scaling.nearest(first, to) }
            },
        );
        Ok(())
    }

    fn work(&self, _: &[TensorType], outputs: &[TensorType]) -> u64 {
        outputs[0].count() as u64 * if self.bilinear { 3 } else { 1 }
    }
}

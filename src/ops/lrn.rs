//! Local response normalization.

use super::{Input, Operator, Output, arity, expect_dtype};
use crate::error::Result;
use crate::kernels::rows::local_response;
use crate::pool;
use crate::tensor::{DType, TensorType};

/// `x * (bias + alpha * sum) ^ -beta`, where the sum is of the squares within `radius` along the last axis. Float32.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lrn {
    pub radius: usize,
    pub bias: f32,
    pub alpha: f32,
    pub beta: f32,
}

impl Operator for Lrn {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x] = arity(inputs)?;
        expect_dtype(x, &[DType::F32], "the input of Lrn")?;
        Ok(vec![x.with_dtype(DType::F32)])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let x = inputs[0].values::<f32>();
        let channels = inputs[0].ty.shape.channels();
        let row_work = channels.saturating_mul(self.radius.min(channels) + 16);
        pool::for_rows(outputs[0].values(), channels, row_work, &|first, to| {
            for (to, from) in to.chunks_mut(channels).zip(x[first * channels..].chunks(channels)) {
                local_response(from, self.radius, [self.bias, self.alpha, self.beta], to);
            }
        });
        Ok(())
    }

    fn work(&self, inputs: &[TensorType], _: &[TensorType]) -> u64 {
        inputs[0].count() as u64 * 2 * (self.radius.min(inputs[0].shape.channels()) as u64 + 1)
    }
}

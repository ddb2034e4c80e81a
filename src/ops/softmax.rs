//! Softmax and its logarithm.

use super::{Input, Operator, Output, arity, expect_dtype};
use crate::error::Result;
use crate::kernels::double;
use crate::kernels::rows::softmax;
use crate::pool;
use crate::tensor::{DType, TensorType};

/// Of `beta * x`, along the last axis of a float32 or float64 tensor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Softmax {
    pub beta: f32,
    pub log: bool,
}

impl Operator for Softmax {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x] = arity(inputs)?;
        expect_dtype(x, &[DType::F32, DType::F64], "the input of Softmax")?;
        Ok(vec![x.with_quant(None)])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let channels = inputs[0].ty.shape.channels();
        if inputs[0].ty.dtype == DType::F64 {
            let rows = inputs[0].values().chunks(channels).zip(outputs[0].values().chunks_mut(channels));
            rows.for_each(|(row, to)| double::softmax(row, self.beta.into(), self.log, to));
            return Ok(());
        }
        let x = inputs[0].values();
        pool::for_rows(outputs[0].values(), channels, 6 * channels + 16, &|first, to| {
            softmax(&x[first * channels..][..to.len()], channels, self.beta, self.log, to)
        });
        Ok(())
    }
}

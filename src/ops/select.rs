//! A choice for each element.

use super::{Input, Operator, Output, arity, expect_dtype};
use crate::ensure;
use crate::error::Result;
use crate::kernels::binary::select;
use crate::kernels::broadcast::broadcast;
use crate::tensor::{DType, TensorType};

/// Inputs: a bool condition, the values where it holds, and those where it does not. All three broadcast.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Select;

impl Operator for Select {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [condition, a, b] = arity(inputs)?;
        expect_dtype(condition, &[DType::Bool], "a condition")?;
        ensure!(a.dtype == b.dtype, InvalidInput, "Select needs values of one type, but got {a} and {b}");
        Ok(vec![TensorType { shape: condition.shape.broadcast(&a.shape)?.broadcast(&b.shape)?, ..*a }])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let operand = |index: usize| (inputs[index].ty, inputs[index].bytes);
        let y = &mut outputs[0];
        let width = y.ty.dtype.size();
        broadcast(&[operand(0), operand(1), operand(2)], y.ty, y.bytes, 2, &|parts, to| {
            select(parts[0], parts[1], parts[2], width, to)
        });
        Ok(())
    }
}

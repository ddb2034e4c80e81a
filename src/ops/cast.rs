//! Conversion between dtypes.

use super::{Input, Operator, Output, arity};
use crate::error::Result;
pub use crate::kernels::cast::Overflow;
use crate::kernels::cast::{cast, for_blocks};
use crate::tensor::{DType, TensorType};

/// Converts stored values, whatever their quantization. Floats round toward zero, integers wrap around, all but zero is
/// true, and a complex number gives its real part.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cast {
    pub to: DType,
    pub overflow: Overflow,
}

impl Operator for Cast {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x] = arity(inputs)?;
        Ok(vec![x.with_dtype(self.to)])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let dtype = inputs[0].ty.dtype;
        for_blocks(inputs[0].bytes, dtype, outputs[0].bytes, self.to, &|from, to, words| {
            cast(from, dtype, to, self.to, self.overflow, words)
        });
        Ok(())
    }
}

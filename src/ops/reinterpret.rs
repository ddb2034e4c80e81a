//! The same bytes under another dtype, for a registry, in which a tensor's dtype is fixed.

use super::{Input, Operator, Output, arity, expect_dtype};
use crate::ensure;
use crate::error::Result;
use crate::kernels::copy::copy_bytes;
use crate::tensor::{DType, TensorType};

/// Gives the same bytes as a vector: complex64 for float32 pairs, float32 for complex64, and bool for uint8.
#[derive(Clone, Debug, PartialEq)]
pub struct Reinterpret;

impl Operator for Reinterpret {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x] = arity(inputs)?;
        expect_dtype(x, &[DType::F32, DType::Complex64, DType::U8], "the input")?;
        if x.dtype == DType::U8 {
            return Ok(vec![TensorType::new(DType::Bool, &[x.count()])?]);
        }
        let dtype = if x.dtype == DType::F32 { DType::Complex64 } else { DType::F32 };
        let bytes = x.bytes()?;
        ensure!(bytes % 8 == 0, InvalidInput, "{x} holds no whole number of pairs");
        Ok(vec![TensorType::new(dtype, &[bytes / dtype.size()])?])
    }

    fn alias_offset(&self, _: &[TensorType]) -> Option<usize> {
        Some(0)
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        copy_bytes(inputs[0].bytes, outputs[0].bytes);
        Ok(())
    }
}

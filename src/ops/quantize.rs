//! Between real numbers and quantized integers.

use super::{Input, Operator, Output};
use crate::error::Result;
use crate::tensor::*;

/// Takes float32 or a quantized tensor, and gives int8, uint8, int16, uint16 or int32.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantize {
    pub to: DType,
    pub quant: Quant,
}

/// Gives the real values of a quantized tensor, as float32.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dequantize;

impl Operator for Quantize {
    fn infer(&self, _: &[TensorType]) -> Result<Vec<TensorType>> {
        crate::bail!(Unsupported, "Quantize has no kernel")
    }

    fn run(&self, _: &[Input], _: &mut [Output], _: &mut [u8]) -> Result<()> {
        crate::bail!(Unsupported, "Quantize has no kernel")
    }
}

impl Operator for Dequantize {
    fn infer(&self, _: &[TensorType]) -> Result<Vec<TensorType>> {
        crate::bail!(Unsupported, "Dequantize has no kernel")
    }

    fn run(&self, _: &[Input], _: &mut [Output], _: &mut [u8]) -> Result<()> {
        crate::bail!(Unsupported, "Dequantize has no kernel")
    }
}

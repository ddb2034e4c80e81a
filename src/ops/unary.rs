//! Functions of each element.

use super::{Input, Operator, Output};
use crate::error::Result;
pub use crate::kernels::unary::Function;
use crate::tensor::*;

/// Every function but `Not` takes float32. Integers take `Abs`, `Clamp`, `Neg`, `Not`, `Sign` and `Square`, and wrap
/// around; bool takes `Not`; complex64 takes `Abs`, which gives float32. `IsFinite`, `IsInf` and `IsNan` give bool.
/// Quantization is ignored: see `Graph::quantized_unary`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unary {
    pub function: Function,
    pub params: [f32; 2],
}

impl Unary {
    pub fn new(function: Function) -> Self {
        Unary { function, params: [0.0; 2] }
    }

    pub fn clamp(bounds: [f32; 2]) -> Self {
        Unary { function: Function::Clamp, params: bounds }
    }
}

impl Operator for Unary {
    fn infer(&self, _: &[TensorType]) -> Result<Vec<TensorType>> {
        crate::bail!(Unsupported, "Unary has no kernel")
    }

    fn run(&self, _: &[Input], _: &mut [Output], _: &mut [u8]) -> Result<()> {
        crate::bail!(Unsupported, "Unary has no kernel")
    }
}

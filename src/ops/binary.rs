//! Functions of two tensors, broadcast together.

use super::{Input, Operator, Output};
use crate::error::Result;
pub use crate::kernels::binary::Function;
use crate::tensor::*;

/// The bounds that clamp nothing.
pub const UNBOUNDED: [f32; 2] = [f32::NEG_INFINITY, f32::INFINITY];

/// Both inputs have one dtype: float32, any integer, bool (as 0 and 1, but without arithmetic), or complex64 for `Add`,
/// `Sub` and `Mul`. Comparisons give bool.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Binary {
    pub function: Function,
    /// Bounds on the real value of a number.
    pub clamp: [f32; 2],
    /// The output's quantization, for `Add`, `Sub` and `Mul` of quantized 8-bit inputs.
    /// Without it the stored integers are the operands, and the output is not quantized.
    pub output: Option<Quant>,
}

impl Binary {
    pub fn new(function: Function) -> Self {
        Binary { function, clamp: UNBOUNDED, output: None }
    }
}

impl Operator for Binary {
    fn infer(&self, _: &[TensorType]) -> Result<Vec<TensorType>> {
        crate::bail!(Unsupported, "Binary has no kernel")
    }

    fn run(&self, _: &[Input], _: &mut [Output], _: &mut [u8]) -> Result<()> {
        crate::bail!(Unsupported, "Binary has no kernel")
    }
}

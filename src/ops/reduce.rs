//! Sums and their like, over any axes.

use super::{Input, Operator, Output};
use crate::error::Result;
use crate::tensor::*;

crate::named_enum! {
    pub enum Reduction {
        All,
        Any,
        /// NaN wins, here and in `Min`.
        Max,
        /// That of integers rounds toward zero.
        Mean,
        Min,
        Prod,
        Sum,
    }
}

/// Takes float32, any integer, or bool for `All`, `Any`, `Max` and `Min`; the output has the same dtype.
/// An empty axis gives the function's identity.
#[derive(Clone, Debug, PartialEq)]
pub struct Reduce {
    pub function: Reduction,
    /// In any order; repeats are ignored.
    pub axes: Vec<usize>,
    /// Whether the axes stay, with length 1.
    pub keep_dims: bool,
    /// The output's quantization, for `Mean` and `Sum` of a quantized 8-bit input.
    /// Without it the stored integers are the operands, and only `Max` and `Min` keep the input's quantization.
    pub output: Option<Quant>,
}

impl Operator for Reduce {
    fn infer(&self, _: &[TensorType]) -> Result<Vec<TensorType>> {
        crate::bail!(Unsupported, "Reduce has no kernel")
    }

    fn run(&self, _: &[Input], _: &mut [Output], _: &mut [u8]) -> Result<()> {
        crate::bail!(Unsupported, "Reduce has no kernel")
    }
}

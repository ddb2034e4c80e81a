//! Matrix products.

use super::epilogue::*;
use super::{Input, Operator, Output};
use crate::error::Result;
use crate::tensor::TensorType;

/// Inputs: `[..., m, k]`, `[..., k, n]`, and the epilogue's. Batches broadcast. Two int32 inputs give int32.
#[derive(Clone, Debug, PartialEq)]
pub struct MatMul {
    /// Whether the second input is `[..., n, k]`.
    pub transposed: bool,
    pub hybrid: Hybrid,
    pub epilogue: Epilogue,
}

impl Operator for MatMul {
    fn infer(&self, _: &[TensorType]) -> Result<Vec<TensorType>> {
        crate::bail!(Unsupported, "MatMul has no kernel")
    }

    fn run(&self, _: &[Input], _: &mut [Output], _: &mut [u8]) -> Result<()> {
        crate::bail!(Unsupported, "MatMul has no kernel")
    }
}

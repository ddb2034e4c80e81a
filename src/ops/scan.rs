//! Running sums and products.

use super::{Input, Operator, Output};
use crate::error::Result;
use crate::tensor::*;

/// Takes float32 or any integer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scan {
    pub product: bool,
    pub axis: usize,
    /// Whether each element is left out of its own result.
    pub exclusive: bool,
    pub reverse: bool,
}

impl Operator for Scan {
    fn infer(&self, _: &[TensorType]) -> Result<Vec<TensorType>> {
        crate::bail!(Unsupported, "Scan has no kernel")
    }

    fn run(&self, _: &[Input], _: &mut [Output], _: &mut [u8]) -> Result<()> {
        crate::bail!(Unsupported, "Scan has no kernel")
    }
}

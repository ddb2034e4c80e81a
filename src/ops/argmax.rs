//! The position of the largest or smallest element.

use super::{Input, Operator, Output};
use crate::error::Result;
use crate::tensor::*;

/// Drops `axis`. Takes float32, any integer or bool. The first of equals wins; a NaN wins only in the first place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ArgMax {
    pub axis: usize,
    /// Whether to find the smallest instead.
    pub smallest: bool,
    /// Any integer type.
    pub dtype: DType,
}

impl Operator for ArgMax {
    fn infer(&self, _: &[TensorType]) -> Result<Vec<TensorType>> {
        crate::bail!(Unsupported, "ArgMax has no kernel")
    }

    fn run(&self, _: &[Input], _: &mut [Output], _: &mut [u8]) -> Result<()> {
        crate::bail!(Unsupported, "ArgMax has no kernel")
    }
}

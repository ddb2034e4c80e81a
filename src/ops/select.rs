//! A choice for each element.

use super::{Input, Operator, Output};
use crate::error::Result;
use crate::tensor::*;

/// Inputs: a bool condition, the values where it holds, and those where it does not. All three broadcast.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Select;

impl Operator for Select {
    fn infer(&self, _: &[TensorType]) -> Result<Vec<TensorType>> {
        crate::bail!(Unsupported, "Select has no kernel")
    }

    fn run(&self, _: &[Input], _: &mut [Output], _: &mut [u8]) -> Result<()> {
        crate::bail!(Unsupported, "Select has no kernel")
    }
}

//! A rectifier with learned slopes.

use super::{Input, Operator, Output};
use crate::error::Result;
use crate::tensor::*;

/// Inputs: float32 data and slopes, broadcast together. The slopes are a weight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prelu;

impl Operator for Prelu {
    fn infer(&self, _: &[TensorType]) -> Result<Vec<TensorType>> {
        crate::bail!(Unsupported, "Prelu has no kernel")
    }

    fn run(&self, _: &[Input], _: &mut [Output], _: &mut [u8]) -> Result<()> {
        crate::bail!(Unsupported, "Prelu has no kernel")
    }
}

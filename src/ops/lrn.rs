//! Local response normalization.

use super::{Input, Operator, Output};
use crate::error::Result;
use crate::tensor::*;

/// `x * (bias + alpha * sum) ^ -beta`, where the sum is of the squares within `radius` along the last axis. Float32.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lrn {
    pub radius: usize,
    pub bias: f32,
    pub alpha: f32,
    pub beta: f32,
}

impl Operator for Lrn {
    fn infer(&self, _: &[TensorType]) -> Result<Vec<TensorType>> {
        crate::bail!(Unsupported, "Lrn has no kernel")
    }

    fn run(&self, _: &[Input], _: &mut [Output], _: &mut [u8]) -> Result<()> {
        crate::bail!(Unsupported, "Lrn has no kernel")
    }
}

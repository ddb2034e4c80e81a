//! Softmax and its logarithm.

use super::{Input, Operator, Output};
use crate::error::Result;
use crate::tensor::*;

/// Of `beta * x`, along the last axis of a float32 tensor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Softmax {
    pub beta: f32,
    pub log: bool,
}

impl Operator for Softmax {
    fn infer(&self, _: &[TensorType]) -> Result<Vec<TensorType>> {
        crate::bail!(Unsupported, "Softmax has no kernel")
    }

    fn run(&self, _: &[Input], _: &mut [Output], _: &mut [u8]) -> Result<()> {
        crate::bail!(Unsupported, "Softmax has no kernel")
    }
}

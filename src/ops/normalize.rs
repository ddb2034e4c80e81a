//! Layer, RMS and L2 normalization.

use super::{Input, Operator, Output};
use crate::error::Result;
use crate::tensor::*;

crate::named_enum! {
    pub enum Norm {
        /// `(x - mean) / sqrt(variance + epsilon)`.
        Layer,
        /// `x / sqrt(mean(x * x) + epsilon)`.
        Rms,
        /// `x / max(sqrt(sum(x * x)), epsilon)`.
        L2,
    }
}

/// Along the last axis. Inputs, all float32: the data, then the gain and the offset if they are given, each with an
/// element for every channel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Normalize {
    pub norm: Norm,
    pub epsilon: f32,
    pub gain: bool,
    pub offset: bool,
}

impl Operator for Normalize {
    fn infer(&self, _: &[TensorType]) -> Result<Vec<TensorType>> {
        crate::bail!(Unsupported, "Normalize has no kernel")
    }

    fn run(&self, _: &[Input], _: &mut [Output], _: &mut [u8]) -> Result<()> {
        crate::bail!(Unsupported, "Normalize has no kernel")
    }
}

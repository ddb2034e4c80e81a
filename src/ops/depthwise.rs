//! Depthwise convolution.

use super::epilogue::*;
use super::window::Slide;
use super::{Input, Operator, Output};
use crate::error::Result;
use crate::tensor::TensorType;

/// Inputs: an NHWC image, a filter `[height, width, channels * multiplier]`, and the epilogue's.
/// With float32 data, 8-bit weights are widened.
#[derive(Clone, Debug, PartialEq)]
pub struct Depthwise {
    pub slides: [Slide; 2],
    pub epilogue: Epilogue,
}

impl Operator for Depthwise {
    fn infer(&self, _: &[TensorType]) -> Result<Vec<TensorType>> {
        crate::bail!(Unsupported, "Depthwise has no kernel")
    }

    fn run(&self, _: &[Input], _: &mut [Output], _: &mut [u8]) -> Result<()> {
        crate::bail!(Unsupported, "Depthwise has no kernel")
    }
}

//! Transposed convolution, which is also the gradient of a convolution for its input.

use super::epilogue::*;
use super::window::Slide;
use super::{Input, Operator, Output};
use crate::error::Result;
use crate::tensor::TensorType;

/// Inputs: a float32 NHWC image, a filter, and the epilogue's. 8-bit weights are widened.
#[derive(Clone, Debug, PartialEq)]
pub struct TransposeConv {
    /// Those of the convolution that this undoes, so `output` is the length of this operator's input.
    pub slides: [Slide; 2],
    /// The height and width of the result.
    pub size: [usize; 2],
    /// Whether the filter is `[out, height, width, in]`, as in TFLite, rather than `[height, width, out, in]`.
    pub outputs_first: bool,
    pub epilogue: Epilogue,
}

impl Operator for TransposeConv {
    fn infer(&self, _: &[TensorType]) -> Result<Vec<TensorType>> {
        crate::bail!(Unsupported, "TransposeConv has no kernel")
    }

    fn run(&self, _: &[Input], _: &mut [Output], _: &mut [u8]) -> Result<()> {
        crate::bail!(Unsupported, "TransposeConv has no kernel")
    }
}

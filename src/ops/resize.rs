//! Scaling of images.

use super::{Input, Operator, Output};
use crate::error::Result;
use crate::tensor::*;

/// Takes an NHWC image: of any dtype for the nearest neighbour, and of float32, int8 or uint8 if `bilinear`.
/// The output has its dtype and quantization.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Resize {
    pub bilinear: bool,
    /// Height, then width.
    pub size: [usize; 2],
    pub align_corners: bool,
    pub half_pixel: bool,
    /// Whether positions are rounded to float32, as in LiteRT, which can pick another neighbour than TensorFlow.js.
    pub single_precision: bool,
}

impl Operator for Resize {
    fn infer(&self, _: &[TensorType]) -> Result<Vec<TensorType>> {
        crate::bail!(Unsupported, "Resize has no kernel")
    }

    fn run(&self, _: &[Input], _: &mut [Output], _: &mut [u8]) -> Result<()> {
        crate::bail!(Unsupported, "Resize has no kernel")
    }
}

//! Two-dimensional convolution.

use super::epilogue::*;
use super::window::Slide;
use super::{Input, Operator, Output};
use crate::error::Result;
use crate::tensor::TensorType;

crate::named_enum! {
    /// The order of a filter's axes: height, width, input channels and output channels.
    pub enum FilterLayout {
        Hwio,
        Ohwi,
    }
}

/// Inputs: an NHWC image, a filter, and the epilogue's. A filter with fewer input channels than the image makes groups.
#[derive(Clone, Debug, PartialEq)]
pub struct Conv {
    /// Down, then across.
    pub slides: [Slide; 2],
    pub layout: FilterLayout,
    pub hybrid: Hybrid,
    pub epilogue: Epilogue,
}

impl Operator for Conv {
    fn infer(&self, _: &[TensorType]) -> Result<Vec<TensorType>> {
        crate::bail!(Unsupported, "Conv has no kernel")
    }

    fn run(&self, _: &[Input], _: &mut [Output], _: &mut [u8]) -> Result<()> {
        crate::bail!(Unsupported, "Conv has no kernel")
    }
}

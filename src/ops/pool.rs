//! Two-dimensional pooling.

use super::window::Slide;
use super::{Input, Operator, Output};
use crate::error::Result;
use crate::tensor::*;

crate::named_enum! {
    /// Padding takes no part.
    pub enum Pooling {
        Average,
        /// The root of the mean of the squares. Float32 only.
        L2,
        /// Passes over NaN.
        Max,
    }
}

/// Takes an NHWC image of float32, int8 or uint8. The output has its dtype and quantization.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pool {
    pub function: Pooling,
    /// Down, then across, like `slides`.
    pub size: [usize; 2],
    pub slides: [Slide; 2],
    /// Bounds on the real value.
    pub clamp: [f32; 2],
}

impl Operator for Pool {
    fn infer(&self, _: &[TensorType]) -> Result<Vec<TensorType>> {
        crate::bail!(Unsupported, "Pool has no kernel")
    }

    fn run(&self, _: &[Input], _: &mut [Output], _: &mut [u8]) -> Result<()> {
        crate::bail!(Unsupported, "Pool has no kernel")
    }
}

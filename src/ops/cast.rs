//! Conversion between dtypes.

use super::{Input, Operator, Output};
use crate::error::Result;
use crate::tensor::*;

crate::named_enum! {
    /// What becomes of a float that an integer type cannot hold.
    pub enum Overflow {
        /// As in a typed array: the low bits are kept, and NaN and infinities give 0.
        Wrap,
        /// As in LiteRT: the nearest integer of the type, and the largest for NaN.
        Saturate,
    }
}

/// Converts stored values, whatever their quantization. Floats round toward zero, integers wrap around, all but zero is
/// true, and a complex number gives its real part.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cast {
    pub to: DType,
    pub overflow: Overflow,
}

impl Operator for Cast {
    fn infer(&self, _: &[TensorType]) -> Result<Vec<TensorType>> {
        crate::bail!(Unsupported, "Cast has no kernel")
    }

    fn run(&self, _: &[Input], _: &mut [Output], _: &mut [u8]) -> Result<()> {
        crate::bail!(Unsupported, "Cast has no kernel")
    }
}

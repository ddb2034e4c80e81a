//! A function of a quantized element, as a table.

use super::{Input, Operator, Output};
use crate::error::Result;
use crate::tensor::*;

/// Inputs: an 8-bit tensor and 256 bytes, indexed by the raw byte; or an int16 tensor and 513 int16, of which the top 9
/// bits pick two neighbours and the low 7 interpolate. The output has the table's dtype and quantization.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lookup;

impl Operator for Lookup {
    fn infer(&self, _: &[TensorType]) -> Result<Vec<TensorType>> {
        crate::bail!(Unsupported, "Lookup has no kernel")
    }

    fn run(&self, _: &[Input], _: &mut [Output], _: &mut [u8]) -> Result<()> {
        crate::bail!(Unsupported, "Lookup has no kernel")
    }
}

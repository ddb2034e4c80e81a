//! What happens to a sum of products before it is stored.

use crate::tensor::{DType, Quant};

/// Its operands are the operator's inputs after the data and the weights, in the order of the fields.
#[derive(Clone, Debug, PartialEq)]
pub struct Epilogue {
    /// Whether a float32 factor for each output channel is given. It holds the scales of quantized weights.
    pub scale: bool,
    /// Whether a term for each output channel is given: float32, or int32 in steps of the sum if the output is quantized.
    pub bias: bool,
    /// Bounds on the real value.
    pub clamp: [f32; 2],
    /// The type of a quantized output. Without it the output is float32.
    pub output: Option<(DType, Quant)>,
}

impl Default for Epilogue {
    fn default() -> Self {
        Epilogue { scale: false, bias: false, clamp: [f32::NEG_INFINITY, f32::INFINITY], output: None }
    }
}

crate::named_enum! {
    /// How float32 data meets 8-bit weights.
    pub enum Hybrid {
        /// The weights are widened, and the arithmetic is float32.
        Widen,
        /// Each row, or each image, is quantized to int8 around zero.
        Symmetric,
        /// Each row, or each image, is quantized to int8 with a zero point.
        Asymmetric,
    }
}

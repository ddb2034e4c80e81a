//! What a tensor is, apart from any operator and from its values: a dtype, a shape and perhaps a quantization.

mod dtype;
mod shape;

pub use dtype::DType;
pub use shape::{List, MAX_ELEMENTS, MAX_RANK, Shape};

use crate::ensure;
use crate::error::Result;
use crate::memory::MAX_BYTES;
use std::fmt;

/// The real value of a stored integer `q` is `scale * (q - zero_point)`.
/// Scales that vary by channel are operands of the operators that take them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quant {
    pub scale: f32,
    pub zero_point: i32,
}

/// Everything about a tensor but its values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TensorType {
    pub dtype: DType,
    pub shape: Shape,
    pub quant: Option<Quant>,
}

impl TensorType {
    pub fn new(dtype: DType, dims: &[usize]) -> Result<Self> {
        Ok(TensorType { dtype, shape: Shape::new(dims)?, quant: None })
    }

    /// The same kind of element under other dimensions.
    pub fn with_dims(&self, dims: &[usize]) -> Result<Self> {
        Ok(TensorType { shape: Shape::new(dims)?, ..*self })
    }

    pub fn with_quant(&self, quant: Option<Quant>) -> Self {
        TensorType { quant, ..*self }
    }

    /// The same shape with another, unquantized, element.
    pub fn with_dtype(&self, dtype: DType) -> Self {
        TensorType { dtype, shape: self.shape, quant: None }
    }

    pub fn count(&self) -> usize {
        self.shape.count()
    }

    pub fn bytes(&self) -> Result<usize> {
        let bytes = self.count() as u64 * self.dtype.size() as u64;
        ensure!(
            bytes <= MAX_BYTES as u64,
            LimitExceeded,
            "{self} needs {bytes} bytes of memory; a tensor's limit is 2 GiB"
        );
        Ok(bytes as usize)
    }
}

impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.dtype, self.shape)
    }
}

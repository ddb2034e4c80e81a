//! The layouts in which kernels read weights.

use crate::error::Result;

/// How to lay out one weight. It depends on the weight's type and the operator's attributes, never on another input,
/// so it is also the key under which the pack is cached.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Packing {
    /// `len` floats, `times` over, so that a short period still fills whole vectors.
    Repeated { len: usize, times: usize },
}

impl Packing {
    pub fn bytes(&self) -> Result<usize> {
        match *self {
            Packing::Repeated { len, times } => Ok(len * times * 4),
        }
    }

    /// Writes every byte of `packed`.
    pub fn fill(&self, weight: &[u8], packed: &mut [u8]) {
        match self {
            Packing::Repeated { .. } => {
                packed.chunks_mut(weight.len().max(1)).for_each(|to| to.copy_from_slice(weight))
            }
        }
    }
}

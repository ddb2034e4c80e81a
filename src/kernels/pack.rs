//! The layouts in which kernels read weights.

use super::product::panels::{Element, Panels};
use super::product::{pruned, shorts};
use super::scratch::size;
use crate::ensure;
use crate::error::Result;
use crate::memory::{Buffer, MAX_BYTES};
use bytemuck::cast_slice_mut;

/// How to lay out one weight. It depends on the weight's type and the operator's attributes, never on another input,
/// so it is also the key under which the pack is cached.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Packing {
    /// `len` floats, `times` over, so that a short period still fills whole vectors.
    Repeated {
        len: usize,
        times: usize,
    },
    Panels(Panels),
    /// A depthwise filter `[taps, channels]` as floats: for each four channels, a vector for each tap.
    Taps {
        element: Element,
        taps: usize,
        channels: usize,
    },
}

impl Packing {
    pub fn bytes(&self) -> Result<usize> {
        let bytes = match *self {
            Packing::Repeated { len, times } => size(&[len, times, 4]),
            Packing::Panels(panels) => size(&[panels.batches, panels.batch_bytes()]),
            Packing::Taps { taps, channels, .. } => size(&[taps, channels.div_ceil(4), 16]),
        };
        ensure!(bytes <= MAX_BYTES, LimitExceeded, "a packed weight would need more than the limit of 2 GiB of memory");
        Ok(bytes)
    }

    /// For an operator that is prepared without seeing the pack, whose layout must then not depend on its values.
    pub fn unseen(self) -> Packing {
        match self {
            Packing::Panels(panels) => Packing::Panels(Panels { may_be_shorts: false, ..panels }),
            _ => self,
        }
    }

    /// Gives a filled pack the form that its values call for. That is worth its time only for a pack that is kept.
    pub fn complete(&self, packed: Buffer) -> Result<Buffer> {
        match self {
            Packing::Panels(panels) => shorts::if_quicker(panels, pruned::with_terms(panels, packed)?),
            _ => Ok(packed),
        }
    }

    /// Writes every byte of `packed`.
    pub fn fill(&self, weight: &[u8], packed: &mut [u8]) {
        match *self {
            Packing::Repeated { .. } => {
                packed.chunks_mut(weight.len().max(1)).for_each(|to| to.copy_from_slice(weight))
            }
            Packing::Panels(panels) => panels.fill(weight, packed),
            Packing::Taps { element, taps, channels } => {
                for (index, vector) in cast_slice_mut::<u8, [f32; 4]>(packed).iter_mut().enumerate() {
                    let first = index / taps * 4;
                    let tap = index % taps;
                    for (channel, to) in (first..).zip(vector) {
                        *to = if channel < channels { element.float(weight, tap * channels + channel) } else { 0.0 };
                    }
                }
            }
        }
    }
}

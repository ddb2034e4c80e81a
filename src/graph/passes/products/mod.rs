//! Passes that merge neighbours into convolutions and matrix products. None changes a weight or how it is packed.

pub(super) mod bottlenecks;
pub(super) mod epilogues;
pub(super) mod pads;
pub(super) mod winograd;

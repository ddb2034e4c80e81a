//! The registry of tensor ids behind the TF.js backend and the raw entry points.
//!
//! It holds bytes, not shapes: those travel with each call. Packed operators live in their weight's storage.
//! Large operations are recorded and run when a value is needed, as one graph that the passes can fuse.
//!
//! A call may be abandoned while an operator runs: see `pool::Watchdog`. The registry is then still whole, because
//! whatever an operator reads or writes is held by the call's own stack frames.

mod batch;
mod call;
mod hash;
mod registry;
mod runner;

pub use batch::Id;
pub use call::{Call, Decoder};
pub use registry::{Registry, Results};

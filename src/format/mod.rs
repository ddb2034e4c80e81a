//! Model files: .tflite and .circle bytes become a `Model`, its nodes are lowered to graphs, and a `Session` runs those.

mod constants;
mod lower;
mod memory;
mod model;
mod read;
mod run;
mod segment;
mod session;
mod specialize;
mod support;
mod table;
mod work;

pub use model::{Model, Port, Signature, TensorDef};
pub use read::File;
pub use run::Profile;
pub use session::Session;
pub use support::operator_table;

/// In a file, and in any one graph that is made from it.
pub const MAX_NODES: usize = 100_000;
pub const MAX_TENSORS: usize = 400_000;
/// Of subgraphs that call subgraphs.
pub const MAX_DEPTH: usize = 16;
/// Of all the loops in one run.
pub const MAX_TRIPS: usize = 1_000_000;

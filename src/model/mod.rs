//! A model in no format's terms: what a reader makes of a file, and what a session runs.

mod file;
mod ir;
mod link;
mod lowering;
mod missing;
mod node;
mod tensor;

pub use file::{File, FileRange, Reader};
pub use ir::{Fetch, MAX_PORTS, MAX_TENSORS, Model, Normalization, Port, Signature, Subgraph, check_count};
pub use link::MAX_DEPTH;
pub use lowering::Lowering;
pub use missing::Missing;
pub use node::{Action, Lower, Node, Scope, Site};
pub use tensor::{Channels, Declared, Role, TensorDef};

//! Graphs of operators with known shapes, a builder for them, and the passes that rewrite them.

pub mod arena;
mod arithmetic;
pub mod builder;
mod ir;
mod parts;
pub mod passes;
mod quantized;
mod volume;
mod weights;

pub use ir::{Graph, MAX_NODES, Node, Source, Tensor, ValueId, check_arity, infer, types};
pub use weights::Weight;

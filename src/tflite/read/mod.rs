//! From a file's bytes to a `Model`. One reader serves both formats, which differ in a few codes and fields.

mod lists;
mod metadata;
mod node;
mod parser;
mod root;
mod signature;
mod sparse;
mod strings;
mod subgraph;
mod tensor;

pub use root::{read, recognizes};

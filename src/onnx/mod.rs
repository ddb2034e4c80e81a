//! Reads .onnx files, and lowers their operators.

mod attributes;
mod element;
mod lower;
mod protobuf;
mod read;
mod schema;
mod table;

pub use read::{read, recognizes};
pub use table::operator_table;

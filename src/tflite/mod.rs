//! Reads .tflite and .circle files, and lowers their operators.

mod flatbuffer;
mod flex;
mod flexbuffer;
mod lower;
mod node_def;
mod options;
mod read;
mod schema;
mod support;
mod table;

pub use read::{read, recognizes};
pub use table::operator_table;

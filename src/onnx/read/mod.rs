//! From a file's bytes to a `Model`.

mod control;
mod draft;
mod fuse;
mod graph;
mod order;
mod parser;
mod ports;
mod proto;
mod root;
mod weight;

pub use root::{read, recognizes};

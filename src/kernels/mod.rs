//! Loops over slices. They know nothing of ids, graphs or formats, and trust the extents that `infer` checked.

pub mod binary;
pub mod copy;
pub mod pack;
pub mod unary;

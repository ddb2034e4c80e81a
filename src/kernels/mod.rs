//! Loops over slices. They know nothing of ids, graphs or formats, and trust the extents that `infer` checked.

pub mod binary;
pub mod concat;
pub mod copy;
pub mod elements;
pub mod fft;
pub mod heap;
pub mod nms;
pub mod pack;
pub mod pad;
pub mod runs;
pub mod unary;

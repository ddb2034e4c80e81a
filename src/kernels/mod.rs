//! Loops over slices. They know nothing of ids, graphs or formats, and trust the extents that `infer` checked.

pub mod argmax;
pub mod binary;
pub mod broadcast;
pub mod cast;
pub mod concat;
pub mod copy;
pub mod elements;
pub mod fft;
pub mod fixed_point;
pub mod fold;
pub mod heap;
pub mod integer;
pub mod lookup;
pub mod math;
pub mod nms;
pub mod pack;
pub mod pad;
pub mod product;
pub mod quantize;
pub mod quantized_binary;
pub mod resize;
pub mod rows;
pub mod runs;
pub mod scratch;
pub mod unary;
pub mod window;

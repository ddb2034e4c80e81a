//! Loops over slices. They know nothing of ids, graphs or formats, and trust the extents that `infer` checked.

pub mod binary;
pub mod broadcast;
pub mod cast;
pub mod concat;
pub mod conv;
pub mod copy;
pub mod depthwise;
pub mod elements;
pub mod feed;
pub mod fft;
pub mod heap;
pub mod integer;
pub mod lookup;
pub mod math;
pub mod nms;
pub mod pack;
pub mod pad;
pub mod quantize;
pub mod quantized_binary;
pub mod runs;
pub mod scratch;
pub mod transpose_conv;
pub mod unary;
pub mod window;

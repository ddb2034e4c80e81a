//! From a file's node to operators of the graph. The lowerings are plain; the passes fuse them.

pub mod attention;
pub mod blocks;
pub mod conv;
pub mod einsum;
pub mod image;
pub mod index;
pub mod integer_product;
pub mod loss;
pub mod math;
pub mod matmul;
pub mod normalize;
pub mod pool;
pub mod quantize;
pub mod random;
pub mod recurrent;
pub mod reduce;
pub mod resize;
pub mod search;
pub mod sequence;
pub mod shape;
pub mod signal;
pub mod slice;
pub mod transformer;

mod operator;
mod window;

pub use operator::{Lowering, Operator, STAGE_VALUES};

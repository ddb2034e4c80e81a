//! From a file's node to operators of the graph. The lowerings are plain; the passes fuse them.

pub mod circle;
pub mod control;
pub mod convert;
pub mod detection;
pub mod hashtable;
pub mod image;
pub mod index;
pub mod join;
pub mod landmarks;
pub mod list;
pub mod math;
pub mod mediapipe;
pub mod product;
pub mod recurrent;
pub mod reduce;
pub mod scatter;
pub mod search;
pub mod shape;
pub mod signal;
pub mod slice;
pub mod stablehlo;
pub mod state;
pub mod tensorflow;
pub mod transformer;
pub mod volume;

mod operator;

pub use operator::{Lowering, Operator};

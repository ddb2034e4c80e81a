//! The innermost loops of products, attention, costly functions and the resampling of pictures. They are C; the wrappers
//! here check every extent once, so that no loop reads or writes outside a slice.
#![allow(unsafe_code)]

mod attention;
mod blocks;
mod depthwise;
mod epilogue;
mod functions;
mod gemm;
pub mod image;
mod machine;
mod offsets;
mod shorts;
mod sparse;
mod sys;
mod winograd;

pub use attention::HeadRows;
pub use blocks::{BlockDot, BlockFormat, BlockWeights, Group};
pub use depthwise::{Depthwise, PLANE_CHANNELS, Window};
pub use epilogue::{Destination, ROUNDER, Store, TileEpilogue};
pub use functions::{Exponential, exponentiate, map_sine};
pub use gemm::{FEW_COLUMNS, GEMV_COLUMNS, GEMV_ROWS, Gemm, Weights};
pub use machine::{Arithmetic, Dot, Machine};
pub use offsets::{Offsets, ROW_SLACK};
pub use shorts::{Excess, MAX_SPAN, PanelStart, ShortSums};
pub use sparse::{MIN_SPARSE_DEPTH, SLICE, SparseData, SparseWeights, Term, term};
pub use sys::{PANEL, Run};
pub use winograd::{MAX_PATCHES, Winograd};

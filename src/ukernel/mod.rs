//! The innermost tiles of GEMM, GEMV, sparse products, attention, and Winograd's and depthwise convolution. They are
//! C; the wrappers here check every extent once, so that no tile reads or writes outside a slice.
#![allow(unsafe_code)]

mod attention;
mod blocks;
mod depthwise;
mod epilogue;
mod gemm;
mod machine;
mod offsets;
mod sparse;
mod sys;
mod winograd;

pub use attention::HeadRows;
pub use blocks::{BlockDot, BlockFormat, BlockWeights, Group};
pub use depthwise::{Depthwise, PLANE_CHANNELS, Window};
pub use epilogue::{Destination, ROUNDER, Store, TileEpilogue};
pub use gemm::{FEW_COLUMNS, GEMV_COLUMNS, GEMV_ROWS, Gemm, Weights};
pub use machine::{Arithmetic, Dot, Machine};
pub use offsets::{Offsets, ROW_SLACK};
pub use sparse::{MIN_SPARSE_DEPTH, SLICE, SparseData, SparseWeights, Term, term};
pub use sys::{PANEL, Run};
pub use winograd::{MAX_PATCHES, Winograd};

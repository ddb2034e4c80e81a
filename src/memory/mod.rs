//! Memory that can run out without a trap: the allocator, buffers, and a model's budgets of memory and work.

pub mod allocator;
mod budget;
mod buffer;
mod work;

pub use budget::{Budget, Charge};
pub use buffer::{ALIGNMENT, Buffer, Grid, MatrixMut};
pub use work::{WorkMeter, check_proportion};

/// One allocation cannot be larger in 32-bit Rust.
pub const MAX_BYTES: usize = i32::MAX as usize - ALIGNMENT;

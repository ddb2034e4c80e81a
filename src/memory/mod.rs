//! Memory that can run out without a trap: the allocator, buffers, and a model's budgets of memory and work.

pub mod allocator;
mod budget;
mod buffer;
mod spares;
mod usage;
mod work;

pub use allocator::{ALIGNMENT, MAX_BYTES};
pub use budget::{Budget, Charge};
pub use buffer::{Buffer, Grid, MatrixMut};
pub use work::{WorkMeter, check_proportion};

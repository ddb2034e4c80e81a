//! Makes a graph into a plan for the CPU, which then runs without allocating.

mod cache;
mod execute;
mod plan;

pub use cache::{Cache, Capacity};
pub use execute::Observer;
pub use plan::Plan;

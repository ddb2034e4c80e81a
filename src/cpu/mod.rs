//! Makes a graph into a plan for the CPU, which then runs without allocating.

mod execute;
mod plan;

pub use execute::Observer;
pub use plan::Plan;

//! Runs a model. Its nodes are lowered to graphs for the shapes at hand, and the plans of those are kept.

mod budgeted;
mod constants;
mod cpu;
mod cuts;
mod graphs;
mod growth;
mod run;
mod scope;
mod segment;
mod slots;
mod specialize;
mod stack;

pub use budgeted::BudgetedModel;
pub use cpu::Session;
pub use graphs::Graphs;
pub use run::Profile;

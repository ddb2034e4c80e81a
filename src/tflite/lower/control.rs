//! The operators that call subgraphs, in the model's terms.

use crate::model::Action;
use crate::tflite::options::Options;

/// A negative index becomes one that no subgraph has.
fn subgraph(options: &Options, name: &str) -> usize {
    options.int(name) as usize
}

pub fn composite(options: &Options) -> Action {
    Action::Call(subgraph(options, "decomposition_subgraph"))
}

pub fn call_once(options: &Options) -> Action {
    Action::Initialize(subgraph(options, "init_subgraph"))
}

pub fn if_else(options: &Options) -> Action {
    Action::If(vec![subgraph(options, "else_subgraph"), subgraph(options, "then_subgraph")])
}

pub fn case(options: &Options) -> Action {
    Action::If(options.ints("branch_subgraphs").into_iter().map(|index| index as usize).collect())
}

pub fn while_loop(options: &Options) -> Action {
    Action::Loop { condition: subgraph(options, "cond_subgraph"), body: subgraph(options, "body_subgraph"), stacked: 0 }
}

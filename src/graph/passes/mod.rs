//! Rewrites that keep a graph's outputs and make it quicker.

use super::Graph;
use crate::error::Result;

crate::named_enum! {
    pub enum Pass {
        /// Drops nodes that no output needs.
        Prune,
    }
}

/// Runs the passes that `enabled` accepts.
pub fn optimize(graph: &mut Graph, enabled: &dyn Fn(Pass) -> bool) -> Result<()> {
    if enabled(Pass::Prune) {
        prune(graph);
    }
    Ok(())
}

fn prune(graph: &mut Graph) {
    let mut needed = vec![false; graph.values.len()];
    graph.outputs.iter().for_each(|output| needed[output.id] = true);
    for node in graph.nodes.iter().rev() {
        if node.outputs.iter().any(|output| needed[output.id]) {
            node.inputs.iter().for_each(|input| needed[input.id] = true);
        }
    }
    graph.nodes.retain(|node| node.outputs.iter().any(|output| needed[output.id]));
}

//! Rewrites that keep a graph's outputs and make it quicker.

mod products;

use super::Graph;
use crate::error::Result;

crate::named_enum! {
    pub enum Pass {
        /// Drops nodes that no output needs.
        Prune,
        /// Folds zero padding into convolutions.
        Pads,
        /// Fuses element-wise operators into the product before them.
        Epilogues,
        /// Joins depthwise convolutions with their pointwise neighbours. For the CPU only.
        Bottlenecks,
        /// Runs dense 3 by 3 convolutions by Winograd's algorithm. For the CPU only.
        Winograd,
    }
}

/// Runs the passes that `enabled` accepts.
pub fn optimize(graph: &mut Graph, enabled: &dyn Fn(Pass) -> bool) -> Result<()> {
    if enabled(Pass::Prune) {
        prune(graph);
    }
    if enabled(Pass::Pads) {
        products::pads::fold(graph)?;
    }
    if enabled(Pass::Prune) {
        prune(graph);
    }
    if enabled(Pass::Epilogues) {
        products::epilogues::fuse(graph)?;
    }
    if enabled(Pass::Bottlenecks) {
        products::bottlenecks::fuse(graph)?;
    }
    if enabled(Pass::Winograd) {
        products::winograd::choose(graph);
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

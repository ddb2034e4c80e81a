//! Rewrites that keep a graph's outputs and make it quicker.

mod algebra;
mod clamp;
mod gate;
mod matcher;
mod normalize;
mod prelu;
mod products;
mod softmax;
mod transpose;

use super::Graph;
use crate::error::Result;
use crate::ops::Named;
use matcher::rewrite;

crate::named_enum! {
    /// In the order in which they run.
    pub enum Pass {
        /// Drops nodes that no output needs.
        Prune,
        /// Moves transposes toward the outputs, until they cancel or a product takes them in.
        Transpose,
        /// Merges minima, maxima and clamps.
        Clamp,
        /// Finds PReLU and leaky ReLU.
        Prelu,
        /// Finds hard-sigmoid, hard-swish, swish and GELU.
        Gate,
        /// Finds layer and RMS normalization.
        Normalize,
        /// Finds softmax, and takes in a factor before it.
        Softmax,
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
    for &(pass, _) in Pass::ALL.iter().filter(|(pass, _)| enabled(*pass)) {
        match pass {
            Pass::Prune => prune(graph),
            Pass::Transpose => rewrite(graph, transpose::sink)?,
            Pass::Clamp => rewrite(graph, clamp::merge)?,
            Pass::Prelu => rewrite(graph, prelu::fuse)?,
            Pass::Gate => rewrite(graph, gate::fuse)?,
            Pass::Normalize => rewrite(graph, normalize::fuse)?,
            Pass::Softmax => rewrite(graph, softmax::fuse)?,
            Pass::Pads => {
                products::pads::fold(graph)?;
                prune(graph);
            }
            Pass::Epilogues => products::epilogues::fuse(graph)?,
            Pass::Bottlenecks => products::bottlenecks::fuse(graph)?,
            Pass::Winograd => products::winograd::choose(graph),
        }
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

//! Rewrites that make a graph quicker.
//!
//! A rewrite may change rounding, and nothing else. It keeps the order of subtraction and scaling, joins no constants
//! that could cancel, overflow or underflow together, and gives NaN wherever the graph's own formula has no value.

mod activation;
mod algebra;
mod attention;
mod clamp;
mod normalize;
mod prelu;
mod products;
mod rewriter;
mod softmax;
mod transpose;

use super::Graph;
use crate::error::Result;
use crate::ops::Named;
use rewriter::rewrite;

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
        /// Finds softmax.
        Softmax,
        /// Finds attention, and takes in the transposes round it. For the CPU only.
        Attention,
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
            Pass::Transpose => {
                rewrite(graph, transpose::sink)?;
                rewrite(graph, transpose::merge)?;
            }
            Pass::Clamp => rewrite(graph, clamp::merge)?,
            Pass::Prelu => rewrite(graph, prelu::fuse)?,
            Pass::Gate => rewrite(graph, activation::fuse)?,
            Pass::Normalize => rewrite(graph, normalize::fuse)?,
            Pass::Softmax => rewrite(graph, softmax::fuse)?,
            Pass::Attention => {
                rewrite(graph, attention::fuse)?;
                rewrite(graph, attention::spare_packs)?;
            }
            Pass::Pads => rewrite(graph, products::pads::fold)?,
            Pass::Epilogues => rewrite(graph, products::epilogues::fuse)?,
            Pass::Bottlenecks => rewrite(graph, products::bottlenecks::fuse)?,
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

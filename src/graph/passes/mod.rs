//! Rewrites that make a graph quicker.
//!
//! A rewrite may change rounding, and nothing else. It keeps the order of subtraction and scaling, joins no constants
//! that could cancel, overflow or underflow together, and gives NaN wherever the graph's own formula has no value.

mod activation;
mod algebra;
mod attention;
mod chain;
mod clamp;
mod normalize;
mod prelu;
mod products;
mod rewriter;
mod softmax;
mod transpose;

use super::{Graph, Node};
use crate::error::Result;
use crate::ops::binary::Function::{Maximum, Minimum};
use crate::ops::binary::{Binary, UNBOUNDED};
use crate::ops::unary::Function::{Clamp, Exp, Log};
use crate::ops::{Named, Op};
pub use attention::postponed;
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
        /// Joins the element-wise operators that are left, on large tensors. For the CPU only.
        Chains,
        /// Joins depthwise convolutions with their pointwise neighbours. For the CPU only.
        Bottlenecks,
        /// Runs dense 3 by 3 convolutions by Winograd's algorithm. For the CPU only.
        Winograd,
    }
}

impl Pass {
    /// Every pattern of the pass has such a node. A new shape is planned the sooner for each sweep that this spares.
    fn may_start_at(self, node: &Node) -> bool {
        let (unary, binary) = match node.op {
            Op::Unary(op) => (Some(op.function), None),
            Op::Binary(op) => (None, Some(op)),
            _ => (None, None),
        };
        match self {
            Pass::Transpose => matches!(node.op, Op::View(_)),
            Pass::Clamp | Pass::Prelu => {
                let clamps = |op: Binary| matches!(op.function, Maximum | Minimum) || op.clamp != UNBOUNDED;
                unary == Some(Clamp) || binary.is_some_and(clamps)
            }
            Pass::Normalize => matches!(node.op, Op::Reduce(_) | Op::Normalize(_)),
            Pass::Softmax => matches!(unary, Some(Exp | Log)),
            Pass::Pads => matches!(node.op, Op::Pad(_)),
            Pass::Chains => node.outputs[0].ty.count() >= chain::MIN_ELEMENTS,
            Pass::Bottlenecks => matches!(node.op, Op::Depthwise(_)),
            Pass::Prune | Pass::Gate | Pass::Attention | Pass::Epilogues | Pass::Winograd => true,
        }
    }
}

/// Runs the passes that `enabled` accepts.
pub fn optimize(graph: &mut Graph, enabled: &dyn Fn(Pass) -> bool) -> Result<()> {
    for &(pass, _) in Pass::ALL.iter().filter(|(pass, _)| enabled(*pass)) {
        if !graph.nodes.iter().any(|node| pass.may_start_at(node)) {
            continue;
        }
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
            Pass::Chains => rewrite(graph, chain::fuse)?,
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

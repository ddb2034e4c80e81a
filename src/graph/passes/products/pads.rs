//! A convolution pads for free, so it takes over a `Pad` of zeros around its image.

use super::super::rewriter::Rewriter;
use crate::error::Result;
use crate::graph::{Node, Tensor, types};
use crate::ops::Op;
use crate::ops::pad::{Pad, PadMode};

pub fn fold(rewriter: &mut Rewriter, node: &Node) -> Result<Option<Tensor>> {
    without_pad(rewriter, node).map(|folded| rewriter.apply(folded.op, &folded.inputs)).transpose()
}

fn without_pad(rewriter: &Rewriter, node: &Node) -> Option<Node> {
    let image = node.inputs.first()?;
    let pad = rewriter.producer(image)?;
    let Op::Pad(Pad { edges, mode: PadMode::Constant }) = &pad.op else { return None };
    let [[0, 0], [top, _], [left, _], [0, 0]] = edges[..] else { return None };
    let zero = image.ty.quant.map_or(0, |quant| quant.zero_point).to_le_bytes();
    let fill = rewriter.graph.storage(&pad.inputs[1])?.bytes().ok()?;
    if pad.outputs[0].ty.shape != image.ty.shape || Some(fill) != zero.get(..fill.len()) {
        return None;
    }
    let mut folded = node.clone();
    let window_axes = match &mut folded.op {
        Op::Conv(op) => &mut op.window_axes,
        Op::Depthwise(op) => &mut op.window_axes,
        _ => return None,
    };
    (window_axes[0].padding, window_axes[1].padding) = (window_axes[0].padding + top, window_axes[1].padding + left);
    folded.inputs[0].id = pad.inputs[0].id;
    folded.inputs[0].ty.shape = pad.inputs[0].ty.shape;
    folded.op.infer(&types(&folded.inputs)).is_ok().then_some(folded)
}

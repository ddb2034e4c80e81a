//! Joins a depthwise convolution with the pointwise ones before and after it.

use super::super::rewriter::Rewriter;
use crate::error::Result;
use crate::graph::{Node, Tensor};
use crate::ops::bottleneck::{Bottleneck, Part};
use crate::ops::conv::Conv;
use crate::ops::epilogue::Hybrid;
use crate::ops::{MAX_INPUTS, Op};
use crate::tensor::DType;

/// A projection's weights are read once for each strip, so larger ones would not stay in cache.
const MAX_PROJECTION_BYTES: usize = 128 << 10;
/// Threads share a shorter image by channels, which a projection does not allow.
const MIN_ROWS_WITH_BOTH: usize = 17;

pub fn fuse(rewriter: &mut Rewriter, node: &Node) -> Result<Option<Tensor>> {
    let fused = with_expansion(rewriter, node).or_else(|| as_projection(rewriter, node));
    fused
        .filter(|(_, inputs)| inputs.len() <= MAX_INPUTS)
        .map(|(block, inputs)| rewriter.apply(block, &inputs))
        .transpose()
}

fn pointwise(node: &Node) -> Option<&Conv> {
    let Op::Conv(conv) = &node.op else { return None };
    let (x, filter) = (&node.inputs[0].ty, &node.inputs[1].ty);
    let geometry = conv.geometry(x, filter);
    let is_dynamic = conv.hybrid != Hybrid::Widen && x.dtype == DType::F32 && filter.dtype != DType::F32;
    (geometry.is_pointwise() && geometry.groups == 1 && x.count() > 0 && !is_dynamic).then_some(conv)
}

/// Moves the node's operands to the end of `inputs`.
fn part<T: Clone>(op: &T, node: &Node, inputs: &mut Vec<Tensor>) -> Box<Part<T>> {
    let first = inputs.len();
    inputs.extend(&node.inputs[1..]);
    Box::new(Part {
        op: op.clone(),
        input: node.inputs[0].ty,
        output: node.outputs[0].ty,
        operands: first..inputs.len(),
    })
}

/// An expansion's stages work on floats in the depthwise convolution's plane, where a pixel's place is not known.
fn stages_suit_plane(conv: &Conv, node: &Node) -> bool {
    let channels = node.outputs[0].ty.shape.channels();
    let is_by_channel = node.inputs[2..].iter().all(|operand| operand.ty.count() <= channels);
    conv.epilogue.stages.is_empty() || (conv.epilogue.output.is_none() && is_by_channel)
}

fn with_expansion(rewriter: &Rewriter, node: &Node) -> Option<(Bottleneck, Vec<Tensor>)> {
    let Op::Depthwise(depthwise) = &node.op else { return None };
    let image = node.inputs[0];
    let before = rewriter.sole_producer(&image)?;
    let conv = pointwise(before)?;
    let channels = image.ty.shape.channels();
    let suits = before.outputs[0].ty == image.ty
        && node.outputs[0].ty.shape.channels() == channels
        && before.inputs[0].ty.shape.channels() <= channels
        && stages_suit_plane(conv, before);
    suits.then(|| {
        let mut inputs = vec![before.inputs[0]];
        let expand = Some(part(conv, before, &mut inputs));
        (Bottleneck { expand, depthwise: part(depthwise, node, &mut inputs), project: None }, inputs)
    })
}

fn as_projection(rewriter: &Rewriter, node: &Node) -> Option<(Bottleneck, Vec<Tensor>)> {
    let conv = pointwise(node)?;
    let (image, filter) = (node.inputs[0], node.inputs[1].ty);
    let before = rewriter.sole_producer(&image)?;
    if before.outputs[0].ty != image.ty || filter.count() > MAX_PROJECTION_BYTES / image.ty.dtype.size() {
        return None;
    }
    let mut inputs = vec![*before.inputs.first()?];
    let mut block = match &before.op {
        Op::Depthwise(op) => Bottleneck { expand: None, depthwise: part(op, before, &mut inputs), project: None },
        Op::Bottleneck(block) if block.project.is_none() && image.ty.shape[1] >= MIN_ROWS_WITH_BOTH => {
            inputs.clone_from(&before.inputs);
            block.clone()
        }
        _ => return None,
    };
    block.project = Some(part(conv, node, &mut inputs));
    Some((block, inputs))
}

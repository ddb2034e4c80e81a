//! Joins a depthwise convolution with the pointwise ones before and after it.

use super::Merger;
use crate::error::Result;
use crate::graph::{Graph, Node, Tensor};
use crate::ops::Op;
use crate::ops::binary::UNBOUNDED;
use crate::ops::bottleneck::{Bottleneck, Part};
use crate::ops::conv::Conv;
use crate::ops::epilogue::{Hybrid, Stage};
use crate::ops::unary::Function::{Elu, Gelu, GeluTanh, HardSwish, Swish, Tanh};
use crate::tensor::DType;

/// A projection's weights are read once for each strip, so larger ones would not stay in cache.
const MAX_PROJECTION_BYTES: usize = 128 << 10;
/// Threads share a shorter image by channels, which a projection does not allow.
const MIN_ROWS_WITH_BOTH: usize = 17;

pub fn fuse(graph: &mut Graph) -> Result<()> {
    Merger::visit(graph, |merger, node| {
        Ok(match &node.op {
            Op::Depthwise(_) => with_expansion(merger, node),
            Op::Conv(_) => as_projection(merger, node),
            _ => node,
        })
    })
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

fn with_expansion(merger: &mut Merger, node: Node) -> Node {
    let (Op::Depthwise(depthwise), image) = (&node.op, node.inputs[0]) else { return node };
    let Some((position, before)) = merger.private_producer(&image) else { return node };
    let Some(conv) = pointwise(before) else { return node };
    // The stages also run on the padding, which must stay zero.
    let keeps_zero = |stage: &Stage| matches!(stage, Stage::Unary(op) if matches!(op.function, Elu | Gelu | GeluTanh | HardSwish | Swish | Tanh));
    let channels = image.ty.shape.channels();
    let is_prelu = conv.epilogue.stages == [Stage::Prelu]
        && conv.epilogue.clamp == UNBOUNDED
        && before.inputs.last().is_some_and(|slopes| slopes.ty.count() <= channels);
    let suits = before.outputs[0].ty == image.ty
        && node.outputs[0].ty.shape.channels() == channels
        && before.inputs[0].ty.shape.channels() <= channels
        && (is_prelu || conv.epilogue.stages.iter().all(keeps_zero));
    if !suits {
        return node;
    }
    let mut inputs = vec![before.inputs[0]];
    let expand = Some(part(conv, before, &mut inputs));
    let op = Bottleneck { expand, depthwise: part(depthwise, &node, &mut inputs), project: None }.into();
    merger.absorb(position);
    Node { op, inputs, ..node }
}

fn as_projection(merger: &mut Merger, node: Node) -> Node {
    let (Some(conv), image, filter) = (pointwise(&node), node.inputs[0], node.inputs[1].ty) else { return node };
    let Some((position, before)) = merger.private_producer(&image) else { return node };
    let mut inputs = vec![before.inputs.first().copied().unwrap_or(image)];
    let mut block = match &before.op {
        Op::Depthwise(op) => Bottleneck { expand: None, depthwise: part(op, before, &mut inputs), project: None },
        Op::Bottleneck(block) if block.project.is_none() && image.ty.shape[1] >= MIN_ROWS_WITH_BOTH => {
            inputs.clone_from(&before.inputs);
            block.clone()
        }
        _ => return node,
    };
    if before.outputs[0].ty != image.ty || filter.count() > MAX_PROJECTION_BYTES / image.ty.dtype.size() {
        return node;
    }
    block.project = Some(part(conv, &node, &mut inputs));
    merger.absorb(position);
    Node { op: block.into(), inputs, ..node }
}

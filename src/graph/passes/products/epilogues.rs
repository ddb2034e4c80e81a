//! Element-wise operators after a product become the stages of its epilogue. They run in the same order, on each block
//! while it is in registers or in cache.

use super::super::rewriter::Rewriter;
use crate::error::Result;
use crate::graph::{Node, Tensor};
use crate::ops::Op;
use crate::ops::binary::UNBOUNDED;
use crate::ops::epilogue::{MAX_STAGES, Stage};
use crate::ops::unary::{Function, Unary};
use crate::tensor::DType;

pub fn fuse(rewriter: &mut Rewriter, node: &Node) -> Result<Option<Tensor>> {
    // Of two products, the later one takes the stage: the other's result is needed by then either way.
    let candidates = (0..node.inputs.len().min(2)).filter_map(|side| Some((side, as_stage(rewriter, node, side)?)));
    let latest = candidates.max_by_key(|(side, _)| rewriter.position(&node.inputs[*side]));
    let Some((side, stage)) = latest else { return Ok(None) };
    let Node { mut op, mut inputs, origin, .. } = rewriter.producer(&node.inputs[side]).expect("it was found").clone();
    let epilogue = op.epilogue_mut().expect("it is a product");
    let is_plain = epilogue.output.is_none() && epilogue.stages.is_empty() && epilogue.clamp == UNBOUNDED;
    match stage {
        Stage::Unary(Unary { function: Function::Clamp, params }) if is_plain => epilogue.clamp = params,
        _ => epilogue.stages.push(stage),
    }
    inputs.extend(node.inputs.get(1 - side));
    rewriter.graph.origin = origin;
    rewriter.apply(op, &inputs).map(Some)
}

/// The stage that `node` would be for the product that writes its input `side`.
fn as_stage(rewriter: &Rewriter, node: &Node, side: usize) -> Option<Stage> {
    let stage = match (&node.op, side) {
        (Op::Unary(op), 0) => Stage::Unary(*op),
        (Op::Binary(op), _) => Stage::Binary { op: *op, swapped: side == 1 },
        (Op::Prelu(_), 0) => Stage::Prelu,
        (Op::Lookup(_), 0) => Stage::Lookup,
        _ => return None,
    };
    let product = rewriter.sole_producer(&node.inputs[side])?;
    let (written, seen) = (product.outputs[0].ty, node.inputs[side].ty);
    let operand = node.inputs.get(1 - side).map(|operand| &operand.ty);
    let lines_up = operand.is_none_or(|ty| {
        let channels = written.shape.channels();
        let is_per_channel = [ty.count(), ty.shape.channels(), seen.shape.channels()] == [channels; 3];
        stage == Stage::Lookup || ty.count() == 1 || ty.count() == seen.count() || is_per_channel
    });
    let fits = product.op.epilogue()?.stages.len() < MAX_STAGES
        && written.dtype != DType::I32
        && (seen.dtype, seen.quant) == (written.dtype, written.quant)
        && node.outputs[0].ty.count() == written.count()
        && stage.infer(&written, operand).is_ok();
    (lines_up && fits).then_some(stage)
}

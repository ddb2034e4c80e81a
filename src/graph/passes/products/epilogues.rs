//! Element-wise operators after a product become its epilogue: batch norm joins its scale and bias, and activations and
//! residual additions run on each block while it is in registers or in cache.

use super::Merger;
use crate::error::Result;
use crate::graph::{Graph, Node, Tensor};
use crate::ops::Op;
use crate::ops::binary::{self, Binary, UNBOUNDED};
use crate::ops::epilogue::{Epilogue, MAX_STAGES, Stage};
use crate::ops::unary::{self, Unary};
use crate::ops::view::View;
use crate::tensor::{DType, TensorType};

pub fn fuse(graph: &mut Graph) -> Result<()> {
    Merger::visit(graph, |merger, node| {
        // Of two products, the later one takes the stage: the other's result is needed by then either way.
        let candidates = (0..node.inputs.len().min(2)).filter_map(|side| candidate(merger, &node, side));
        let Some((position, stage, operand)) = candidates.max_by_key(|candidate| candidate.0) else { return Ok(node) };
        let mut product = merger.absorb(position);
        append(merger.graph, &mut product, stage, operand)?;
        let result = node.outputs[0];
        product.outputs[0] =
            Tensor { id: result.id, ty: TensorType { shape: product.outputs[0].ty.shape, ..result.ty } };
        Ok(product)
    })
}

/// The stage that `node` would be for the product that writes its input `side`.
fn candidate(merger: &Merger, node: &Node, side: usize) -> Option<(usize, Stage, Option<Tensor>)> {
    let stage = match (&node.op, side) {
        (Op::Unary(op), 0) => Stage::Unary(*op),
        (Op::Binary(op), _) => Stage::Binary { op: *op, swapped: side == 1 },
        (Op::Prelu(_), 0) => Stage::Prelu,
        (Op::Lookup(_), 0) => Stage::Lookup,
        _ => return None,
    };
    let (seen, operand) = (node.inputs[side].ty, node.inputs.get(1 - side).copied());
    let (position, product) = merger.private_producer(&node.inputs[side])?;
    let written = product.outputs[0].ty;
    let lines_up = operand.is_none_or(|Tensor { ty, .. }| {
        let channels = written.shape.channels();
        let is_per_channel = [ty.count(), ty.shape.channels(), seen.shape.channels()] == [channels; 3];
        stage == Stage::Lookup || ty.count() == 1 || ty.count() == seen.count() || is_per_channel
    });
    let fits = product.op.epilogue()?.stages.len() < MAX_STAGES
        && written.dtype != DType::I32
        && (seen.dtype, seen.quant) == (written.dtype, written.quant)
        && node.outputs[0].ty.count() == written.count()
        && stage.infer(&written, operand.as_ref().map(|operand| &operand.ty)).is_ok();
    (lines_up && fits).then_some((position, stage, operand))
}

fn append(graph: &mut Graph, product: &mut Node, mut stage: Stage, mut operand: Option<Tensor>) -> Result<()> {
    let Node { op, inputs, outputs, .. } = product;
    let channels = outputs[0].ty.shape.channels();
    let epilogue = op.epilogue_mut().expect("it is a product");
    let is_linear = epilogue.output.is_none() && epilogue.stages.is_empty() && epilogue.clamp == UNBOUNDED;
    if let (Stage::Binary { op, swapped }, Some(vector)) = (stage, operand)
        && is_linear
        && [1, channels].contains(&vector.ty.count())
        && fold_affine(graph, epilogue, inputs, (op.function, swapped), vector, channels)?
    {
        (stage, operand) = (Stage::Unary(Unary::clamp(op.clamp)), None);
    }
    match stage {
        Stage::Unary(Unary { function: unary::Function::Clamp, params }) if is_linear => epilogue.clamp = params,
        _ => epilogue.stages.push(stage),
    }
    inputs.extend(operand);
    Ok(())
}

/// Makes a product or a sum with `vector` part of the scale and the bias, if that is what the function is.
/// On weights the small operators that this adds fold at once.
fn fold_affine(
    graph: &mut Graph,
    epilogue: &mut Epilogue,
    inputs: &mut Vec<Tensor>,
    (function, swapped): (binary::Function, bool),
    vector: Tensor,
    channels: usize,
) -> Result<bool> {
    use binary::Function::{Add, Mul, Sub};
    // An infinite factor would turn `(sum + bias) * factor` into a difference of infinities.
    let values = graph.storage(&vector).and_then(|storage| storage.bytes().ok()).map(bytemuck::cast_slice::<u8, f32>);
    let is_finite = values.is_none_or(|values| values.iter().all(|value| value.is_finite()));
    if !matches!((function, swapped), (Add | Mul, _) | (Sub, false)) || !is_finite {
        return Ok(false);
    }
    let flat = vector.reshape(&[vector.ty.count()])?;
    let vector = graph.apply(View::broadcast(&flat.ty.shape, &flat.ty.with_dims(&[channels])?.shape)?, &[flat])?;
    let mut combine = |own: Option<Tensor>| match own {
        Some(own) => graph.apply(Binary::new(function), &[own.reshape(&[channels])?, vector]),
        None if function == Sub => graph.apply(Unary::new(unary::Function::Neg), &[vector]),
        None => Ok(vector),
    };
    let mut bias = if epilogue.bias { inputs.pop() } else { None };
    let mut scale = if epilogue.scale { inputs.pop() } else { None };
    if function == Mul {
        scale = Some(combine(scale)?);
    }
    if function != Mul || bias.is_some() {
        bias = Some(combine(bias)?);
    }
    (epilogue.scale, epilogue.bias) = (scale.is_some(), bias.is_some());
    inputs.extend(scale.into_iter().chain(bias));
    Ok(true)
}

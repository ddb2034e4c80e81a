//! Joins the element-wise operators on large tensors that no product has taken in.

use super::rewriter::Rewriter;
use crate::error::Result;
use crate::graph::{Node, Tensor};
use crate::ops::chain::Chain;
use crate::ops::epilogue::Stage;
use crate::ops::{MAX_INPUTS, Op};
use crate::tensor::{DType, Shape};

/// A smaller tensor stays in the second-level cache from one operator to the next.
pub const MIN_ELEMENTS: usize = 1 << 16;
/// The longest operand that is repeated. Each run copies it.
const MAX_PERIOD: usize = 4096;

pub fn fuse(rewriter: &mut Rewriter, node: &Node) -> Result<Option<Tensor>> {
    if node.outputs[0].ty.count() < MIN_ELEMENTS {
        return Ok(None);
    }
    let joined = [0, 1].into_iter().find_map(|side| {
        let (last, operands) = as_chain(node, side)?;
        let before = rewriter.sole_producer(&operands[0])?;
        let (mut stages, mut inputs) = as_chain(before, 0).or_else(|| as_chain(before, 1))?;
        stages.extend(last);
        inputs.extend(&operands[1..]);
        (stages.len() < MAX_INPUTS).then_some((stages, inputs))
    });
    joined.map(|(stages, inputs)| rewriter.apply(Chain { stages }, &inputs)).transpose()
}

/// The node's stages and inputs, with its input `side` for the data.
fn as_chain(node: &Node, side: usize) -> Option<(Vec<Stage>, Vec<Tensor>)> {
    let (data, output) = (*node.inputs.get(side)?, node.outputs[0].ty);
    let is_float = |tensor: &Tensor| tensor.ty.dtype == DType::F32;
    (is_float(&data) && is_float(&node.outputs[0]) && data.ty.count() == output.count()).then_some(())?;
    match &node.op {
        Op::Chain(chain) if side == 0 => Some((chain.stages.clone(), node.inputs.clone())),
        &Op::Unary(op) => Some((vec![Stage::Unary(op)], vec![data])),
        &Op::Binary(op) if repeats_along(&node.inputs[1 - side].ty.shape, &output.shape) => {
            Some((vec![Stage::Binary { op, swapped: side == 1 }], vec![data, node.inputs[1 - side]]))
        }
        _ => None,
    }
}

/// Whether broadcasting gives all of the operand's elements in their order, again and again.
fn repeats_along(operand: &Shape, output: &Shape) -> bool {
    let leading_ones = operand.iter().take_while(|&&dim| dim == 1).count();
    operand.count() == output.count() || (operand.count() <= MAX_PERIOD && output.ends_with(&operand[leading_ones..]))
}

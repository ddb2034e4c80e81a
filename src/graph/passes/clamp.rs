//! A minimum or a maximum with a scalar is a clamp, and a clamp joins the clamp or the binary operator before it.

use super::algebra::{clamped_binary, either_order, unary};
use super::rewriter::Rewriter;
use crate::error::Result;
use crate::graph::{Node, Tensor};
use crate::ops::binary::{Binary, Function};
use crate::ops::unary::{Function::Clamp, Unary};

pub fn merge(rewriter: &mut Rewriter, node: &Node) -> Result<Option<Tensor>> {
    let Some((x, bounds)) = as_clamp(rewriter, node) else { return Ok(None) };
    let before = rewriter.sole_producer(&x);
    Ok(Some(if let Some((x, first)) = before.and_then(|node| as_clamp(rewriter, node)) {
        rewriter.apply(Unary::clamp(compose(first, bounds)), &[x])?
    } else if let Some((function, operands, first)) = before.and_then(clamped_binary) {
        rewriter.apply(Binary { function, clamp: compose(first, bounds), output: None }, &operands)?
    } else {
        rewriter.apply(Unary::clamp(bounds), &[x])?
    }))
}

fn as_clamp(rewriter: &Rewriter, node: &Node) -> Option<(Tensor, [f32; 2])> {
    if let Some((Unary { function: Clamp, params }, x)) = unary(node) {
        return (params[0] <= params[1]).then_some((x, params));
    }
    let (function, operands, clamp) = clamped_binary(node)?;
    let (x, bound) = either_order(operands, &|x, bound| Some((x, rewriter.scalar(&bound)?)))?;
    match function {
        Function::Maximum => Some((x, compose([bound, f32::INFINITY], clamp))),
        Function::Minimum => Some((x, compose([f32::NEG_INFINITY, bound], clamp))),
        _ => None,
    }
}

/// The bounds of one clamp after another.
fn compose(first: [f32; 2], [min, max]: [f32; 2]) -> [f32; 2] {
    [first[0].max(min).min(max), first[1].max(min).min(max)]
}

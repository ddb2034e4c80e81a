//! A minimum or a maximum with a scalar is a clamp, and a clamp joins the clamp or the binary operator before it.

use super::algebra::{clamped_binary, either_way, unary};
use super::matcher::Matcher;
use crate::error::Result;
use crate::graph::{Node, Tensor};
use crate::ops::binary::{Binary, Function};
use crate::ops::unary::{Function::Clamp, Unary};

pub fn merge(matcher: &mut Matcher, node: &Node) -> Result<Option<Tensor>> {
    let Some((x, bounds)) = as_clamp(matcher, node) else { return Ok(None) };
    let before = matcher.sole_producer(&x);
    Ok(Some(if let Some((x, first)) = before.and_then(|node| as_clamp(matcher, node)) {
        matcher.apply(Unary::clamp(in_turn(first, bounds)), &[x])?
    } else if let Some((function, operands, first)) = before.and_then(clamped_binary) {
        matcher.apply(Binary { function, clamp: in_turn(first, bounds), output: None }, &operands)?
    } else {
        matcher.apply(Unary::clamp(bounds), &[x])?
    }))
}

fn as_clamp(matcher: &Matcher, node: &Node) -> Option<(Tensor, [f32; 2])> {
    if let Some((Unary { function: Clamp, params }, x)) = unary(node) {
        return (params[0] <= params[1]).then_some((x, params));
    }
    let (function, operands, clamp) = clamped_binary(node)?;
    let (x, bound) = either_way(operands, &|x, bound| Some((x, matcher.scalar(&bound)?)))?;
    match function {
        Function::Maximum => Some((x, in_turn([bound, f32::INFINITY], clamp))),
        Function::Minimum => Some((x, in_turn([f32::NEG_INFINITY, bound], clamp))),
        _ => None,
    }
}

fn in_turn(first: [f32; 2], [min, max]: [f32; 2]) -> [f32; 2] {
    [first[0].max(min).min(max), first[1].max(min).min(max)]
}

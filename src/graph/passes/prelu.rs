//! PReLU that is spelled out: `relu(x) + a * min(x, 0)`, `relu(x) - a * relu(-x)` and `relu(x) + a * (x - |x|)`.
//!
//! These agree with the PReLU operator on finite numbers only, so each becomes a function that keeps its formula.

use super::algebra::{Affine, binary, either_order, is_flat, is_moderate, unary};
use super::rewriter::Rewriter;
use crate::error::Result;
use crate::graph::{Node, Tensor};
use crate::ops::binary::Function::{Add, PreluByAbs, PreluByMin, Sub};
use crate::ops::binary::{self, Binary};
use crate::ops::unary::{Function, Unary};

const RELU: [f32; 2] = [0.0, f32::INFINITY];
const MIN_WITH_ZERO: [f32; 2] = [f32::NEG_INFINITY, 0.0];

/// `function(x, factor * weight)`, where a missing weight is 1.
struct Rectifier {
    function: binary::Function,
    x: Tensor,
    factor: f32,
    weight: Option<Tensor>,
}

pub fn fuse(rewriter: &mut Rewriter, node: &Node) -> Result<Option<Tensor>> {
    let Some(Rectifier { function, x, factor, weight }) = find(rewriter, node) else { return Ok(None) };
    let slopes = match weight {
        None if function == PreluByMin => {
            return rewriter.apply(Unary { function: Function::LeakyRelu, params: [factor, 0.0] }, &[x]).map(Some);
        }
        None => rewriter.graph.constant_of(x.ty.with_dims(&[])?, &[factor])?,
        Some(weight) if factor == 1.0 => weight,
        Some(weight) => rewriter.apply(Unary { function: Function::Affine, params: [factor, -0.0] }, &[weight])?,
    };
    rewriter.apply(Binary::new(function), &[x, slopes]).map(Some)
}

fn find(rewriter: &Rewriter, node: &Node) -> Option<Rectifier> {
    match binary(node).filter(|_| is_flat(node))? {
        (Add, operands) => either_order(operands, &|relu, scaled| rectifier(rewriter, relu, 1.0, scaled)),
        (Sub, [relu, scaled]) => rectifier(rewriter, relu, -1.0, scaled),
        _ => None,
    }
}

/// Reads `relu + sign * scaled`.
fn rectifier(rewriter: &Rewriter, relu: Tensor, sign: f32, scaled: Tensor) -> Option<Rectifier> {
    let (Unary { function: Function::Clamp, params: RELU }, x) = unary(rewriter.producer(&relu)?)? else { return None };
    rewriter.sole_producer(&scaled)?;
    let product = rewriter.factors_of(&scaled);
    let with = |part: Tensor, weight: Option<Tensor>| {
        let (function, own_factor) = negative_part(rewriter, &part, &x)?;
        let factor = sign * product.scale * own_factor;
        let keeps_weight_finite = weight.is_none() || factor.abs() <= 1.0;
        let is_whole = part.ty.count() == scaled.ty.count() && product.divisors.is_empty();
        (is_whole && keeps_weight_finite).then_some(Rectifier {
            function,
            x: Tensor { id: x.id, ..part },
            factor,
            weight,
        })
    };
    match product.factors[..] {
        [part] => with(part, None),
        [a, b] => either_order([a, b], &|part, weight| with(part, Some(weight))),
        _ => None,
    }
}

/// Reads the tensor as a multiple of `min(x, 0)` or of `x - |x|`. Gives the function that has that term, and the factor.
fn negative_part(rewriter: &Rewriter, part: &Tensor, x: &Tensor) -> Option<(binary::Function, f32)> {
    let node = rewriter.producer(part)?;
    let is_abs = |tensor: &Tensor| rewriter.argument(tensor, Function::Abs).is_some_and(|own| own.id == x.id);
    match binary(node).filter(|_| is_flat(node)) {
        Some((Sub, [a, b])) if a.id == x.id && is_abs(&b) => return Some((PreluByAbs, 1.0)),
        Some((Sub, [a, b])) if is_abs(&a) && b.id == x.id => return Some((PreluByAbs, -1.0)),
        _ => {}
    }
    let (Affine { x: inner, mut slope, offset: 0.0 }, bounds) = rewriter.clamped_affine(node)? else { return None };
    if inner.id != x.id {
        let Affine { x: source, slope: first, offset: 0.0 } = rewriter.affine(rewriter.producer(&inner)?)? else {
            return None;
        };
        slope *= Some(first).filter(|&first| source.id == x.id && is_moderate(first))?;
    }
    (is_moderate(slope) && bounds == if slope < 0.0 { RELU } else { MIN_WITH_ZERO }).then_some((PreluByMin, slope))
}

//! A sum of pieces that are linear on each side of zero is a rectifier: `relu(x) + a * (x - |x|) / 2`,
//! `relu(x) - a * relu(-x)`, `max(x, 0) + a * min(x, 0)` and their like.

use super::algebra::{binary, clamped_binary, either_way, is_flat, unary};
use super::matcher::Matcher;
use crate::error::Result;
use crate::graph::{Node, Tensor};
use crate::ops::binary::Function::{Add, Sub};
use crate::ops::prelu::Prelu;
use crate::ops::unary::{Function, Unary};

/// Its slope below zero is `factor * weight + offset`, where a missing weight is 1.
struct Rectifier {
    x: Tensor,
    weight: Option<Tensor>,
    factor: f32,
    offset: f32,
}

pub fn fuse(matcher: &mut Matcher, node: &Node) -> Result<Option<Tensor>> {
    let Some(Rectifier { x, weight, factor, offset }) = find(matcher, node) else { return Ok(None) };
    let Some(mut slopes) = weight else {
        return matcher.apply(Unary { function: Function::LeakyRelu, params: [factor + offset, 0.0] }, &[x]).map(Some);
    };
    if [factor, offset] != [1.0, 0.0] {
        slopes = matcher.apply(Unary { function: Function::Affine, params: [factor, offset] }, &[slopes])?;
    }
    matcher.apply(Prelu, &[x, slopes]).map(Some)
}

fn find(matcher: &Matcher, node: &Node) -> Option<Rectifier> {
    let rectifier = |plain: Tensor, scaled: Tensor, sign: f32| {
        matcher.sole_producer(&scaled)?;
        let product = matcher.product_of(&scaled);
        let under_clamp = matcher.argument(&plain, Function::Clamp);
        [Some(plain), under_clamp].into_iter().flatten().find_map(|x| {
            let with = |piece: Tensor, weight: Option<Tensor>| {
                let ([1.0, offset], [0.0, below]) = (slopes(matcher, &plain, &x, 1)?, slopes(matcher, &piece, &x, 3)?)
                else {
                    return None;
                };
                let is_whole = piece.ty.count() == scaled.ty.count() && product.divisors.is_empty();
                is_whole.then_some(Rectifier {
                    x: Tensor { id: x.id, ..piece },
                    weight,
                    factor: sign * product.scale * below,
                    offset,
                })
            };
            match product.factors[..] {
                [piece] => with(piece, None),
                [a, b] => either_way([a, b], &|piece, weight| with(piece, Some(weight))),
                _ => None,
            }
        })
    };
    match binary(node).filter(|_| is_flat(node))? {
        (Add, [a, b]) => rectifier(a, b, 1.0).or_else(|| rectifier(b, a, 1.0)),
        (Sub, [a, b]) => rectifier(a, b, -1.0),
        _ => None,
    }
}

/// The tensor's slopes in `x`, above and below zero.
fn slopes(matcher: &Matcher, tensor: &Tensor, x: &Tensor, depth: usize) -> Option<[f32; 2]> {
    if tensor.id == x.id {
        return Some([1.0, 1.0]);
    }
    let (node, depth) = (matcher.producer(tensor)?, depth.checked_sub(1)?);
    let of = |inner: &Tensor| slopes(matcher, inner, x, depth);
    if let Some((Unary { function: Function::Abs, .. }, inner)) = unary(node) {
        return of(&inner).map(|[above, below]| [above.abs(), -below.abs()]);
    }
    let ([above, below], bounds) = match matcher.clamped_line(node) {
        Some((line, bounds)) => (of(&line.x).filter(|_| line.offset == 0.0)?.map(|slope| slope * line.slope), bounds),
        None => {
            let (function @ (Add | Sub), [a, b], bounds) = clamped_binary(node).filter(|_| is_flat(node))? else {
                return None;
            };
            let (a, b, sign) = (of(&a)?, of(&b)?, if function == Add { 1.0 } else { -1.0 });
            ([a[0] + sign * b[0], a[1] + sign * b[1]], bounds)
        }
    };
    // Only bounds of zero keep the pieces linear. They clamp the values at 1 and at -1.
    let keeps_lines = matches!(bounds, [0.0 | f32::NEG_INFINITY, 0.0 | f32::INFINITY]);
    keeps_lines.then(|| [above.max(bounds[0]).min(bounds[1]), -(-below).max(bounds[0]).min(bounds[1])])
}

//! Activations that multiply `x` by a gate that rises from 0 to 1, and the hard gate on its own.

use super::algebra::{
    Affine, DEPTH, Factors, binary, either_order, is_flat, is_moderate, near, sum_without_cancellation, unary,
};
use super::rewriter::Rewriter;
use crate::error::Result;
use crate::graph::{Node, Tensor};
use crate::ops::binary::Function::{Add, Mul, Pow, Sub};
use crate::ops::unary::{Function, Unary};
use std::f32::consts::FRAC_1_SQRT_2;

/// The coefficients of a cubic, the constant first.
type Cubic = [f32; 4];

const X: Cubic = [0.0, 1.0, 0.0, 0.0];
const ERF_ARGUMENT: Cubic = [0.0, FRAC_1_SQRT_2, 0.0, 0.0];
const TANH_ARGUMENT: Cubic = [0.0, 0.797_884_6, 0.0, 0.797_884_6 * 0.044_715];

pub fn fuse(rewriter: &mut Rewriter, node: &Node) -> Result<Option<Tensor>> {
    find(rewriter, node).map(|(unary, x)| rewriter.apply(unary, &[x])).transpose()
}

fn find(rewriter: &Rewriter, node: &Node) -> Option<(Unary, Tensor)> {
    let Some(Factors { scale, factors, divisors }) = rewriter.factors(node) else {
        // A clamp that takes in no affine map is better left as it is.
        let before = rewriter.clamped_affine(node)?.0.x;
        rewriter.affine(rewriter.sole_producer(&before)?)?;
        return hard_sigmoid(rewriter, node, 1.0);
    };
    if !divisors.is_empty() || factors.iter().any(|factor| factor.ty.count() != node.outputs[0].ty.count()) {
        return None;
    }
    match factors[..] {
        [gate] => hard_sigmoid(rewriter, rewriter.sole_producer(&gate)?, scale),
        [a, b] => either_order([a, b], &|x, gate| Some((gated(rewriter, &x, &gate, scale)?, x))),
        _ => None,
    }
}

/// The function that is `scale` times the node, if that clamps an affine map from 0 to 1.
fn hard_sigmoid(rewriter: &Rewriter, node: &Node, scale: f32) -> Option<(Unary, Tensor)> {
    let (own, [0.0, top]) = rewriter.clamped_affine(node)? else { return None };
    if !(top > 0.0 && near(scale * top, 1.0)) {
        return None;
    }
    let before = |map: Affine| rewriter.affine(rewriter.sole_producer(&map.x)?);
    let is_identity = own.slope == 1.0 && own.offset == 0.0;
    let last = if is_identity { before(own).unwrap_or(own) } else { own };
    let both = before(last).and_then(|first| in_order(first, last, top));
    both.or_else(|| in_order(last, Affine { slope: 1.0, offset: 0.0, ..last }, top))
}

/// The function that applies two maps in their order, divides by `top`, and clamps from 0 to 1.
fn in_order(first: Affine, second: Affine, top: f32) -> Option<(Unary, Tensor)> {
    let unary = match (first.slope, first.offset, second.slope, second.offset) {
        (1.0, shift, slope, 0.0) => Unary { function: Function::Ramp, params: [slope / top, shift] },
        // Where the clamp lets it through, the product is at most 2, so its last bit is no coarser than that of the bound.
        (slope, 0.0, 1.0, offset) if top == 1.0 && offset.abs() <= 1.0 => {
            Unary { function: Function::HardSigmoid, params: [slope, offset] }
        }
        _ => return None,
    };
    unary.params[0].is_normal().then_some((unary, first.x))
}

/// The function of `x` that is `scale * x * gate`.
fn gated(rewriter: &Rewriter, x: &Tensor, gate: &Tensor, scale: f32) -> Option<Unary> {
    let is = |own: Cubic, expected: Cubic| (0..4).all(|power| near(own[power], expected[power]));
    if let Some((map, top)) = hard_gate(rewriter, rewriter.sole_producer(gate)?) {
        // Models often write a sixth as 0.16667, and get exactly that.
        let excess = if near(scale * top, 1.0) { 0.0 } else { scale * top - 1.0 };
        let argument = mapped(map, cubic(rewriter, &map.x, x, DEPTH)?)?;
        let fits = top > 0.0 && excess.abs() < 0.01 && is(argument, [top / 2.0, top / 6.0, 0.0, 0.0]);
        return fits.then_some(Unary { function: Function::HardSwish, params: [excess, 0.0] });
    }
    let map = rewriter.extend(Affine { x: *gate, slope: scale, offset: 0.0 });
    let (Unary { function, .. }, argument) = unary(rewriter.sole_producer(&map.x)?)?;
    let (fused, slope, offset, expected) = match function {
        Function::Sigmoid => (Function::Swish, 1.0, 0.0, X),
        Function::Erf => (Function::Gelu, 0.5, 0.5, ERF_ARGUMENT),
        Function::Tanh => (Function::GeluTanh, 0.5, 0.5, TANH_ARGUMENT),
        _ => return None,
    };
    let argument = cubic(rewriter, &argument, x, DEPTH)?;
    (near(map.slope, slope) && near(map.offset, offset) && is(argument, expected)).then(|| Unary::new(fused))
}

/// The node as an affine map that is clamped from zero, and the upper bound.
fn hard_gate(rewriter: &Rewriter, node: &Node) -> Option<(Affine, f32)> {
    if let Some((Unary { function: Function::Ramp, params: [slope, shift] }, x)) = unary(node) {
        return Some((Affine { x, slope, offset: slope * shift }, 1.0));
    }
    let (map, [0.0, top]) = rewriter.clamped_affine(node)? else { return None };
    Some((map, top))
}

/// The tensor as a polynomial in `x`.
fn cubic(rewriter: &Rewriter, tensor: &Tensor, x: &Tensor, depth: usize) -> Option<Cubic> {
    if tensor.id == x.id {
        return Some(X);
    }
    let node = rewriter.producer(tensor)?;
    let depth = depth.checked_sub(1)?;
    let of = |inner: &Tensor| cubic(rewriter, inner, x, depth);
    if let Some(map) = rewriter.affine(node) {
        return mapped(map, of(&map.x)?);
    }
    if let Some((Unary { function: Function::Square, .. }, inner)) = unary(node) {
        return of(&inner).and_then(|base| times(base, base));
    }
    match binary(node)? {
        (Pow, [base, exponent]) => match (of(&base)?, rewriter.scalar(&exponent)?) {
            (base, 2.0) => times(base, base),
            (base, 3.0) => times(base, times(base, base)?),
            _ => None,
        },
        _ if !is_flat(node) => None,
        (Add, [a, b]) => add(of(&a)?, 1.0, of(&b)?),
        (Sub, [a, b]) => add(of(&a)?, -1.0, of(&b)?),
        (Mul, [a, b]) => times(of(&a)?, of(&b)?),
        _ => None,
    }
}

fn mapped(map: Affine, inner: Cubic) -> Option<Cubic> {
    add([map.offset, 0.0, 0.0, 0.0], map.slope, inner).filter(|_| is_moderate(map.slope))
}

fn add(mut a: Cubic, factor: f32, b: Cubic) -> Option<Cubic> {
    for (a, b) in a.iter_mut().zip(b) {
        *a = sum_without_cancellation(*a, factor * b)?;
    }
    Some(a)
}

fn times(a: Cubic, b: Cubic) -> Option<Cubic> {
    let mut product = [0.0; 7];
    (0..16).for_each(|term| product[term / 4 + term % 4] += a[term / 4] * b[term % 4]);
    let [cubic @ .., 0.0, 0.0, 0.0] = product else { return None };
    Some(cubic)
}

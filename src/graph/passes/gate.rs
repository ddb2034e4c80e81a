//! Activations that multiply `x` by a gate that rises from 0 to 1, and the hard gate on its own.

use super::algebra::{DEPTH, Line, Product, binary, either_way, is_flat, near, unary};
use super::matcher::Matcher;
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

pub fn fuse(matcher: &mut Matcher, node: &Node) -> Result<Option<Tensor>> {
    find(matcher, node).map(|(unary, x)| matcher.apply(unary, &[x])).transpose()
}

fn find(matcher: &Matcher, node: &Node) -> Option<(Unary, Tensor)> {
    let Some(Product { scale, factors, divisors }) = matcher.product(node) else {
        // A clamp that takes in no line is better left as it is.
        let before = matcher.clamped_line(node)?.0.x;
        matcher.line(matcher.sole_producer(&before)?)?;
        return hard_sigmoid(matcher, node, 1.0);
    };
    if !divisors.is_empty() || factors.iter().any(|factor| factor.ty.count() != node.outputs[0].ty.count()) {
        return None;
    }
    match factors[..] {
        [gate] => hard_sigmoid(matcher, matcher.sole_producer(&gate)?, scale),
        [a, b] => either_way([a, b], &|x, gate| Some((gated(matcher, &x, &gate, scale)?, x))),
        _ => None,
    }
}

fn hard_sigmoid(matcher: &Matcher, node: &Node, scale: f32) -> Option<(Unary, Tensor)> {
    let (line, [0.0, top]) = matcher.clamped_line(node)? else { return None };
    let Line { x, slope, offset } = matcher.extend(line);
    let fits = top > 0.0 && near(scale * top, 1.0) && (slope / top).is_normal() && (offset / top).is_finite();
    fits.then_some((Unary { function: Function::HardSigmoid, params: [slope / top, offset / top] }, x))
}

/// The function of `x` that is `scale * x * gate`.
fn gated(matcher: &Matcher, x: &Tensor, gate: &Tensor, scale: f32) -> Option<Unary> {
    let is = |tensor: &Tensor, expected: Cubic| {
        cubic(matcher, tensor, x, DEPTH).is_some_and(|own| (0..4).all(|power| near(own[power], expected[power])))
    };
    if let Some((line, [0.0, top])) = matcher.clamped_line(matcher.sole_producer(gate)?) {
        // Models often write a sixth as 0.16667, and get exactly that.
        let excess = if near(scale * top, 1.0) { 0.0 } else { scale * top - 1.0 };
        let argument = [(top / 2.0 - line.offset) / line.slope, top / 6.0 / line.slope, 0.0, 0.0];
        let fits = top > 0.0 && excess.abs() < 0.01 && is(&line.x, argument);
        return fits.then_some(Unary { function: Function::HardSwish, params: [excess, 0.0] });
    }
    let line = matcher.extend(Line { x: *gate, slope: scale, offset: 0.0 });
    let (Unary { function, .. }, argument) = unary(matcher.sole_producer(&line.x)?)?;
    let (fused, slope, offset, expected) = match function {
        Function::Sigmoid => (Function::Swish, 1.0, 0.0, X),
        Function::Erf => (Function::Gelu, 0.5, 0.5, ERF_ARGUMENT),
        Function::Tanh => (Function::GeluTanh, 0.5, 0.5, TANH_ARGUMENT),
        _ => return None,
    };
    (near(line.slope, slope) && near(line.offset, offset) && is(&argument, expected)).then(|| Unary::new(fused))
}

/// The tensor as a polynomial in `x`.
fn cubic(matcher: &Matcher, tensor: &Tensor, x: &Tensor, depth: usize) -> Option<Cubic> {
    if tensor.id == x.id {
        return Some(X);
    }
    let (node, depth) = (matcher.producer(tensor)?, depth.checked_sub(1)?);
    let of = |inner: &Tensor| cubic(matcher, inner, x, depth);
    if let Some(line) = matcher.line(node) {
        return Some(add([line.offset, 0.0, 0.0, 0.0], line.slope, of(&line.x)?));
    }
    if let Some((Unary { function: Function::Square, .. }, inner)) = unary(node) {
        return of(&inner).and_then(|base| times(base, base));
    }
    match binary(node)? {
        (Pow, [base, exponent]) => match (of(&base)?, matcher.scalar(&exponent)?) {
            (base, 2.0) => times(base, base),
            (base, 3.0) => times(base, times(base, base)?),
            _ => None,
        },
        _ if !is_flat(node) => None,
        (Add, [a, b]) => Some(add(of(&a)?, 1.0, of(&b)?)),
        (Sub, [a, b]) => Some(add(of(&a)?, -1.0, of(&b)?)),
        (Mul, [a, b]) => times(of(&a)?, of(&b)?),
        _ => None,
    }
}

fn add(mut a: Cubic, factor: f32, b: Cubic) -> Cubic {
    (0..4).for_each(|power| a[power] += factor * b[power]);
    a
}

fn times(a: Cubic, b: Cubic) -> Option<Cubic> {
    let mut product = [0.0; 7];
    (0..16).for_each(|term| product[term / 4 + term % 4] += a[term / 4] * b[term % 4]);
    let [cubic @ .., 0.0, 0.0, 0.0] = product else { return None };
    Some(cubic)
}

//! Reads float32 nodes as arithmetic, so that a pattern is found however its operations are ordered.
//!
//! A reshape changes nothing for a function of one tensor and scalars, so those are followed by value alone.

use super::rewriter::Rewriter;
use crate::graph::{Node, Tensor};
use crate::ops::Op;
use crate::ops::binary::{self, UNBOUNDED};
use crate::ops::reduce::Reduction;
use crate::ops::unary::{self, Unary};
use crate::tensor::DType;

/// How many nodes deep a pattern is followed. The deepest, the argument of GELU's tanh, has five.
pub const DEPTH: usize = 6;

/// Whether a constant is the expected one, but for the rounding of a few operations.
pub fn near(number: f32, expected: f32) -> bool {
    (number - expected).abs() <= 1e-6 * expected.abs()
}

/// Whether a constant factor may be joined with others. Activations have none beyond these bounds, and `DEPTH` factors
/// within them are far from overflowing or underflowing together.
pub fn is_moderate(factor: f32) -> bool {
    (1.0 / 1024.0..=1024.0).contains(&factor.abs())
}

/// The sum of two constants, unless their signs differ: a term that is added and taken off again has rounded the data.
pub fn sum_without_cancellation(a: f32, b: f32) -> Option<f32> {
    (a.min(b) >= 0.0 || a.max(b) <= 0.0).then_some(a + b)
}

fn is_float(node: &Node) -> bool {
    node.inputs.iter().chain(&node.outputs).all(|tensor| tensor.ty.dtype == DType::F32)
}

pub fn unary(node: &Node) -> Option<(Unary, Tensor)> {
    if let Op::Unary(unary) = node.op { is_float(node).then(|| (unary, node.inputs[0])) } else { None }
}

/// The function, the operands and the clamp.
pub fn clamped_binary(node: &Node) -> Option<(binary::Function, [Tensor; 2], [f32; 2])> {
    let Op::Binary(op) = node.op else { return None };
    is_float(node).then(|| (op.function, [node.inputs[0], node.inputs[1]], op.clamp))
}

pub fn binary(node: &Node) -> Option<(binary::Function, [Tensor; 2])> {
    clamped_binary(node).and_then(|(function, operands, clamp)| (clamp == UNBOUNDED).then_some((function, operands)))
}

/// `slope * x + offset`.
#[derive(Clone, Copy)]
pub struct Affine {
    pub x: Tensor,
    pub slope: f32,
    pub offset: f32,
}

/// `scale` times the factors, over the divisors. All broadcast to the shape of the whole.
pub struct Factors {
    pub scale: f32,
    pub factors: Vec<Tensor>,
    pub divisors: Vec<Tensor>,
}

impl Rewriter<'_> {
    /// The input of the tensor's producer, if that is this function.
    pub fn argument(&self, tensor: &Tensor, function: unary::Function) -> Option<Tensor> {
        unary(self.producer(tensor)?).and_then(|(unary, x)| (unary.function == function).then_some(x))
    }

    /// The operands of the tensor's producer, if that is this function and the tensor is no reshape of its output.
    pub fn operands(&self, tensor: &Tensor, function: binary::Function) -> Option<[Tensor; 2]> {
        let (own, operands) = binary(self.producer(tensor).filter(|node| is_output(node, tensor))?)?;
        (own == function).then_some(operands)
    }

    /// The node as an affine map, and the bounds that then clamp it.
    pub fn clamped_affine(&self, node: &Node) -> Option<(Affine, [f32; 2])> {
        use binary::Function::{Add, Div, Mul, Sub};
        use unary::Function::{Clamp, HardSigmoid, Neg};
        let (x, [slope, offset], bounds) = match unary(node) {
            Some((Unary { function: unary::Function::Affine, params }, x)) => (x, params, UNBOUNDED),
            Some((Unary { function: Clamp, params }, x)) => (x, [1.0, 0.0], params),
            Some((Unary { function: HardSigmoid, params }, x)) => (x, params, [0.0, 1.0]),
            Some((Unary { function: Neg, .. }, x)) => (x, [-1.0, 0.0], UNBOUNDED),
            _ => match clamped_binary(node)
                .map(|(f, [a, b], clamp)| (f, self.scalar(&a), self.scalar(&b), [a, b], clamp))?
            {
                (Add, _, Some(c), [x, _], clamp) | (Add, Some(c), _, [_, x], clamp) => (x, [1.0, c], clamp),
                (Mul, _, Some(c), [x, _], clamp) | (Mul, Some(c), _, [_, x], clamp) => (x, [c, 0.0], clamp),
                (Sub, _, Some(c), [x, _], clamp) => (x, [1.0, -c], clamp),
                (Sub, Some(c), _, [_, x], clamp) => (x, [-1.0, c], clamp),
                (Div, _, Some(c), [x, _], clamp) => (x, [1.0 / c, 0.0], clamp),
                _ => return None,
            },
        };
        (slope.is_normal() && offset.is_finite()).then_some((Affine { x, slope, offset }, bounds))
    }

    pub fn affine(&self, node: &Node) -> Option<Affine> {
        self.clamped_affine(node).and_then(|(map, bounds)| (bounds == UNBOUNDED).then_some(map))
    }

    /// Takes in the maps before this one that nothing else reads, as far as their constants can be joined.
    pub fn extend(&self, mut map: Affine) -> Affine {
        for _ in 0..DEPTH {
            let inner = self.sole_producer(&map.x).and_then(|node| self.affine(node));
            let Some(inner) = inner.filter(|inner| is_moderate(inner.slope)) else { break };
            let Some(offset) = sum_without_cancellation(map.slope * inner.offset, map.offset) else { break };
            map = Affine { x: inner.x, slope: map.slope * inner.slope, offset };
        }
        map
    }

    /// The node as a product, taking in the products before it that nothing else reads.
    pub fn factors(&self, node: &Node) -> Option<Factors> {
        let mut product = Factors { scale: 1.0, factors: Vec::new(), divisors: Vec::new() };
        self.multiply(&mut product, node, 3).then_some(product)
    }

    /// The tensor as a product, if only of itself. Its own producer may have other readers.
    pub fn factors_of(&self, tensor: &Tensor) -> Factors {
        let product = self.producer(tensor).filter(|node| is_output(node, tensor)).and_then(|node| self.factors(node));
        product.unwrap_or_else(|| Factors { scale: 1.0, factors: vec![*tensor], divisors: Vec::new() })
    }

    fn multiply(&self, product: &mut Factors, node: &Node, depth: usize) -> bool {
        let factors = match (self.affine(node), binary(node)) {
            (Some(Affine { x, slope, offset: 0.0 }), _) if is_moderate(slope) => {
                product.scale *= slope;
                [Some(x), None]
            }
            (_, Some((binary::Function::Mul, [a, b]))) => [Some(a), Some(b)],
            (_, Some((binary::Function::Div, [a, b]))) => {
                product.divisors.push(b);
                [Some(a), None]
            }
            _ => return false,
        };
        for factor in factors.iter().flatten() {
            let inner = self.sole_producer(factor).filter(|node| depth > 0 && is_output(node, factor));
            if let Some(number) = self.scalar(factor).filter(|&number| is_moderate(number)) {
                product.scale *= number;
            } else if !inner.is_some_and(|inner| self.multiply(product, inner, depth - 1)) {
                product.factors.push(*factor);
            }
        }
        true
    }

    /// What is reduced, if the tensor is one result for each row of `whole` and broadcasts along them.
    pub fn row_reduction(&self, tensor: &Tensor, function: Reduction, whole: &Tensor) -> Option<Tensor> {
        let node = self.producer(tensor).filter(|node| is_float(node))?;
        let (Op::Reduce(reduce), x) = (&node.op, *node.inputs.first()?) else { return None };
        let along_rows = reduce.function == function && reduce.axes == [x.ty.shape.len().checked_sub(1)?];
        (along_rows && same_rows(&x, whole) && tensor.ty.shape.channels() == 1).then_some(x)
    }
}

/// Whether the tensor has the shape in which the node wrote it.
pub fn is_output(node: &Node, tensor: &Tensor) -> bool {
    node.outputs[0].ty.shape == tensor.ty.shape
}

/// Whether both have as many rows, of the same length above one.
pub fn same_rows(a: &Tensor, b: &Tensor) -> bool {
    a.ty.count() == b.ty.count() && a.ty.shape.channels() == b.ty.shape.channels() && a.ty.shape.channels() > 1
}

/// Whether each operand has an element for each of the output's, so that shapes do not matter.
pub fn is_flat(node: &Node) -> bool {
    node.inputs.iter().all(|input| input.ty.count() == node.outputs[0].ty.count())
}

/// Both orders of a pair.
pub fn either_order<T>([a, b]: [Tensor; 2], find: &dyn Fn(Tensor, Tensor) -> Option<T>) -> Option<T> {
    find(a, b).or_else(|| find(b, a))
}

//! Layer and RMS normalization along the last axis, with the gain and the offset that follow.

use super::algebra::{Line, Product, binary, either_way, same_rows};
use super::matcher::Matcher;
use crate::error::Result;
use crate::graph::{Node, Tensor};
use crate::ops::Op;
use crate::ops::binary::Function::{Add, Mul, Pow, SquaredDifference, Sub};
use crate::ops::normalize::{Norm, Normalize};
use crate::ops::reduce::Reduction::Mean;
use crate::ops::unary::Function::{Reciprocal, Rsqrt, Sqrt, Square};

struct Found {
    norm: Norm,
    epsilon: f32,
    x: Tensor,
    gain: Option<Tensor>,
    offset: Option<Tensor>,
}

pub fn fuse(matcher: &mut Matcher, node: &Node) -> Result<Option<Tensor>> {
    let search = Search { matcher, whole: &node.outputs[0] };
    let found = search.scaled(node).or_else(|| search.continued(node)).or_else(|| search.distributed(node));
    let Some(Found { norm, epsilon, x, gain, offset }) = found else { return Ok(None) };
    let inputs: Vec<Tensor> = [Some(x), gain, offset].into_iter().flatten().collect();
    matcher.apply(Normalize { norm, epsilon, gain: gain.is_some(), offset: offset.is_some() }, &inputs).map(Some)
}

struct Search<'a> {
    matcher: &'a Matcher<'a>,
    whole: &'a Tensor,
}

impl Search<'_> {
    /// `(x - mean) * scale` or `x * scale`.
    fn scaled(&self, node: &Node) -> Option<Found> {
        let product = self.matcher.product(node)?;
        (0..product.factors.len()).find_map(|index| {
            let (data, mut factors) = (product.factors[index], product.factors.clone());
            factors.remove(index);
            let found = self.scale(Product { factors, divisors: product.divisors.clone(), ..product })?;
            let source = if found.norm == Norm::Layer { self.centered(&data)? } else { data };
            (source.id == found.x.id && same_rows(&data, self.whole)).then_some(found)
        })
    }

    /// A gain or an offset after a normalization that lacks it.
    fn continued(&self, node: &Node) -> Option<Found> {
        let (function, operands) = binary(node)?;
        either_way(operands, &|normalized, weight| {
            let before = self.matcher.sole_producer(&normalized).filter(|_| self.is_per_channel(&weight))?;
            let Op::Normalize(Normalize { norm, epsilon, gain, offset: false }) = before.op else { return None };
            let (gain, offset) = match function {
                Mul if !gain => (Some(weight), None),
                Add => (before.inputs.get(1).copied(), Some(weight)),
                _ => return None,
            };
            let x = before.inputs[0];
            same_rows(&x, self.whole).then_some(Found { norm, epsilon, x, gain, offset })
        })
    }

    /// Keras's `x * scale + (offset - mean * scale)`.
    fn distributed(&self, node: &Node) -> Option<Found> {
        let (Add, operands) = binary(node)? else { return None };
        either_way(operands, &|scaled, shift| {
            let (term, sign, offset) = match (self.matcher.operands(&shift, Sub), self.matcher.operands(&shift, Add)) {
                (Some([offset, term]), _) => (term, 1.0, Some(offset)),
                (_, Some([a, b])) if self.is_per_channel(&a) && self.matcher.producer(&a).is_none() => {
                    (b, -1.0, Some(a))
                }
                (_, Some([a, b])) => (a, -1.0, Some(b)),
                _ => (shift, -1.0, None),
            };
            // A scalar offset is most often a zero that stands for none.
            let offset = offset.filter(|offset| self.matcher.scalar(offset) != Some(0.0));
            let Product { scale, factors, divisors } = self.matcher.product_of(&term);
            let term = factors.try_into().ok().filter(|_| scale == sign && divisors.is_empty())?;
            either_way(self.matcher.operands(&scaled, Mul)?, &|x, scale| {
                let mean = either_way(term, &|mean, same| (same == scale).then_some(mean))?;
                let found = self.scale(self.matcher.product_of(&scale))?;
                let fits = found.norm == Norm::Layer && found.x.id == x.id && self.is_mean_of(&mean, &x);
                (fits && offset.is_none_or(|offset| self.is_per_channel(&offset))).then_some(Found { offset, ..found })
            })
        })
    }

    /// One over a deviation, and perhaps a gain.
    fn scale(&self, product: Product) -> Option<Found> {
        let inverse = |tensor: Tensor| {
            let power = || self.power(&tensor, -0.5);
            let root = || self.matcher.argument(&self.matcher.argument(&tensor, Reciprocal)?, Sqrt);
            self.deviation(&tensor, &self.matcher.argument(&tensor, Rsqrt).or_else(power).or_else(root)?)
        };
        let (found, gain) = match (&product.factors[..], &product.divisors[..]) {
            (&[factor], []) => (inverse(factor)?, None),
            (&[a, b], []) => either_way([a, b], &|factor, gain| Some((inverse(factor)?, Some(gain))))?,
            (gain @ ([] | [_]), [root]) => {
                let variance = self.matcher.argument(root, Sqrt).or_else(|| self.power(root, 0.5))?;
                (self.deviation(root, &variance)?, gain.first().copied())
            }
            _ => return None,
        };
        (product.scale == 1.0 && gain.is_none_or(|gain| self.is_per_channel(&gain))).then_some(Found { gain, ..found })
    }

    /// Reads `variance` as a mean of squares plus epsilon. `used` is its root, in the shape in which it is broadcast.
    fn deviation(&self, used: &Tensor, variance: &Tensor) -> Option<Found> {
        let (mean, epsilon) = match self.matcher.line(self.matcher.producer(variance)?) {
            Some(Line { x, slope: 1.0, offset }) => (x, offset),
            _ => (*variance, 0.0),
        };
        let squares = self.matcher.row_reduction(&Tensor { id: mean.id, ..*used }, Mean, self.whole)?;
        let (norm, x) = if let Some(pair) = self.matcher.operands(&squares, SquaredDifference) {
            (Norm::Layer, either_way(pair, &|x, mean| self.is_mean_of(&mean, &x).then_some(x))?)
        } else {
            let by_itself = || self.matcher.operands(&squares, Mul).and_then(|[a, b]| (a == b).then_some(a));
            let base =
                self.matcher.argument(&squares, Square).or_else(|| self.power(&squares, 2.0)).or_else(by_itself)?;
            let base = Tensor { id: base.id, ..squares };
            self.centered(&base).map_or((Norm::Rms, base), |x| (Norm::Layer, x))
        };
        Some(Found { norm, epsilon, x, gain: None, offset: None })
    }

    fn power(&self, tensor: &Tensor, exponent: f32) -> Option<Tensor> {
        let [base, own] = self.matcher.operands(tensor, Pow)?;
        (self.matcher.scalar(&own)? == exponent).then_some(base)
    }

    /// The `x` of `x - mean`.
    fn centered(&self, tensor: &Tensor) -> Option<Tensor> {
        self.matcher.operands(tensor, Sub).and_then(|[x, mean]| self.is_mean_of(&mean, &x).then_some(x))
    }

    fn is_mean_of(&self, mean: &Tensor, x: &Tensor) -> bool {
        same_rows(x, self.whole) && self.matcher.row_reduction(mean, Mean, self.whole).is_some_and(|own| own.id == x.id)
    }

    fn is_per_channel(&self, tensor: &Tensor) -> bool {
        let channels = self.whole.ty.shape.channels();
        tensor.ty.count() == channels && tensor.ty.shape.channels() == channels
    }
}

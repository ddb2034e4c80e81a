//! Layer and RMS normalization along the last axis, with the gain and the offset that follow.

use super::algebra::{Affine, Factors, binary, either_order, same_rows};
use super::rewriter::Rewriter;
use crate::error::Result;
use crate::graph::{Node, Tensor};
use crate::ops::Op;
use crate::ops::binary::Function::{Add, Mul, Pow, SquaredDifference, Sub};
use crate::ops::normalize::{Norm, Normalize};
use crate::ops::reduce::Reduction::Mean;
use crate::ops::unary::Function::{Reciprocal, Rsqrt, Sqrt, Square};

struct Match {
    norm: Norm,
    epsilon: f32,
    x: Tensor,
    gain: Option<Tensor>,
    offset: Option<Tensor>,
}

pub fn fuse(rewriter: &mut Rewriter, node: &Node) -> Result<Option<Tensor>> {
    let matcher = Matcher { rewriter, whole: &node.outputs[0] };
    let matched = matcher.scaled(node).or_else(|| matcher.continued(node)).or_else(|| matcher.distributed(node));
    let Some(Match { norm, epsilon, x, gain, offset }) = matched else { return Ok(None) };
    let inputs: Vec<Tensor> = [Some(x), gain, offset].into_iter().flatten().collect();
    rewriter.apply(Normalize { norm, epsilon, gain: gain.is_some(), offset: offset.is_some() }, &inputs).map(Some)
}

struct Matcher<'a> {
    rewriter: &'a Rewriter<'a>,
    whole: &'a Tensor,
}

impl Matcher<'_> {
    /// `(x - mean) * scale` or `x * scale`.
    fn scaled(&self, node: &Node) -> Option<Match> {
        let product = self.rewriter.factors(node)?;
        (0..product.factors.len()).find_map(|index| {
            let mut factors = product.factors.clone();
            let data = factors.remove(index);
            let matched = self.scale(Factors { factors, divisors: product.divisors.clone(), ..product })?;
            let source = if matched.norm == Norm::Layer { self.centered(&data)? } else { data };
            (source.id == matched.x.id && same_rows(&data, self.whole)).then_some(matched)
        })
    }

    /// A gain or an offset after a normalization that lacks it.
    fn continued(&self, node: &Node) -> Option<Match> {
        let (function, operands) = binary(node)?;
        either_order(operands, &|normalized, weight| {
            let before = self.rewriter.sole_producer(&normalized).filter(|_| self.is_per_channel(&weight))?;
            let Op::Normalize(Normalize { norm, epsilon, gain, offset: false }) = before.op else { return None };
            let (gain, offset) = match function {
                _ if norm == Norm::DistributedLayer => return None,
                Mul if !gain => (Some(weight), None),
                Add => (before.inputs.get(1).copied(), Some(weight)),
                _ => return None,
            };
            let x = before.inputs[0];
            same_rows(&x, self.whole).then_some(Match { norm, epsilon, x, gain, offset })
        })
    }

    /// Keras's `x * scale + (offset - mean * scale)`.
    fn distributed(&self, node: &Node) -> Option<Match> {
        let (Add, operands) = binary(node)? else { return None };
        either_order(operands, &|scaled, shift| {
            let (term, sign, offset) = match (self.rewriter.operands(&shift, Sub), self.rewriter.operands(&shift, Add))
            {
                (Some([offset, term]), _) => (term, 1.0, Some(offset)),
                (_, Some([a, b])) if self.is_per_channel(&a) && self.rewriter.producer(&a).is_none() => {
                    (b, -1.0, Some(a))
                }
                (_, Some([a, b])) => (a, -1.0, Some(b)),
                _ => (shift, -1.0, None),
            };
            // A scalar offset is most often a zero that stands for none.
            let offset = offset.filter(|offset| self.rewriter.scalar(offset) != Some(0.0));
            let Factors { scale, factors, divisors } = self.rewriter.factors_of(&term);
            let term = factors.try_into().ok().filter(|_| scale == sign && divisors.is_empty())?;
            either_order(self.rewriter.operands(&scaled, Mul)?, &|x, scale| {
                let mean = either_order(term, &|mean, same| (same == scale).then_some(mean))?;
                let matched = self.scale(self.rewriter.factors_of(&scale))?;
                let fits = matched.norm == Norm::Layer && matched.x.id == x.id && self.is_mean_of(&mean, &x);
                (fits && offset.is_none_or(|offset| self.is_per_channel(&offset))).then_some(Match {
                    norm: Norm::DistributedLayer,
                    offset,
                    ..matched
                })
            })
        })
    }

    /// One over a deviation, and perhaps a gain.
    fn scale(&self, product: Factors) -> Option<Match> {
        let inverse = |tensor: Tensor| {
            let power = || self.power(&tensor, -0.5);
            let root = || self.rewriter.argument(&self.rewriter.argument(&tensor, Reciprocal)?, Sqrt);
            self.deviation(&tensor, &self.rewriter.argument(&tensor, Rsqrt).or_else(power).or_else(root)?)
        };
        let (matched, gain) = match (&product.factors[..], &product.divisors[..]) {
            (&[factor], []) => (inverse(factor)?, None),
            (&[a, b], []) => either_order([a, b], &|factor, gain| Some((inverse(factor)?, Some(gain))))?,
            (gain @ ([] | [_]), [root]) => {
                let variance = self.rewriter.argument(root, Sqrt).or_else(|| self.power(root, 0.5))?;
                (self.deviation(root, &variance)?, gain.first().copied())
            }
            _ => return None,
        };
        (product.scale == 1.0 && gain.is_none_or(|gain| self.is_per_channel(&gain)))
            .then_some(Match { gain, ..matched })
    }

    /// Reads `variance` as a mean of squares plus epsilon. `used` is its root, in the shape in which it is broadcast.
    fn deviation(&self, used: &Tensor, variance: &Tensor) -> Option<Match> {
        let (mean, epsilon) = match self.rewriter.affine(self.rewriter.producer(variance)?) {
            Some(Affine { x, slope: 1.0, offset }) if offset >= 0.0 => (x, offset),
            _ => (*variance, 0.0),
        };
        let squares = self.rewriter.row_reduction(&Tensor { id: mean.id, ..*used }, Mean, self.whole)?;
        let (norm, x) = if let Some(pair) = self.rewriter.operands(&squares, SquaredDifference) {
            (Norm::Layer, either_order(pair, &|x, mean| self.is_mean_of(&mean, &x).then_some(x))?)
        } else {
            let by_itself = || self.rewriter.operands(&squares, Mul).and_then(|[a, b]| (a == b).then_some(a));
            let base =
                self.rewriter.argument(&squares, Square).or_else(|| self.power(&squares, 2.0)).or_else(by_itself)?;
            let base = Tensor { id: base.id, ..squares };
            self.centered(&base).map_or((Norm::Rms, base), |x| (Norm::Layer, x))
        };
        Some(Match { norm, epsilon, x, gain: None, offset: None })
    }

    fn power(&self, tensor: &Tensor, exponent: f32) -> Option<Tensor> {
        let [base, own] = self.rewriter.operands(tensor, Pow)?;
        (self.rewriter.scalar(&own)? == exponent).then_some(base)
    }

    /// The `x` of `x - mean`.
    fn centered(&self, tensor: &Tensor) -> Option<Tensor> {
        self.rewriter.operands(tensor, Sub).and_then(|[x, mean]| self.is_mean_of(&mean, &x).then_some(x))
    }

    fn is_mean_of(&self, mean: &Tensor, x: &Tensor) -> bool {
        same_rows(x, self.whole)
            && self.rewriter.row_reduction(mean, Mean, self.whole).is_some_and(|own| own.id == x.id)
    }

    fn is_per_channel(&self, tensor: &Tensor) -> bool {
        let channels = self.whole.ty.shape.channels();
        tensor.ty.count() == channels && tensor.ty.shape.channels() == channels
    }
}

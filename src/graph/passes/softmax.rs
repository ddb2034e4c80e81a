//! Softmax that is spelled out, and the factor that attention puts before it.

use super::algebra::{Line, same_rows};
use super::matcher::Matcher;
use crate::error::Result;
use crate::graph::{Node, Tensor};
use crate::ops::Op;
use crate::ops::binary::Function::Sub;
use crate::ops::reduce::Reduction::{Max, Sum};
use crate::ops::softmax::Softmax;
use crate::ops::unary::Function::{Exp, Reciprocal};

pub fn fuse(matcher: &mut Matcher, node: &Node) -> Result<Option<Tensor>> {
    let (mut softmax, mut x) = match (&node.op, spelled_out(matcher, node)) {
        (Op::Softmax(softmax), _) => (*softmax, node.inputs[0]),
        (_, Some(x)) => (Softmax { beta: 1.0, log: false }, x),
        _ => return Ok(None),
    };
    // In a spelled-out softmax the maximum reads `x` too.
    if let Some(Line { x: inner, slope, offset: 0.0 }) = matcher.producer(&x).and_then(|node| matcher.line(node))
        && (slope * softmax.beta).is_normal()
        && slope > 0.0
    {
        (softmax.beta, x.id) = (slope * softmax.beta, inner.id);
    }
    matcher.apply(softmax, &[x]).map(Some)
}

/// The `x` of `exp(x) / sum(exp(x))`, where the maximum may be taken off first.
fn spelled_out(matcher: &Matcher, node: &Node) -> Option<Tensor> {
    let (product, whole) = (matcher.product(node)?, &node.outputs[0]);
    let inverted = |tensor: &Tensor| Some(Tensor { id: matcher.argument(tensor, Reciprocal)?.id, ..*tensor });
    let (powers, sum) = match (&product.factors[..], &product.divisors[..]) {
        (&[powers], &[sum]) => (powers, sum),
        (&[a, b], []) => inverted(&b).map(|sum| (a, sum)).or_else(|| Some((b, inverted(&a)?)))?,
        _ => return None,
    };
    if product.scale != 1.0 || !same_rows(&powers, whole) || matcher.row_reduction(&sum, Sum, whole)?.id != powers.id {
        return None;
    }
    let exponent = Tensor { id: matcher.argument(&powers, Exp)?.id, ..powers };
    let is_shift = |[x, max]: &[Tensor; 2]| {
        same_rows(x, whole) && matcher.row_reduction(max, Max, whole).is_some_and(|own| own.id == x.id)
    };
    Some(matcher.operands(&exponent, Sub).filter(is_shift).map_or(exponent, |[x, _]| x))
}

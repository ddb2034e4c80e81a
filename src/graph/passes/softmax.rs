//! Softmax that is spelled out.

use super::algebra::same_rows;
use super::rewriter::Rewriter;
use crate::error::Result;
use crate::graph::{Node, Tensor};
use crate::ops::binary::Function::Sub;
use crate::ops::reduce::Reduction::{Max, Sum};
use crate::ops::softmax::Softmax;
use crate::ops::unary::Function::{Exp, Reciprocal};

pub fn fuse(rewriter: &mut Rewriter, node: &Node) -> Result<Option<Tensor>> {
    spelled_out(rewriter, node).map(|x| rewriter.apply(Softmax { beta: 1.0, log: false }, &[x])).transpose()
}

/// The `x` of `exp(x - max(x)) / sum(exp(x - max(x)))`. Without the maximum, the formula overflows where softmax does not.
fn spelled_out(rewriter: &Rewriter, node: &Node) -> Option<Tensor> {
    let product = rewriter.factors(node)?;
    let whole = &node.outputs[0];
    let inverted = |tensor: &Tensor| Some(Tensor { id: rewriter.argument(tensor, Reciprocal)?.id, ..*tensor });
    let (powers, sum) = match (&product.factors[..], &product.divisors[..]) {
        (&[powers], &[sum]) => (powers, sum),
        (&[a, b], []) => inverted(&b).map(|sum| (a, sum)).or_else(|| Some((b, inverted(&a)?)))?,
        _ => return None,
    };
    if product.scale != 1.0 || !same_rows(&powers, whole) || rewriter.row_reduction(&sum, Sum, whole)?.id != powers.id {
        return None;
    }
    let exponent = Tensor { id: rewriter.argument(&powers, Exp)?.id, ..powers };
    let [x, max] = rewriter.operands(&exponent, Sub)?;
    (same_rows(&x, whole) && rewriter.row_reduction(&max, Max, whole)?.id == x.id).then_some(x)
}

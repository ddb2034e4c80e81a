//! Softmax and its logarithm that are spelled out.

use super::algebra::{is_output, same_rows};
use super::rewriter::Rewriter;
use crate::error::Result;
use crate::graph::{Node, Tensor};
use crate::ops::Op;
use crate::ops::binary::Binary;
use crate::ops::binary::Function::Sub;
use crate::ops::reduce::Reduction::{self, Max, Sum};
use crate::ops::softmax::Softmax;
use crate::ops::unary::Function::{Exp, Log, Reciprocal};
use crate::ops::unary::Unary;
use crate::ops::view::View;
use crate::tensor::DType;

pub fn fuse(rewriter: &mut Rewriter, node: &Node) -> Result<Option<Tensor>> {
    if let Some((x, axis)) = logarithm(rewriter, node) {
        let swapped = |at: usize| {
            if at == axis {
                x.ty.shape.len() - 1
            } else if at == x.ty.shape.len() - 1 {
                axis
            } else {
                at
            }
        };
        let order: Vec<usize> = (0..x.ty.shape.len()).map(swapped).collect();
        let swap = |rewriter: &mut Rewriter, x: Tensor| rewriter.apply(View::transpose(&x.ty.shape, &order)?, &[x]);
        let rows = swap(rewriter, x)?;
        let logs = rewriter.apply(Softmax { beta: 1.0, log: true }, &[rows])?;
        return swap(rewriter, logs).map(Some);
    }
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

/// The `x` of `x - max(x) - log(sum(exp(x - max(x))))`, in float32 or float64, and the one axis of the reductions.
fn logarithm(rewriter: &Rewriter, node: &Node) -> Option<(Tensor, usize)> {
    let subtract = Op::from(Binary::new(Sub));
    if node.op != subtract || !matches!(node.outputs[0].ty.dtype, DType::F32 | DType::F64) {
        return None;
    }
    let writer = |tensor: &Tensor| rewriter.producer(tensor).filter(|node| is_output(node, tensor));
    let inputs = |tensor: &Tensor, op: Op| Some(&writer(tensor).filter(|node| node.op == op)?.inputs[..]);
    let reduced = |tensor: &Tensor, function: Reduction| {
        let Node { op: Op::Reduce(reduce), inputs, .. } = writer(tensor)? else { return None };
        let [axis] = reduce.axes[..] else { return None };
        (reduce.function == function && reduce.keep_dims).then_some((inputs[0], axis))
    };
    let is_same = |a: &Tensor, b: &Tensor| a.id == b.id && a.ty == b.ty;
    let &[shifted, log] = &node.inputs[..] else { return None };
    let (powers, axis) = reduced(&inputs(&log, Unary::new(Log).into())?[0], Sum)?;
    let exponent = inputs(&powers, Unary::new(Exp).into())?[0];
    let &[x, max] = inputs(&shifted, subtract)? else { return None };
    let (source, max_axis) = reduced(&max, Max)?;
    (is_same(&exponent, &shifted) && is_same(&source, &x) && max_axis == axis).then_some((x, axis))
}

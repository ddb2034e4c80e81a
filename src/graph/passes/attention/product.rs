//! The kind of product that attention has two of.

use super::super::rewriter::Rewriter;
use super::heads::Heads;
use crate::graph::{Node, Tensor};
use crate::ops::Op;
use crate::ops::epilogue::Epilogue;
use crate::tensor::DType;

/// A product of two computed float32 tensors, in which consecutive rows on the left meet one matrix on the right.
pub struct Product {
    pub left: Tensor,
    pub right: Tensor,
    pub transposed: bool,
}

impl Product {
    pub fn of(rewriter: &Rewriter, node: &Node) -> Option<Product> {
        let (Op::MatMul(op), &[left, right]) = (&node.op, &node.inputs[..]) else { return None };
        let is_computed = |x: &Tensor| x.ty.dtype == DType::F32 && x.ty.count() > 0 && !rewriter.graph.is_constant(x);
        let rank = left.ty.shape.len();
        let is_plain = op.epilogue == Epilogue::default() && is_computed(&left) && is_computed(&right);
        if !is_plain || rank < 3 || right.ty.shape.len() != rank {
            return None;
        }
        let batches = right.ty.shape[..rank - 2].iter().zip(left.ty.shape.iter());
        let is_in_order = batches.skip_while(|(own, other)| own == other).all(|(&own, _)| own == 1);
        is_in_order.then_some(Product { left, right, transposed: op.transposed })
    }

    /// The right side as `[batch, groups, keys, size]`. Its matrices have a row for each key if `by_rows`.
    pub fn right_heads(&self, by_rows: bool, [batch, heads]: [usize; 2]) -> Option<Heads> {
        let (matrices, &[rows, columns]) = self.right.ty.shape.split_last_chunk()?;
        let count: usize = matrices.iter().product();
        let fits = count.is_multiple_of(batch) && (batch * heads).is_multiple_of(count);
        let order = if by_rows { [0, 1, 2, 3] } else { [0, 1, 3, 2] };
        fits.then(|| Heads::new(self.right, [batch, count / batch, rows, columns], order))
    }
}

//! Follows queries, keys or values back through the views and the factors that made them.

use super::super::algebra::{Affine, DEPTH, is_moderate};
use super::super::rewriter::Rewriter;
use super::super::transpose::split;
use crate::error::Result;
use crate::graph::{Node, Tensor};
use crate::ops::Op;
use crate::ops::attention::Layout;
use crate::ops::view::{Axis, View};
use crate::tensor::Shape;

/// All of `source`, read as `[batch, heads, length, size]` by a stride for each axis.
#[derive(Clone, Copy)]
pub struct Heads {
    pub source: Tensor,
    pub dims: [usize; 4],
    strides: [usize; 4],
}

impl Heads {
    /// `order` transposes `source` once it has the `stored` dimensions.
    pub fn new(source: Tensor, stored: [usize; 4], order: [usize; 4]) -> Heads {
        let strides = [stored[1] * stored[2] * stored[3], stored[2] * stored[3], stored[3], 1];
        Heads { source, dims: order.map(|axis| stored[axis]), strides: order.map(|axis| strides[axis]) }
    }

    /// The earliest source, and the factor that its values lack.
    pub fn traced(mut self, rewriter: &Rewriter, takes_scale: bool, takes_repeats: bool) -> (Heads, f32) {
        let mut scale = 1.0;
        for _ in 0..DEPTH {
            let factor = rewriter.sole_producer(&self.source).and_then(|node| rewriter.affine(node));
            if let Some(Affine { x, slope, offset: 0.0 }) = factor.filter(|map| takes_scale && is_moderate(map.slope)) {
                self.source = x;
                scale *= slope;
            } else if let Some(earlier) = rewriter.producer(&self.source).and_then(|node| self.before(node))
                && (takes_repeats || earlier.dims == self.dims)
            {
                self = earlier;
            } else {
                break;
            }
        }
        (self, scale)
    }

    /// The axes from the largest stride to the smallest, if they reach each element of the source once.
    fn stored_order(&self) -> Option<Vec<usize>> {
        let mut order = Vec::new();
        let mut stride = 1;
        while let Some(axis) = (0..4).find(|&axis| self.dims[axis] > 1 && self.strides[axis] == stride) {
            order.insert(0, axis);
            stride *= self.dims[axis];
        }
        (stride == self.source.ty.count() && stride == self.dims.iter().product()).then_some(order)
    }

    /// The same values in the input of `node`, if that only transposes them or repeats each head.
    fn before(&self, node: &Node) -> Option<Heads> {
        let Op::View(View { offset: 0, axes, .. }) = &node.op else { return None };
        let order = self.stored_order()?;
        let groups = split(axes, &order.iter().map(|&axis| self.dims[axis]).collect::<Vec<_>>())?;
        let mut earlier = Heads { source: node.inputs[0], ..*self };
        for (axis, mut group) in order.into_iter().zip(groups) {
            group.pop_if(|last| axis == 1 && last.stride == 0);
            (earlier.dims[axis], earlier.strides[axis]) = match group[..] {
                [] => (1, 0),
                [Axis { len, stride }] => (len, stride.try_into().ok()?),
                _ => return None,
            };
        }
        earlier.stored_order().map(|_| earlier)
    }

    /// The source, if it has one of attention's layouts, or else a transpose of it.
    pub fn lay_out(&self, rewriter: &mut Rewriter) -> Result<(Tensor, Layout)> {
        let view = |layout: Layout| {
            let axes = layout
                .order([0, 1, 2, 3])
                .map(|axis| Axis { len: self.dims[axis], stride: self.strides[axis] as isize });
            Shape::new(&layout.order(self.dims)).map(|shape| View::new(0, &axes, shape))
        };
        let is_stored_so = view(Layout::LengthFirst)?.is_reshape(self.source.ty.count());
        let layout = if is_stored_so { Layout::LengthFirst } else { Layout::HeadsFirst };
        Ok((rewriter.apply(view(layout)?, &[self.source])?, layout))
    }
}

//! Slice, transpose, tile, reverse, broadcast and the depth and space shuffles: one strided copy.

use super::{Input, Operator, Output, arity};
use crate::ensure;
use crate::error::Result;
pub use crate::kernels::copy::Axis;
use crate::kernels::copy::{MAX_AXES, simplify, strided};
use crate::tensor::{List, Shape, TensorType};

/// Reads the elements that `axes` reach from `offset`, in order, into a tensor of `shape`.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub offset: usize,
    pub axes: Vec<Axis>,
    pub shape: Shape,
}

/// `len` indices along an axis, from `start`, `step` apart.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub start: usize,
    pub step: isize,
    pub len: usize,
}

impl View {
    pub fn new(offset: usize, axes: &[Axis], shape: Shape) -> Self {
        View { offset, axes: simplify(axes), shape }
    }

    pub fn copy(shape: Shape) -> Self {
        View::new(0, &[Axis { len: shape.count(), stride: 1 }], shape)
    }

    pub fn transpose(from: &Shape, order: &[usize]) -> Result<Self> {
        let is_permutation = order.len() == from.len() && (0..from.len()).all(|axis| order.contains(&axis));
        ensure!(is_permutation, InvalidInput, "{} is no order of the axes of shape {from}", List(order));
        let strides = from.strides();
        View::of_axes(0, order.iter().map(|&axis| Axis { len: from[axis], stride: strides[axis] as isize }).collect())
    }

    pub fn slice(from: &Shape, spans: &[Span]) -> Result<Self> {
        ensure!(spans.len() == from.len(), InvalidInput, "a slice of rank {} does not fit shape {from}", spans.len());
        let mut offset = 0;
        let mut axes = Vec::new();
        for ((&Span { start, step, len }, &dim), stride) in spans.iter().zip(from.iter()).zip(from.strides()) {
            let last = (len as i64 - 1).saturating_mul(step as i64).saturating_add(start as i64);
            let fits = len == 0 || (start < dim && (0..dim as i64).contains(&last));
            ensure!(
                fits,
                InvalidInput,
                "{len} elements from index {start} do not fit axis {} of shape {from}",
                axes.len()
            );
            offset += if len == 0 { 0 } else { start * stride };
            axes.push(Axis { len, stride: if len > 1 { step * stride as isize } else { 0 } });
        }
        View::of_axes(offset, axes)
    }

    pub fn broadcast(from: &Shape, to: &Shape) -> Result<Self> {
        ensure!(from.broadcast(to)? == *to, InvalidInput, "shape {from} cannot be broadcast to {to}");
        let strides = from.broadcast_strides(to.len());
        View::of_axes(0, to.iter().zip(strides).map(|(&len, stride)| Axis { len, stride: stride as isize }).collect())
    }

    pub fn tile(from: &Shape, times: &[usize]) -> Result<Self> {
        ensure!(times.len() == from.len(), InvalidInput, "{} multiples do not fit shape {from}", times.len());
        let (mut axes, mut dims) = (Vec::new(), Vec::new());
        for ((&len, &times), stride) in from.iter().zip(times).zip(from.strides()) {
            axes.extend([Axis { len: times, stride: 0 }, Axis { len, stride: stride as isize }]);
            dims.push(len.saturating_mul(times));
        }
        Ok(View::new(0, &axes, Shape::new(&dims)?))
    }

    fn of_axes(offset: usize, axes: Vec<Axis>) -> Result<Self> {
        let dims: Vec<usize> = axes.iter().map(|axis| axis.len).collect();
        Ok(View::new(offset, &axes, Shape::new(&dims)?))
    }

    /// Whether this reads all `count` elements of its input in their order, and so is only a reshape.
    pub fn is_reshape(&self, count: usize) -> bool {
        self.shape.count() == count && self.offset == 0 && matches!(self.axes[..], [] | [Axis { stride: 1, .. }])
    }
}

impl Operator for View {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x] = arity(inputs)?;
        let count = self.axes.iter().fold(1usize, |count, axis| count.saturating_mul(axis.len));
        ensure!(
            count == self.shape.count(),
            InvalidInput,
            "a view of {count} elements cannot have shape {}",
            self.shape
        );
        if count > 0 {
            let reach = |pick: fn(i64, i64) -> i64| {
                let spans = self.axes.iter().map(|axis| (axis.len as i64 - 1).saturating_mul(axis.stride as i64));
                spans.fold(self.offset as i64, |at, span| at.saturating_add(pick(span, 0)))
            };
            let inside = self.axes.len() <= MAX_AXES && reach(i64::min) >= 0 && reach(i64::max) < x.count() as i64;
            ensure!(inside, InvalidInput, "a view of shape {} reaches outside {x}", self.shape);
        }
        Ok(vec![TensorType { shape: self.shape, ..*x }])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        strided(inputs[0].bytes, self.offset, &self.axes, inputs[0].ty.dtype.size(), outputs[0].bytes);
        Ok(())
    }

    fn alias_offset(&self, inputs: &[TensorType]) -> Option<usize> {
        matches!(self.axes[..], [] | [Axis { stride: 1, .. }]).then(|| self.offset * inputs[0].dtype.size())
    }

    fn work(&self, _: &[TensorType], _: &[TensorType]) -> u64 {
        self.shape.count() as u64
    }
}

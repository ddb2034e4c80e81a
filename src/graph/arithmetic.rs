//! Element-wise composites, and those that work along axes, for any reader's lowerings.

use super::builder::{along, with_dim};
use super::ir::{Graph, Tensor};
use crate::ensure;
use crate::error::Result;
use crate::ops::binary::Function::{self, Add, Div, Less, Mul, Sub};
use crate::ops::gather::Gather;
use crate::ops::reduce::{Reduce, Reduction};
use crate::ops::select::Select;
use crate::tensor::{DType, TensorType};

impl Graph {
    pub fn add(&mut self, a: Tensor, b: Tensor) -> Result<Tensor> {
        self.binary(Add, a, b)
    }

    pub fn sub(&mut self, a: Tensor, b: Tensor) -> Result<Tensor> {
        self.binary(Sub, a, b)
    }

    pub fn mul(&mut self, a: Tensor, b: Tensor) -> Result<Tensor> {
        self.binary(Mul, a, b)
    }

    pub fn div(&mut self, a: Tensor, b: Tensor) -> Result<Tensor> {
        self.binary(Div, a, b)
    }

    pub fn add_optional(&mut self, x: Tensor, term: Option<Tensor>) -> Result<Tensor> {
        term.map_or(Ok(x), |term| self.add(x, term))
    }

    /// `x`, on the left, and a number in its dtype.
    pub fn with_number(&mut self, function: Function, x: Tensor, number: f32) -> Result<Tensor> {
        let number = self.scalar(number, x.ty.dtype)?;
        self.binary(function, x, number)
    }

    pub fn with_integer(&mut self, function: Function, x: Tensor, integer: i64) -> Result<Tensor> {
        let integer = self.integers(&[integer], x.ty.dtype)?.reshape(&[])?;
        self.binary(function, x, integer)
    }

    /// Adds nothing for a factor of 1.
    pub fn scale(&mut self, x: Tensor, factor: f32) -> Result<Tensor> {
        if factor == 1.0 { Ok(x) } else { self.with_number(Mul, x, factor) }
    }

    pub fn select(&mut self, condition: Tensor, a: Tensor, b: Tensor) -> Result<Tensor> {
        self.apply(Select, &[condition, a, b])
    }

    /// `x` where the condition holds, and the number elsewhere.
    pub fn mask(&mut self, condition: Tensor, x: Tensor, otherwise: f32) -> Result<Tensor> {
        let otherwise = self.scalar(otherwise, x.ty.dtype)?;
        self.select(condition, x, otherwise)
    }

    pub fn floats(&mut self, values: &[f32]) -> Result<Tensor> {
        self.constant_of(TensorType::new(DType::F32, &[values.len()])?, values)
    }

    pub fn filled(&mut self, value: f32, dtype: DType, dims: &[usize]) -> Result<Tensor> {
        let value = self.scalar(value, dtype)?;
        self.broadcast(value, dims)
    }

    /// The int32 numbers below `len`, along one of `rank` axes.
    pub fn positions(&mut self, len: usize, axis: usize, rank: usize) -> Result<Tensor> {
        along(self.iota(len, 1)?, axis, rank)
    }

    pub fn gather(&mut self, x: Tensor, axis: usize, indices: Tensor) -> Result<Tensor> {
        self.apply(Gather { axis, batch_dims: 0 }, &[x, indices])
    }

    /// Adds the lengths to the indices that count from the end.
    pub fn wrap_indices(&mut self, indices: Tensor, lens: &[usize]) -> Result<Tensor> {
        let lens = self.integers(&lens.iter().map(|&len| len as i64).collect::<Vec<_>>(), indices.ty.dtype)?;
        let lens = if lens.ty.count() == 1 { lens.reshape(&[])? } else { lens };
        let (is_negative, wrapped) = (self.with_integer(Less, indices, 0)?, self.add(indices, lens)?);
        self.select(is_negative, wrapped, indices)
    }

    /// Keeps the axes, with length 1.
    pub fn reduce_axes(&mut self, function: Reduction, x: Tensor, axes: &[usize]) -> Result<Tensor> {
        self.apply(Reduce { function, axes: axes.into(), keep_dims: true, output: None }, &[x])
    }

    pub fn move_axis(&mut self, x: Tensor, from: usize, to: usize) -> Result<Tensor> {
        let rank = x.ty.shape.len();
        ensure!(from.max(to) < rank, InvalidInput, "{} has no axis {}", x.ty, from.max(to));
        let mut order: Vec<usize> = (0..rank).filter(|&axis| axis != from).collect();
        order.insert(to, from);
        self.transpose(x, &order)
    }

    /// Repeats each slice along an axis, and keeps the first `len` of the result.
    pub fn repeat(&mut self, x: Tensor, axis: usize, times: usize, len: usize) -> Result<Tensor> {
        let [outer, own, inner] = x.ty.shape.around(axis);
        let times = times.min(len.max(1));
        let repeated = self.broadcast(x.reshape(&[outer, own, 1, inner])?, &[outer, own, times, inner])?;
        self.slice(repeated.reshape(&with_dim(&x.ty.shape, axis, own * times))?, axis, 0, len)
    }

    /// Reverses the first `lengths[i]` slices along `axis` of each slice `i` along `batch`.
    pub fn reverse_sequence(&mut self, x: Tensor, lengths: Tensor, axis: usize, batch: usize) -> Result<Tensor> {
        ensure!(axis != batch, InvalidInput, "the sequence and the batch are both axis {axis}");
        let lengths = along(self.cast(lengths, DType::I32)?, 0, 2)?;
        let positions = self.iota(x.ty.shape[axis], 1)?;
        let next = self.with_integer(Add, positions, 1)?;
        let (mirrored, is_inside) = (self.sub(lengths, next)?, self.binary(Less, positions, lengths)?);
        let picks = self.select(is_inside, mirrored, positions)?;
        let batch_first = self.swap_axes(x, 0, batch as i64)?;
        let y =
            self.apply(Gather { axis: if axis == 0 { batch } else { axis }, batch_dims: 1 }, &[batch_first, picks])?;
        self.swap_axes(y, 0, batch as i64)
    }
}

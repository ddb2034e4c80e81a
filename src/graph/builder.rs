//! The composites that any reader's lowerings are built of.

use super::ir::{Graph, Tensor};
use crate::ensure;
use crate::error::Result;
use crate::ops::MAX_INPUTS;
use crate::ops::binary::{Binary, Function};
use crate::ops::cast::{Cast, Overflow};
use crate::ops::concat::Concat;
use crate::ops::pad::{Pad, PadMode};
use crate::ops::range::Range;
use crate::ops::reduce::{Reduce, Reduction};
use crate::ops::unary::{self, Unary};
use crate::ops::view::{Axis, Span, View};
use crate::tensor::{DType, List, MAX_ELEMENTS, Quant, Shape, TensorType};

impl Graph {
    pub fn binary(&mut self, function: Function, a: Tensor, b: Tensor) -> Result<Tensor> {
        self.apply(Binary::new(function), &[a, b])
    }

    pub fn unary(&mut self, function: unary::Function, x: Tensor) -> Result<Tensor> {
        self.apply(Unary::new(function), &[x])
    }

    /// Joins any number of tensors, as a tree of nodes if one cannot take them all.
    pub fn concat(&mut self, axis: usize, parts: &[Tensor]) -> Result<Tensor> {
        if parts.len() <= MAX_INPUTS {
            return self.apply(Concat { axis }, parts);
        }
        let mut groups = Vec::new();
        for group in parts.chunks(MAX_INPUTS) {
            groups.push(self.concat(axis, group)?);
        }
        self.concat(axis, &groups)
    }

    /// Joins tensors of one shape along a new axis.
    pub fn stack(&mut self, axis: i64, parts: &[Tensor]) -> Result<Tensor> {
        let parts = parts.iter().map(|&part| unsqueeze(part, axis)).collect::<Result<Vec<_>>>()?;
        self.concat(parts.first().map_or(Ok(0), |first| first.ty.shape.axis(axis))?, &parts)
    }

    pub fn reduce(&mut self, function: Reduction, x: Tensor, axis: usize) -> Result<Tensor> {
        self.apply(Reduce { function, axes: vec![axis], keep_dims: false, output: None }, &[x])
    }

    pub fn cast(&mut self, x: Tensor, to: DType) -> Result<Tensor> {
        if x.ty.dtype == to { Ok(x) } else { self.apply(Cast { to, overflow: Overflow::Saturate }, &[x]) }
    }

    pub fn integers(&mut self, values: &[i64], dtype: DType) -> Result<Tensor> {
        let longs = self.constant_of(TensorType::new(DType::I64, &[values.len()])?, values)?;
        self.cast(longs, dtype)
    }

    pub fn scalar(&mut self, value: f32, dtype: DType) -> Result<Tensor> {
        let float = self.constant_of(TensorType::new(DType::F32, &[])?, &[value])?;
        self.cast(float, dtype)
    }

    /// The stored value that means zero in a tensor of that type.
    pub fn zero(&mut self, like: &TensorType) -> Result<Tensor> {
        let zero = self.scalar(like.quant.map_or(0.0, |quant| quant.zero_point as f32), like.dtype)?;
        Ok(requantized(zero, like.quant))
    }

    /// The int32 numbers below `len`, along the first of `rank` axes.
    pub fn iota(&mut self, len: usize, rank: usize) -> Result<Tensor> {
        let numbers = self.apply(Range { start: 0.0, step: 1.0, len, dtype: DType::I32 }, &[])?;
        along(numbers, 0, rank)
    }

    /// Reads a tensor of `shape` out of `x`, by a stride for each axis.
    pub fn view(&mut self, x: Tensor, shape: Shape, strides: &[usize]) -> Result<Tensor> {
        let axes: Vec<Axis> =
            shape.iter().zip(strides).map(|(&len, &stride)| Axis { len, stride: stride as isize }).collect();
        self.apply(View::new(0, &axes, shape), &[x])
    }

    pub fn transpose(&mut self, x: Tensor, order: &[usize]) -> Result<Tensor> {
        self.apply(View::transpose(&x.ty.shape, order)?, &[x])
    }

    pub fn swap_axes(&mut self, x: Tensor, a: i64, b: i64) -> Result<Tensor> {
        let mut order: Vec<usize> = (0..x.ty.shape.len()).collect();
        order.swap(x.ty.shape.axis(a)?, x.ty.shape.axis(b)?);
        self.transpose(x, &order)
    }

    pub fn slice(&mut self, x: Tensor, axis: usize, start: usize, len: usize) -> Result<Tensor> {
        self.slice_span(x, axis, Span { start, step: 1, len })
    }

    /// Into consecutive parts of these lengths, which must cover the axis.
    pub fn split(&mut self, x: Tensor, axis: usize, lens: &[usize]) -> Result<Vec<Tensor>> {
        let total = lens.iter().fold(0usize, |total, &len| total.saturating_add(len));
        ensure!(
            x.ty.shape.get(axis) == Some(&total),
            InvalidInput,
            "axis {axis} of {} cannot be split into {}",
            x.ty,
            List(lens)
        );
        let mut end = 0;
        let next = |&len| {
            end += len;
            self.slice(x, axis, end - len, len)
        };
        lens.iter().map(next).collect()
    }

    pub fn slice_span(&mut self, x: Tensor, axis: usize, span: Span) -> Result<Tensor> {
        let mut spans = whole(&x.ty.shape);
        spans[x.ty.shape.axis(axis as i64)?] = span;
        self.apply(View::slice(&x.ty.shape, &spans)?, &[x])
    }

    pub fn flip(&mut self, x: Tensor, axis: usize) -> Result<Tensor> {
        let len = x.ty.shape[x.ty.shape.axis(axis as i64)?];
        self.slice_span(x, axis, Span { start: len.saturating_sub(1), step: -1, len })
    }

    pub fn broadcast(&mut self, x: Tensor, dims: &[usize]) -> Result<Tensor> {
        self.apply(View::broadcast(&x.ty.shape, &Shape::new(dims)?)?, &[x])
    }

    /// Pads with `value`, or with zero.
    pub fn pad(&mut self, x: Tensor, edges: Vec<[usize; 2]>, value: Option<Tensor>) -> Result<Tensor> {
        if edges.len() == x.ty.shape.len() && edges.iter().all(|edge| *edge == [0, 0]) {
            return Ok(x);
        }
        let value = value.map_or_else(|| self.zero(&x.ty), Ok)?;
        self.apply(Pad { edges, mode: PadMode::Constant }, &[x, value])
    }

    /// Adds to both ends of an axis or, by a negative number, takes from them.
    pub fn pad_axis(&mut self, x: Tensor, axis: usize, ends: [i64; 2], value: Option<Tensor>) -> Result<Tensor> {
        let mut edges = vec![[0, 0]; x.ty.shape.len()];
        edges[x.ty.shape.axis(axis as i64)?] = [size(ends[0].max(0))?, size(ends[1].max(0))?];
        let x = self.pad(x, edges, value)?;
        let [before, after] = [size(ends[0].min(0).saturating_neg())?, size(ends[1].min(0).saturating_neg())?];
        self.slice(x, axis, before, size(x.ty.shape[axis] as i64 - before as i64 - after as i64)?)
    }

    /// Puts `gap` elements of `value`, or of zero, between the neighbours along an axis.
    pub fn spread(&mut self, x: Tensor, axis: usize, gap: usize, value: Option<Tensor>) -> Result<Tensor> {
        let [outer, len, inner] = x.ty.shape.around(axis);
        if gap == 0 || len < 2 {
            return Ok(x);
        }
        let padded = self.pad_axis(x.reshape(&[outer, len, 1, inner])?, 2, [0, gap as i64], value)?;
        let padded = padded.reshape(&with_dim(&x.ty.shape, axis, len * (gap + 1)))?;
        self.pad_axis(padded, axis, [0, -(gap as i64)], None)
    }

    /// Brings real values, or those of another quantization, to the dtype and quantization of `to`.
    pub fn convert_to(&mut self, x: Tensor, to: &TensorType) -> Result<Tensor> {
        match to.quant {
            Some(quant) if x.ty.quant.is_some() || x.ty.dtype == DType::F32 => self.quantize(x, to.dtype, quant),
            None if to.dtype == DType::F16 => self.cast(x, DType::F16),
            _ => Ok(requantized(x, to.quant)),
        }
    }
}

/// The same stored values under another quantization.
pub fn requantized(x: Tensor, quant: Option<Quant>) -> Tensor {
    Tensor { id: x.id, ty: x.ty.with_quant(quant) }
}

/// All of a tensor's elements along one of `rank` axes.
pub fn along(x: Tensor, axis: usize, rank: usize) -> Result<Tensor> {
    ensure!(axis < rank, InvalidInput, "there is no axis {axis} in a tensor of rank {rank}");
    x.reshape(&with_dim(&vec![1; rank], axis, x.ty.count()))
}

pub fn flat(x: Tensor) -> Result<Tensor> {
    x.reshape(&[x.ty.count()])
}

pub fn with_dim(dims: &[usize], axis: usize, len: usize) -> Vec<usize> {
    let mut dims = dims.to_vec();
    dims[axis] = len;
    dims
}

pub fn whole(shape: &Shape) -> Vec<Span> {
    shape.iter().map(|&len| Span { start: 0, step: 1, len }).collect()
}

/// Adds an axis of length 1. A negative `axis` counts from the end of the result.
pub fn unsqueeze(x: Tensor, axis: i64) -> Result<Tensor> {
    let (mut dims, rank) = (x.ty.shape.to_vec(), x.ty.shape.len() as i64 + 1);
    ensure!((-rank..rank).contains(&axis), InvalidInput, "axis {axis} cannot be added to {}", x.ty);
    dims.insert(axis.rem_euclid(rank) as usize, 1);
    x.reshape(&dims)
}

/// The same bytes as another dtype. A narrower one adds a last axis, and a wider one takes it.
pub fn reinterpret(x: Tensor, to: DType) -> Result<Tensor> {
    let mut dims = x.ty.shape.to_vec();
    let width = x.ty.dtype.size();
    if width > to.size() {
        dims.push(width / to.size());
    }
    let fits = width >= to.size() || dims.pop() == Some(to.size() / width);
    ensure!(fits && to != DType::Bool, InvalidInput, "{} cannot be read as {to}", x.ty);
    Ok(Tensor { id: x.id, ty: TensorType::new(to, &dims)? })
}

/// A length, a count or an index that a model gives.
pub fn size(value: i64) -> Result<usize> {
    ensure!(value >= 0, InvalidInput, "a size cannot be {value}");
    ensure!(value <= MAX_ELEMENTS as i64, LimitExceeded, "a size of {value} is above the limit of {MAX_ELEMENTS}");
    Ok(value as usize)
}

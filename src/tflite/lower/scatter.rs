//! Operators that place values by index.

use super::Lowering;
use crate::ensure;
use crate::error::Result;
use crate::graph::Tensor;
use crate::graph::builder::{size, unsqueeze};
use crate::ops::binary::Function;
use crate::ops::scatter::{Combine, Scatter, Skip};
use crate::ops::select::Select;

/// Scatters into a tensor that is filled with `base`.
fn scatter(l: &mut Lowering, op: Scatter, [base, indices, updates]: [Tensor; 3], dims: &[usize]) -> Result<()> {
    let base = l.graph.broadcast(base.reshape(&[])?, dims)?;
    l.emit(op, &[base, indices, updates])
}

pub fn scatter_nd(l: &mut Lowering) -> Result<()> {
    let (indices, updates, dims) = (l.input(0)?, l.input(1)?, l.sizes(2)?);
    let zero = l.graph.zero(&updates.ty)?;
    scatter(l, Scatter { combine: Combine::Add, skip: Skip::None }, [zero, indices, updates], &dims)
}

pub fn sparse_to_dense(l: &mut Lowering) -> Result<()> {
    let (mut indices, dims, values, default) = (l.input(0)?, l.sizes(1)?, l.input(2)?, l.input(3)?);
    if indices.ty.shape.len() < 2 {
        indices = indices.reshape(&[indices.ty.count(), 1])?;
    }
    scatter(l, Scatter { combine: Combine::Replace, skip: Skip::None }, [default, indices, values], &dims)
}

fn segments(l: &mut Lowering, op: Scatter, count: usize) -> Result<()> {
    let (x, ids) = (l.input(0)?, l.input(1)?);
    ensure!(x.ty.shape.starts_with(&ids.ty.shape), InvalidInput, "the segments {} do not fit {}", ids.ty, x.ty);
    let identity = match op.combine {
        Combine::Mul => 1.0,
        Combine::Min => f32::MAX,
        Combine::Max => f32::MIN,
        _ => 0.0,
    };
    let (identity, dims) =
        (l.graph.scalar(identity, x.ty.dtype)?, [&[count], &x.ty.shape[ids.ty.shape.len()..]].concat());
    scatter(l, op, [identity, unsqueeze(ids, -1)?, x], &dims)
}

pub fn segment_sum(l: &mut Lowering) -> Result<()> {
    let count = size(l.ints(1)?.last().map_or(0, |last| last.saturating_add(1)))?;
    segments(l, Scatter { combine: Combine::Add, skip: Skip::None }, count)
}

pub fn unsorted_segment(l: &mut Lowering, combine: Combine) -> Result<()> {
    let count = size(l.int(2)?)?;
    segments(l, Scatter { combine, skip: Skip::Negative }, count)
}

/// Puts the last input on the diagonals of the first, if it `replaces` them, or else of zeros.
pub fn diagonal(l: &mut Lowering, replaces: bool) -> Result<()> {
    let values = l.input(usize::from(replaces))?;
    let last = values.ty.shape.axis(-1)?;
    let (base, rows, columns) = if replaces {
        let base = l.input(0)?;
        let shape = base.ty.shape;
        let (rows, columns) = (shape[shape.axis(-2)?], shape.channels());
        let fits = [&shape[..shape.len() - 2], &[rows.min(columns)]].concat() == *values.ty.shape;
        ensure!(fits, InvalidInput, "{} is not the diagonal of {}", values.ty, base.ty);
        (base, rows, columns)
    } else {
        (l.graph.zero(&values.ty)?, values.ty.shape[last], values.ty.shape[last])
    };
    let values = l.graph.pad_axis(values, last, [0, (rows - rows.min(columns)) as i64], None)?;
    let (down, across) = (l.graph.iota(rows, 2)?, l.graph.iota(columns, 1)?);
    let on_diagonal = l.graph.binary(Function::Equal, down, across)?;
    l.emit(Select, &[on_diagonal, unsqueeze(values, -1)?, base])
}

//! Operators that pick or place values by index. A negative index counts from the end.

use super::Lowering;
use crate::error::Result;
use crate::graph::Tensor;
use crate::graph::builder::{along, flat, size, unsqueeze, with_dim};
use crate::ops::binary::Function::FloorMod;
use crate::ops::gather::{Gather, GatherNd};
use crate::ops::one_hot::OneHot;
use crate::ops::scatter::{Combine, Scatter, Skip};
use crate::tensor::DType;
use crate::{bail, ensure};

pub fn gather(l: &mut Lowering) -> Result<()> {
    let (x, indices) = (l.stored(0)?, l.stored(1)?);
    let y = pick(l, x, l.axis(&x, 0)?, indices)?;
    l.give(y)
}

pub fn pick(l: &mut Lowering, x: Tensor, axis: usize, indices: Tensor) -> Result<Tensor> {
    let len = x.ty.shape[axis];
    // One known index, as in all arithmetic on shapes, is a slice, which is cheaper to plan and to run.
    if indices.ty.count() == 1 && l.graph.is_constant(&indices) {
        let index = l.read(&indices, |elements, at| elements.integer(at))?[0];
        if (-(len as i64)..len as i64).contains(&index) {
            let dims = [&x.ty.shape[..axis], &indices.ty.shape, &x.ty.shape[axis + 1..]].concat();
            return l.graph.slice(x, axis, index.rem_euclid(len as i64) as usize, 1)?.reshape(&dims);
        }
    }
    let indices = l.graph.wrap_indices(indices, &[len])?;
    l.graph.gather(x, axis, indices)
}

pub fn gather_elements(l: &mut Lowering) -> Result<()> {
    let (x, indices) = (l.stored(0)?, l.stored(1)?);
    let y = pick_elements(l, x, l.axis(&x, 0)?, indices)?;
    l.give(y)
}

pub fn pick_elements(l: &mut Lowering, mut x: Tensor, axis: usize, indices: Tensor) -> Result<Tensor> {
    let rank = x.ty.shape.len();
    ensure!(indices.ty.shape.len() == rank, InvalidInput, "the indices {} do not fit {}", indices.ty, x.ty);
    for other in (0..rank).filter(|&other| other != axis) {
        x = l.graph.slice(x, other, 0, indices.ty.shape[other])?;
    }
    let indices = l.graph.wrap_indices(indices, &[x.ty.shape[axis]])?;
    let last = rank - 1;
    let operands = [l.graph.move_axis(x, axis, last)?, l.graph.move_axis(indices, axis, last)?];
    let y = l.graph.apply(Gather { axis: last, batch_dims: last }, &operands)?;
    l.graph.move_axis(y, last, axis)
}

/// Indices whose last axis holds coordinates for the axes of `x` from `first` on, with none negative.
fn coordinates(l: &mut Lowering, x: &Tensor, first: usize) -> Result<Tensor> {
    let indices = l.stored(1)?;
    let lens = x.ty.shape.get(first..).and_then(|lens| lens.get(..indices.ty.shape.channels()));
    let Some(lens) = lens.filter(|_| first < indices.ty.shape.len()) else {
        bail!(InvalidInput, "{} holds no coordinates in {}", indices.ty, x.ty)
    };
    l.graph.wrap_indices(indices, lens)
}

/// The position of each element of a tensor like `indices` along one of its axes, in its dtype.
fn own_positions(l: &mut Lowering, indices: &Tensor, axis: usize, dims: &[usize]) -> Result<Tensor> {
    let positions = l.graph.positions(dims[axis], axis, dims.len())?;
    l.graph.cast(positions, indices.ty.dtype).and_then(|positions| l.graph.broadcast(positions, dims))
}

pub fn gather_nd(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let batch_dims = size(l.options.int("batch_dims", 0))?;
    let indices = coordinates(l, &x, batch_dims)?;
    let last = indices.ty.shape.len() - 1;
    let dims = with_dim(&indices.ty.shape, last, 1);
    let mut parts = (0..batch_dims).map(|axis| own_positions(l, &indices, axis, &dims)).collect::<Result<Vec<_>>>()?;
    parts.push(indices);
    let indices = if batch_dims == 0 { indices } else { l.graph.concat(last, &parts)? };
    l.emit(GatherNd, &[x, indices])
}

fn scatter(l: &mut Lowering, operands: &[Tensor; 3]) -> Result<()> {
    let combine = match l.options.choice("reduction", "none add mul min max")? {
        "add" => Combine::Add,
        "mul" => Combine::Mul,
        "min" => Combine::Min,
        "max" => Combine::Max,
        _ => Combine::Replace,
    };
    l.emit(Scatter { combine, skip: Skip::None }, operands)
}

pub fn scatter_nd(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let operands = [x, coordinates(l, &x, 0)?, l.stored(2)?];
    scatter(l, &operands)
}

pub fn scatter_elements(l: &mut Lowering) -> Result<()> {
    let (x, indices, updates) = (l.stored(0)?, l.stored(1)?, l.stored(2)?);
    let axis = l.axis(&x, 0)?;
    ensure!(indices.ty.shape.len() == x.ty.shape.len(), InvalidInput, "the indices {} do not fit {}", indices.ty, x.ty);
    let mut parts = Vec::new();
    for other in 0..x.ty.shape.len() {
        parts.push(match other == axis {
            true => l.graph.wrap_indices(indices, &[x.ty.shape[axis]])?,
            false => own_positions(l, &indices, other, &indices.ty.shape)?,
        });
    }
    let coordinates = l.graph.stack(-1, &parts)?;
    scatter(l, &[x, coordinates, updates])
}

/// Writes an update into a cache, from a position for each of the batch.
pub fn tensor_scatter(l: &mut Lowering) -> Result<()> {
    let (cache, update) = (l.stored(0)?, l.stored(1)?);
    let axis = l.axis(&cache, -2)?;
    ensure!(
        axis > 0 && update.ty.shape.len() > axis,
        InvalidInput,
        "{} cannot be written into {}",
        update.ty,
        cache.ty
    );
    let dims = &update.ty.shape[..=axis];
    let starts = if l.has(2) { along(l.stored(2)?, 0, axis + 1)? } else { l.graph.scalar(0.0, DType::I64)? };
    let mut parts = (0..=axis).map(|own| own_positions(l, &starts, own, dims)).collect::<Result<Vec<_>>>()?;
    parts[axis] = l.graph.add(parts[axis], starts)?;
    if l.options.choice("mode", "linear circular")? == "circular" {
        parts[axis] = l.graph.with_integer(FloorMod, parts[axis], cache.ty.shape[axis] as i64)?;
    }
    let coordinates = l.graph.stack(-1, &parts)?;
    scatter(l, &[cache, coordinates, update])
}

pub fn one_hot(l: &mut Lowering) -> Result<()> {
    let (indices, values) = (l.stored(0)?, flat(l.stored(2)?)?);
    let depth = size(l.int(1)?)?;
    let axis = l.axis(&unsqueeze(indices, 0)?, -1)?;
    let indices = l.graph.cast(indices, DType::I64).and_then(|indices| l.graph.wrap_indices(indices, &[depth]))?;
    let (off, on) = (l.graph.slice(values, 0, 0, 1)?, l.graph.slice(values, 0, 1, 1)?);
    l.emit(OneHot { axis, depth }, &[indices, on, off])
}

//! Operators that give, take or change shapes.

use super::Lowering;
use crate::ensure;
use crate::error::Result;
use crate::graph::builder::{size, unsqueeze};
use crate::ops::range::Range;
use crate::ops::view::View;
use crate::tensor::{DType, List, Shape};

pub fn reshape(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let mut wanted = l.options.ints("new_shape");
    if l.has(1) && l.stored(1)?.ty.shape.len() == 1 {
        wanted = l.ints(1)?;
    } else if wanted == [0] && x.ty.count() == 1 {
        // Early converters could not write an empty list.
        wanted.clear();
    }
    let mut dims = wanted.iter().map(|&dim| size(if dim == -1 { 1 } else { dim })).collect::<Result<Vec<_>>>()?;
    if let Some(free) = wanted.iter().position(|&dim| dim == -1) {
        let (known, others) = (Shape::new(&dims)?, &wanted[free + 1..]);
        ensure!(!others.contains(&-1), InvalidInput, "shape {} has more than one unknown dimension", List(&wanted));
        // Where both shapes have a zero, the other dimensions decide.
        let nonzero = |shape: &Shape| shape.iter().map(|&dim| dim.max(1)).product::<usize>();
        dims[free] = x.ty.count().checked_div(known.count()).unwrap_or_else(|| nonzero(&x.ty.shape) / nonzero(&known));
    }
    l.give_as(x, &dims)
}

pub fn squeeze(l: &mut Lowering) -> Result<()> {
    let (x, listed) = (l.stored(0)?, l.options.ints("squeeze_dims"));
    let mut dropped: Vec<bool> = x.ty.shape.iter().map(|&dim| dim == 1 && listed.is_empty()).collect();
    for axis in listed {
        let axis = x.ty.shape.axis(axis)?;
        ensure!(x.ty.shape[axis] == 1, InvalidInput, "axis {axis} of {} does not have length 1", x.ty);
        dropped[axis] = true;
    }
    let kept = x.ty.shape.iter().zip(dropped).filter(|(_, dropped)| !dropped).map(|(&dim, _)| dim);
    l.give_as(x, &kept.collect::<Vec<_>>())
}

pub fn expand_dims(l: &mut Lowering) -> Result<()> {
    let y = unsqueeze(l.stored(0)?, l.int(1)?)?;
    l.give(y)
}

pub fn transpose(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let order = l.ints(1)?.into_iter().map(|axis| x.ty.shape.axis(axis)).collect::<Result<Vec<_>>>()?;
    l.emit(View::transpose(&x.ty.shape, &order)?, &[x])
}

pub fn tile(l: &mut Lowering) -> Result<()> {
    let (x, times) = (l.input(0)?, l.sizes(1)?);
    l.emit(View::tile(&x.ty.shape, &times)?, &[x])
}

fn give_dims(l: &mut Lowering, dims: &[usize]) -> Result<()> {
    let y = l.graph.integers(&dims.iter().map(|&dim| dim as i64).collect::<Vec<_>>(), l.output(0)?.dtype)?;
    l.give(y)
}

pub fn shape(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    give_dims(l, &x.ty.shape)
}

pub fn rank(l: &mut Lowering) -> Result<()> {
    let rank = l.stored(0)?.ty.shape.len();
    let y = l.graph.scalar(rank as f32, DType::I32)?;
    l.give(y)
}

pub fn broadcast_args(l: &mut Lowering) -> Result<()> {
    let shape = Shape::new(&l.sizes(0)?)?.broadcast(&Shape::new(&l.sizes(1)?)?)?;
    give_dims(l, &shape)
}

pub fn broadcast_to(l: &mut Lowering) -> Result<()> {
    let (x, dims) = (l.input(0)?, l.sizes(1)?);
    let y = l.graph.broadcast(x, &dims)?;
    l.give(y)
}

pub fn fill(l: &mut Lowering) -> Result<()> {
    let (dims, value) = (l.sizes(0)?, l.input(1)?);
    let y = l.graph.broadcast(value.reshape(&[])?, &dims)?;
    l.give(y)
}

pub fn zeros_like(l: &mut Lowering) -> Result<()> {
    let (x, zero) = (l.stored(0)?, l.graph.zero(&l.output(0)?)?);
    let y = l.graph.broadcast(zero, &x.ty.shape)?;
    l.give(y)
}

pub fn range(l: &mut Lowering) -> Result<()> {
    let (start, limit, step, dtype) = (l.number(0)?, l.number(1)?, l.number(2)?, l.def(0)?.ty.dtype);
    // A float's length is computed in its own precision, so that 0 to 0.3 by 0.1 has three elements.
    let steps = if dtype.is_integer() { (limit - start) / step } else { ((limit - start) as f32 / step as f32).into() };
    ensure!(steps >= 0.0 && step != 0.0, InvalidInput, "the step does not lead from the start to the limit");
    let len = size(steps.ceil() as i64)?;
    l.state.widened = true;
    l.emit(Range { start, step, len, dtype: if dtype == DType::F16 { DType::F32 } else { dtype } }, &[])
}

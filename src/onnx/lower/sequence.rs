//! Scanned tensors and sequences. A sequence is held as one tensor with an axis more, so its tensors have one shape.

use super::Lowering;
use super::index::pick;
use super::shape::give_count;
use crate::ensure;
use crate::error::Result;
use crate::graph::Tensor;
use crate::graph::builder::{size, unsqueeze, with_dim};
use crate::onnx::element;
use crate::ops::binary::Function::Sub;
use crate::ops::unary::Function::Neg;
use crate::tensor::List;

pub fn length(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    give_count(l, x.ty.shape[l.axis(&x, 0)?])
}

/// The length that all of a scan's inputs must have, each along its own axis.
pub fn scan_length(l: &mut Lowering) -> Result<()> {
    let mut lens = Vec::new();
    for (position, x) in l.inputs()?.into_iter().enumerate() {
        let axis = l.options.ints("scan_input_axes").get(position).copied().unwrap_or(0);
        lens.push(x.ty.shape[x.ty.shape.axis(axis)?]);
    }
    ensure!(lens.iter().all(|&len| len == lens[0]), InvalidInput, "its inputs differ in length: {}", List(&lens));
    give_count(l, lens[0])
}

/// The slice at a position along an axis, which may count from the end.
pub fn at(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let mut position = l.stored(1)?.reshape(&[])?;
    if l.options.flag("reverse") {
        position = l.graph.unary(Neg, position).and_then(|negated| l.graph.with_integer(Sub, negated, 1))?;
    }
    let y = pick(l, x, l.axis(&x, 0)?, position)?;
    l.give(y)
}

/// Moves the axis of a loop's trips to where a scan wants it.
pub fn scan_output(l: &mut Lowering) -> Result<()> {
    let stack = l.stored(0)?;
    let ordered = if l.options.flag("reverse") { l.graph.flip(stack, 0)? } else { stack };
    let y = l.graph.move_axis(ordered, 0, l.axis(&stack, 0)?)?;
    l.give(y)
}

pub fn empty(l: &mut Lowering) -> Result<()> {
    let y = l.graph.filled(0.0, element::computed(l.options.int("dtype", 1))?, &[0])?;
    l.give(y)
}

/// Joins sequences.
fn give_joined(l: &mut Lowering, mut parts: Vec<Tensor>) -> Result<()> {
    let nothing = parts[0];
    parts.retain(|part| part.ty.shape.first() != Some(&0));
    let is_uniform = parts.iter().all(|part| part.ty.shape.get(1..) == parts[0].ty.shape.get(1..));
    ensure!(is_uniform, Unsupported, "the tensors of a sequence must have one shape");
    let y = if parts.is_empty() { nothing } else { l.graph.concat(0, &parts)? };
    l.give(y)
}

pub fn construct(l: &mut Lowering) -> Result<()> {
    let parts = l.inputs()?.into_iter().map(|part| unsqueeze(part, 0)).collect::<Result<_>>()?;
    give_joined(l, parts)
}

/// The tensors of the first input before a position, and those from `skipped` after it on.
fn around(l: &mut Lowering, position: usize, default: i64, skipped: usize) -> Result<[Tensor; 2]> {
    let sequence = l.stored(0)?;
    let len = sequence.ty.shape[sequence.ty.shape.axis(0)?] as i64;
    let given = if l.has(position) { l.int(position)? } else { default.min(len) };
    let at = size(if given < 0 { given + len } else { given })?;
    let rest = size(len - at as i64 - skipped as i64)?;
    Ok([l.graph.slice(sequence, 0, 0, at)?, l.graph.slice(sequence, 0, at + skipped, rest)?])
}

pub fn insert(l: &mut Lowering) -> Result<()> {
    let [before, after] = around(l, 2, i64::MAX, 0)?;
    let inserted = unsqueeze(l.stored(1)?, 0)?;
    give_joined(l, vec![before, inserted, after])
}

pub fn erase(l: &mut Lowering) -> Result<()> {
    let parts = around(l, 1, -1, 1)?;
    give_joined(l, parts.into())
}

pub fn concat(l: &mut Lowering) -> Result<()> {
    let sequence = l.stored(0)?;
    let mut dims = sequence.ty.shape.to_vec();
    let count = dims.remove(sequence.ty.shape.axis(0)?);
    if l.options.flag("new_axis") {
        return l.graph.move_axis(sequence, 0, l.axis(&sequence, 0)?).and_then(|y| l.give(y));
    }
    let axis = sequence.ty.with_dims(&dims)?.shape.axis(l.options.int("axis", 0))?;
    let y = l.graph.move_axis(sequence, 0, axis)?;
    l.give_as(y, &with_dim(&dims, axis, count * dims[axis]))
}

/// How `SplitToSequence` cuts its input: the axis, and the length of each part.
fn parts(l: &mut Lowering, x: &Tensor) -> Result<(usize, Vec<usize>)> {
    let axis = l.axis(x, 0)?;
    let dim = x.ty.shape[axis];
    let lens = if l.has(1) { l.sizes(1)? } else { vec![1] };
    if l.has(1) && !l.stored(1)?.ty.shape.is_empty() {
        let total = lens.iter().fold(0usize, |total, &len| total.saturating_add(len));
        ensure!(total == dim, InvalidInput, "axis {axis} of {} cannot be split into {}", x.ty, List(&lens));
        return Ok((axis, lens));
    }
    ensure!(lens[0] > 0, InvalidInput, "a part cannot have length 0");
    // Listing the parts is charged as reading their positions is.
    let starts = l.graph.iota(dim.div_ceil(lens[0]), 1)?;
    let starts = l.read(&starts, |elements, at| elements.integer(at) as usize)?;
    Ok((axis, starts.into_iter().map(|part| (dim - part * lens[0]).min(lens[0])).collect()))
}

fn part_dims(l: &Lowering, x: &Tensor, axis: usize, len: usize) -> Vec<usize> {
    let mut dims = with_dim(&x.ty.shape, axis, len);
    if !l.has(1) && l.options.int("keepdims", 1) == 0 {
        dims.remove(axis);
    }
    dims
}

pub fn split(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let (axis, lens) = parts(l, &x)?;
    let len = lens.first().copied().unwrap_or(0);
    ensure!(lens.iter().all(|&other| other == len), Unsupported, "the tensors of a sequence must have one shape");
    let [outer, _, inner] = x.ty.shape.around(axis);
    let y = l.graph.move_axis(x.reshape(&[outer, lens.len(), len, inner])?, 1, 0)?;
    l.give_as(y, &[&[lens.len()], &part_dims(l, &x, axis, len)[..]].concat())
}

/// The part of a split at the position that the third input gives.
pub fn split_at(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let (axis, lens) = parts(l, &x)?;
    let position = l.int(2)?;
    let count = lens.len() as i64;
    ensure!((-count..count).contains(&position), InvalidInput, "there is no part {position} among {count}");
    let position = position.rem_euclid(count) as usize;
    let y = l.graph.slice(x, axis, lens[..position].iter().sum(), lens[position])?;
    l.give_as(y, &part_dims(l, &x, axis, lens[position]))
}

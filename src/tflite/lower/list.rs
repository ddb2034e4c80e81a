//! TensorFlow's TensorList, in which Keras's recurrent layers and `tf.TensorArray` collect their results.
//!
//! A list is one tensor, with its items along the first axis. Until an item is written, their shape may be unknown. Such
//! a blank list is an empty uint64 tensor `[length, 0, ...]`, whose further axes are 1 more than those known so far.

use super::Lowering;
use crate::error::Result;
use crate::graph::Tensor;
use crate::graph::builder::{flat, size, unsqueeze};
use crate::memory::Buffer;
use crate::ops::dynamic_slice::DynamicUpdate;
use crate::tensor::{DType, List, TensorType};
use crate::{bail, ensure};

fn length_of(list: &Tensor) -> Result<usize> {
    Ok(list.ty.shape[list.ty.shape.axis(0)?])
}

fn is_blank(list: &Tensor) -> bool {
    list.ty.dtype == DType::U64 && list.ty.shape.get(1) == Some(&0)
}

/// `item` has -1 for each length that is not known, and is that alone if the rank is not.
fn blank(l: &mut Lowering, length: usize, item: &[i64]) -> Result<Tensor> {
    let mut dims = vec![length, 0];
    for &dim in item {
        dims.push(size(dim.saturating_add(1))?);
    }
    l.graph.constant_of::<u8>(TensorType::new(DType::U64, &dims)?, &[])
}

/// The list, with zeros like `items` in place of a blank one's.
fn like(l: &mut Lowering, list: Tensor, items: &TensorType) -> Result<Tensor> {
    let length = length_of(&list)?;
    let wanted = items.with_dims(&[&[length], &items.shape[1..]].concat())?;
    if is_blank(&list) || length == 0 {
        let zero = l.graph.zero(items)?;
        return l.graph.broadcast(zero, &wanted.shape);
    }
    let (found, item) = (List(&list.ty.shape[1..]), List(&items.shape[1..]));
    ensure!(list.ty == wanted, Unsupported, "a list's items must be alike, but have shapes {found} and {item}");
    Ok(list)
}

/// The first input, to be read. The input `hint` may complete the shape of a blank list's items.
fn readable(l: &mut Lowering, hint: usize, output: usize) -> Result<Tensor> {
    let list = l.stored(0)?;
    let length = length_of(&list)?;
    if !is_blank(&list) {
        return Ok(list);
    }
    let mut item: Vec<i64> = list.ty.shape[2..].iter().map(|&dim| dim as i64 - 1).collect();
    let hinted = l.ints(hint)?;
    if item == [-1] {
        item = hinted;
    } else if hinted.len() == item.len() {
        item.iter_mut().zip(hinted).for_each(|(dim, hinted)| *dim = hinted.max(*dim));
    }
    ensure!(length == 0 || !item.contains(&-1), InvalidInput, "no item was written, so their shape is not known");
    let dims: Vec<usize> = [length].into_iter().chain(item.iter().map(|&dim| dim.max(0) as usize)).collect();
    l.graph.filled(0.0, l.output(output)?.dtype, &dims)
}

/// Writes `items` at `indices`. Of two for one place, the later stays.
fn write(l: &mut Lowering, list: Tensor, indices: &[i64], items: Tensor, may_grow: bool) -> Result<Tensor> {
    ensure!(length_of(&items)? == indices.len(), InvalidInput, "{} are not {} items", items.ty, indices.len());
    let Some(&last) = indices.iter().max() else { return Ok(list) };
    let length = length_of(&list)?;
    let grown = if may_grow { length.max(size(last.saturating_add(1))?) } else { length };
    if let Some(index) = indices.iter().find(|&&index| !(0..grown as i64).contains(&index)) {
        bail!(InvalidInput, "the index {index} is not in a list of {length} items");
    }
    let list = like(l, list, &items.ty)?;
    if indices.iter().copied().eq(0..grown as i64) {
        return Ok(items);
    }
    let list = l.graph.pad_axis(list, 0, [0, (grown - length) as i64], None)?;
    let mut picks = Buffer::new(grown.saturating_mul(4))?;
    let sources: &mut [u32] = bytemuck::cast_slice_mut(&mut picks);
    sources.iter_mut().zip(0..).for_each(|(source, place)| *source = place);
    indices.iter().zip(grown as u32..).for_each(|(&index, item)| sources[index as usize] = item);
    let picks = l.graph.constant_of(TensorType::new(DType::I32, &[grown])?, sources)?;
    let both = l.graph.concat(0, &[list, items])?;
    l.graph.gather(both, 0, picks)
}

pub fn empty(l: &mut Lowering) -> Result<()> {
    let item = l.ints(0)?;
    blank(l, 0, &item).and_then(|list| l.give(list))
}

pub fn reserve(l: &mut Lowering) -> Result<()> {
    let item = l.ints(0)?;
    let length = size(l.int(1)?)?;
    blank(l, length, &item).and_then(|list| l.give(list))
}

pub fn from_tensor(l: &mut Lowering) -> Result<()> {
    l.input(0).and_then(|items| l.give(items))
}

pub fn stack(l: &mut Lowering) -> Result<()> {
    readable(l, 1, 0).and_then(|items| l.give(items))
}

pub fn length(l: &mut Lowering) -> Result<()> {
    let length = length_of(&l.stored(0)?)?;
    let length = l.graph.integers(&[length as i64], DType::I32)?;
    l.give_as(length, &[])
}

/// Takes one index, or a vector of them.
pub fn gather(l: &mut Lowering) -> Result<()> {
    let list = readable(l, 2, 0)?;
    let indices = l.input(1)?;
    l.graph.gather(list, 0, indices).and_then(|items| l.give(items))
}

/// Takes a vector of indices, with as many items, if it was moved out of a loop: see `read::lists`.
pub fn set_item(l: &mut Lowering) -> Result<()> {
    let list = l.stored(0)?;
    let index = l.stored(1)?;
    let is_one = index.ty.shape.is_empty();
    let items = if is_one { unsqueeze(l.input(2)?, 0)? } else { l.stored(2)? };
    let may_grow = l.options.custom_flag("resize_if_index_out_of_bounds")?;
    if may_grow || !is_one || l.graph.is_constant(&index) {
        let indices = l.ints(1)?;
        return write(l, list, &indices, items, may_grow).and_then(|list| l.give(list));
    }
    // An update would move a wrong index inside the list, but a gather refuses it.
    let places = l.graph.iota(length_of(&list)?, 1)?;
    let index = l.graph.gather(places, 0, flat(index)?)?;
    let starts = l.graph.pad_axis(index, 0, [0, items.ty.shape.len() as i64 - 1], None)?;
    let list = like(l, list, &items.ty)?;
    l.emit(DynamicUpdate, &[list, items, starts])
}

pub fn scatter(l: &mut Lowering) -> Result<()> {
    let length = if l.has(3) { size(l.int(3)?.max(0))? } else { 0 };
    let item = l.ints(2)?;
    let list = blank(l, length, &item)?;
    scatter_from(l, list, 0)
}

pub fn scatter_into(l: &mut Lowering) -> Result<()> {
    l.stored(0).and_then(|list| scatter_from(l, list, 1))
}

/// The items are input `first`, and their indices the next.
fn scatter_from(l: &mut Lowering, list: Tensor, first: usize) -> Result<()> {
    let items = l.input(first)?;
    let indices = l.ints(first + 1)?;
    write(l, list, &indices, items, true).and_then(|list| l.give(list))
}

pub fn push_back(l: &mut Lowering) -> Result<()> {
    let item = unsqueeze(l.input(1)?, 0)?;
    let list = l.stored(0).and_then(|list| like(l, list, &item.ty))?;
    l.graph.concat(0, &[list, item]).and_then(|list| l.give(list))
}

pub fn pop_back(l: &mut Lowering) -> Result<()> {
    let list = readable(l, 1, 1)?;
    let Some(rest) = length_of(&list)?.checked_sub(1) else { bail!(InvalidInput, "the list is empty") };
    l.graph.slice(list, 0, 0, rest).and_then(|rest| l.give(rest))?;
    let last = l.graph.slice(list, 0, rest, 1)?;
    l.give_as(last, &list.ty.shape[1..])
}

pub fn resize(l: &mut Lowering) -> Result<()> {
    let list = l.stored(0)?;
    let more = size(l.int(1)?)? as i64 - length_of(&list)? as i64;
    l.graph.pad_axis(list, 0, [0, more], None).and_then(|list| l.give(list))
}

/// Joins the items along their first axis, and gives each one's length on it.
pub fn concat(l: &mut Lowering) -> Result<()> {
    let list = readable(l, 1, 0)?;
    let [length, rows, rest @ ..] = &list.ty.shape[..] else { bail!(InvalidInput, "scalars cannot be joined") };
    l.give_as(list, &[&[length.saturating_mul(*rows)], rest].concat())?;
    let rows = l.graph.integers(&[*rows as i64], DType::I64)?;
    l.graph.broadcast(rows, &[*length]).and_then(|lengths| l.give(lengths))
}

//! Operators that take parts of a tensor.

use super::Lowering;
use crate::ensure;
use crate::error::Result;
use crate::graph::Tensor;
use crate::graph::builder::{size, whole};
use crate::model::check_count;
use crate::ops::dynamic_slice::{DynamicSlice, DynamicUpdate};
use crate::ops::view::{Span, View};
use crate::tensor::{List, Shape};

pub fn slice(l: &mut Lowering) -> Result<()> {
    let (x, begin, lens) = (l.input(0)?, l.stored(1)?, l.ints(2)?);
    if !l.graph.is_constant(&begin) && !lens.contains(&-1) {
        let size = Shape::new(&l.sizes(2)?)?;
        return l.emit(DynamicSlice { size, clamps: false }, &[x, begin]);
    }
    let (starts, rank) = (l.sizes(1)?, x.ty.shape.len());
    let fits = starts.len() == rank && lens.len() == rank;
    ensure!(fits, InvalidInput, "a slice from {} of size {} does not fit {}", List(&starts), List(&lens), x.ty);
    let mut spans = Vec::new();
    for ((start, len), &dim) in starts.into_iter().zip(lens).zip(x.ty.shape.iter()) {
        spans.push(Span { start, step: 1, len: size(if len == -1 { dim as i64 - start as i64 } else { len })? });
    }
    l.emit(View::slice(&x.ty.shape, &spans)?, &[x])
}

pub fn strided_slice(l: &mut Lowering) -> Result<()> {
    let (x, begins, ends, steps) = (l.input(0)?, l.ints(1)?, l.ints(2)?, l.ints(3)?);
    let [from_first, to_last, ellipsis, new_axis, shrink] =
        ["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"]
            .map(|name| l.options.int(name) as u32);
    let (shape, entries, relative_end) = (x.ty.shape, begins.len(), l.options.flag("offset"));
    ensure!(
        entries <= 32 && ends.len() == entries && steps.len() == entries,
        InvalidInput,
        "begin {}, end {} and strides {} differ in length",
        List(&begins),
        List(&ends),
        List(&steps)
    );
    let is_set = |mask: u32, entry: usize| mask >> entry & 1 == 1;
    let indexed = (0..entries).filter(|&entry| !is_set(ellipsis | new_axis, entry)).count();
    ensure!(indexed <= shape.len(), InvalidInput, "{indexed} indices are too many for {}", x.ty);
    let (mut spans, mut dims, mut skipped) = (Vec::new(), Vec::new(), shape.len() - indexed);
    // The axes that no entry names are those of the ellipsis, which comes last if it is not written.
    for entry in 0..=entries {
        if entry == entries || is_set(ellipsis, entry) {
            for &len in &shape[spans.len()..][..std::mem::take(&mut skipped)] {
                spans.push(Span { start: 0, step: 1, len });
                dims.push(len);
            }
        } else if is_set(new_axis, entry) {
            dims.push(1);
        } else {
            let (dim, step) = (shape[spans.len()] as i64, steps[entry].clamp(-i64::from(i32::MAX), i32::MAX.into()));
            ensure!(step != 0, InvalidInput, "a stride cannot be 0");
            let (first, last) = if step > 0 { (0, dim) } else { (dim - 1, -1) };
            let absolute = |index: i64| if index < 0 { index + dim } else { index };
            let bound = |index: i64| index.clamp(first.min(last), first.max(last));
            let begin = if is_set(from_first, entry) { first } else { absolute(begins[entry]) };
            if is_set(shrink, entry) {
                ensure!(
                    (0..dim).contains(&begin),
                    InvalidInput,
                    "index {} is out of range for {}",
                    begins[entry],
                    x.ty
                );
                spans.push(Span { start: begin as usize, step: 1, len: 1 });
                continue;
            }
            let (begin, end) = (bound(begin), ends[entry]);
            let end = if relative_end { begin.saturating_add(end) } else { absolute(end) };
            let end = if is_set(to_last, entry) && !relative_end { last } else { bound(end) };
            let len = (((end - begin) * step.signum()).max(0) as usize).div_ceil(step.unsigned_abs() as usize);
            spans.push(Span { start: begin.max(0) as usize, step: step as isize, len });
            dims.push(len);
        }
    }
    let y = l.graph.apply(View::slice(&shape, &spans)?, &[x])?;
    l.give_as(y, &dims)
}

fn give_parts(l: &mut Lowering, x: Tensor, axis: usize, lens: &[usize]) -> Result<()> {
    l.graph.split(x, axis, lens)?.into_iter().try_for_each(|part| l.give(part))
}

/// Here and below, the number of parts is that of the node's outputs.
pub fn split(l: &mut Lowering) -> Result<()> {
    let (x, parts) = (l.input(1)?, l.node.outputs.len().max(1));
    let axis = x.ty.shape.axis(l.int(0)?)?;
    give_parts(l, x, axis, &vec![x.ty.shape[axis] / parts; parts])
}

pub fn split_v(l: &mut Lowering) -> Result<()> {
    let (x, mut lens) = (l.input(0)?, l.ints(1)?);
    let axis = x.ty.shape.axis(l.int(2)?)?;
    check_count(&l.node.outputs, lens.len())?;
    if let Some(free) = lens.iter().position(|&len| len == -1) {
        lens[free] = lens.iter().fold(x.ty.shape[axis] as i64 - 1, |rest, &len| rest.saturating_sub(len));
    }
    give_parts(l, x, axis, &lens.into_iter().map(size).collect::<Result<Vec<_>>>()?)
}

pub fn unpack(l: &mut Lowering) -> Result<()> {
    let x = l.input(0)?;
    let (axis, mut dims) = (x.ty.shape.axis(l.options.int("axis").into())?, x.ty.shape.to_vec());
    give_parts(l, x, axis, &vec![1; l.node.outputs.len()])?;
    dims.remove(axis);
    for output in &mut l.outputs {
        *output = output.reshape(&dims)?;
    }
    Ok(())
}

pub fn reverse(l: &mut Lowering) -> Result<()> {
    let x = l.input(0)?;
    let mut spans = whole(&x.ty.shape);
    for axis in l.ints(1)? {
        let span = &mut spans[x.ty.shape.axis(axis)?];
        (span.start, span.step) = (span.len.saturating_sub(1), -1);
    }
    l.emit(View::slice(&x.ty.shape, &spans)?, &[x])
}

pub fn dynamic_update(l: &mut Lowering) -> Result<()> {
    let inputs = l.inputs_from(0)?;
    l.emit(DynamicUpdate, &inputs)
}

//! Operators that take parts of a tensor, join tensors, or pad one.

use super::Lowering;
use crate::ensure;
use crate::error::Result;
use crate::graph::Tensor;
use crate::graph::builder::{size, whole};
use crate::model::check_count;
use crate::ops::binary::Function::{Add, FloorMod, Maximum, Minimum, Sub};
use crate::ops::pad::{Pad, PadMode};
use crate::ops::unary::Function::Abs;
use crate::ops::view::{Span, View};
use crate::tensor::List;

pub fn slice(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let (starts, ends) = (l.list("starts", 1)?, l.list("ends", 2)?);
    let (axes, steps) = (l.distinct_axes(&x, 3)?, l.list("steps", 4)?);
    let fits =
        ends.len() == starts.len() && [axes.len(), steps.len()].iter().all(|&len| len == 0 || len == starts.len());
    ensure!(
        fits,
        InvalidInput,
        "the starts {} do not fit the ends {}, the axes or the steps",
        List(&starts),
        List(&ends)
    );
    let mut spans = whole(&x.ty.shape);
    for (entry, (&start, &end)) in starts.iter().zip(&ends).enumerate() {
        let axis = axes.get(entry).copied().map_or_else(|| x.ty.shape.axis(entry as i64), Ok)?;
        let dim = x.ty.shape[axis] as i64;
        let step = steps.get(entry).map_or(1, |&step| step.clamp(-i64::from(i32::MAX), i32::MAX.into()));
        ensure!(step != 0, InvalidInput, "a step cannot be 0");
        let absolute = |index: i64| if index < 0 { index + dim } else { index };
        let last = if step > 0 { dim } else { dim - 1 };
        let start = absolute(start).max(0).min(last);
        // As in ONNX Runtime, the largest integer means no end in either direction.
        let is_open = step < 0 && [i32::MAX.into(), i64::MAX].contains(&end);
        let end = if is_open { -1 } else { absolute(end) }.max(if step > 0 { 0 } else { -1 }).min(last);
        let len = (((end - start) * step.signum()).max(0) as usize).div_ceil(step.unsigned_abs() as usize);
        spans[axis] = Span { start: start.max(0) as usize, step: step as isize, len };
    }
    l.emit(View::slice(&x.ty.shape, &spans)?, &[x])
}

pub fn split(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let axis = l.axis(&x, 0)?;
    let dim = x.ty.shape[axis];
    let mut lens = l.list("split", 1)?.into_iter().map(size).collect::<Result<Vec<_>>>()?;
    if lens.is_empty() {
        let parts = l.node.outputs.len();
        let is_even = l.version() >= 18 || dim.is_multiple_of(parts);
        ensure!(is_even, InvalidInput, "axis {axis} of {} does not divide into {parts} equal parts", x.ty);
        let len = dim.div_ceil(parts.max(1));
        lens.extend((0..parts).map(|part| dim.saturating_sub(part.saturating_mul(len)).min(len)));
    }
    check_count(&l.node.outputs, lens.len())?;
    l.outputs = l.graph.split(x, axis, &lens)?;
    Ok(())
}

/// `ConcatFromSequence` may ask for a new axis.
pub fn concat(l: &mut Lowering) -> Result<()> {
    let mut parts = l.inputs()?;
    let axis = l.options.int("axis", 0);
    if l.options.flag("new_axis") {
        return l.graph.stack(axis, &parts).and_then(|y| l.give(y));
    }
    // As in PyTorch, an empty part may have any shape.
    if parts.iter().any(|part| part.ty.count() > 0) {
        parts.retain(|part| part.ty.count() > 0);
    }
    let axis = parts[0].ty.shape.axis(axis)?;
    let y = if let [only] = parts[..] { only } else { l.graph.concat(axis, &parts)? };
    l.give(y)
}

pub fn pad(l: &mut Lowering) -> Result<()> {
    let mut x = l.stored(0)?;
    let (pads, mut axes) = (l.list("pads", 1)?, l.distinct_axes(&x, 3)?);
    if !l.has(3) {
        axes.extend(0..x.ty.shape.len());
    }
    ensure!(pads.len() == 2 * axes.len(), InvalidInput, "the pads {} do not fit {}", List(&pads), x.ty);
    let mut edges = vec![[0; 2]; x.ty.shape.len()];
    for (entry, &axis) in axes.iter().enumerate() {
        let mut ends = [pads[entry], pads[axes.len() + entry]];
        // A cut that is longer than the axis goes on into the padding at its other end.
        for side in 0..2 {
            let excess = ends[side].saturating_add(x.ty.shape[axis] as i64).min(0);
            ends[side] -= excess;
            ends[1 - side] = ends[1 - side].saturating_add(excess);
        }
        x = l.graph.pad_axis(x, axis, ends.map(|end| end.min(0)), None)?;
        edges[axis] = [size(ends[0].max(0))?, size(ends[1].max(0))?];
    }
    let mode = l.options.choice("mode", "constant reflect edge wrap")?;
    let is_short = |(edge, &dim): (&[usize; 2], &usize)| *edge == [0; 2] || edge[0].max(edge[1]) < dim;
    if mode == "reflect" && edges.iter().zip(x.ty.shape.iter()).all(is_short) {
        return l.emit(Pad { edges, mode: PadMode::Reflect }, &[x]);
    }
    if mode == "constant" {
        let value = match l.optional(2)?.filter(|value| value.ty.count() > 0) {
            Some(value) => value,
            None => l.graph.scalar(l.options.float("value", 0.0), x.ty.dtype)?,
        };
        return l.graph.pad(x, edges, Some(value)).and_then(|y| l.give(y));
    }
    for (axis, edge) in edges.into_iter().enumerate().filter(|(_, edge)| *edge != [0; 2]) {
        x = pad_by_picking(l, x, axis, edge, mode)?;
    }
    l.give(x)
}

fn pad_by_picking(l: &mut Lowering, x: Tensor, axis: usize, [before, after]: [usize; 2], mode: &str) -> Result<Tensor> {
    let graph = &mut *l.graph;
    let len = x.ty.shape[axis];
    ensure!(len > 0, InvalidInput, "axis {axis} of {} has nothing to pad with", x.ty);
    let positions = graph.iota(size(len as i64 + before as i64 + after as i64)?, 1)?;
    let offsets = graph.with_integer(Sub, positions, before as i64)?;
    let last = len as i64 - 1;
    let picks = match mode {
        "wrap" => graph.with_integer(FloorMod, offsets, len as i64)?,
        "edge" => graph.with_integer(Maximum, offsets, 0).and_then(|picks| graph.with_integer(Minimum, picks, last))?,
        _ => {
            let shifted = graph.with_integer(Add, offsets, last)?;
            let phase = graph.with_integer(FloorMod, shifted, 2 * last)?;
            graph.with_integer(Sub, phase, last).and_then(|signed| graph.unary(Abs, signed))?
        }
    };
    graph.gather(x, axis, picks)
}

pub fn center_crop_pad(l: &mut Lowering) -> Result<()> {
    let mut x = l.stored(0)?;
    let axes = l.distinct_axes(&x, usize::MAX)?;
    let (lens, count) = (l.sizes(1)?, if axes.is_empty() { x.ty.shape.len() } else { axes.len() });
    ensure!(lens.len() == count, InvalidInput, "the shape {} does not fit {count} axes", List(&lens));
    for (entry, len) in lens.into_iter().enumerate() {
        let axis = axes.get(entry).copied().map_or_else(|| x.ty.shape.axis(entry as i64), Ok)?;
        let growth = len as i64 - x.ty.shape[axis] as i64;
        x = l.graph.pad_axis(x, axis, [growth / 2, growth - growth / 2], None)?;
    }
    l.give(x)
}

pub fn reverse_sequence(l: &mut Lowering) -> Result<()> {
    let (x, lengths) = (l.stored(0)?, l.stored(1)?);
    let (time, batch) = (l.options.int("time_axis", 0), l.options.int("batch_axis", 1));
    let y = l.graph.reverse_sequence(x, lengths, x.ty.shape.axis(time)?, x.ty.shape.axis(batch)?)?;
    l.give(y)
}

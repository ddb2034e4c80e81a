//! Operators that look for values. Those whose results have no fixed length run in two stages.

use super::{Lowering, STAGE_VALUES};
use crate::ensure;
use crate::error::Result;
use crate::graph::builder::{flat, size};
use crate::graph::{Graph, Tensor};
use crate::ops::binary::Function::{Less, Mul};
use crate::ops::gather::GatherNd;
use crate::ops::nms::{NonMaxSuppression, Thresholds};
use crate::ops::scatter::{Combine, Scatter, Skip};
use crate::ops::search::Where;
use crate::ops::top_k::TopK;
use crate::ops::unary::Function::{Neg, Not};
use crate::ops::unique::Unique;
use crate::tensor::DType;

pub fn top_k(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let axis = l.axis(&x, -1)?;
    let last = x.ty.shape.len() - 1;
    let k = size(if l.has(1) { l.int(1)? } else { l.options.int("k", 0) })?;
    let is_largest = l.options.int("largest", 1) != 0;
    // Either function reverses the order, and undoes itself. Negating the lowest integer would overflow.
    let turn = |graph: &mut Graph, x: Tensor| match is_largest {
        true => Ok(x),
        false => graph.unary(if x.ty.dtype.is_integer() { Not } else { Neg }, x),
    };
    let rows = l.graph.move_axis(x, axis, last).and_then(|rows| turn(l.graph, rows))?;
    let found = l.graph.apply_all(TopK { k }.into(), &[rows])?;
    let values = turn(l.graph, found[0]).and_then(|values| l.graph.move_axis(values, last, axis))?;
    l.give(values)?;
    l.graph.move_axis(found[1], last, axis).and_then(|indices| l.give_indices(indices))
}

/// Ends a first stage: gives the padded coordinates at which a condition holds, their count, and `more`.
fn give_places(l: &mut Lowering, condition: Tensor, more: Option<Tensor>) -> Result<()> {
    l.emit(Where, &[condition])?;
    l.give(more.unwrap_or(l.outputs[1]))
}

/// In a second stage, those coordinates without their padding.
fn places(l: &mut Lowering) -> Result<Tensor> {
    let padded = l.stored(0)?;
    let count = size(l.int(1)?)?;
    l.graph.slice(padded, 0, 0, count)
}

pub fn find_nonzero(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    give_places(l, if x.ty.shape.is_empty() { flat(x)? } else { x }, None)
}

pub fn nonzero(l: &mut Lowering) -> Result<()> {
    let y = places(l).and_then(|places| l.graph.swap_axes(places, 0, 1))?;
    l.give(y)
}

pub fn find_compressed(l: &mut Lowering) -> Result<()> {
    let condition = flat(l.stored(1)?)?;
    give_places(l, condition, None)
}

/// The input of that place, flat unless the node gives an axis, and the axis.
fn with_axis(l: &mut Lowering, input: usize) -> Result<(Tensor, usize)> {
    let x = l.stored(input)?;
    Ok(if l.options.has("axis") { (x, l.axis(&x, 0)?) } else { (flat(x)?, 0) })
}

pub fn compress(l: &mut Lowering) -> Result<()> {
    let (x, axis) = with_axis(l, STAGE_VALUES)?;
    let y = places(l).and_then(|places| l.graph.gather(x, axis, flat(places)?))?;
    l.give(y)
}

/// Gives each slice's index among the distinct ones, in the order of their first appearance, and their count.
pub fn find_unique(l: &mut Lowering) -> Result<()> {
    let (x, axis) = with_axis(l, 0)?;
    let found = l.graph.apply_all(Unique { axis }.into(), &[x])?;
    l.outputs = vec![found[1], found[2], found[2]];
    Ok(())
}

pub fn unique(l: &mut Lowering) -> Result<()> {
    let (x, axis) = with_axis(l, STAGE_VALUES)?;
    let mut inverse = l.stored(0)?;
    let count = size(l.int(1)?)?;
    let len = x.ty.shape[axis];
    let graph = &mut *l.graph;
    let scatter = |graph: &mut Graph, combine: Combine, base: f32, places: Tensor, updates: Tensor| {
        let base = graph.filled(base, DType::I32, &[count])?;
        graph.apply(Scatter { combine, skip: Skip::None }, &[base, places.reshape(&[places.ty.count(), 1])?, updates])
    };
    let positions = graph.iota(len, 1)?;
    let mut firsts = scatter(graph, Combine::Min, f32::MAX, inverse, positions)?;
    if l.options.int("sorted", 1) != 0 {
        let order = graph.gather(x, axis, firsts).and_then(|distinct| ascending(graph, distinct, axis))?;
        let ranks = graph.iota(count, 1).and_then(|ranks| scatter(graph, Combine::Replace, 0.0, order, ranks))?;
        (firsts, inverse) = (graph.gather(firsts, 0, order)?, graph.gather(ranks, 0, inverse)?);
    }
    let counts = graph.scalar(1.0, DType::I32).and_then(|one| scatter(graph, Combine::Add, 0.0, inverse, one))?;
    graph.gather(x, axis, firsts).and_then(|values| l.give(values))?;
    [firsts, inverse, counts].into_iter().try_for_each(|indices| l.give_indices(indices))
}

/// The lexicographic order of distinct slices: a stable sort by each of their elements, from the last to the first.
fn ascending(graph: &mut Graph, x: Tensor, axis: usize) -> Result<Tensor> {
    let [outer, count, inner] = x.ty.shape.around(axis);
    let keys = graph.move_axis(x, axis, x.ty.shape.len() - 1)?.reshape(&[outer * inner, count])?;
    let mut order = graph.iota(count, 1)?;
    for key in (0..outer * inner).rev() {
        let sorted = graph.slice(keys, 0, key, 1).and_then(|key| graph.gather(flat(key)?, 0, order))?;
        let descending = graph.apply_all(TopK { k: count }.into(), &[sorted])?[1];
        order = graph.gather(order, 0, descending)?;
    }
    graph.flip(order, 0)
}

/// Gives the batch, the class and the rank of each selected box, their count, and the box at each rank.
pub fn find_boxes(l: &mut Lowering) -> Result<()> {
    let (mut boxes, scores) = (l.stored(0)?, l.stored(1)?);
    let [batch, classes, count] = scores.ty.shape.fixed("the scores")?;
    ensure!(
        *boxes.ty.shape == [batch, count, 4],
        InvalidInput,
        "the boxes {} do not fit the scores {}",
        boxes.ty,
        scores.ty
    );
    let max_selected = l.number_or(2, 0.0)?.clamp(0.0, count as f64) as usize;
    let iou = (l.number_or(3, 0.0)? as f32).next_up();
    let thresholds = Thresholds { iou, score: l.number_or(4, f64::NEG_INFINITY)? as f32, sigma: 0.0 };
    let graph = &mut *l.graph;
    if l.options.flag("center_point_box") {
        let (centres, sizes) = (graph.slice(boxes, 2, 0, 2)?, graph.slice(boxes, 2, 2, 2)?);
        let reach = graph.with_number(Mul, sizes, 0.5)?;
        let corners = [graph.sub(centres, reach)?, graph.add(centres, reach)?];
        boxes = graph.concat(2, &corners)?;
    }
    let nothing = graph.filled(0.0, DType::I32, &[0])?;
    let [mut selected, mut counts] = [vec![nothing], vec![nothing]];
    let scores = scores.reshape(&[batch * classes, count])?;
    for row in 0..batch * classes {
        let operands =
            [graph.slice(boxes, 0, row / classes, 1)?.reshape(&[count, 4])?, flat(graph.slice(scores, 0, row, 1)?)?];
        let found = graph.apply_all(NonMaxSuppression { max_selected, thresholds }.into(), &operands)?;
        selected.push(found[0]);
        counts.push(flat(found[2])?);
    }
    let selected = graph.concat(0, &selected)?.reshape(&[batch, classes, max_selected])?;
    let (ranks, counts) = (graph.iota(max_selected, 1)?, graph.concat(0, &counts)?.reshape(&[batch, classes, 1])?);
    let is_selected = graph.binary(Less, ranks, counts)?;
    give_places(l, is_selected, Some(selected))
}

pub fn non_max_suppression(l: &mut Lowering) -> Result<()> {
    let (places, selected) = (places(l)?, l.stored(2)?);
    let boxes = l.graph.apply(GatherNd, &[selected, places]).and_then(|boxes| l.graph.cast(boxes, DType::I64))?;
    let columns = [l.graph.slice(places, 1, 0, 2)?, boxes.reshape(&[boxes.ty.count(), 1])?];
    l.graph.concat(1, &columns).and_then(|y| l.give(y))
}

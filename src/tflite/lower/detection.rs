//! `TFLite_Detection_PostProcess`: decodes boxes against their anchors, and keeps the best of those that overlap.

use super::Lowering;
use crate::error::Result;
use crate::graph::Tensor;
use crate::graph::builder::{along, flat, size, unsqueeze};
use crate::ops::binary::Function as Of2;
use crate::ops::gather::Gather;
use crate::ops::nms::{NonMaxSuppression, Thresholds};
use crate::ops::reduce::Reduction;
use crate::ops::select::Select;
use crate::ops::top_k::TopK;
use crate::ops::unary::{Function as Of1, Unary};
use crate::tensor::{DType, TensorType};
use crate::{ensure, error};

const ROWS: Gather = Gather { axis: 0, batch_dims: 0 };

fn option(l: &Lowering, key: &str, default: Option<f64>) -> Result<f64> {
    l.options.custom_number(key)?.or(default).ok_or_else(|| error!(InvalidModel, "the option {key} is missing"))
}

fn count(l: &Lowering, key: &str, default: Option<f64>) -> Result<usize> {
    size(option(l, key, default)? as i64)
}

/// For each detection, the row of its box, and a row of classes and of scores. `count` says how many are real.
struct Found {
    boxes: Tensor,
    classes: Tensor,
    scores: Tensor,
    count: Tensor,
    /// Whether the outputs leave room after each box for all its classes, rather than at their end.
    spaced: bool,
}

pub fn post_process(l: &mut Lowering) -> Result<()> {
    let (codes, scores, anchors) = (l.real(0)?, l.real(1)?, l.real(2)?);
    let [_, rows, columns] = scores.ty.shape.fixed("the scores")?;
    let (classes, most) = (count(l, "num_classes", None)?, count(l, "max_detections", None)?);
    let per_box = count(l, "max_classes_per_detection", None)?;
    ensure!(classes > 0 && classes <= columns, InvalidInput, "{} does not score {classes} classes", scores.ty);
    let boxes = decode(l, codes.reshape(&[rows, codes.ty.shape.channels()])?, anchors.reshape(&[rows, 4])?)?;
    // A first column for the background is passed over.
    let scores = l.graph.slice(scores.reshape(&[rows, columns])?, 1, columns - classes, classes)?;
    let (iou, score) = (option(l, "nms_iou_threshold", None)? as f32, option(l, "nms_score_threshold", None)? as f32);
    let thresholds = Thresholds { iou: iou.next_up(), score: score.next_down(), sigma: 0.0 };
    let found = if option(l, "use_regular_nms", Some(0.0))? == 0.0 {
        by_best_class(l, boxes, scores, NonMaxSuppression { max_selected: most, thresholds }, per_box)?
    } else {
        let max_selected = count(l, "detections_per_class", Some(100.0))?.min(most);
        by_each_class(l, boxes, scores, NonMaxSuppression { max_selected, thresholds }, most)?
    };
    let (real, zero) = (leading(l, most, found.count)?, l.graph.scalar(0.0, DType::F32)?);
    let (picked, [_, width]) =
        (l.graph.apply(ROWS, &[boxes, found.boxes])?, found.scores.ty.shape.fixed("the scores")?);
    let picked = l.graph.broadcast(unsqueeze(picked, 1)?, &[most, width, 4])?;
    let total = most.saturating_mul(per_box);
    for (values, dims) in [(picked, &[1, total, 4][..]), (found.classes, &[1, total]), (found.scores, &[1, total])] {
        let values = l.graph.cast(values, DType::F32)?;
        let mut values = l.graph.apply(Select, &[along(real, 0, values.ty.shape.len())?, values, zero])?;
        let (axis, spare) =
            if found.spaced { (1, per_box as i64 - width as i64) } else { (0, total as i64 - most as i64) };
        values = l.graph.pad_axis(values, axis, [0, spare], None)?;
        l.give_as(values, dims)?;
    }
    let count = l.graph.cast(found.count, DType::F32)?;
    l.give_as(count, &[1])
}

/// From `[y, x, height, width]` relative to each anchor, to `[top, left, bottom, right]`.
fn decode(l: &mut Lowering, codes: Tensor, anchors: Tensor) -> Result<Tensor> {
    let mut scales = [0.0; 4];
    for (scale, key) in scales.iter_mut().zip(["y_scale", "x_scale", "h_scale", "w_scale"]) {
        *scale = option(l, key, None)? as f32;
    }
    let (scales, codes) =
        (l.graph.constant_of(TensorType::new(DType::F32, &[4])?, &scales)?, l.graph.slice(codes, 1, 0, 4)?);
    let codes = l.graph.binary(Of2::Div, codes, scales)?;
    let (shifts, logs) = (l.graph.slice(codes, 1, 0, 2)?, l.graph.slice(codes, 1, 2, 2)?);
    let (origins, sizes) = (l.graph.slice(anchors, 1, 0, 2)?, l.graph.slice(anchors, 1, 2, 2)?);
    let (shifts, half) = (l.graph.binary(Of2::Mul, shifts, sizes)?, l.graph.scalar(0.5, DType::F32)?);
    let (centres, factors) =
        (l.graph.binary(Of2::Add, shifts, origins)?, l.graph.apply(Unary::new(Of1::Exp), &[logs])?);
    let reach = l.graph.binary(Of2::Mul, sizes, half).and_then(|halves| l.graph.binary(Of2::Mul, factors, halves))?;
    let corners = [l.graph.binary(Of2::Sub, centres, reach)?, l.graph.binary(Of2::Add, centres, reach)?];
    l.graph.concat(1, &corners)
}

/// Which of `len` places come before `count`.
fn leading(l: &mut Lowering, len: usize, count: Tensor) -> Result<Tensor> {
    l.graph.iota(len, 1).and_then(|places| l.graph.binary(Of2::Less, places, count))
}

/// Each box competes once, with its best score, and brings its `per_box` best classes.
fn by_best_class(
    l: &mut Lowering,
    boxes: Tensor,
    scores: Tensor,
    nms: NonMaxSuppression,
    per_box: usize,
) -> Result<Found> {
    let best = l.graph.reduce(Reduction::Max, scores, 1)?;
    let kept = l.graph.apply_all(nms.into(), &[boxes, best])?;
    let rows = l.graph.apply(ROWS, &[scores, kept[0]])?;
    let top = l.graph.apply_all(TopK { k: per_box.min(scores.ty.shape[1]) }.into(), &[rows])?;
    Ok(Found { boxes: kept[0], classes: top[1], scores: top[0], count: kept[2], spaced: true })
}

/// Boxes compete within each class, and the `most` best of all the winners are kept.
fn by_each_class(
    l: &mut Lowering,
    boxes: Tensor,
    scores: Tensor,
    nms: NonMaxSuppression,
    most: usize,
) -> Result<Found> {
    let (by_class, per_class) = (l.graph.swap_axes(scores, 0, 1)?, nms.max_selected);
    let mut kept = [Vec::new(), Vec::new(), Vec::new()];
    for class in 0..scores.ty.shape[1] {
        let own = flat(l.graph.slice(by_class, 0, class, 1)?)?;
        for (list, part) in kept.iter_mut().zip(l.graph.apply_all(nms.clone().into(), &[boxes, own])?) {
            list.push(part.reshape(&[1, part.ty.count()])?);
        }
    }
    let [rows, scores, counts] = kept.map(|parts| l.graph.concat(0, &parts));
    let (counts, lowest) = (counts?, l.graph.scalar(f32::NEG_INFINITY, DType::F32)?);
    let real = leading(l, per_class, counts)?;
    let scores = flat(l.graph.apply(Select, &[real, scores?, lowest])?)?;
    let scores = l.graph.pad_axis(scores, 0, [0, most as i64], Some(lowest))?;
    let (top, rows) = (
        l.graph.apply_all(TopK { k: most }.into(), &[scores])?,
        l.graph.pad_axis(flat(rows?)?, 0, [0, most as i64], None)?,
    );
    let limits = l.graph.integers(&[per_class as i64], DType::I32)?;
    let classes = unsqueeze(l.graph.binary(Of2::Div, top[1], limits)?, 1)?;
    let total = l.graph.reduce(Reduction::Sum, flat(counts)?, 0)?;
    let count =
        l.graph.integers(&[most as i64], DType::I32).and_then(|most| l.graph.binary(Of2::Minimum, total, most))?;
    Ok(Found {
        boxes: l.graph.apply(ROWS, &[rows, top[1]])?,
        classes,
        scores: unsqueeze(top[0], 1)?,
        count,
        spaced: false,
    })
}

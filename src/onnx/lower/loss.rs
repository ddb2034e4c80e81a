//! Losses, which a model that scores its input may end in.

use super::Lowering;
use super::index::pick_elements;
use super::reduce::softmax_along;
use crate::ensure;
use crate::error::Result;
use crate::graph::Tensor;
use crate::graph::builder::{flat, unsqueeze};
use crate::ops::binary::Function::NotEqual;
use crate::ops::reduce::Reduction::Sum;
use crate::ops::unary::Function::Neg;

fn give_loss(l: &mut Lowering, logs: Tensor) -> Result<()> {
    let axis = logs.ty.shape.axis(1)?;
    let labels = l.stored(1)?;
    let expected = [&logs.ty.shape[..axis], &logs.ty.shape[axis + 1..]].concat();
    ensure!(*labels.ty.shape == *expected, InvalidInput, "the labels {} do not fit the scores {}", labels.ty, logs.ty);
    let counts = l.graph.with_integer(NotEqual, labels, l.options.int("ignore_index", i32::MIN.into()))?;
    let labels = l.graph.mask(counts, labels, 0.0)?;
    let weights = match l.optional(2)? {
        Some(by_class) => l.graph.gather(by_class, 0, labels)?,
        None => l.graph.scalar(1.0, logs.ty.dtype)?,
    };
    let picked = pick_elements(l, logs, axis, unsqueeze(labels, 1)?)?.reshape(&labels.ty.shape)?;
    let losses = l.graph.mul(picked, weights).and_then(|weighted| l.graph.unary(Neg, weighted))?;
    let losses = l.graph.mask(counts, losses, 0.0)?;
    let reduction = l.options.choice("reduction", "mean sum none")?;
    if reduction == "none" {
        return l.give(losses);
    }
    let mut total = l.graph.reduce(Sum, flat(losses)?, 0)?;
    if reduction == "mean" {
        let weights = flat(l.graph.mask(counts, weights, 0.0)?)?;
        total = l.graph.reduce(Sum, weights, 0).and_then(|weight| l.graph.div(total, weight))?;
    }
    l.give(total)
}

pub fn negative_log_likelihood(l: &mut Lowering) -> Result<()> {
    let logs = l.stored(0)?;
    give_loss(l, logs)
}

pub fn softmax_cross_entropy(l: &mut Lowering) -> Result<()> {
    let scores = l.stored(0)?;
    let logs = softmax_along(l.graph, scores, scores.ty.shape.axis(1)?, true)?;
    give_loss(l, logs)?;
    l.give(logs)
}

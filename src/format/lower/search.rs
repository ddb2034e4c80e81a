//! Operators that look for values.

use super::build::flat;
use super::{Lowering, size};
use crate::error::Result;
use crate::graph::Tensor;
use crate::ops::nms::{NonMaxSuppression, Thresholds};
use crate::ops::search::{SearchSorted, Where};
use crate::ops::top_k::TopK;
use crate::ops::unique::Unique;
use crate::tensor::{DType, TensorType};

/// Gives the first output, of which only `count` slices along the first axis are real.
fn give_padded(l: &mut Lowering, padded: Tensor, count: Tensor) -> Result<()> {
    if l.is_constant(&count) {
        let len = size(l.read(&count, |elements, at| elements.integer(at))?[0])?;
        return l.slice(padded, 0, 0, len).and_then(|y| l.give(y));
    }
    l.to.padded = l.node.outputs.first().map(|&output| (output, count));
    l.give(padded)
}

/// Gives the second output, of the declared dtype.
fn give_indices(l: &mut Lowering, indices: Tensor) -> Result<()> {
    let indices = l.cast(indices, l.output(1)?.dtype)?;
    l.give(indices)
}

pub fn nonzero(l: &mut Lowering) -> Result<()> {
    let x = l.input(0)?;
    let found = l.apply_all(Where.into(), &[x])?;
    give_padded(l, found[0], found[1])
}

pub fn unique(l: &mut Lowering) -> Result<()> {
    let x = flat(l.input(0)?)?;
    let found = l.apply_all(Unique { axis: 0 }.into(), &[x])?;
    give_padded(l, found[0], found[2])?;
    give_indices(l, found[1])
}

pub fn top_k(l: &mut Lowering) -> Result<()> {
    let (x, k) = (l.input(0)?, size(l.int(1)?)?);
    let found = l.apply_all(TopK { k }.into(), &[x])?;
    l.give(found[0])?;
    give_indices(l, found[1])
}

pub fn bucketize(l: &mut Lowering) -> Result<()> {
    let (x, bytes) = (l.input(0)?, l.options.vector(0));
    let boundaries = l.to.graph.constant_of(TensorType::new(DType::F32, &[bytes.len() / 4])?, bytes)?;
    l.emit(SearchSorted { right: true }, &[boundaries, x])
}

/// The `soft` version takes a sigma, and gives the scores too.
pub fn non_max_suppression(l: &mut Lowering, soft: bool) -> Result<()> {
    let (inputs, max_selected) = ([l.input(0)?, l.input(1)?], size(l.int(2)?)?);
    let sigma = if soft { l.number(5)? as f32 } else { 0.0 };
    let thresholds = Thresholds { iou: l.number(3)? as f32, score: l.number(4)? as f32, sigma };
    l.emit(NonMaxSuppression { max_selected, thresholds }, &inputs)?;
    if !soft {
        l.outputs.remove(1);
    }
    Ok(())
}

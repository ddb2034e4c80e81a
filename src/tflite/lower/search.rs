//! Operators that look for values.

use super::Lowering;
use crate::error::Result;
use crate::graph::Tensor;
use crate::graph::builder::{flat, size};
use crate::model::{self, Lower, Site};
use crate::ops::nms::{NonMaxSuppression, Thresholds};
use crate::ops::search::{SearchSorted, Where};
use crate::ops::top_k::TopK;
use crate::ops::unique::Unique;
use crate::tensor::{DType, TensorType};

/// Takes a padded tensor and a count, and gives that many slices along its first axis.
pub struct Trim;

impl Lower for Trim {
    fn lower(&self, site: Site) -> Result<Vec<Tensor>> {
        let mut l = model::Lowering::new(site, &(), ());
        let padded = l.stored(0)?;
        let count = size(l.int(1)?)?;
        Ok(vec![l.graph.slice(padded, 0, 0, count)?])
    }
}

/// Gives the second output, of the declared dtype.
fn give_indices(l: &mut Lowering, indices: Tensor) -> Result<()> {
    let indices = l.graph.cast(indices, l.output(1)?.dtype)?;
    l.give(indices)
}

pub fn nonzero(l: &mut Lowering) -> Result<()> {
    let x = l.input(0)?;
    l.emit(Where, &[x])
}

pub fn unique(l: &mut Lowering) -> Result<()> {
    let x = flat(l.input(0)?)?;
    let found = l.graph.apply_all(Unique { axis: 0 }.into(), &[x])?;
    l.give(found[0])?;
    give_indices(l, found[1])?;
    l.give(found[2])
}

pub fn top_k(l: &mut Lowering) -> Result<()> {
    let (x, k) = (l.input(0)?, size(l.int(1)?)?);
    let found = l.graph.apply_all(TopK { k }.into(), &[x])?;
    l.give(found[0])?;
    give_indices(l, found[1])
}

pub fn bucketize(l: &mut Lowering) -> Result<()> {
    let (x, bytes) = (l.input(0)?, l.options.vector("boundaries"));
    let boundaries = l.graph.constant_of(TensorType::new(DType::F32, &[bytes.len() / 4])?, bytes)?;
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

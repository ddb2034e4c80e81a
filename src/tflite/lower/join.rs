//! Operators that join tensors, or pad one.

use super::Lowering;
use crate::ensure;
use crate::error::Result;
use crate::graph::Tensor;
use crate::graph::builder::{size, unsqueeze};
use crate::ops::pad::{Pad, PadMode};

/// The inputs, each under the output's quantization.
fn parts(l: &mut Lowering) -> Result<Vec<Tensor>> {
    let output = l.output(0)?;
    l.tensor(0)?;
    l.inputs_from(0)?.into_iter().map(|part| l.graph.convert_to(part, &output)).collect()
}

pub fn concatenation(l: &mut Lowering) -> Result<()> {
    let mut parts = parts(l)?;
    if parts[0].ty.shape.is_empty() {
        parts = parts.into_iter().map(|scalar| unsqueeze(scalar, 0)).collect::<Result<_>>()?;
    }
    let y = l.graph.concat(parts[0].ty.shape.axis(l.options.int("axis").into())?, &parts)?;
    l.give_activated(y)
}

pub fn pack(l: &mut Lowering) -> Result<()> {
    let parts = parts(l)?;
    let y = l.graph.stack(l.options.int("axis").into(), &parts)?;
    l.give(y)
}

/// An input that holds a pair of sizes for each axis.
pub fn edges(l: &mut Lowering, input: usize) -> Result<Vec<[usize; 2]>> {
    let sizes = l.sizes(input)?;
    let (pairs, rest) = sizes.as_chunks();
    ensure!(rest.is_empty(), InvalidInput, "{} must hold pairs, but has {} values", l.def(input)?, sizes.len());
    Ok(pairs.to_vec())
}

pub fn pad(l: &mut Lowering) -> Result<()> {
    let (x, edges) = (l.input(0)?, edges(l, 1)?);
    let value = if l.has(2) { Some(l.input(2).and_then(|value| l.graph.convert_to(value, &x.ty))?) } else { None };
    let y = l.graph.pad(x, edges, value)?;
    l.give(y)
}

pub fn mirror_pad(l: &mut Lowering) -> Result<()> {
    let (x, edges) = (l.input(0)?, edges(l, 1)?);
    l.emit(Pad { edges, mode: if l.options.flag("mode") { PadMode::Symmetric } else { PadMode::Reflect } }, &[x])
}

pub fn dilate(l: &mut Lowering) -> Result<()> {
    let (mut x, dilations, value) = (l.input(0)?, l.ints(1)?, l.input(2)?);
    ensure!(dilations.len() == x.ty.shape.len(), InvalidInput, "{} dilations do not fit {}", dilations.len(), x.ty);
    for (axis, dilation) in dilations.into_iter().enumerate() {
        x = l.graph.spread(x, axis, size(dilation.saturating_sub(1))?, Some(value))?;
    }
    l.give(x)
}

pub fn stablehlo_pad(l: &mut Lowering) -> Result<()> {
    let (mut x, value) = (l.input(0)?, l.input(1)?);
    let lists = ["padding_low", "padding_high", "interior_padding"].map(|name| l.options.longs(name));
    ensure!(lists.iter().all(|list| list.len() == x.ty.shape.len()), InvalidInput, "the padding does not fit {}", x.ty);
    let [low, high, interior] = lists;
    for (axis, gap) in interior.into_iter().enumerate() {
        x = l.graph.spread(x, axis, size(gap)?, Some(value))?;
        x = l.graph.pad_axis(x, axis, [low[axis], high[axis]], Some(value))?;
    }
    l.give(x)
}

//! Circle's own operators.

use super::Lowering;
use crate::ensure;
use crate::error::Result;
use crate::graph::builder::{along, flat};
use crate::ops::binary::Function as Of2;
use crate::ops::normalize::{Norm, Normalize};
use crate::ops::unary::{Function as Of1, Unary};

/// Over the pixels of each channel of an NHWC image, or over the last axis of `[batch, channels, length]`.
pub fn instance_norm(l: &mut Lowering) -> Result<()> {
    let (x, rank) = (l.input(0)?, l.stored(0)?.ty.shape.len());
    ensure!(rank == 3 || rank == 4, InvalidInput, "the input must have rank 3 or 4, but is {}", x.ty);
    let mut y = x;
    if rank == 4 {
        let [batch, height, width, channels] = x.ty.shape.fixed("the input")?;
        y = l.graph.swap_axes(x.reshape(&[batch, height * width, channels])?, 1, 2)?;
    }
    y = l.graph.apply(
        Normalize { norm: Norm::Layer, epsilon: l.options.float("epsilon"), gain: false, offset: false },
        &[y],
    )?;
    if rank == 4 {
        y = l.graph.swap_axes(y, 1, 2)?;
    }
    for (input, function) in [(1, Of2::Mul), (2, Of2::Add)] {
        let factors = along(l.input(input)?, rank - 2, 3)?;
        y = l.graph.binary(function, y, factors)?;
    }
    l.give_activated(y.reshape(&x.ty.shape)?)
}

/// The first files with this operator gave it an offset as well as a gain.
pub fn rms_norm(l: &mut Lowering) -> Result<()> {
    let mut operands = l.inputs_from(0)?;
    let channels = l.stored(0)?.ty.shape.channels();
    for factors in &mut operands[1..] {
        *factors = l.graph.broadcast(flat(*factors)?, &[channels])?;
    }
    l.emit(
        Normalize { norm: Norm::Rms, epsilon: l.options.float("epsilon"), gain: l.has(1), offset: l.has(2) },
        &operands,
    )
}

/// `x * cos + turned * sin`, where each pair `(a, b)` turns into `(-b, a)`.
/// A pair is an element of each half of the last axis (GPT-NeoX), or two neighbours (GPT-J).
pub fn rope(l: &mut Lowering) -> Result<()> {
    let (x, sines, cosines, mode) = (l.input(0)?, l.input(1)?, l.input(2)?, l.options.int("mode"));
    let [outer, channels, _] = x.ty.shape.around(x.ty.shape.axis(-1)?);
    ensure!(mode == 0 || mode == 1, Unsupported, "mode {mode} is not supported");
    ensure!(channels % 2 == 0, InvalidInput, "the last axis of {} must have an even length", x.ty);
    let pairs = x.reshape(&if mode == 0 { [outer, 2, channels / 2] } else { [outer * channels / 2, 2, 1] })?;
    let (first, second) = (l.graph.slice(pairs, 1, 0, 1)?, l.graph.slice(pairs, 1, 1, 1)?);
    let negated = l.graph.apply(Unary::new(Of1::Neg), &[second])?;
    let turned = l.graph.concat(1, &[negated, first])?.reshape(&x.ty.shape)?;
    let (kept, added) = (l.graph.binary(Of2::Mul, x, cosines)?, l.graph.binary(Of2::Mul, turned, sines)?);
    let y = l.graph.binary(Of2::Add, kept, added)?;
    l.give(y)
}

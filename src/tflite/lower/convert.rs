//! Changes of type.

use super::Lowering;
use crate::error::Result;
use crate::graph::builder::{reinterpret, requantized};
use crate::ops::binary::Function as Of2;
use crate::ops::fft::Fft;
use crate::ops::unary::{Function as Of1, Unary};
use crate::tensor::DType;
use crate::{bail, ensure};

pub fn cast(l: &mut Lowering) -> Result<()> {
    let x = requantized(l.stored(0)?, None);
    let y = l.graph.cast(x, l.output(0)?.dtype)?;
    l.give(y)
}

/// A sparse weight is expanded when it is fetched.
pub fn densify(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    l.give(x)
}

pub fn dequantize(l: &mut Lowering) -> Result<()> {
    l.state.widened = true;
    let x = l.real(0)?;
    l.give(x)
}

pub fn quantize(l: &mut Lowering) -> Result<()> {
    let output = l.output_def(0)?;
    let Some(quant) = output.ty.quant else { bail!(InvalidModel, "{output} has no scale") };
    let x = if l.def(0)?.channels.is_some() || l.state.widened { l.real(0)? } else { l.stored(0)? };
    let y = if output.channels.is_none() {
        l.graph.quantize(x, output.ty.dtype, quant)?
    } else {
        let ([scales, zero_points], x) = (l.channel_parameters(output, &x.ty)?, l.graph.dequantize(x)?);
        let steps = l.graph.binary(Of2::Div, x, scales)?;
        let steps = l.graph.apply(Unary::new(Of1::Round), &[steps])?;
        let stored = l.graph.binary(Of2::Add, steps, zero_points)?;
        l.graph.cast(stored, output.ty.dtype)?
    };
    l.give(y)
}

/// Rounds to the levels of a range that is first nudged so that zero is one of them.
pub fn fake_quant(l: &mut Lowering) -> Result<()> {
    let (min, max) = (l.options.float("min"), l.options.float("max"));
    let bits = l.options.int("num_bits");
    ensure!(min < max && (2..=16).contains(&bits), InvalidModel, "it needs a range, and 2 to 16 bits, but has {bits}");
    let top = ((1 << bits) - 1 - i32::from(l.options.flag("narrow_range"))) as f32;
    let scale = (max - min) / top;
    let zero_point = (-min / scale).max(0.0).min(top).round();
    let (low, high) = (-zero_point * scale, (top - zero_point) * scale);
    let affine = |a: f32, b: f32| Unary { function: Of1::Affine, params: [a, b] };
    let mut x = l.input(0)?;
    for step in [
        Unary::clamp([low, high]),
        affine(1.0, -low),
        affine(1.0 / scale, 0.5),
        Unary::new(Of1::Floor),
        affine(scale, low),
    ] {
        x = l.graph.apply(step, &[x])?;
    }
    l.give(x)
}

pub fn bitcast(l: &mut Lowering) -> Result<()> {
    let x = reinterpret(l.stored(0)?, l.output(0)?.dtype)?;
    l.give(x)
}

pub fn complex_part(l: &mut Lowering, part: usize) -> Result<()> {
    let x = l.input(0)?;
    let picked = l.graph.slice(reinterpret(x, DType::F32)?, x.ty.shape.len(), part, 1)?;
    l.give_as(picked, &x.ty.shape)
}

/// Each of the last two axes is cut or padded to its length, and the redundant half of the last is left out.
pub fn rfft2d(l: &mut Lowering) -> Result<()> {
    let (mut x, lengths) = (l.input(0)?, l.sizes(1)?);
    let (rows, &[height @ (1..), width @ (1..)]) = (x.ty.shape.axis(-2)?, &lengths[..]) else {
        bail!(InvalidInput, "it needs two positive lengths")
    };
    for (axis, len) in [(rows, height), (rows + 1, width)] {
        x = l.graph.pad_axis(x, axis, [0, len as i64 - x.ty.shape[axis] as i64], None)?;
    }
    x = l.graph.cast(x, DType::Complex64)?;
    x = l.graph.apply(Fft { inverse: false }, &[x])?;
    x = l.graph.slice(x, rows + 1, 0, width / 2 + 1)?;
    if height > 1 {
        x = l.graph.swap_axes(x, -2, -1)?;
        x = l.graph.apply(Fft { inverse: false }, &[x])?;
        x = l.graph.swap_axes(x, -2, -1)?;
    }
    l.give(x)
}

//! Changes of type.

use super::Lowering;
use super::build::requantized;
use crate::error::Result;
use crate::graph::Tensor;
use crate::ops::binary::Function as Of2;
use crate::ops::fft::Fft;
use crate::ops::unary::{Function as Of1, Unary};
use crate::tensor::{DType, TensorType};
use crate::{bail, ensure};

pub fn cast(l: &mut Lowering) -> Result<()> {
    let x = requantized(l.stored(0)?, None);
    let y = l.cast(x, l.output(0)?.dtype)?;
    l.give(y)
}

/// A sparse constant is expanded when it is fetched.
pub fn densify(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    l.give(x)
}

pub fn dequantize(l: &mut Lowering) -> Result<()> {
    l.widened = true;
    let x = l.real(0)?;
    l.give(x)
}

pub fn quantize(l: &mut Lowering) -> Result<()> {
    let output = l.output_def(0)?;
    let Some(quant) = output.ty.quant else { bail!(InvalidModel, "{output} has no scale") };
    let x = if l.def(0)?.channels.is_some() || l.widened { l.real(0)? } else { l.stored(0)? };
    let y = if output.channels.is_none() {
        l.to.graph.quantize(x, output.ty.dtype, quant)?
    } else {
        let ([scales, zero_points], x) = (l.channel_parameters(output, &x.ty)?, l.to.graph.dequantize(x)?);
        let steps = l.binary(Of2::Div, x, scales)?;
        let steps = l.apply(Unary::new(Of1::Round), &[steps])?;
        let stored = l.binary(Of2::Add, steps, zero_points)?;
        l.cast(stored, output.ty.dtype)?
    };
    l.give(y)
}

/// Rounds to the levels of a range that is first nudged so that zero is one of them.
pub fn fake_quant(l: &mut Lowering) -> Result<()> {
    let (min, max, bits) = (l.options.float(0), l.options.float(1), l.options.int(2));
    ensure!(min < max && (2..=16).contains(&bits), InvalidModel, "it needs a range, and 2 to 16 bits, but has {bits}");
    let top = ((1 << bits) - 1 - i32::from(l.options.flag(3))) as f32;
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
        x = l.apply(step, &[x])?;
    }
    l.give(x)
}

/// The same bytes as another dtype. A narrower one adds a last axis, and a wider one takes it.
pub fn reinterpret(x: Tensor, to: DType) -> Result<Tensor> {
    let (mut dims, from) = (x.ty.shape.to_vec(), x.ty.dtype.size());
    if from > to.size() {
        dims.push(from / to.size());
    }
    let fits = from >= to.size() || dims.pop() == Some(to.size() / from);
    ensure!(fits && to != DType::Bool, InvalidInput, "{} cannot be read as {to}", x.ty);
    Ok(Tensor { id: x.id, ty: TensorType::new(to, &dims)? })
}

pub fn bitcast(l: &mut Lowering) -> Result<()> {
    let x = reinterpret(l.stored(0)?, l.output(0)?.dtype)?;
    l.give(x)
}

pub fn complex_part(l: &mut Lowering, part: usize) -> Result<()> {
    let x = l.input(0)?;
    let picked = l.slice(reinterpret(x, DType::F32)?, x.ty.shape.len(), part, 1)?;
    l.give_as(picked, &x.ty.shape)
}

/// Each of the last two axes is cut or padded to its length, and the redundant half of the last is left out.
pub fn rfft2d(l: &mut Lowering) -> Result<()> {
    let (mut x, lengths) = (l.input(0)?, l.sizes(1)?);
    let (rows, &[height @ (1..), width @ (1..)]) = (x.ty.shape.axis(-2)?, &lengths[..]) else {
        bail!(InvalidInput, "it needs two positive lengths")
    };
    for (axis, len) in [(rows, height), (rows + 1, width)] {
        x = l.pad_axis(x, axis, [0, len as i64 - x.ty.shape[axis] as i64], None)?;
    }
    x = l.cast(x, DType::Complex64)?;
    x = l.apply(Fft { inverse: false }, &[x])?;
    x = l.slice(x, rows + 1, 0, width / 2 + 1)?;
    if height > 1 {
        x = l.swap_axes(x, -2, -1)?;
        x = l.apply(Fft { inverse: false }, &[x])?;
        x = l.swap_axes(x, -2, -1)?;
    }
    l.give(x)
}

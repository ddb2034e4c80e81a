//! Fourier transforms and their windows. A complex number is a last axis of two.

use super::Lowering;
use crate::ensure;
use crate::error::Result;
use crate::graph::builder::{along, reinterpret, size};
use crate::graph::{Graph, Tensor};
use crate::onnx::element;
use crate::ops::binary::Function::Add;
use crate::ops::fft::Fft;
use crate::ops::unary::Function::Cos;
use crate::tensor::{DType, Shape};
use std::f64::consts::TAU;

/// Along the axis before the last, which holds one or two parts. Gives the first `kept` frequencies.
fn transform(graph: &mut Graph, x: Tensor, inverse: bool, kept: usize) -> Result<Tensor> {
    let last = x.ty.shape.len() - 1;
    let parts = x.ty.shape[last];
    ensure!(x.ty.dtype == DType::F32, Unsupported, "a signal cannot be of type {}", x.ty.dtype);
    ensure!(matches!(parts, 1 | 2), InvalidInput, "the last axis of {} must have length 1 or 2", x.ty);
    let complex = reinterpret(graph.pad_axis(x, last, [0, 2 - parts as i64], None)?, DType::Complex64)?;
    let spectrum = graph.apply(Fft { inverse }, &[complex])?;
    reinterpret(graph.slice(spectrum, last - 1, 0, kept)?, DType::F32)
}

/// The whole spectrum of a real signal of `len`, from its first half.
fn mirror(graph: &mut Graph, half: Tensor, len: usize) -> Result<Tensor> {
    let axis = half.ty.shape.len() - 2;
    let kept = len / 2 + 1;
    let half = graph.pad_axis(half, axis, [0, kept as i64 - half.ty.shape[axis] as i64], None)?;
    let reversed = graph.slice(half, axis, 1.min(len - kept), len - kept).and_then(|inner| graph.flip(inner, axis))?;
    let conjugates = graph.floats(&[1.0, -1.0]).and_then(|signs| graph.mul(reversed, signs))?;
    graph.concat(axis, &[half, conjugates])
}

pub fn dft(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let default = if l.version() < 20 { l.options.int("axis", 1) } else { -2 };
    let axis = x.ty.shape.axis(if l.has(2) { l.int(2)? } else { default })?;
    let place = x.ty.shape.axis(-2)?;
    ensure!(axis <= place, InvalidInput, "the last axis of {} holds no signal", x.ty);
    let (inverse, is_one_sided) = (l.options.flag("inverse"), l.options.flag("onesided"));
    let given = x.ty.shape[axis] as i64;
    let gives_real = inverse && is_one_sided;
    let len = size(l.number_or(1, if gives_real { 2 * (given - 1) } else { given } as f64)? as i64)?;
    ensure!(len > 0, InvalidInput, "a transform cannot have length 0");
    let graph = &mut *l.graph;
    let signal = graph.move_axis(x, axis, place)?;
    let y = if gives_real {
        let whole = mirror(graph, signal, len).and_then(|spectrum| transform(graph, spectrum, true, len))?;
        graph.slice(whole, place + 1, 0, 1)?
    } else {
        let signal = graph.pad_axis(signal, place, [0, len as i64 - given], None)?;
        transform(graph, signal, inverse, if is_one_sided { len / 2 + 1 } else { len })?
    };
    graph.move_axis(y, place, axis).and_then(|y| l.give(y))
}

pub fn stft(l: &mut Lowering) -> Result<()> {
    let (x, window) = (l.stored(0)?, l.optional(2)?);
    let (batch, samples, parts) = match *x.ty.shape {
        [batch, samples] => (batch, samples, 1),
        _ => x.ty.shape.fixed::<3>("the signal")?.into(),
    };
    window.map(|window| window.ty.shape.fixed::<1>("the window")).transpose()?;
    let hop = size(l.int(1)?)?;
    let len = size(l.number_or(3, window.map_or(samples, |window| window.ty.count()) as f64)? as i64)?;
    ensure!(hop > 0 && (1..=samples).contains(&len), InvalidInput, "frames of {len}, {hop} apart, do not fit {}", x.ty);
    let shape = Shape::new(&[batch, (samples - len) / hop + 1, len, parts])?;
    let mut frames = l.graph.view(x, shape, &[samples * parts, hop.min(samples) * parts, parts, 1])?;
    if let Some(window) = window {
        frames = l.graph.mul(frames, along(window, 0, 2)?)?;
    }
    let y = transform(l.graph, frames, false, if l.options.int("onesided", 1) != 0 { len / 2 + 1 } else { len })?;
    l.give(y)
}

/// A sum of the cosines of multiples of an angle that goes once round, by these weights.
pub fn cosine_window(l: &mut Lowering, weights: &[f32]) -> Result<()> {
    let len = size(l.int(0)?)?;
    let period = len.saturating_sub(usize::from(l.options.int("periodic", 1) == 0)).max(1);
    let graph = &mut *l.graph;
    let positions = graph.iota(len, 1).and_then(|positions| graph.cast(positions, DType::F64))?;
    let turn = graph.constant_of(positions.ty.with_dims(&[])?, &[TAU / period as f64])?;
    let angles = graph.mul(positions, turn)?;
    let mut window = graph.scalar(0.0, DType::F64)?;
    for (multiple, &weight) in weights.iter().enumerate() {
        let cosines = graph.scale(angles, multiple as f32).and_then(|angles| graph.unary(Cos, angles))?;
        window = graph.scale(cosines, weight).and_then(|term| graph.binary(Add, window, term))?;
    }
    graph.cast(window, element::computed(l.options.int("output_datatype", 1))?).and_then(|y| l.give(y))
}

pub fn hamming_window(l: &mut Lowering) -> Result<()> {
    let [alpha, beta] = if l.version() < 29 { [25.0 / 46.0, 21.0 / 46.0] } else { [0.54, 0.46] };
    cosine_window(l, &[l.options.float("alpha", alpha), -l.options.float("beta", beta)])
}

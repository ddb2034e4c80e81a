//! Normalizations.

use super::Lowering;
use super::math::per_channel;
use super::reduce::norm;
use crate::ensure;
use crate::error::Result;
use crate::graph::builder::flat;
use crate::graph::{Graph, Tensor};
use crate::ops::binary::Function::{Add, NotEqual, Pow};
use crate::ops::lrn::Lrn;
use crate::ops::normalize::{Norm, Normalize};
use crate::ops::reduce::Reduction::{Mean, Sum};
use crate::ops::unary::Function::{Reciprocal, Sqrt, Square};
use crate::tensor::DType;

/// With the axes that they are taken over kept.
struct Moments {
    mean: Tensor,
    centered: Tensor,
    variance: Tensor,
}

impl Moments {
    /// The root mean square is taken about zero.
    fn new(graph: &mut Graph, x: Tensor, axes: &[usize], norm: Norm) -> Result<Moments> {
        let mean = graph.reduce_axes(Mean, x, axes)?;
        let centered = if norm == Norm::Rms { x } else { graph.sub(x, mean)? };
        let variance = graph.unary(Square, centered).and_then(|squares| graph.reduce_axes(Mean, squares, axes))?;
        Ok(Moments { mean, centered, variance })
    }
}

fn deviation(graph: &mut Graph, variance: Tensor, epsilon: f32) -> Result<Tensor> {
    graph.with_number(Add, variance, epsilon).and_then(|sum| graph.unary(Sqrt, sum))
}

/// Over the axes from `axis` on.
pub fn normalize(
    graph: &mut Graph,
    x: Tensor,
    (norm, axis, epsilon): (Norm, usize, f32),
    gain: Option<Tensor>,
    offset: Option<Tensor>,
) -> Result<Tensor> {
    let (outer, inner) = x.ty.shape.split_at(axis);
    let len = inner.iter().product();
    let is_whole = |weight: &Tensor| weight.ty.count() == len && inner.ends_with(&weight.ty.shape);
    let fuses = gain.iter().chain(&offset).all(is_whole) && x.ty.dtype == DType::F32;
    if fuses {
        let mut operands = vec![x.reshape(&[outer, &[len]].concat())?];
        for &weight in gain.iter().chain(&offset) {
            operands.push(flat(weight)?);
        }
        let op = Normalize { norm, epsilon, gain: gain.is_some(), offset: offset.is_some() };
        return graph.apply(op, &operands)?.reshape(&x.ty.shape);
    }
    let moments = Moments::new(graph, x, &(axis..x.ty.shape.len()).collect::<Vec<_>>(), norm)?;
    let y = deviation(graph, moments.variance, epsilon).and_then(|deviation| graph.div(moments.centered, deviation))?;
    let y = gain.map_or(Ok(y), |gain| graph.mul(y, gain))?;
    graph.add_optional(y, offset)
}

/// Gives the result, and then the mean, unless it is of the root mean square, and one over the deviation.
fn give_normalized(
    l: &mut Lowering,
    x: Tensor,
    how: (Norm, usize, f32),
    weights: [usize; 2],
    gives_mean: bool,
) -> Result<()> {
    let (gain, offset) = (l.stored(weights[0])?, l.optional(weights[1])?);
    let y = normalize(l.graph, x, how, Some(gain), offset)?;
    l.give(y)?;
    let (norm, axis, epsilon) = how;
    if l.wants(1) || l.wants(2) {
        let moments = Moments::new(l.graph, x, &(axis..x.ty.shape.len()).collect::<Vec<_>>(), norm)?;
        let inverse = deviation(l.graph, moments.variance, epsilon).and_then(|own| l.graph.unary(Reciprocal, own))?;
        for statistic in gives_mean.then_some(moments.mean).into_iter().chain([inverse]) {
            let statistic = l.graph.cast(statistic, DType::F32)?;
            l.give(statistic)?;
        }
    }
    Ok(())
}

pub fn layer(l: &mut Lowering, norm: Norm) -> Result<()> {
    let x = l.stored(0)?;
    give_normalized(l, x, (norm, l.axis(&x, -1)?, l.options.float("epsilon", 1e-5)), [1, 2], norm == Norm::Layer)
}

/// Of the sum of the input, a residual and a bias, which is the fourth output.
pub fn skip_layer(l: &mut Lowering, norm: Norm) -> Result<()> {
    let (offset, bias) = if norm == Norm::Layer { (3, 4) } else { (usize::MAX, 3) };
    let (x, residual, bias) = (l.stored(0)?, l.stored(1)?, l.optional(bias)?);
    let sum = l.graph.add_optional(x, bias).and_then(|biased| l.graph.add(biased, residual))?;
    give_normalized(l, sum, (norm, sum.ty.shape.axis(-1)?, l.options.float("epsilon", 1e-12)), [2, offset], true)?;
    l.outputs.resize(4, sum);
    Ok(())
}

/// Gives `centered * gain / deviation + offset`, by the second and third inputs. The mean stays apart from the offset,
/// since a large one would cancel it.
fn give_scaled(l: &mut Lowering, centered: Tensor, variance: Tensor) -> Result<()> {
    let (gain, offset) = (per_channel(l.stored(1)?, &centered)?, per_channel(l.stored(2)?, &centered)?);
    let (gain, offset) = (l.graph.cast(gain, centered.ty.dtype)?, l.graph.cast(offset, centered.ty.dtype)?);
    let factor =
        deviation(l.graph, variance, l.options.float("epsilon", 1e-5)).and_then(|own| l.graph.div(gain, own))?;
    let y = l.graph.mul(centered, factor).and_then(|scaled| l.graph.add(scaled, offset))?;
    l.give(y)
}

pub fn batch(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let running = [l.stored(3)?, l.stored(4)?];
    if !l.options.flag("training_mode") {
        let mean = l.graph.cast(per_channel(running[0], &x)?, x.ty.dtype)?;
        let variance = l.graph.cast(per_channel(running[1], &x)?, x.ty.dtype)?;
        return l.graph.sub(x, mean).and_then(|centered| give_scaled(l, centered, variance));
    }
    let axes: Vec<usize> = (0..x.ty.shape.len()).filter(|&axis| axis != 1).collect();
    let moments = Moments::new(l.graph, x, &axes, Norm::Layer)?;
    give_scaled(l, moments.centered, moments.variance)?;
    let momentum = l.options.float("momentum", 0.9);
    for (old, new) in running.into_iter().zip([moments.mean, moments.variance]) {
        let (kept, added) = (l.graph.scale(old, momentum)?, l.graph.scale(flat(new)?, 1.0 - momentum)?);
        l.graph.add(kept, added).and_then(|next| l.give(next))?;
    }
    Ok(())
}

/// Its sums run down the channels of the engine's layout, so a convolutional network needs no transpose for it.
pub fn instance(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let moments = Moments::new(l.graph, x, &(2..x.ty.shape.len()).collect::<Vec<_>>(), Norm::Layer)?;
    give_scaled(l, moments.centered, moments.variance)
}

/// Before opset 21, the gain and the offset have a value for each group.
pub fn group(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let groups = l.options.count("num_groups")?;
    let [batch, channels, pixels] = x.ty.shape.around(x.ty.shape.axis(1)?);
    ensure!(channels % groups == 0, InvalidInput, "{} does not divide into {groups} groups", x.ty);
    let rows = x.reshape(&[batch, groups, channels / groups * pixels])?;
    let y = normalize(l.graph, rows, (Norm::Layer, 2, l.options.float("epsilon", 1e-5)), None, None)?;
    let y = if l.version() < 21 { y } else { y.reshape(&x.ty.shape)? };
    let (gain, offset) = (per_channel(l.stored(1)?, &y)?, per_channel(l.stored(2)?, &y)?);
    let y = l.graph.mul(y, gain).and_then(|scaled| l.graph.add(scaled, offset))?;
    l.give_as(y, &x.ty.shape)
}

pub fn mean_variance(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let mut axes = if l.options.has("axes") { l.axes(&x, usize::MAX)? } else { vec![0, 2, 3] };
    if axes.is_empty() {
        axes.extend(0..x.ty.shape.len());
    }
    let moments = Moments::new(l.graph, x, &axes, Norm::Layer)?;
    let deviation = l.graph.unary(Sqrt, moments.variance)?;
    let divisor = l.graph.with_number(Add, deviation, l.options.float("epsilon", 1e-9))?;
    l.graph.div(moments.centered, divisor).and_then(|y| l.give(y))
}

pub fn lp(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let axis = l.axis(&x, -1)?;
    let size = norm(l.graph, x, l.options.int("p", 2), &|graph, powers| graph.reduce_axes(Sum, powers, &[axis]))?;
    let (has_size, y) = (l.graph.with_number(NotEqual, size, 0.0)?, l.graph.div(x, size)?);
    l.graph.mask(has_size, y, 0.0).and_then(|y| l.give(y))
}

pub fn local_response(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0).and_then(|x| l.channels_last(x))?;
    let size = l.options.count("size")?;
    let alpha = l.options.float("alpha", 1e-4) / size as f32;
    let (bias, beta) = (l.options.float("bias", 1.0), l.options.float("beta", 0.75));
    let y = if size % 2 == 1 {
        l.graph.apply(Lrn { radius: size / 2, bias, alpha, beta }, &[x])?
    } else {
        // The window has one channel more after its centre than before it.
        let (last, channels) = (x.ty.shape.len() - 1, x.ty.shape.channels());
        let squares = l.graph.unary(Square, x)?;
        let padded = l.graph.pad_axis(squares, last, [size as i64 / 2 - 1, size as i64 / 2], None)?;
        let mut sum = l.graph.slice(padded, last, 0, channels)?;
        for start in 1..size {
            sum = l.graph.slice(padded, last, start, channels).and_then(|term| l.graph.add(sum, term))?;
        }
        let base = l.graph.scale(sum, alpha).and_then(|scaled| l.graph.with_number(Add, scaled, bias))?;
        l.graph.with_number(Pow, base, beta).and_then(|divisor| l.graph.div(x, divisor))?
    };
    l.channels_first(y).and_then(|y| l.give(y))
}

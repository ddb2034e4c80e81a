//! Three-dimensional convolutions, as two-dimensional ones whose channels also run over the taps in depth.

use super::Lowering;
use super::build::flat;
use super::product::reversed;
use crate::error::Result;
use crate::graph::Tensor;
use crate::ops::conv::{Conv, FilterLayout};
use crate::ops::epilogue::{Epilogue, Hybrid};
use crate::ops::transpose_conv::TransposeConv;
use crate::ops::window::WindowAxis;
use crate::tensor::{List, Shape};
use crate::{bail, ensure};

/// From `[batch, depth, height, width, channels]` to `[batch * outputs, height, width, taps * channels]`.
fn unfold(l: &mut Lowering, x: Tensor, taps: usize, window_axis: WindowAxis) -> Result<Tensor> {
    window_axis.check(taps)?;
    let after = window_axis.reach(taps) as i64 - window_axis.padding as i64 - x.ty.shape[1] as i64;
    let x = l.pad_axis(x, 1, [window_axis.padding as i64, after.max(0)], None)?;
    let ([batch, _, height, width, channels], strides) = (x.ty.shape.fixed("the input")?, x.ty.shape.strides());
    let shape = Shape::new(&[batch, window_axis.output, height * width, taps, channels])?;
    let steps = [
        strides[0],
        strides[1].wrapping_mul(window_axis.stride),
        channels,
        strides[1].wrapping_mul(window_axis.dilation),
        1,
    ];
    l.view(x, shape, &steps)?.reshape(&[batch * window_axis.output, height, width, taps * channels])
}

fn operands(l: &mut Lowering, x: Tensor, filter: Tensor, bias: usize) -> Result<(Vec<Tensor>, Epilogue)> {
    let mut operands = vec![x, filter];
    if l.has(bias) {
        operands.push(flat(l.input(bias)?)?);
    }
    Ok((operands, Epilogue { bias: l.has(bias), clamp: l.clamp(4)?, ..Epilogue::default() }))
}

pub fn conv(l: &mut Lowering) -> Result<()> {
    let (x, filter) = (l.input(0)?, l.input(1)?);
    let [batch, depth, height, width, channels] = x.ty.shape.fixed("the input")?;
    let [taps, rows, columns, inputs, outputs] = filter.ty.shape.fixed("the filter")?;
    ensure!(inputs == channels, InvalidInput, "the filter has {inputs} input channels, but the input has {channels}");
    let deep = l.window_axis(depth, taps, 1, Some(5))?;
    let window_axes = [l.window_axis(height, rows, 3, Some(7))?, l.window_axis(width, columns, 2, Some(6))?];
    let x = unfold(l, x, taps, deep)?;
    let filter = l.transpose(filter, &[1, 2, 0, 3, 4])?.reshape(&[rows, columns, taps * inputs, outputs])?;
    let (operands, epilogue) = operands(l, x, filter, 2)?;
    let y = l.apply(Conv { window_axes, layout: FilterLayout::Hwio, hybrid: Hybrid::Widen, epilogue }, &operands)?;
    l.give_as(y, &[batch, deep.output, window_axes[0].output, window_axes[1].output, outputs])
}

/// In depth it is a convolution with the taps reversed, over the input spread by the stride.
pub fn transpose_conv(l: &mut Lowering) -> Result<()> {
    let (dims, filter, x) = (l.sizes(0)?, l.input(1)?, l.input(2)?);
    let [_, _, height, width, _] = x.ty.shape.fixed("the input")?;
    let [taps, rows, columns, outputs, inputs] = filter.ty.shape.fixed("the filter")?;
    let &[_, deep, down, across, _] = &dims[..] else { bail!(InvalidInput, "{} is no shape of a volume", List(&dims)) };
    let forward = l.window_axis(deep, taps, 1, Some(5))?;
    let window_axes = [
        reversed(l.window_axis(down, rows, 3, Some(7))?, height),
        reversed(l.window_axis(across, columns, 2, Some(6))?, width),
    ];
    let x = l.spread(x, 1, forward.stride - 1, None)?;
    let padding = (forward.extent(taps) - 1).saturating_sub(forward.padding);
    let x = unfold(l, x, taps, WindowAxis { stride: 1, padding, output: deep, ..forward })?;
    let filter = l.flip(filter, 0)?;
    let filter = l.transpose(filter, &[1, 2, 3, 0, 4])?.reshape(&[rows, columns, outputs, taps * inputs])?;
    let (operands, epilogue) = operands(l, x, filter, 3)?;
    let y = l.apply(TransposeConv { window_axes, size: [down, across], outputs_first: false, epilogue }, &operands)?;
    l.give_as(y, &dims)
}

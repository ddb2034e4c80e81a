//! Three-dimensional convolutions, as two-dimensional ones whose channels also run over the taps in depth.

use super::Lowering;
use super::build::flat;
use super::product::reversed;
use crate::error::Result;
use crate::graph::Tensor;
use crate::ops::conv::{Conv, FilterLayout};
use crate::ops::epilogue::{Epilogue, Hybrid};
use crate::ops::transpose_conv::TransposeConv;
use crate::ops::window::Slide;
use crate::tensor::{List, Shape};
use crate::{bail, ensure};

/// From `[batch, depth, height, width, channels]` to `[batch * outputs, height, width, taps * channels]`.
fn unfold(l: &mut Lowering, x: Tensor, taps: usize, slide: Slide) -> Result<Tensor> {
    slide.check(taps)?;
    let after = slide.reach(taps) as i64 - slide.before as i64 - x.ty.shape[1] as i64;
    let x = l.pad_axis(x, 1, [slide.before as i64, after.max(0)], None)?;
    let ([batch, _, height, width, channels], strides) = (x.ty.shape.fixed("the input")?, x.ty.shape.strides());
    let shape = Shape::new(&[batch, slide.output, height * width, taps, channels])?;
    let steps =
        [strides[0], strides[1].wrapping_mul(slide.stride), channels, strides[1].wrapping_mul(slide.dilation), 1];
    l.view(x, shape, &steps)?.reshape(&[batch * slide.output, height, width, taps * channels])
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
    let deep = l.slide(depth, taps, 1, Some(5))?;
    let slides = [l.slide(height, rows, 3, Some(7))?, l.slide(width, columns, 2, Some(6))?];
    let x = unfold(l, x, taps, deep)?;
    let filter = l.transpose(filter, &[1, 2, 0, 3, 4])?.reshape(&[rows, columns, taps * inputs, outputs])?;
    let (operands, epilogue) = operands(l, x, filter, 2)?;
    let y = l.apply(Conv { slides, layout: FilterLayout::Hwio, hybrid: Hybrid::Widen, epilogue }, &operands)?;
    l.give_as(y, &[batch, deep.output, slides[0].output, slides[1].output, outputs])
}

/// In depth it is a convolution with the taps reversed, over the input spread by the stride.
pub fn transpose_conv(l: &mut Lowering) -> Result<()> {
    let (dims, filter, x) = (l.sizes(0)?, l.input(1)?, l.input(2)?);
    let [_, _, height, width, _] = x.ty.shape.fixed("the input")?;
    let [taps, rows, columns, outputs, inputs] = filter.ty.shape.fixed("the filter")?;
    let &[_, deep, down, across, _] = &dims[..] else { bail!(InvalidInput, "{} is no shape of a volume", List(&dims)) };
    let forward = l.slide(deep, taps, 1, Some(5))?;
    let slides =
        [reversed(l.slide(down, rows, 3, Some(7))?, height), reversed(l.slide(across, columns, 2, Some(6))?, width)];
    let x = l.spread(x, 1, forward.stride - 1, None)?;
    let before = (forward.extent(taps) - 1).saturating_sub(forward.before);
    let x = unfold(l, x, taps, Slide { stride: 1, before, output: deep, ..forward })?;
    let filter = l.flip(filter, 0)?;
    let filter = l.transpose(filter, &[1, 2, 3, 0, 4])?.reshape(&[rows, columns, outputs, taps * inputs])?;
    let (operands, epilogue) = operands(l, x, filter, 3)?;
    let y = l.apply(TransposeConv { slides, size: [down, across], outputs_first: false, epilogue }, &operands)?;
    l.give_as(y, &dims)
}

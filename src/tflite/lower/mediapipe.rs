//! MediaPipe's custom operators. Their options are C structs of int32, which start with the padding and the strides.

use super::Lowering;
use super::product::{Product, reversed};
use crate::error::Result;
use crate::graph::builder::size;
use crate::ops::argmax::ArgMax;
use crate::ops::binary::{Function, UNBOUNDED};
use crate::ops::reduce::Reduction;
use crate::ops::select::Select;
use crate::ops::transpose_conv::TransposeConv;
use crate::ops::window::WindowAxis;
use crate::tensor::{DType, Shape};
use crate::{bail, ensure};

/// Whether the padding is SAME, and the pairs that follow it, each turned to be of the height and then the width.
fn options<const PAIRS: usize>(l: &Lowering) -> Result<(bool, [[usize; 2]; PAIRS])> {
    let (ints, mut pairs) = (l.options.custom_ints(), [[0; 2]; PAIRS]);
    let (&[padding @ (1 | 2), ..], true) = (&ints[..], ints.len() > 2 * PAIRS) else {
        bail!(InvalidModel, "its options are damaged")
    };
    for (pair, &[width, height]) in pairs.iter_mut().zip(ints[1..].as_chunks().0) {
        *pair = [size(height)?, size(width)?];
    }
    Ok((padding == 1, pairs))
}

pub fn transpose_conv_bias(l: &mut Lowering) -> Result<()> {
    let (x, (same, [strides])) = (l.input(0)?, options(l)?);
    let product = Product::new(l, x, [1, 2], 0, None)?;
    let (input, filter) = (x.ty.shape.fixed::<4>("the input")?, product.weights.ty.shape.fixed::<4>("the filter")?);
    let (mut window_axes, mut size) =
        (strides.map(|stride| WindowAxis { stride, dilation: 1, padding: 0, output: 0 }), [0; 2]);
    for (axis, window_axis) in window_axes.iter_mut().enumerate() {
        let (input, taps) = (input[axis + 1], filter[axis + 1]);
        window_axis.output = input;
        window_axis.check(taps)?;
        size[axis] = if same { input * window_axis.stride } else { window_axis.reach(taps) };
        *window_axis = reversed(WindowAxis::padded(same, size[axis], taps, window_axis.stride, 1)?, input);
    }
    let epilogue = product.epilogue(UNBOUNDED);
    product.emit(l, TransposeConv { window_axes, size, outputs_first: true, epilogue }.into())
}

/// Also gives each maximum's place in its window, as a float that is a tenth above it.
pub fn max_pool_with_argmax(l: &mut Lowering) -> Result<()> {
    let (mut x, (same, [strides, window])) = (l.input(0)?, options(l)?);
    let (mut dims, lowest) = (x.ty.shape.fixed::<4>("the input")?, l.graph.scalar(f32::NEG_INFINITY, DType::F32)?);
    for axis in 0..2 {
        let (input, taps) = (dims[axis + 1], window[axis]);
        let window_axis = WindowAxis::padded(same, input, taps, strides[axis], 1)?;
        let after = window_axis.reach(taps).saturating_sub(input + window_axis.padding);
        x = l.graph.pad_axis(x, axis + 1, [window_axis.padding as i64, after as i64], Some(lowest))?;
        dims[axis + 1] = window_axis.output;
    }
    let [image, row, pixel, ..] = x.ty.shape.strides();
    let steps = [row, pixel, image, row.wrapping_mul(strides[0]), pixel.wrapping_mul(strides[1]), 1];
    let shape = Shape::new(&[&window[..], &dims].concat())?;
    let taps = l.graph.view(x, shape, &steps)?.reshape(&[&[window[0] * window[1]], &dims[..]].concat())?;
    let largest = l.graph.reduce(Reduction::Max, taps, 0)?;
    let activation = l.options.custom_ints().get(5).map_or(0, |&code| code as u8);
    ensure!(activation == 0, Unsupported, "fused activation {activation} is not supported");
    l.give(largest)?;
    let places = l.graph.apply(ArgMax { axis: 0, smallest: false, dtype: DType::I32 }, &[taps])?;
    let (places, tenth) = (l.graph.cast(places, DType::F32)?, l.graph.scalar(0.1, DType::F32)?);
    l.graph.binary(Function::Add, places, tenth).and_then(|places| l.give(places))
}

/// Puts each value at its place in a window of zeros.
pub fn max_unpool(l: &mut Lowering) -> Result<()> {
    let (x, places, (_, [strides, window])) = (l.input(0)?, l.input(1)?, options(l)?);
    ensure!(strides == window, Unsupported, "the strides must be the size of the window");
    ensure!(places.ty.shape == x.ty.shape, InvalidInput, "the indices {} do not fit {}", places.ty, x.ty);
    let ([batch, height, width, channels], [rows, columns]) = (x.ty.shape.fixed("the input")?, window);
    let spread = [batch * height, 1, width, 1, channels];
    let (places, taps) =
        (l.graph.cast(places.reshape(&spread)?, DType::I32)?, l.graph.iota(rows.saturating_mul(columns), 1)?);
    let (chosen, zero) =
        (l.graph.binary(Function::Equal, places, taps.reshape(&[rows, 1, columns, 1])?)?, l.graph.zero(&x.ty)?);
    let y = l.graph.apply(Select, &[chosen, x.reshape(&spread)?, zero])?;
    l.give_as(y, &[batch, height * rows, width * columns, channels])
}

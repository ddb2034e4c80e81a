//! Pools of one to three axes, and their inverses.

use super::Lowering;
use super::reduce::norm;
use super::window::{STILL, Window, spatial};
use crate::ensure;
use crate::error::Result;
use crate::graph::builder::{flat, size, unsqueeze};
use crate::graph::{Graph, Tensor};
use crate::ops::binary::Function::{Add, Div, FloorMod, Mul};
use crate::ops::binary::UNBOUNDED;
use crate::ops::patches::{BestTap, Fold, Numbering, Patches};
use crate::ops::pool::{Pool, Pooling};
use crate::ops::reduce::Reduction;
use crate::ops::scatter::{Combine, Scatter, Skip};
use crate::tensor::{DType, Shape};

fn kernel_shape(l: &Lowering) -> Result<Vec<usize>> {
    l.options.ints("kernel_shape").iter().map(|&taps| size(taps)).collect()
}

/// Pools the last two spatial axes, and then the one before them. `x` has its channels last.
fn pool(graph: &mut Graph, function: Pooling, mut x: Tensor, windows: &[Window]) -> Result<Tensor> {
    let mut dims = x.ty.shape.to_vec();
    let mut end = windows.len();
    for own in windows.rchunks(2) {
        let start = end - own.len();
        let [mut lens, mut size] = [[1; 2]; 2];
        let mut window_axes = [STILL; 2];
        for (place, (axis, window)) in (2 - own.len()..).zip((1 + start..).zip(own)) {
            [lens[place], size[place]] = [dims[axis], window.taps];
            window_axes[place] = window.axis;
            dims[axis] = window.axis.output;
        }
        let image =
            x.reshape(&[dims[..=start].iter().product(), lens[0], lens[1], dims[1 + end..].iter().product()])?;
        x = graph.apply(Pool { function, size, window_axes, clamp: UNBOUNDED }, &[image])?;
        end = start;
    }
    x.reshape(&dims)
}

/// Makes the padding part of the input, so that it counts in an average. With `whole`, so does a last window's overhang.
fn average_with_padding(graph: &mut Graph, x: Tensor, windows: &[Window], whole: bool) -> Result<Tensor> {
    let mut edges = vec![[0; 2]; x.ty.shape.len()];
    let mut windows = windows.to_vec();
    for (axis, window) in (1..).zip(&mut windows) {
        let overhang = window.axis.reach(window.taps).saturating_sub(window.axis.padding + x.ty.shape[axis]);
        edges[axis] = [std::mem::take(&mut window.axis.padding), if whole { overhang } else { window.padding_after }];
    }
    graph.pad(x, edges, None).and_then(|padded| pool(graph, Pooling::Average, padded, &windows))
}

pub fn average_of(l: &mut Lowering, x: Tensor) -> Result<Tensor> {
    let windows = l.windows(spatial(&x), &kernel_shape(l)?)?;
    let overhangs = |(window, &len): (&Window, &usize)| {
        window.axis.dilation > 1 && window.axis.reach(window.taps) > window.axis.padding + len + window.padding_after
    };
    ensure!(
        !(l.options.flag("count_include_pad") && windows.iter().zip(spatial(&x)).any(overhangs)),
        Unsupported,
        "with count_include_pad and ceil_mode, ONNX and ONNX Runtime disagree on a dilated window that overhangs"
    );
    let x = l.channels_last(x)?;
    let y = match l.options.flag("count_include_pad") {
        true => average_with_padding(l.graph, x, &windows, false)?,
        false => pool(l.graph, Pooling::Average, x, &windows)?,
    };
    l.channels_first(y)
}

pub fn average(l: &mut Lowering) -> Result<()> {
    let y = l.stored(0).and_then(|x| average_of(l, x))?;
    l.give(y)
}

pub fn lp(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let windows = l.windows(spatial(&x), &kernel_shape(l)?)?;
    let x = l.channels_last(x)?;
    let taps = windows.iter().map(|window| window.taps as f32).product();
    let sum = |graph: &mut Graph, powers| {
        average_with_padding(graph, powers, &windows, true).and_then(|mean| graph.scale(mean, taps))
    };
    let y = norm(l.graph, x, l.options.int("p", 2), &sum).and_then(|y| l.channels_first(y))?;
    l.give(y)
}

fn patches(lens: &[usize], windows: &[Window]) -> Patches {
    let mut patches = Patches { size: [1; 3], window: [1; 3], window_axes: [STILL; 3] };
    for (axis, (&len, window)) in (3 - windows.len()..).zip(lens.iter().zip(windows)) {
        [patches.size[axis], patches.window[axis]] = [len, window.taps];
        patches.window_axes[axis] = window.axis;
    }
    patches
}

pub fn max(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let windows = l.windows(spatial(&x), &kernel_shape(l)?)?;
    let y =
        l.channels_last(x).and_then(|x| pool(l.graph, Pooling::Max, x, &windows)).and_then(|y| l.channels_first(y))?;
    l.give(y)?;
    if !l.wants(1) {
        return Ok(());
    }
    // With each plane as a volume of one channel, a place in the batch is an index into the input.
    let lens = spatial(&x);
    let pixels = lens.iter().product();
    let planes = l.graph.cast(x, DType::F32)?.reshape(&[x.ty.shape[0] * x.ty.shape[1], pixels, 1])?;
    let mut places =
        l.graph.apply(BestTap { patches: patches(lens, &windows), numbering: Numbering::Batch }, &[planes])?;
    if l.options.flag("storage_order") {
        let graph = &mut *l.graph;
        let mut rest = places;
        places = graph.with_integer(Div, places, pixels as i64)?;
        for &len in lens.iter().rev() {
            let coordinate = graph.with_integer(FloorMod, rest, len as i64)?;
            places =
                graph.with_integer(Mul, places, len as i64).and_then(|scaled| graph.binary(Add, scaled, coordinate))?;
            rest = graph.with_integer(Div, rest, len as i64)?;
        }
    }
    l.give_indices(places.reshape(&y.ty.shape)?)
}

/// Over all the spatial axes.
pub fn global_of(l: &mut Lowering, x: Tensor, function: Reduction) -> Result<Tensor> {
    l.graph.reduce_axes(function, x, &(2..x.ty.shape.len()).collect::<Vec<_>>())
}

pub fn global(l: &mut Lowering, function: Reduction) -> Result<()> {
    let y = l.stored(0).and_then(|x| global_of(l, x, function))?;
    l.give(y)
}

pub fn global_lp(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let axes: Vec<usize> = (2..x.ty.shape.len()).collect();
    let y = norm(l.graph, x, l.options.int("p", 2), &|graph, powers| graph.reduce_axes(Reduction::Sum, powers, &axes))?;
    l.give(y)
}

/// The indices count in the output's shape, which is given, or else follows from the window.
pub fn max_unpool(l: &mut Lowering) -> Result<()> {
    let (x, indices, taps) = (l.stored(0)?, l.stored(1)?, kernel_shape(l)?);
    let axes = taps.len();
    ensure!(x.ty.shape.len() == axes + 2, InvalidInput, "a window of {axes} axes does not fit {}", x.ty);
    let mut dims = x.ty.shape.to_vec();
    for (index, (dim, taps)) in dims[2..].iter_mut().zip(taps).enumerate() {
        let [before, after] = l.pads(index, axes)?;
        let reach = (*dim as i64 - 1) * l.steps(index, axes, taps)?.stride as i64 + taps as i64;
        *dim = size(reach - before as i64 - after as i64)?;
    }
    if l.has(2) {
        dims = l.sizes(2)?;
    }
    let zeros = l.graph.filled(0.0, x.ty.dtype, &[Shape::new(&dims)?.count()])?;
    let operands = [zeros, unsqueeze(flat(indices)?, 1)?, flat(x)?];
    let y = l.graph.apply(Scatter { combine: Combine::Replace, skip: Skip::None }, &operands)?;
    l.give_as(y, &dims)
}

/// Adds up blocks `[batch, channels * taps, positions]` where they lie in an image.
pub fn col2im(l: &mut Lowering) -> Result<()> {
    let (x, lens, block) = (l.stored(0)?, Shape::new(&l.sizes(1)?)?, Shape::new(&l.sizes(2)?)?);
    let windows = l.windows(&lens, &block)?;
    let [batch, rows, positions] = x.ty.shape.fixed("the input")?;
    let channels = rows / block.count();
    let parts = l.graph.transpose(x.reshape(&[batch, channels, block.count(), positions])?, &[0, 3, 2, 1])?;
    let y = l.graph.apply(Fold { patches: patches(&lens, &windows) }, &[parts]).and_then(|y| l.channels_first(y))?;
    l.give_as(y, &[&[batch, channels], &lens[..]].concat())
}

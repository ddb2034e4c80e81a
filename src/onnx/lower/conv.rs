//! Convolutions of one to three axes. A signal is an image one pixel wide, whose rows a GEMM takes in blocks.

use super::Lowering;
use super::math::activation;
use super::matmul::Terms;
use super::window::{STILL, spatial};
use crate::error::Result;
use crate::graph::builder::{size, unsqueeze, with_dim};
use crate::graph::{Graph, Tensor};
use crate::ops::conv::{Conv, FilterLayout};
use crate::ops::depthwise::Depthwise;
use crate::ops::epilogue::Epilogue;
use crate::ops::transpose_conv::TransposeConv;
use crate::ops::unary::Function::Swish;
use crate::ops::window::WindowAxis;
use crate::{bail, ensure};

fn groups(l: &Lowering) -> Result<usize> {
    if l.options.has("group") { l.options.count("group") } else { Ok(1) }
}

/// Whether each of several input channels has filters of its own.
pub fn is_depthwise(x: &Tensor, filter: &Tensor) -> bool {
    filter.ty.shape.get(1) == Some(&1) && x.ty.shape.get(1) > Some(&1)
}

/// Of `[batch, channels, ...]` by a filter `[out, in, ...]`, by the node's attributes.
pub fn convolve(l: &mut Lowering, x: Tensor, filter: Tensor, terms: &Terms) -> Result<Tensor> {
    let windows = l.windows(spatial(&x), spatial(&filter))?;
    let (channels, depth, groups) = (x.ty.shape[1], filter.ty.shape[1], groups(l)?);
    ensure!(
        depth.checked_mul(groups) == Some(channels),
        InvalidInput,
        "the filter has {depth} input channels in each of {groups} groups, but {} has {channels}",
        l.def(0)?
    );
    let axes: Vec<WindowAxis> = windows.iter().map(|window| window.axis).collect();
    convolve_along(l, x, filter, &axes, terms)
}

fn convolve_along(l: &mut Lowering, x: Tensor, filter: Tensor, axes: &[WindowAxis], terms: &Terms) -> Result<Tensor> {
    let is_depthwise = is_depthwise(&x, &filter);
    let (data, filter) = (l.channels_last(x)?, l.channels_last(filter)?);
    let graph = &mut *l.graph;
    let y = match *axes {
        [axis] => {
            // Depthwise tiles run along a row.
            let (window_axes, flat_axis) = if is_depthwise { ([STILL, axis], 1) } else { ([axis, STILL], 2) };
            let widen = |x: Tensor| unsqueeze(x, flat_axis);
            let y = conv_2d(graph, [widen(data)?, widen(filter)?], window_axes, is_depthwise, terms)?;
            y.reshape(&[y.ty.shape[0], axis.output, y.ty.shape[3]])?
        }
        [vertical, horizontal] => conv_2d(graph, [data, filter], [vertical, horizontal], is_depthwise, terms)?,
        [deep, vertical, horizontal] => conv_3d(graph, [data, filter], [deep, vertical, horizontal], terms)?,
        _ => bail!(Unsupported, "a window may have 1 to 3 axes, but has {}", axes.len()),
    };
    l.channels_first(y)
}

/// Both have their channels last.
fn conv_2d(
    graph: &mut Graph,
    [x, filter]: [Tensor; 2],
    window_axes: [WindowAxis; 2],
    is_depthwise: bool,
    terms: &Terms,
) -> Result<Tensor> {
    let epilogue = terms.epilogue.clone();
    if is_depthwise {
        let filter = graph.move_axis(filter.reshape(&filter.ty.shape[..3])?, 0, 2)?;
        return graph.apply(Depthwise { window_axes, epilogue }, &[&[x, filter], &terms.operands[..]].concat());
    }
    let op = Conv { window_axes, layout: FilterLayout::Ohwi, hybrid: terms.hybrid, epilogue };
    graph.apply(op, &[&[x, filter], &terms.operands[..]].concat())
}

/// In float32 only, and one group at a time.
fn conv_3d(graph: &mut Graph, [x, filter]: [Tensor; 2], window_axes: [WindowAxis; 3], terms: &Terms) -> Result<Tensor> {
    let (outputs, depth) = (filter.ty.shape[0], filter.ty.shape.channels());
    let groups = x.ty.shape.channels().checked_div(depth).unwrap_or(1).max(1);
    ensure!(outputs % groups == 0, InvalidInput, "{outputs} output channels do not divide into {groups} groups");
    let mut parts = Vec::new();
    for group in 0..groups {
        let data = graph.slice(x, 4, group * depth, depth)?;
        let own = graph.slice(filter, 0, group * (outputs / groups), outputs / groups)?;
        let own = graph.move_axis(own, 0, 4)?;
        parts.push(graph.conv_3d(data, own, window_axes, Epilogue::default(), &[])?);
    }
    let y = if let [only] = parts[..] { only } else { graph.concat(4, &parts)? };
    graph.add_optional(y, terms.operands.first().copied())
}

/// ONNX Runtime's form also takes a residual, and names an activation.
pub fn conv(l: &mut Lowering) -> Result<()> {
    let (x, filter, bias, residual) = (l.stored(0)?, l.stored(1)?, l.optional(2)?, l.optional(3)?);
    let mut y = convolve(l, x, filter, &Terms::plain(bias)).and_then(|y| l.graph.add_optional(y, residual))?;
    if l.options.has("activation") {
        let parameter = |index: usize| l.options.floats("activation_params").get(index).copied();
        y = l.graph.apply(activation(l.options.text("activation", ""), parameter(0), parameter(1))?, &[y])?;
    }
    l.give(y)
}

/// A depthwise convolution of a signal that continues the one whose end is the state. Gives the next state too.
pub fn causal_conv(l: &mut Lowering) -> Result<()> {
    let (x, filter, bias) = (l.stored(0)?, l.stored(1)?, l.optional(2)?);
    let ([.., len], [.., taps]) = (x.ty.shape.fixed::<3>("the input")?, filter.ty.shape.fixed::<3>("the filter")?);
    let axis = WindowAxis { dilation: size(l.options.int("dilation", 1))?, output: len, ..STILL };
    axis.check(taps)?;
    let history = axis.extent(taps) - 1;
    let dims = with_dim(&x.ty.shape, 2, history);
    let state = if l.has(3) { l.stored(3)?.reshape(&dims)? } else { l.graph.filled(0.0, x.ty.dtype, &dims)? };
    let whole = l.graph.concat(2, &[state, x])?;
    let mut y = convolve_along(l, whole, filter, &[axis], &Terms::plain(bias))?;
    if l.options.choice("activation", "none silu swish")? != "none" {
        y = l.graph.unary(Swish, y)?;
    }
    l.give(y)?;
    l.graph.slice(whole, 2, len, history).and_then(|state| l.give(state))
}

/// How a transposed convolution spreads its input along one axis.
struct Spreading {
    axis: WindowAxis,
    taps: usize,
    /// How much of the full result is cut off its start.
    cut: i64,
    len: usize,
}

fn spreadings(l: &Lowering, lens: &[usize], taps: &[usize]) -> Result<Vec<Spreading>> {
    let axes = lens.len();
    ensure!(
        taps.len() == axes && axes > 0,
        InvalidInput,
        "a window of {} axes does not fit an input of {axes}",
        taps.len()
    );
    let auto_pad = l.auto_pad()?;
    let shape = l.options.ints("output_shape");
    let mut spreadings = Vec::new();
    for (index, (&input, &taps)) in lens.iter().zip(taps).enumerate() {
        let axis = WindowAxis { output: input, ..l.steps(index, axes, taps)? };
        axis.check(taps)?;
        let reach = (input as i64 - 1) * axis.stride as i64 + axis.extent(taps) as i64;
        let full = reach + size(l.entry("output_padding", [index, axes], 0)?)? as i64;
        let wanted = shape.len().checked_sub(axes - index).map(|entry| shape[entry]);
        let wanted = wanted.or(auto_pad.starts_with("SAME").then_some((input * axis.stride) as i64));
        let [before, after] = if auto_pad == "NOTSET" { l.pads(index, axes)? } else { [0; 2] };
        let len = size(wanted.unwrap_or(full - before as i64 - after as i64))?;
        let excess = (full - len as i64).max(0);
        let cut = wanted.map_or(before as i64, |_| (excess + i64::from(auto_pad != "SAME_UPPER")) / 2);
        spreadings.push(Spreading { axis, taps, cut, len });
    }
    Ok(spreadings)
}

/// By a filter `[in, out, ...]`.
pub fn transpose_conv(l: &mut Lowering) -> Result<()> {
    let (x, filter, terms) = (l.stored(0)?, l.stored(1)?, Terms::plain(l.optional(2)?));
    let spreadings = spreadings(l, spatial(&x), spatial(&filter))?;
    let groups = groups(l)?;
    if groups > 1 || spreadings.len() > 2 {
        return as_convolution(l, [x, filter], groups, &spreadings, &terms);
    }
    let mut window_axes = [STILL; 2];
    let [mut lens, mut taps, mut size] = [[1; 2]; 3];
    // A signal is one row, along which the kernel's tiles run.
    for (axis, spreading) in (2 - spreadings.len()..).zip(&spreadings) {
        window_axes[axis] = WindowAxis { padding: spreading.cut as usize, ..spreading.axis };
        [lens[axis], taps[axis], size[axis]] = [spreading.axis.output, spreading.taps, spreading.len];
    }
    let [batch, channels, inputs, outputs] = [x.ty.shape[0], x.ty.shape[1], filter.ty.shape[0], filter.ty.shape[1]];
    let data = l.channels_last(x)?.reshape(&[batch, lens[0], lens[1], channels])?;
    let filter = l.graph.move_axis(filter.reshape(&[inputs, outputs, taps[0], taps[1]])?, 0, 3)?;
    let op = TransposeConv { window_axes, size, outputs_first: true, epilogue: terms.epilogue };
    let y = l.graph.apply(op, &[&[data, filter], &terms.operands[..]].concat())?;
    let y = y.reshape(&[&[batch], &size[2 - spreadings.len()..], &[outputs]].concat())?;
    l.channels_first(y).and_then(|y| l.give(y))
}

/// A convolution with the taps reversed, over the input spread by the strides.
fn as_convolution(
    l: &mut Lowering,
    operands: [Tensor; 2],
    groups: usize,
    spreadings: &[Spreading],
    terms: &Terms,
) -> Result<()> {
    let [mut x, mut filter] = operands;
    let (inputs, outputs) = (filter.ty.shape[0], filter.ty.shape[1]);
    let channels = x.ty.shape[1];
    ensure!(inputs == channels && inputs % groups == 0, InvalidInput, "the filter {} does not fit {}", filter.ty, x.ty);
    let mut axes = Vec::new();
    for (axis, &Spreading { axis: own, taps, cut, len }) in (2..).zip(spreadings) {
        let lead = own.extent(taps) as i64 - 1 - cut;
        x = l.graph.spread(x, axis, own.stride - 1, None)?;
        x = l.graph.pad_axis(x, axis, [lead.min(0), 0], None)?;
        filter = l.graph.flip(filter, axis)?;
        axes.push(WindowAxis { stride: 1, padding: lead.max(0) as usize, output: len, ..own });
    }
    let taps = spatial(&filter).to_vec();
    let grouped = filter.reshape(&[&[groups, inputs / groups, outputs], &taps[..]].concat())?;
    let filter =
        l.graph.swap_axes(grouped, 1, 2)?.reshape(&[&[groups * outputs, inputs / groups], &taps[..]].concat())?;
    convolve_along(l, x, filter, &axes, terms).and_then(|y| l.give(y))
}

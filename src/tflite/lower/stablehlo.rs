//! StableHLO's general gather, scatter and window, which the converters for PyTorch and JAX leave where no other
//! operator fits.

use super::Lowering;
use crate::error::Result;
use crate::graph::Tensor;
use crate::graph::builder::{along, flat, size, unsqueeze, with_dim};
use crate::ops::binary::Function;
use crate::ops::gather::Gather;
use crate::ops::reduce::Reduction;
use crate::ops::scatter::{Combine, Scatter, Skip};
use crate::ops::select::Select;
use crate::ops::window::WindowAxis;
use crate::tensor::{DType, Shape};
use crate::{bail, ensure};

/// Windows into the first input, one at each vector of the second.
struct Windows {
    x: Tensor,
    /// A row for each window.
    starts: Tensor,
    /// The dimensions of the indices, without the axis that holds their vectors.
    batch: Vec<usize>,
    /// The axis of `x` that each column of `starts` is for.
    axes: Vec<i64>,
    /// Where the axes of a window are among those of the batch, in the tensor that holds all the windows.
    inner: Vec<i64>,
    /// The axes of `x` that a window leaves out.
    collapsed: Vec<i64>,
}

impl Windows {
    fn new(l: &mut Lowering) -> Result<Windows> {
        let (x, mut indices, vector_axis) = (l.input(0)?, l.input(1)?, l.options.long_or("index_vector_dim", 0));
        if vector_axis == indices.ty.shape.len() as i64 {
            indices = unsqueeze(indices, -1)?;
        }
        let (vector_axis, mut batch) = (indices.ty.shape.axis(vector_axis)?, indices.ty.shape.to_vec());
        let [outer, len, rest] = indices.ty.shape.around(vector_axis);
        batch.remove(vector_axis);
        let starts = l.graph.swap_axes(indices.reshape(&[outer, len, rest])?, 1, 2)?.reshape(&[outer * rest, len])?;
        let [inner, collapsed, axes] = ["offset_dims", "collapsed_dims", "index_map"].map(|name| l.options.longs(name));
        let fits = axes.len() == len && inner.len() + collapsed.len() == x.ty.shape.len();
        ensure!(fits, InvalidInput, "its options do not fit {} and the indices {}", x.ty, indices.ty);
        Ok(Windows { x, starts, batch, axes, inner, collapsed })
    }

    /// The axes of the tensor that holds all the windows: those of the batch, and then those of a window.
    fn order(&self) -> Vec<usize> {
        let batch = (0..self.batch.len() + self.inner.len()).filter(|&axis| !self.inner.contains(&(axis as i64)));
        batch.chain(self.inner.iter().map(|&axis| axis as usize)).collect()
    }

    /// For each window and each of its elements, the index in the flattened input. If it `clamps`, a window that
    /// would overhang is moved inside. Otherwise the elements outside get a negative index.
    fn places(&self, l: &mut Lowering, sizes: &[usize], clamps: bool) -> Result<Tensor> {
        let (shape, dtype) = (self.x.ty.shape, if clamps { DType::I32 } else { DType::I64 });
        let (starts, zero, rank) =
            (l.graph.cast(self.starts, DType::I64)?, l.graph.scalar(0.0, DType::I64)?, shape.len() + 1);
        let mut places = l.graph.scalar(0.0, dtype)?;
        for (axis, (&len, stride)) in sizes.iter().zip(shape.strides()).enumerate() {
            let clamp = |l: &mut Lowering, x: Tensor, room: usize| {
                let last = l.graph.integers(&[size(shape[axis] as i64 - room as i64)? as i64], DType::I64)?;
                l.graph.binary(Function::Minimum, x, last).and_then(|x| l.graph.binary(Function::Maximum, x, zero))
            };
            let mut start = match self.axes.iter().position(|&own| own == axis as i64) {
                Some(column) => along(l.graph.slice(starts, 1, column, 1)?, 0, rank)?,
                None => zero,
            };
            if clamps {
                start = clamp(l, start, len)?;
            }
            let steps = l.graph.iota(len, 1).and_then(|steps| l.graph.cast(steps, DType::I64))?;
            let (at, stride) = (
                l.graph.binary(Function::Add, start, along(steps, axis + 1, rank)?)?,
                l.graph.integers(&[stride as i64], DType::I64)?,
            );
            let mut term = l.graph.binary(Function::Mul, at, stride)?;
            if !clamps {
                let (nearest, outside) = (clamp(l, at, 1)?, l.graph.integers(&[i32::MIN.into()], DType::I64)?);
                let inside = l.graph.binary(Function::Equal, at, nearest)?;
                term = l.graph.apply(Select, &[inside, term, outside])?;
            }
            places = l.graph.cast(term, dtype).and_then(|term| l.graph.binary(Function::Add, places, term))?;
        }
        flat(l.graph.broadcast(places, &[&self.starts.ty.shape[..1], sizes].concat())?)
    }
}

pub fn gather(l: &mut Lowering) -> Result<()> {
    let (windows, sizes) = (Windows::new(l)?, sizes(l, "slice_sizes")?);
    let places = windows.places(l, &sizes, true)?;
    let picked = l.graph.apply(Gather { axis: 0, batch_dims: 0 }, &[flat(windows.x)?, places])?;
    let (mut dims, order) = (windows.batch.clone(), windows.order());
    dims.extend((0..sizes.len()).filter(|&axis| !windows.collapsed.contains(&(axis as i64))).map(|axis| sizes[axis]));
    let back = |axis: usize| order.iter().position(|&own| own == axis).unwrap_or(usize::MAX);
    let y = l.graph.transpose(picked.reshape(&dims)?, &(0..order.len()).map(back).collect::<Vec<_>>())?;
    l.give(y)
}

pub fn scatter(l: &mut Lowering) -> Result<()> {
    let (windows, updates, combine) = (Windows::new(l)?, l.input(2)?, combiner(l)?.0);
    let updates = l.graph.transpose(updates, &windows.order())?;
    let mut lens = updates.ty.shape.iter().copied().skip(windows.batch.len());
    let len = |axis: usize| if windows.collapsed.contains(&(axis as i64)) { 1 } else { lens.next().unwrap_or(1) };
    let places = windows.places(l, &(0..windows.x.ty.shape.len()).map(len).collect::<Vec<_>>(), false)?;
    let operands = [flat(windows.x)?, unsqueeze(places, -1)?, flat(updates)?];
    let y = l.graph.apply(Scatter { combine, skip: Skip::Negative }, &operands)?;
    l.give_as(y, &windows.x.ty.shape)
}

/// Reduces along one axis after the other, and takes in the initial value at the end.
pub fn reduce_window(l: &mut Lowering) -> Result<()> {
    let (mut x, initial, padding) = (l.input(0)?, l.input(1)?.reshape(&[])?, l.options.longs("padding"));
    let (_, Some((function, joins))) = combiner(l)? else { bail!(InvalidModel, "its subgraph is empty") };
    let (lens, [strides, spreads, dilations]) =
        (sizes(l, "window_dims")?, ["strides", "base_dilations", "window_dilations"].map(|name| l.options.longs(name)));
    let entry = |list: &[i64], at: usize, default: i64| list.get(at).copied().unwrap_or(default);
    for axis in 0..lens.len() {
        x = l.graph.spread(x, axis, size(entry(&spreads, axis, 1).saturating_sub(1))?, Some(initial))?;
        x = l.graph.pad_axis(x, axis, [0, 1].map(|end| entry(&padding, 2 * axis + end, 0)), Some(initial))?;
    }
    for (axis, taps) in lens.into_iter().enumerate() {
        let [outer, len, inner] = x.ty.shape.around(axis);
        let window_axis =
            WindowAxis::padded(false, len, taps, size(entry(&strides, axis, 1))?, size(entry(&dilations, axis, 1))?)?;
        let shape = Shape::new(&[taps, outer, window_axis.output, inner])?;
        let steps = [inner.wrapping_mul(window_axis.dilation), len * inner, inner.wrapping_mul(window_axis.stride), 1];
        let mut y = l.graph.view(x, shape, &steps)?;
        if taps > 1 {
            y = l.graph.reduce(function, y, 0)?;
        }
        x = y.reshape(&with_dim(&x.ty.shape, axis, window_axis.output))?;
    }
    l.graph.binary(joins, x, initial).and_then(|y| l.give(y))
}

/// An option with a size for each axis of the first input.
fn sizes(l: &mut Lowering, name: &str) -> Result<Vec<usize>> {
    let (sizes, x) = (l.options.longs(name), l.stored(0)?);
    ensure!(sizes.len() == x.ty.shape.len(), InvalidInput, "a window of rank {} does not fit {}", sizes.len(), x.ty);
    sizes.into_iter().map(size).collect()
}

/// What the node's subgraph does to its two inputs.
fn combiner(l: &Lowering) -> Result<(Combine, Option<(Reduction, Function)>)> {
    let Some(name) = l.state.operator.combiner.clone()? else { return Ok((Combine::Replace, None)) };
    let (combine, reduction, function) = match name.trim_start_matches("STABLEHLO_") {
        "ADD" => (Combine::Add, Reduction::Sum, Function::Add),
        "MUL" | "MULTIPLY" => (Combine::Mul, Reduction::Prod, Function::Mul),
        "MINIMUM" | "LOGICAL_AND" => (Combine::Min, Reduction::Min, Function::Minimum),
        "MAXIMUM" | "LOGICAL_OR" => (Combine::Max, Reduction::Max, Function::Maximum),
        _ => bail!(Unsupported, "its subgraph cannot be {name}"),
    };
    Ok((combine, Some((reduction, function))))
}

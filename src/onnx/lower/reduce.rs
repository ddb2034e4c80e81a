//! Operators that work along axes.

use super::Lowering;
use crate::ensure;
use crate::error::Result;
use crate::graph::builder::{flat, with_dim};
use crate::graph::{Graph, Tensor};
use crate::ops::argmax::ArgMax;
use crate::ops::binary::Function::{Equal, Less, Pow, Sub};
use crate::ops::reduce::Reduction::{self, Max, Sum};
use crate::ops::scan::Scan;
use crate::ops::softmax::Softmax;
use crate::ops::unary::Function::{self, Abs, Exp, Log, Neg, Sqrt, Square};
use crate::tensor::DType;

type Reducer<'a> = &'a dyn Fn(&mut Graph, Tensor, &[usize]) -> Result<Tensor>;

/// `reducer` keeps the axes.
fn reduce_with(l: &mut Lowering, reducer: Reducer) -> Result<()> {
    let x = l.stored(0)?;
    let mut axes = l.axes(&x, 1)?;
    if axes.is_empty() && !l.options.flag("noop_with_empty_axes") {
        axes.extend(0..x.ty.shape.len());
    }
    let y = reducer(l.graph, x, &axes)?;
    let keeps_dims = l.options.int("keepdims", 1) != 0;
    let kept = y.ty.shape.iter().enumerate().filter(|(axis, _)| keeps_dims || !axes.contains(axis));
    l.give_as(y, &kept.map(|(_, &dim)| dim).collect::<Vec<_>>())
}

pub fn reduce(l: &mut Lowering, function: Reduction) -> Result<()> {
    reduce_with(l, &|graph, x, axes| graph.reduce_axes(function, x, axes))
}

/// A function that only floats have. Integers go through float64, and are truncated.
fn real_function(graph: &mut Graph, function: Function, x: Tensor) -> Result<Tensor> {
    let real = graph.cast(x, if x.ty.dtype.is_integer() { DType::F64 } else { x.ty.dtype })?;
    graph.unary(function, real).and_then(|y| graph.cast(y, x.ty.dtype))
}

/// A sum, with a function of each element before it and one of the result after it.
pub fn sum_between(l: &mut Lowering, before: Option<Function>, after: Option<Function>) -> Result<()> {
    reduce_with(l, &|graph, x, axes| {
        let terms = before.map_or(Ok(x), |function| graph.unary(function, x))?;
        let sum = graph.reduce_axes(Sum, terms, axes)?;
        after.map_or(Ok(sum), |function| real_function(graph, function, sum))
    })
}

pub fn log_sum_exp(l: &mut Lowering) -> Result<()> {
    reduce_with(l, &|graph, stored, axes| {
        let x = graph.cast(stored, if stored.ty.dtype.is_integer() { DType::F64 } else { stored.ty.dtype })?;
        let largest = graph.reduce_axes(Max, x, axes)?;
        let is_finite = graph.unary(Abs, largest).and_then(|size| graph.with_number(Less, size, f32::INFINITY))?;
        let shift = graph.mask(is_finite, largest, 0.0)?;
        let powers = graph.sub(x, shift).and_then(|shifted| graph.unary(Exp, shifted))?;
        let log = graph.reduce_axes(Sum, powers, axes).and_then(|sum| graph.unary(Log, sum))?;
        graph.add(log, shift).and_then(|y| graph.cast(y, stored.ty.dtype))
    })
}

/// The `p`-norm. `sum` adds up the powers.
pub fn norm(
    graph: &mut Graph,
    x: Tensor,
    p: i64,
    sum: &dyn Fn(&mut Graph, Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    ensure!(p > 0, InvalidInput, "p must be positive, but is {p}");
    if p == 2 {
        let total = graph.unary(Square, x).and_then(|squares| sum(graph, squares))?;
        return graph.unary(Sqrt, total);
    }
    let powers = graph.unary(Abs, x).and_then(|sizes| graph.with_integer(Pow, sizes, p))?;
    sum(graph, powers).and_then(|total| graph.with_number(Pow, total, 1.0 / p as f32))
}

pub fn arg_max(l: &mut Lowering, smallest: bool) -> Result<()> {
    let x = l.stored(0)?;
    let axis = l.axis(&x, 0)?;
    let takes_last = l.options.flag("select_last_index");
    let searched = if takes_last { l.graph.flip(x, axis)? } else { x };
    let mut y = l.graph.apply(ArgMax { axis, smallest, dtype: DType::I64 }, &[searched])?;
    if takes_last {
        y = l
            .graph
            .with_integer(Sub, y, x.ty.shape[axis] as i64 - 1)
            .and_then(|negated| l.graph.unary(Neg, negated))?;
    }
    if l.options.int("keepdims", 1) != 0 { l.give_as(y, &with_dim(&x.ty.shape, axis, 1)) } else { l.give(y) }
}

pub fn scan(l: &mut Lowering, product: bool) -> Result<()> {
    let x = l.stored(0)?;
    let axis = x.ty.shape.axis(l.int(1)?)?;
    l.emit(Scan { product, axis, exclusive: l.options.flag("exclusive"), reverse: l.options.flag("reverse") }, &[x])
}

/// Before opset 13, all the axes from the given one on count as one. A quantized softmax names its opset.
fn along_axis(
    l: &mut Lowering,
    x: Tensor,
    function: &dyn Fn(&mut Graph, Tensor, usize) -> Result<Tensor>,
) -> Result<Tensor> {
    if l.options.int("opset", l.version()) >= 13 {
        let axis = l.axis(&x, -1)?;
        return function(l.graph, x, axis);
    }
    let axis = l.axis(&x, 1)?;
    let joined = x.reshape(&[&x.ty.shape[..axis], &[x.ty.shape[axis..].iter().product()]].concat())?;
    function(l.graph, joined, axis)?.reshape(&x.ty.shape)
}

pub fn softmax_along(graph: &mut Graph, x: Tensor, axis: usize, log: bool) -> Result<Tensor> {
    let last = x.ty.shape.len() - 1;
    let rows = graph.move_axis(x, axis, last)?;
    graph.apply(Softmax { beta: 1.0, log }, &[rows]).and_then(|y| graph.move_axis(y, last, axis))
}

pub fn softmax(l: &mut Lowering, log: bool) -> Result<()> {
    l.stored(0).and_then(|x| softmax_of(l, x, log)).and_then(|y| l.give(y))
}

pub fn softmax_of(l: &mut Lowering, x: Tensor, log: bool) -> Result<Tensor> {
    along_axis(l, x, &|graph, x, axis| softmax_along(graph, x, axis, log))
}

pub fn hardmax(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let y = along_axis(l, x, &|graph, x, axis| {
        let best = flat(graph.apply(ArgMax { axis, smallest: false, dtype: DType::I32 }, &[x])?)?;
        let positions = graph.positions(x.ty.shape[axis], axis, x.ty.shape.len())?;
        let is_best = graph.binary(Equal, positions, best.reshape(&with_dim(&x.ty.shape, axis, 1))?)?;
        graph.cast(is_best, x.ty.dtype)
    })?;
    l.give(y)
}

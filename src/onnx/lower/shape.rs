//! Operators that give, take or change shapes, or that make a tensor of nothing but its shape.

use super::{Lowering, index};
use crate::ensure;
use crate::error::Result;
use crate::graph::Tensor;
use crate::graph::builder::size;
use crate::onnx::element;
use crate::ops::binary::Function::{Add, Equal, GreaterEqual, LessEqual, Mul};
use crate::ops::range::Range;
use crate::ops::view::View;
use crate::tensor::{DType, List, Shape, TensorType};

pub fn identity(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    l.give(x)
}

pub fn reshape(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let wanted = l.ints(1)?;
    let mut dims = Vec::new();
    for (axis, &dim) in wanted.iter().enumerate() {
        dims.push(match (dim, x.ty.shape.get(axis)) {
            (0, Some(&own)) if !l.options.flag("allowzero") => own,
            (-1, _) => 1,
            _ => size(dim)?,
        });
    }
    if let Some(free) = wanted.iter().position(|&dim| dim == -1) {
        ensure!(
            !wanted[free + 1..].contains(&-1),
            InvalidInput,
            "shape {} has more than one unknown dimension",
            List(&wanted)
        );
        // Where both shapes have a zero, the other dimensions decide.
        let nonzero = |shape: &Shape| shape.iter().map(|&dim| dim.max(1)).product::<usize>();
        let known = Shape::new(&dims)?;
        dims[free] = x.ty.count().checked_div(known.count()).unwrap_or_else(|| nonzero(&x.ty.shape) / nonzero(&known));
    }
    l.give_as(x, &dims)
}

pub fn flatten(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let rank = x.ty.shape.len();
    let axis = if l.options.int("axis", 1) == rank as i64 { rank } else { l.axis(&x, 1)? };
    l.give_as(x, &[x.ty.shape[..axis].iter().product(), x.ty.shape[axis..].iter().product()])
}

pub fn squeeze(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let axes = l.axes(&x, 1)?;
    let mut dims = Vec::new();
    for (axis, &dim) in x.ty.shape.iter().enumerate() {
        let is_listed = axes.contains(&axis);
        ensure!(!is_listed || dim == 1, InvalidInput, "axis {axis} of {} does not have length 1", x.ty);
        if !(is_listed || (dim == 1 && axes.is_empty())) {
            dims.push(dim);
        }
    }
    l.give_as(x, &dims)
}

pub fn unsqueeze(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    give_unsqueezed(l, x, 1)
}

/// The axes are an attribute, or that input.
fn give_unsqueezed(l: &mut Lowering, x: Tensor, input: usize) -> Result<()> {
    let listed = l.list("axes", input)?;
    let result = Shape::new(&vec![1; x.ty.shape.len() + listed.len()])?;
    let axes = listed.iter().map(|&axis| result.axis(axis)).collect::<Result<Vec<_>>>()?;
    let mut own = x.ty.shape.iter().copied();
    let dims = (0..result.len()).map(|axis| if axes.contains(&axis) { Some(1) } else { own.next() });
    let dims: Vec<usize> = dims.flatten().collect();
    ensure!(dims.len() == result.len(), InvalidInput, "the axes {} repeat", List(&listed));
    l.give_as(x, &dims)
}

pub fn transpose(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let order: Vec<usize> = match l.options.ints("perm") {
        [] => (0..x.ty.shape.len()).rev().collect(),
        order => order.iter().map(|&axis| x.ty.shape.axis(axis)).collect::<Result<_>>()?,
    };
    l.emit(View::transpose(&x.ty.shape, &order)?, &[x])
}

pub fn shape(l: &mut Lowering) -> Result<()> {
    let shape = l.stored(0)?.ty.shape;
    let rank = shape.len() as i64;
    let bound = |index: i64| (if index < 0 { index + rank } else { index }).clamp(0, rank) as usize;
    let dims = shape.get(bound(l.options.int("start", 0))..bound(l.options.int("end", rank))).unwrap_or_default();
    let y = l.graph.integers(&dims.iter().map(|&dim| dim as i64).collect::<Vec<_>>(), DType::I64)?;
    l.give(y)
}

/// `Gather` from the `Shape` of the first input.
pub fn dimension(l: &mut Lowering) -> Result<()> {
    let y = pick_dimension(l)?;
    l.give(y)
}

/// `Unsqueeze` of that.
pub fn listed_dimension(l: &mut Lowering) -> Result<()> {
    let y = pick_dimension(l)?;
    give_unsqueezed(l, y, 2)
}

fn pick_dimension(l: &mut Lowering) -> Result<Tensor> {
    let (shape, index) = (l.stored(0)?.ty.shape, l.stored(1)?);
    if index.ty.shape.is_empty()
        && index.ty.dtype.is_integer()
        && l.graph.is_constant(&index)
        && l.options.int("axis", 0) == 0
    {
        let axis = shape.axis(l.read(&index, |elements, at| elements.integer(at))?[0])?;
        return l.graph.constant_of(TensorType::new(DType::I64, &[])?, &[shape[axis] as i64]);
    }
    let dims = l.graph.integers(&shape.iter().map(|&dim| dim as i64).collect::<Vec<_>>(), DType::I64)?;
    index::pick(l, dims, l.axis(&dims, 0)?, index)
}

/// Gives an int64 scalar.
pub fn give_count(l: &mut Lowering, count: usize) -> Result<()> {
    let y = l.graph.integers(&[count as i64], DType::I64)?;
    l.give_as(y, &[])
}

pub fn count(l: &mut Lowering) -> Result<()> {
    let count = l.stored(0)?.ty.count();
    give_count(l, count)
}

pub fn expand(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let shape = x.ty.shape.broadcast(&Shape::new(&l.sizes(1)?)?)?;
    l.emit(View::broadcast(&x.ty.shape, &shape)?, &[x])
}

pub fn tile(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let times = l.sizes(1)?;
    l.emit(View::tile(&x.ty.shape, &times)?, &[x])
}

pub fn constant_of_shape(l: &mut Lowering) -> Result<()> {
    let dims = l.sizes(0)?;
    let value = if l.has(1) { l.stored(1)?.reshape(&[])? } else { l.graph.scalar(0.0, DType::F32)? };
    let y = l.graph.broadcast(value, &dims)?;
    l.give(y)
}

pub fn range(l: &mut Lowering) -> Result<()> {
    let (start, limit, step) = (l.number(0)?, l.number(1)?, l.number(2)?);
    let dtype = l.stored(0)?.ty.dtype;
    ensure!(step != 0.0, InvalidInput, "the step cannot be 0");
    let distance = if dtype == DType::F32 { ((limit - start) as f32).into() } else { limit - start };
    let len = size((distance / step).ceil().max(0.0) as i64)?;
    if matches!(dtype, DType::F32 | DType::I32 | DType::I64) {
        return l.emit(Range { start, step, len, dtype }, &[]);
    }
    let (start, step) = (l.stored(0)?.reshape(&[])?, l.stored(2)?.reshape(&[])?);
    let counts = l.graph.iota(len, 1).and_then(|counts| l.graph.cast(counts, dtype))?;
    let y = l.graph.binary(Mul, counts, step).and_then(|offsets| l.graph.binary(Add, offsets, start))?;
    l.give(y)
}

/// For each element of a matrix like the last two axes of `x`, how far it is above the diagonal, as int64.
fn diagonals(l: &mut Lowering, shape: &Shape) -> Result<Tensor> {
    let rows = shape[shape.axis(-2)?];
    let (rows, columns) = (l.graph.iota(rows, 2)?, l.graph.iota(shape.channels(), 1)?);
    l.graph.sub(columns, rows).and_then(|offsets| l.graph.cast(offsets, DType::I64))
}

pub fn eye_like(l: &mut Lowering) -> Result<()> {
    let ty = l.stored(0)?.ty;
    let dtype = if l.options.has("dtype") { element::computed(l.options.int("dtype", 0))? } else { ty.dtype };
    let diagonals = diagonals(l, &ty.shape)?;
    let y = l.graph.with_integer(Equal, diagonals, l.options.int("k", 0)).and_then(|ones| l.graph.cast(ones, dtype))?;
    l.give(y)
}

pub fn triangle(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let k = if l.has(1) { l.stored(1)?.reshape(&[])? } else { l.graph.scalar(0.0, DType::I64)? };
    let diagonals = diagonals(l, &x.ty.shape)?;
    let is_kept =
        l.graph.binary(if l.options.int("upper", 1) != 0 { GreaterEqual } else { LessEqual }, diagonals, k)?;
    let y = l.graph.mask(is_kept, x, 0.0)?;
    l.give(y)
}

//! Operators that pick by index.

use super::build::{along, flat, requantized};
use super::{Lowering, size};
use crate::ensure;
use crate::error::Result;
use crate::ops::binary::Function;
use crate::ops::gather::{Gather, GatherNd};
use crate::ops::one_hot::OneHot;
use crate::ops::search::SearchSorted;
use crate::ops::select::Select;
use crate::tensor::DType;

const ROWS: Gather = Gather { axis: 0, batch_dims: 0 };

pub fn gather(l: &mut Lowering) -> Result<()> {
    let (x, indices, batch_dims) = (l.input(0)?, l.input(1)?, i64::from(l.options.int(1)));
    let batch_dims = size(if batch_dims < 0 { batch_dims + indices.ty.shape.len() as i64 } else { batch_dims })?;
    l.emit(Gather { axis: x.ty.shape.axis(l.options.int(0).into())?, batch_dims }, &[x, indices])
}

pub fn gather_nd(l: &mut Lowering) -> Result<()> {
    let inputs = l.inputs_from(0)?;
    l.emit(GatherNd, &inputs)
}

/// A quantized table may give float32. Only the rows that are picked are converted.
pub fn embedding_lookup(l: &mut Lowering) -> Result<()> {
    let (ids, mut table, def) = (flat(l.input(0)?)?, l.stored(1)?, l.def(1)?);
    l.widened = table.ty.dtype != l.output(0)?.dtype;
    if !l.widened {
        return l.input(1).and_then(|table| l.emit(ROWS, &[table, ids]));
    }
    table.ty.dtype = super::product::hybrid_dtype(&table.ty);
    let rows = l.apply(ROWS, &[table, ids])?;
    let rows = l.cast(rows, DType::F32)?;
    let mut parameters = l.channel_parameters(def, &table.ty)?;
    for parameter in parameters.iter_mut().filter(|parameter| parameter.ty.shape.first() > Some(&1)) {
        *parameter = l.apply(ROWS, &[*parameter, ids])?;
    }
    let centred = l.binary(Function::Sub, rows, parameters[1])?;
    let y = l.binary(Function::Mul, centred, parameters[0])?;
    l.give(y)
}

/// Gives the row of each key, or zeros, and whether it was found. The keys are sorted.
pub fn hashtable_lookup(l: &mut Lowering) -> Result<()> {
    let (wanted, keys, values) = (flat(l.input(0)?)?, flat(l.input(1)?)?, requantized(l.input(2)?, None));
    ensure!(values.ty.shape.first() == Some(&keys.ty.count()), InvalidInput, "{} do not fit {}", keys.ty, values.ty);
    let places = l.apply(SearchSorted { right: false }, &[keys, wanted])?;
    let last = l.integers(&[keys.ty.count() as i64 - 1], DType::I32)?;
    let places = l.binary(Function::Minimum, places, last)?;
    let (nearest, rows) = (l.apply(ROWS, &[keys, places])?, l.apply(ROWS, &[values, places])?);
    let (hits, zero) = (l.binary(Function::Equal, nearest, wanted)?, l.zero(&values.ty)?);
    l.emit(Select, &[along(hits, 0, rows.ty.shape.len())?, rows, zero])?;
    let hits = l.cast(hits, DType::U8)?;
    l.give(hits)
}

pub fn one_hot(l: &mut Lowering) -> Result<()> {
    let (inputs, depth) = ([l.input(0)?, l.input(2)?, l.input(3)?], size(l.int(1)?)?);
    let axis = if l.options.int(0) == -1 { inputs[0].ty.shape.len() } else { l.size_option(0)? };
    l.emit(OneHot { axis, depth }, &inputs)
}

/// Gathers, for each batch, the positions `length - 1 - at` below its length and `at` from there on.
pub fn reverse_sequence(l: &mut Lowering) -> Result<()> {
    let (x, lengths) = (l.input(0)?, l.input(1)?);
    let (axis, batch) = (x.ty.shape.axis(l.options.int(0).into())?, x.ty.shape.axis(l.options.int(1).into())?);
    ensure!(axis != batch, InvalidInput, "the sequence and the batch are both axis {axis}");
    let lengths = along(l.cast(lengths, DType::I32)?, 0, 2)?;
    let (positions, one) = (l.iota(x.ty.shape[axis], 1)?, l.scalar(1.0, DType::I32)?);
    let next = l.binary(Function::Add, positions, one)?;
    let (mirrored, inside) = (l.binary(Function::Sub, lengths, next)?, l.binary(Function::Less, positions, lengths)?);
    let picks = l.apply(Select, &[inside, mirrored, positions])?;
    let batch_first = l.swap_axes(x, 0, batch as i64)?;
    let y = l.apply(Gather { axis: if axis == 0 { batch } else { axis }, batch_dims: 1 }, &[batch_first, picks])?;
    let y = l.swap_axes(y, 0, batch as i64)?;
    l.give(y)
}

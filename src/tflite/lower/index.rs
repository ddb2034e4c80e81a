//! Operators that pick by index.

use super::Lowering;
use super::transformer::{BLOCK_SCALES, blockwise_lookup};
use crate::ensure;
use crate::error::Result;
use crate::graph::builder::{along, flat, requantized, size};
use crate::ops::binary::Function;
use crate::ops::gather::{Gather, GatherNd};
use crate::ops::one_hot::OneHot;
use crate::ops::search::SearchSorted;
use crate::ops::select::Select;
use crate::tensor::DType;

const ROWS: Gather = Gather { axis: 0, batch_dims: 0 };

pub fn gather(l: &mut Lowering) -> Result<()> {
    // As in LiteRT, a table's stored values are copied, and the output declares what they mean.
    let x = if l.def(0)?.channels.is_some() { l.stored(0)? } else { l.input(0)? };
    let indices = l.input(1)?;
    let batch_dims = i64::from(l.options.int("batch_dims"));
    let batch_dims = size(if batch_dims < 0 { batch_dims + indices.ty.shape.len() as i64 } else { batch_dims })?;
    l.emit(Gather { axis: x.ty.shape.axis(l.options.int("axis").into())?, batch_dims }, &[x, indices])
}

pub fn gather_nd(l: &mut Lowering) -> Result<()> {
    let inputs = l.inputs_from(0)?;
    l.emit(GatherNd, &inputs)
}

/// A quantized table may give float32. Only the rows that are picked are converted.
pub fn embedding_lookup(l: &mut Lowering) -> Result<()> {
    if l.has(BLOCK_SCALES) {
        return blockwise_lookup(l);
    }
    let (ids, mut table, def) = (flat(l.input(0)?)?, l.stored(1)?, l.def(1)?);
    l.state.widened = table.ty.dtype != l.output(0)?.dtype;
    if !l.state.widened {
        return l.input(1).and_then(|table| l.emit(ROWS, &[table, ids]));
    }
    table.ty.dtype = super::product::hybrid_dtype(&table.ty);
    let rows = l.graph.apply(ROWS, &[table, ids])?;
    let rows = l.graph.cast(rows, DType::F32)?;
    let mut parameters = l.channel_parameters(def, &table.ty)?;
    for parameter in parameters.iter_mut().filter(|parameter| parameter.ty.shape.first() > Some(&1)) {
        *parameter = l.graph.apply(ROWS, &[*parameter, ids])?;
    }
    let centred = l.graph.binary(Function::Sub, rows, parameters[1])?;
    let y = l.graph.binary(Function::Mul, centred, parameters[0])?;
    l.give(y)
}

/// Gives the row of each key, or zeros, and whether it was found. The keys are sorted.
pub fn hashtable_lookup(l: &mut Lowering) -> Result<()> {
    let (wanted, keys, values) = (flat(l.input(0)?)?, flat(l.input(1)?)?, requantized(l.input(2)?, None));
    ensure!(values.ty.shape.first() == Some(&keys.ty.count()), InvalidInput, "{} do not fit {}", keys.ty, values.ty);
    let places = l.graph.apply(SearchSorted { right: false }, &[keys, wanted])?;
    let last = l.graph.integers(&[keys.ty.count() as i64 - 1], DType::I32)?;
    let places = l.graph.binary(Function::Minimum, places, last)?;
    let (nearest, rows) = (l.graph.apply(ROWS, &[keys, places])?, l.graph.apply(ROWS, &[values, places])?);
    let (hits, zero) = (l.graph.binary(Function::Equal, nearest, wanted)?, l.graph.zero(&values.ty)?);
    l.emit(Select, &[along(hits, 0, rows.ty.shape.len())?, rows, zero])?;
    let hits = l.graph.cast(hits, DType::U8)?;
    l.give(hits)
}

pub fn one_hot(l: &mut Lowering) -> Result<()> {
    let (inputs, depth) = ([l.input(0)?, l.input(2)?, l.input(3)?], size(l.int(1)?)?);
    let axis = if l.options.int("axis") == -1 { inputs[0].ty.shape.len() } else { l.size_option("axis")? };
    l.emit(OneHot { axis, depth }, &inputs)
}

/// Gathers, for each batch, the positions `length - 1 - at` below its length and `at` from there on.
pub fn reverse_sequence(l: &mut Lowering) -> Result<()> {
    let (x, lengths) = (l.input(0)?, l.input(1)?);
    let (axis, batch) =
        (x.ty.shape.axis(l.options.int("seq_dim").into())?, x.ty.shape.axis(l.options.int("batch_dim").into())?);
    ensure!(axis != batch, InvalidInput, "the sequence and the batch are both axis {axis}");
    let lengths = along(l.graph.cast(lengths, DType::I32)?, 0, 2)?;
    let (positions, one) = (l.graph.iota(x.ty.shape[axis], 1)?, l.graph.scalar(1.0, DType::I32)?);
    let next = l.graph.binary(Function::Add, positions, one)?;
    let (mirrored, inside) =
        (l.graph.binary(Function::Sub, lengths, next)?, l.graph.binary(Function::Less, positions, lengths)?);
    let picks = l.graph.apply(Select, &[inside, mirrored, positions])?;
    let batch_first = l.graph.swap_axes(x, 0, batch as i64)?;
    let y =
        l.graph.apply(Gather { axis: if axis == 0 { batch } else { axis }, batch_dims: 1 }, &[batch_first, picks])?;
    let y = l.graph.swap_axes(y, 0, batch as i64)?;
    l.give(y)
}

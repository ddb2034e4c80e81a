//! ONNX Runtime's weights of a few bits, with a scale for each block along their rows.

use super::Lowering;
use super::matmul::product;
use super::quantize::real_values;
use crate::ensure;
use crate::error::Result;
use crate::graph::builder::{flat, unsqueeze, with_dim};
use crate::graph::{Graph, Tensor};
use crate::ops::binary::Function::Add;
use crate::ops::blocks::{BlockGather, BlockMatMul, Blocks, PackNibbles};
use crate::ops::epilogue::Epilogue;
use crate::ops::lookup::Lookup;
use crate::tensor::{DType, TensorType};

/// Gives each of the values in the bytes along the last axis a byte of its own, and keeps the first `len`.
/// The lowest bits come first.
fn unpack(graph: &mut Graph, packed: Tensor, bits: usize, len: usize) -> Result<Tensor> {
    ensure!(matches!(bits, 2 | 4 | 8), Unsupported, "a weight cannot have {bits} bits");
    ensure!(packed.ty.dtype == DType::U8, InvalidInput, "packed weights must be uint8, but are {}", packed.ty);
    let mut parts = Vec::new();
    for shift in (0..8).step_by(bits) {
        let table: [u8; 256] = std::array::from_fn(|byte| (byte >> shift & ((1 << bits) - 1)) as u8);
        let table = graph.constant_of(TensorType::new(DType::U8, &[256])?, &table)?;
        parts.push(graph.apply(Lookup, &[packed, table])?);
    }
    let last = packed.ty.shape.axis(-1)?;
    let dims = with_dim(&packed.ty.shape, last, packed.ty.shape[last].saturating_mul(parts.len()));
    let all = graph.stack(-1, &parts)?.reshape(&dims)?;
    graph.slice(all, last, 0, len)
}

fn bits(l: &Lowering) -> Result<usize> {
    if l.options.has("bits") { l.options.count("bits") } else { Ok(4) }
}

/// The middle of the range, which packed weights have where they give no zero points.
fn default_zero_point(graph: &mut Graph, bits: usize) -> Result<Tensor> {
    graph.scalar((1u32 << (bits.min(8) - 1)) as f32, DType::F32)
}

/// The float32 zero points `[rows, blocks]` of an input that has them packed in bytes, or each in an element.
fn zero_points(l: &mut Lowering, input: usize, bits: usize, [rows, blocks]: [usize; 2]) -> Result<Tensor> {
    let mut own = l.stored(input)?;
    if own.ty.dtype == DType::U8 && l.def(input)?.packed_bits.is_none() {
        own = unpack(l.graph, own.reshape(&[rows, own.ty.count() / rows.max(1)])?, bits, blocks)?;
    }
    l.graph.cast(own.reshape(&[rows, blocks])?, DType::F32)
}

pub fn matmul_n_bits(l: &mut Lowering) -> Result<()> {
    /// The `accuracy_level` that allows data of 8 bits.
    const INT8: i64 = 4;
    let [depth, columns, block_size] = [l.options.count("K")?, l.options.count("N")?, l.options.count("block_size")?];
    ensure!(!l.has(4), Unsupported, "its blocks cannot be reordered by g_idx");
    let blocks = Blocks { bits: bits(l)?, block_size, depth, has_zero_points: l.has(3) };
    blocks.check()?;
    let format = blocks.format();
    let mut inputs = vec![l.stored(0)?, l.stored(2)?.reshape(&[columns, format.blocks])?];
    if blocks.has_zero_points {
        inputs.push(zero_points(l, 3, blocks.bits, [columns, format.blocks])?);
    }
    inputs.push(l.stored(1)?.reshape(&[columns, 4 * format.words()])?);
    inputs.extend(l.optional(5)?);
    let epilogue = Epilogue { bias: l.has(5), ..Epilogue::default() };
    l.emit(BlockMatMul { blocks, may_round: l.options.int("accuracy_level", 0) == INT8, epilogue }, &inputs)
}

/// Float data by weights that are dequantized. A matrix of bytes stays one, with each column as a block: a product of
/// one row waits on memory, and would read four times as much in floats.
pub fn dequantize_matmul(l: &mut Lowering) -> Result<()> {
    let (x, values, axis) = (l.stored(0)?, l.stored(1)?, l.options.int("axis", 1));
    let (scales, zero_points) = (l.stored(2)?, l.optional(3)?);
    let [depth, columns] = values.ty.shape.fixed("the weights").unwrap_or_default();
    let blocks = Blocks { bits: 8, block_size: depth, depth, has_zero_points: true };
    let is_by_column = |own: &Tensor| own.ty.count() == 1 || (matches!(axis, 1 | -1) && *own.ty.shape == [columns]);
    let fits = matches!(values.ty.dtype, DType::I8 | DType::U8)
        && [x, scales].iter().all(|own| own.ty.dtype == DType::F32)
        && l.graph.is_constant(&values)
        && columns > 0
        && blocks.check().is_ok()
        && !l.options.flag("block_size")
        && zero_points.iter().chain([&scales]).all(is_by_column);
    if !fits {
        let weights = l.dequantized(1, axis)?;
        return product(l.graph, x, weights, false).and_then(|y| l.give(y));
    }
    let graph = &mut *l.graph;
    let mut rows = graph.swap_axes(values, 0, 1)?;
    let mut zero_points = match zero_points {
        Some(own) => graph.cast(own, DType::F32)?,
        None => graph.scalar(0.0, DType::F32)?,
    };
    if values.ty.dtype == DType::I8 {
        let mut unsigned = |own| graph.cast(own, DType::F32).and_then(|own| graph.with_number(Add, own, 128.0));
        (rows, zero_points) = (unsigned(rows)?, unsigned(zero_points)?);
        rows = graph.cast(rows, DType::U8)?;
    }
    let mut by_column = |own| graph.broadcast(flat(own)?, &[columns])?.reshape(&[columns, 1]);
    let inputs = [x, by_column(scales)?, by_column(zero_points)?, rows];
    l.emit(BlockMatMul { blocks, may_round: false, epilogue: Epilogue::default() }, &inputs)
}

/// For a matrix whose rows are picked, and have whole blocks. It stays packed.
fn gather_rows(l: &mut Lowering, blocks: Blocks, indices: Tensor) -> Result<()> {
    let (mut table, scales) = (l.stored(0)?, l.stored(2)?);
    let dims = [table.ty.shape[0], blocks.format().blocks];
    let mut inputs = vec![indices, scales];
    let is_signed = table.ty.dtype == DType::I8;
    if l.has(3) {
        let own = zero_points(l, 3, blocks.bits, dims)?;
        inputs.push(if is_signed { l.graph.with_number(Add, own, 8.0)? } else { own });
    }
    if l.def(0)?.packed_bits.is_some() {
        table = l.graph.apply(PackNibbles, &[table])?;
        if !is_signed && !l.has(3) {
            inputs.push(l.graph.filled(0.0, DType::F32, &dims)?);
        }
    }
    inputs.push(table);
    l.emit(BlockGather { blocks: Blocks { has_zero_points: inputs.len() == 4, ..blocks } }, &inputs)
}

/// Only the rows that are picked are converted.
pub fn gather_blocks(l: &mut Lowering) -> Result<()> {
    let (table, indices, scales) = (l.stored(0)?, l.stored(1)?, l.stored(2)?);
    let axis = table.ty.shape.axis(l.options.int("gather_axis", 0))?;
    let block_axis = table.ty.shape.axis(l.options.int("quantize_axis", 1))?;
    ensure!(axis != block_axis, Unsupported, "it cannot pick along the axis of its blocks");
    ensure!(
        scales.ty.shape.len() == table.ty.shape.len(),
        InvalidInput,
        "blocks {} do not fit {}",
        scales.ty,
        table.ty
    );
    let block = if l.options.has("block_size") { l.options.count("block_size")? } else { 128 };
    let indices = l.graph.wrap_indices(indices, &[table.ty.shape[axis]])?;
    let (bits, packed_bits) = (bits(l)?, l.def(0)?.packed_bits);
    let per_element = if packed_bits.is_some() { 1 } else { 8 / bits };
    let depth = table.ty.shape.channels().saturating_mul(per_element);
    let blocks = Blocks { bits, block_size: block, depth, has_zero_points: false };
    let has_rows = table.ty.shape.len() == 2 && axis == 0 && packed_bits.is_none_or(|own| own == 4 && bits == 4);
    if has_rows && blocks.check().is_ok() && depth.is_multiple_of(block) {
        return gather_rows(l, blocks, indices);
    }
    let (mut values, scales) = (l.graph.gather(table, axis, indices)?, l.graph.gather(scales, axis, indices)?);
    let mut zero_points = l.optional(3)?.map(|own| l.graph.gather(own, axis, indices)).transpose()?;
    let block_axis = if block_axis < axis { block_axis } else { block_axis + indices.ty.shape.len() - 1 };
    let (is_packed, graph) = (packed_bits.is_none(), &mut *l.graph);
    if is_packed {
        values = unpack(graph, values, bits, values.ty.shape.channels().saturating_mul(8 / bits))?;
        zero_points = zero_points.map(|own| unpack(graph, own, bits, scales.ty.shape.channels())).transpose()?;
    }
    let len = values.ty.shape[block_axis];
    let zero_points = match zero_points {
        Some(own) => Some(graph.repeat(own, own.ty.shape.axis(block_axis as i64)?, block, len)?),
        None => is_packed.then(|| default_zero_point(graph, bits)).transpose()?,
    };
    let scales = graph.repeat(scales, block_axis, block, len)?;
    real_values(graph, values, scales, zero_points).and_then(|y| l.give(y))
}

/// The values of bitsandbytes' two codes of four bits. The last eight of the first are the negatives of these.
const FLOAT_4: [f32; 8] = [0.0, 1.0 / 192.0, 2.0 / 3.0, 1.0, 1.0 / 3.0, 0.5, 1.0 / 6.0, 0.25];
#[rustfmt::skip]
const NORMAL_FLOAT_4: [f32; 16] = [
    -1.0, -0.696_192_8, -0.525_073_05, -0.394_917_5, -0.284_441_38, -0.184_773_43, -0.091_050_036, 0.0,
    0.079_580_3, 0.160_930_2, 0.246_112_3, 0.337_915_24, 0.440_709_83, 0.562_617, 0.722_956_84, 1.0,
];

/// Its blocks run on through the rows, and a byte has its first value in its high bits.
pub fn matmul_bnb4(l: &mut Lowering) -> Result<()> {
    let [depth, columns, block] = [l.options.count("K")?, l.options.count("N")?, l.options.count("block_size")?];
    let (x, packed, scales) = (l.stored(0)?, flat(l.stored(1)?)?, flat(l.stored(2)?)?);
    let graph = &mut *l.graph;
    let count = depth.saturating_mul(columns);
    let pairs = unpack(graph, unsqueeze(packed, 1)?, 4, 2).and_then(|pairs| graph.flip(pairs, 1))?;
    let codes = graph.slice(flat(pairs)?, 0, 0, count)?;
    let table = match l.options.flag("quant_type") {
        true => graph.floats(&NORMAL_FLOAT_4)?,
        false => graph.floats(&[FLOAT_4, FLOAT_4.map(|value| -value)].concat())?,
    };
    let (values, scales) = (graph.gather(table, 0, codes)?, graph.repeat(scales, 0, block, count)?);
    let weights = graph.mul(values, scales)?.reshape(&[columns, depth])?;
    product(graph, x, weights, l.options.int("transB", 1) != 0).and_then(|y| l.give(y))
}

//! ONNX Runtime's weights of a few bits, with a scale for each block along their rows.

use super::Lowering;
use super::matmul::product;
use super::quantize::real_values;
use crate::ensure;
use crate::error::Result;
use crate::graph::builder::{flat, unsqueeze, with_dim};
use crate::graph::{Graph, Tensor};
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

pub fn matmul_n_bits(l: &mut Lowering) -> Result<()> {
    let [depth, columns, block] = [l.options.count("K")?, l.options.count("N")?, l.options.count("block_size")?];
    let (bits, blocks) = (bits(l)?, depth.div_ceil(block));
    ensure!(!l.has(4), Unsupported, "its blocks cannot be reordered by g_idx");
    let (x, packed, scales, bias) = (l.stored(0)?, l.stored(1)?, l.stored(2)?, l.optional(5)?);
    let zero_points = match l.optional(3)? {
        Some(own) if own.ty.dtype == DType::U8 => {
            unpack(l.graph, own.reshape(&[columns, own.ty.count() / columns])?, bits, blocks)?
        }
        Some(own) => own,
        None => default_zero_point(l.graph, bits)?,
    };
    let by_block = |own: Tensor| if own.ty.shape.is_empty() { Ok(own) } else { own.reshape(&[columns, blocks, 1]) };
    let packed = packed.reshape(&[columns, blocks, packed.ty.count() / columns / blocks])?;
    let values = unpack(l.graph, packed, bits, block)?;
    let weights = real_values(l.graph, values, by_block(scales)?, Some(by_block(zero_points)?))?;
    let weights = l.graph.slice(weights.reshape(&[columns, blocks * block])?, 1, 0, depth)?;
    let y = product(l.graph, x, weights, true).and_then(|y| l.graph.add_optional(y, bias))?;
    l.give(y)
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
    let (mut values, scales) = (l.graph.gather(table, axis, indices)?, l.graph.gather(scales, axis, indices)?);
    let mut zero_points = l.optional(3)?.map(|own| l.graph.gather(own, axis, indices)).transpose()?;
    let block_axis = if block_axis < axis { block_axis } else { block_axis + indices.ty.shape.len() - 1 };
    let is_packed = l.def(0)?.packed_bits.is_none();
    let (bits, graph) = (bits(l)?, &mut *l.graph);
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

//! What transformers have around their attention: heads, rotary positions and embeddings.

use super::Lowering;
use super::normalize::normalize;
use crate::ensure;
use crate::error::Result;
use crate::graph::builder::{flat, size};
use crate::graph::{Graph, Tensor};
use crate::ops::attention::Layout;
use crate::ops::normalize::Norm;
use crate::ops::reduce::Reduction;
use crate::ops::rotary::Rotary;
use crate::tensor::DType;

/// From `[batch, length, heads * channels]` to `[batch, length, heads, channels]`.
pub fn name_heads(x: Tensor, heads: usize) -> Result<Tensor> {
    let [batch, len, width] = x.ty.shape.fixed("an input whose heads are side by side")?;
    ensure!(heads > 0 && width % heads == 0, InvalidInput, "{} does not divide into {heads} heads", x.ty);
    x.reshape(&[batch, len, heads, width / heads])
}

/// From `[batch, length, heads * channels]` to `[batch, heads, length, channels]`.
pub fn split_heads(graph: &mut Graph, x: Tensor, heads: usize) -> Result<Tensor> {
    graph.swap_axes(name_heads(x, heads)?, 1, 2)
}

pub fn merge_heads(graph: &mut Graph, x: Tensor) -> Result<Tensor> {
    let [batch, heads, len, channels] = x.ty.shape.fixed("the result")?;
    graph.swap_axes(x, 1, 2)?.reshape(&[batch, len, heads * channels])
}

/// Turns `x` by the cosines and the sines at those inputs. Without positions, they are `[batch, length, pairs]`.
pub fn rotate(
    l: &mut Lowering,
    op: Rotary,
    x: Tensor,
    tables: [usize; 2],
    positions: Option<Tensor>,
) -> Result<Tensor> {
    let mut angles = [l.stored(tables[0])?, l.stored(tables[1])?];
    let positions = match positions {
        Some(positions) => positions,
        None => {
            let [batch, len, pairs] = angles[0].ty.shape.fixed("the cosines")?;
            angles = [angles[0].reshape(&[batch * len, pairs])?, angles[1].reshape(&[batch * len, pairs])?];
            l.graph.iota(batch * len, 1)?.reshape(&[batch, len])?
        }
    };
    let turned = size(l.options.int("rotary_embedding_dim", 0))?;
    let channels = if turned > 0 { turned } else { x.ty.shape.channels() };
    ensure!(channels % 2 == 0, InvalidInput, "channels are turned in pairs, but there are {channels}");
    for own in angles.iter_mut().filter(|_| turned > 0) {
        *own = l.graph.slice(*own, 1, 0, turned / 2)?;
    }
    l.graph.apply(op, &[x, angles[0], angles[1], positions])
}

fn give_rotated(l: &mut Lowering, tables: [usize; 2], positions: Option<Tensor>, shift: Option<i64>) -> Result<()> {
    let x = l.stored(0)?;
    let mut op = Rotary { layout: Layout::HeadsFirst, interleaved: l.options.flag("interleaved"), shift };
    let mut with_heads = x;
    if x.ty.shape.len() != 4 {
        let implied = x.ty.shape.channels() / (2 * l.stored(tables[0])?.ty.shape.channels()).max(1);
        with_heads = name_heads(x, if l.options.flag("num_heads") { l.options.count("num_heads")? } else { implied })?;
        op.layout = Layout::LengthFirst;
    }
    rotate(l, op, with_heads, tables, positions).and_then(|y| l.give_as(y, &x.ty.shape))
}

pub fn rotary_embedding(l: &mut Lowering) -> Result<()> {
    l.optional(3).and_then(|positions| give_rotated(l, [1, 2], positions, None))
}

/// ONNX Runtime's form takes the positions first. A single one is that of the first in each sequence.
pub fn rotary_embedding_from(l: &mut Lowering) -> Result<()> {
    ensure!(!l.options.flag("is_packed_batching"), Unsupported, "is_packed_batching must be 0");
    let positions = l.stored(1)?;
    if positions.ty.shape.len() < 2 {
        return give_rotated(l, [2, 3], Some(positions.reshape(&[1, 1])?), Some(0));
    }
    give_rotated(l, [2, 3], Some(positions), None)
}

/// The normalized sum of the embeddings of words, positions and segments; the mask's lengths; and that sum.
pub fn embed_and_normalize(l: &mut Lowering) -> Result<()> {
    let words = l.stored(0)?;
    let [batch, len] = words.ty.shape.fixed("the words")?;
    let positions = if l.has(8) { l.stored(8)? } else { l.graph.iota(len, 1)? };
    // Without ids, every word is in the first segment.
    let segments = if l.has(4) && !l.has(1) { Some(l.graph.scalar(0.0, DType::I32)?) } else { l.optional(1)? };
    let mut sum = None;
    for (table, ids) in [(2, Some(words)), (3, Some(positions)), (4, segments)] {
        if let Some(ids) = ids {
            let rows = l.stored(table).and_then(|table| l.graph.gather(table, 0, ids))?;
            sum = Some(sum.map_or(Ok(rows), |sum| l.graph.add(sum, rows))?);
        }
    }
    let sum = sum.expect("there are words");
    let (gain, offset) = (flat(l.stored(5)?)?, l.optional(6)?);
    let y = normalize(
        l.graph,
        sum,
        (Norm::Layer, sum.ty.shape.axis(-1)?, l.options.float("epsilon", 1e-12)),
        Some(gain),
        offset,
    )?;
    let lengths = match l.optional(7)? {
        Some(mask) => l.graph.reduce(Reduction::Sum, mask, 1)?,
        None => l.graph.filled(0.0, DType::I32, &[batch])?,
    };
    l.outputs = vec![y, lengths, sum];
    Ok(())
}

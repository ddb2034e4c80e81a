//! What transformers have around their attention: heads, rotary positions and embeddings.

use super::Lowering;
use super::normalize::normalize;
use crate::ensure;
use crate::error::Result;
use crate::graph::builder::{flat, size, unsqueeze};
use crate::graph::{Graph, Tensor};
use crate::ops::normalize::Norm;
use crate::ops::reduce::Reduction;
use crate::tensor::DType;

/// From `[batch, length, heads * channels]` to `[batch, length, heads, channels]`.
fn name_heads(x: Tensor, heads: usize) -> Result<Tensor> {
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

/// The cosines and the sines for each position of each of the batch: `[batch, length, pairs]`.
pub struct Angles([Tensor; 2]);

impl Angles {
    /// Of the tables at those inputs. Without positions, they have that shape already.
    pub fn at(l: &mut Lowering, tables: [usize; 2], positions: Option<Tensor>) -> Result<Angles> {
        let mut angles = [l.stored(tables[0])?, l.stored(tables[1])?];
        let turned = size(l.options.int("rotary_embedding_dim", 0))?;
        for own in &mut angles {
            *own = positions.map_or(Ok(*own), |positions| l.graph.gather(*own, 0, positions))?;
            own.ty.shape.fixed::<3>("the angles")?;
            if turned > 0 {
                *own = l.graph.slice(*own, 2, 0, turned / 2)?;
            }
        }
        Ok(Angles(angles))
    }

    /// `x` has four axes, of which that is the heads'.
    pub fn rotate(&self, graph: &mut Graph, x: Tensor, heads_axis: i64, interleaved: bool) -> Result<Tensor> {
        graph.rotate_pairs(x, unsqueeze(self.0[0], heads_axis)?, unsqueeze(self.0[1], heads_axis)?, interleaved)
    }
}

fn give_rotated(l: &mut Lowering, angles: Angles) -> Result<()> {
    let x = l.stored(0)?;
    let interleaved = l.options.flag("interleaved");
    if x.ty.shape.len() == 4 {
        return angles.rotate(l.graph, x, 1, interleaved).and_then(|y| l.give(y));
    }
    let implied = x.ty.shape.channels() / (2 * angles.0[0].ty.shape.channels()).max(1);
    let heads = if l.options.flag("num_heads") { l.options.count("num_heads")? } else { implied };
    let y = angles.rotate(l.graph, name_heads(x, heads)?, 2, interleaved)?;
    l.give_as(y, &x.ty.shape)
}

pub fn rotary_embedding(l: &mut Lowering) -> Result<()> {
    let positions = l.optional(3)?;
    Angles::at(l, [1, 2], positions).and_then(|angles| give_rotated(l, angles))
}

/// ONNX Runtime's form takes the positions first. A single one is that of the first in each sequence.
pub fn rotary_embedding_from(l: &mut Lowering) -> Result<()> {
    ensure!(!l.options.flag("is_packed_batching"), Unsupported, "is_packed_batching must be 0");
    let (x, mut positions) = (l.stored(0)?, l.stored(1)?);
    if positions.ty.shape.len() < 2 {
        let offsets = l.graph.positions(x.ty.shape[x.ty.shape.axis(-2)?], 1, 2)?;
        positions = l.graph.cast(offsets, positions.ty.dtype).and_then(|offsets| l.graph.add(offsets, positions))?;
    }
    Angles::at(l, [2, 3], Some(positions)).and_then(|angles| give_rotated(l, angles))
}

/// The normalized sum of the embeddings of words, positions and segments; the mask's lengths; and that sum.
pub fn embed_and_normalize(l: &mut Lowering) -> Result<()> {
    let words = l.stored(0)?;
    let [batch, len] = words.ty.shape.fixed("the words")?;
    let positions = if l.has(8) { l.stored(8)? } else { l.graph.iota(len, 1)? };
    let mut sum = None;
    for (table, ids) in [(2, Some(words)), (3, Some(positions)), (4, l.optional(1)?)] {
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

//! What language models use: weights of four bits with a scale for each block, and attention.
//!
//! The reader gives a node whose weights are blockwise their scales as one more input.

use super::Lowering;
use crate::ensure;
use crate::error::Result;
use crate::graph::Tensor;
use crate::graph::builder::flat;
use crate::ops::attention::{Attention, Layout, Mask};
use crate::ops::blocks::{BlockGather, BlockMatMul, Blocks, PackNibbles};
use crate::ops::epilogue::Epilogue;

/// The input that holds the scales of input 1.
pub const BLOCK_SCALES: usize = 3;

/// The matrix at input 1, with its scales and its values.
fn matrix(l: &mut Lowering) -> Result<(Blocks, [Tensor; 2])> {
    let (values, scales) = (l.stored(1)?, l.real(BLOCK_SCALES)?);
    let [rows, depth] = values.ty.shape.fixed("blockwise weights")?;
    let scales = scales.reshape(&[rows, scales.ty.count() / rows.max(1)])?;
    let blocks = Blocks { bits: 4, block_size: depth / scales.ty.shape[1].max(1), depth, has_zero_points: false };
    blocks.check()?;
    Ok((blocks, [scales, l.graph.apply(PackNibbles, &[values])?]))
}

/// LiteRT rounds the data to 8 bits too.
pub fn blockwise_fully_connected(l: &mut Lowering) -> Result<()> {
    ensure!(l.options.byte("weights_format") == 0, Unsupported, "blockwise weights cannot be shuffled");
    l.state.widened = true;
    let (x, (blocks, [scales, values])) = (l.input(0)?, matrix(l)?);
    let mut inputs = vec![x, scales, values];
    if !l.options.flag("keep_num_dims") {
        inputs[0] = x.reshape(&[x.ty.count() / blocks.depth, blocks.depth])?;
    }
    if l.has(2) {
        inputs.push(flat(l.real(2)?)?);
    }
    let epilogue = Epilogue { bias: l.has(2), clamp: l.clamp()?, ..Epilogue::default() };
    l.emit(BlockMatMul { blocks, may_round: true, epilogue }, &inputs)
}

pub fn blockwise_lookup(l: &mut Lowering) -> Result<()> {
    l.state.widened = true;
    let (ids, (blocks, [scales, values])) = (flat(l.stored(0)?)?, matrix(l)?);
    l.emit(BlockGather { blocks }, &[ids, scales, values])
}

/// The custom operator. A composite of the same name is inlined, and then found by the attention pass.
pub fn attention(l: &mut Lowering) -> Result<()> {
    let inputs = [l.input(0)?, l.input(1)?, l.input(2)?, l.input(3)?];
    let option = |name| if l.options.custom.is_empty() { Ok(None) } else { l.options.custom_number(name) };
    let scale = option("scale")?.filter(|&scale| scale > 0.0);
    let scale = scale.unwrap_or(1.0 / (inputs[0].ty.shape.channels() as f64).sqrt());
    let softcap = option("logit_cap")?.unwrap_or(0.0) as f32;
    let op = Attention {
        layouts: [Layout::LengthFirst; 4],
        masks: vec![Mask::Add],
        softcap,
        ..Attention::new(scale as f32)
    };
    l.emit(op, &inputs)
}

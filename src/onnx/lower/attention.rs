//! Attention, in the standard's form and in ONNX Runtime's three.

use super::Lowering;
use super::matmul::product;
use super::transformer::{Angles, merge_heads, split_heads};
use crate::error::Result;
use crate::graph::builder::{along, flat, size, with_dim};
use crate::graph::{Graph, Tensor};
use crate::ops::binary::Function::{
    Add, And, Div, Greater, GreaterEqual, Less, LessEqual, Maximum, Minimum, NotEqual, Sub,
};
use crate::ops::gather::Gather;
use crate::ops::reduce::Reduction;
use crate::ops::softmax::Softmax;
use crate::ops::unary::Function::Tanh;
use crate::tensor::DType;
use crate::{bail, ensure};

/// Queries, keys and values are `[batch, heads, length, channels]`. Several heads of queries may share one of keys.
struct Attention {
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    scale: f32,
    /// If positive, the scores are squeezed to within this.
    softcap: f32,
    /// Added to the scores, to which it broadcasts. A row that it masks wholly with minus infinity gives zeros.
    bias: Option<Tensor>,
}

impl Attention {
    fn new(l: &Lowering, [queries, keys, values]: [Tensor; 3]) -> Attention {
        let scale = Some(l.options.float("scale", 0.0)).filter(|&scale| scale != 0.0);
        let scale = scale.unwrap_or(1.0 / (queries.ty.shape.channels() as f32).sqrt());
        Attention { queries, keys, values, scale, softcap: l.options.float("softcap", 0.0), bias: None }
    }

    fn add_bias(&mut self, graph: &mut Graph, bias: Tensor) -> Result<()> {
        self.bias = Some(graph.add_optional(bias, self.bias)?);
        Ok(())
    }

    /// Adds `penalty` to the scores that are not allowed.
    fn restrict(&mut self, graph: &mut Graph, is_allowed: Tensor, penalty: f32) -> Result<()> {
        let zero = graph.scalar(0.0, DType::F32)?;
        graph.mask(is_allowed, zero, penalty).and_then(|bias| self.add_bias(graph, bias))
    }

    /// Allows each query only the keys from so far before its own position to so far after it.
    /// `first` is the int32 position of the first query: one, or one for each of the batch.
    fn restrict_to_band(
        &mut self,
        graph: &mut Graph,
        first: Tensor,
        reach: [Option<i64>; 2],
        penalty: f32,
    ) -> Result<()> {
        if reach == [None; 2] {
            return Ok(());
        }
        let (rows, columns) =
            (graph.positions(self.queries.ty.shape[2], 2, 4)?, graph.positions(self.keys.ty.shape[2], 3, 4)?);
        let ahead = graph.add(rows, along(first, 0, 4)?).and_then(|own| graph.sub(columns, own))?;
        let [before, after] = reach.map(|reach| reach.unwrap_or(i64::MAX).min(i32::MAX.into()));
        let bounds = [graph.with_integer(GreaterEqual, ahead, -before)?, graph.with_integer(LessEqual, ahead, after)?];
        graph.binary(And, bounds[0], bounds[1]).and_then(|is_allowed| self.restrict(graph, is_allowed, penalty))
    }

    /// Allows each of the batch only so many keys.
    fn restrict_to_lengths(&mut self, graph: &mut Graph, lengths: Tensor, penalty: f32) -> Result<()> {
        let (columns, lengths) = (graph.positions(self.keys.ty.shape[2], 3, 4)?, graph.cast(lengths, DType::I32)?);
        graph
            .binary(Less, columns, along(lengths, 0, 4)?)
            .and_then(|is_allowed| self.restrict(graph, is_allowed, penalty))
    }

    /// Gives the result, and the scores as they are after the product, the cap, the bias and the softmax.
    fn compute(&self, graph: &mut Graph) -> Result<(Tensor, [Tensor; 4])> {
        let [batch, heads, rows, depth] = self.queries.ty.shape.fixed("the queries")?;
        let [_, groups, columns, _] = self.keys.ty.shape.fixed("the keys")?;
        ensure!(
            groups > 0 && heads % groups == 0,
            InvalidInput,
            "{heads} heads of queries cannot share {groups} of keys"
        );
        let grouped = |x: Tensor, channels: usize| x.reshape(&[batch, groups, heads / groups * rows, channels]);
        let products =
            product(graph, grouped(self.queries, depth)?, self.keys, true)?.reshape(&[batch, heads, rows, columns])?;
        let scores = graph.scale(products, self.scale)?;
        let mut capped = scores;
        if self.softcap > 0.0 {
            let squeezed = graph.with_number(Div, scores, self.softcap).and_then(|ratios| graph.unary(Tanh, ratios))?;
            capped = graph.scale(squeezed, self.softcap)?;
        }
        let biased = graph.add_optional(capped, self.bias)?;
        let mut weights = graph.apply(Softmax { beta: 1.0, log: false }, &[biased])?;
        if let Some(bias) = self.bias.filter(|bias| !bias.ty.shape.is_empty()) {
            let best = graph.reduce_axes(Reduction::Max, bias, &[bias.ty.shape.len() - 1])?;
            weights =
                graph.with_number(NotEqual, best, f32::NEG_INFINITY).and_then(|sees| graph.mask(sees, weights, 0.0))?;
        }
        let y = product(graph, grouped(weights, columns)?, self.values, false)?;
        Ok((y.reshape(&[batch, heads, rows, y.ty.shape.channels()])?, [scores, capped, biased, weights]))
    }

    /// Gives the result with its heads side by side, and then the keys and the values.
    fn give(&self, l: &mut Lowering) -> Result<()> {
        let (y, _) = self.compute(l.graph)?;
        l.outputs = vec![merge_heads(l.graph, y)?, self.keys, self.values];
        Ok(())
    }

    /// Puts the keys and the values of the past before the new ones, and gives the length of the past.
    fn continue_from(&mut self, graph: &mut Graph, past: [Option<Tensor>; 2]) -> Result<Tensor> {
        let new = self.keys.ty.shape[2];
        for (own, past) in [&mut self.keys, &mut self.values].into_iter().zip(past) {
            if let Some(past) = past.filter(|past| past.ty.count() > 0) {
                *own = graph.concat(2, &[past, *own])?;
            }
        }
        graph.integers(&[(self.keys.ty.shape[2] - new) as i64], DType::I32)
    }

    /// ONNX Runtime's masks: the length of each of the batch, or a flag for each key, or one for each score.
    fn restrict_by(&mut self, l: &mut Lowering, mask: usize, past: Tensor) -> Result<()> {
        let penalty = l.options.float("mask_filter_value", -10_000.0);
        if l.options.flag("unidirectional") {
            self.restrict_to_band(l.graph, past, [None, Some(0)], f32::MIN)?;
        }
        let Some(mask) = l.optional(mask)? else { return Ok(()) };
        let batch = self.queries.ty.shape[0];
        let flags = match *mask.ty.shape {
            [len] if len == batch => return self.restrict_to_lengths(l.graph, mask, penalty),
            [batch, columns] => mask.reshape(&[batch, 1, 1, columns])?,
            [batch, rows, columns] => mask.reshape(&[batch, 1, rows, columns])?,
            _ => bail!(Unsupported, "the mask cannot be {}", mask.ty),
        };
        l.graph.with_integer(Greater, flags, 0).and_then(|is_allowed| self.restrict(l.graph, is_allowed, penalty))
    }
}

/// An input as `[batch, heads, length, channels]`. One of rank 3 has as many heads as the attribute says.
fn with_heads(l: &mut Lowering, x: Tensor, heads: &str) -> Result<Tensor> {
    if x.ty.shape.len() == 4 { Ok(x) } else { split_heads(l.graph, x, l.options.count(heads)?) }
}

pub fn standard(l: &mut Lowering) -> Result<()> {
    let mut operands = [l.stored(0)?, l.stored(1)?, l.stored(2)?];
    let is_merged = operands[0].ty.shape.len() == 3;
    for (operand, heads) in operands.iter_mut().zip(["q_num_heads", "kv_num_heads", "kv_num_heads"]) {
        *operand = with_heads(l, *operand, heads)?;
    }
    let mut attention = Attention::new(l, operands);
    let (mask, past, lengths) = (l.optional(3)?, [l.optional(4)?, l.optional(5)?], l.optional(6)?);
    let graph = &mut *l.graph;
    let mut first = attention.continue_from(graph, past)?;
    if let Some(mask) = mask {
        let is_flags = mask.ty.dtype == DType::Bool;
        let fill = graph.scalar(if is_flags { 0.0 } else { f32::NEG_INFINITY }, mask.ty.dtype)?;
        let shortfall = attention.keys.ty.shape[2].saturating_sub(mask.ty.shape.channels());
        let mask = graph.pad_axis(mask, mask.ty.shape.axis(-1)?, [0, shortfall as i64], Some(fill))?;
        if is_flags {
            attention.restrict(graph, mask, f32::NEG_INFINITY)?;
        } else {
            graph.cast(mask, DType::F32).and_then(|bias| attention.add_bias(graph, bias))?;
        }
    }
    if let Some(lengths) = lengths {
        let lengths = graph.cast(lengths, DType::I32)?;
        first = graph.with_integer(Sub, lengths, operands[0].ty.shape[2] as i64)?;
        attention.restrict_to_lengths(graph, lengths, f32::NEG_INFINITY)?;
    }
    let [before, after] =
        ["left_window_size", "right_window_size"].map(|name| Some(l.options.int(name, -1)).filter(|&reach| reach >= 0));
    attention.restrict_to_band(
        graph,
        first,
        [before, if l.options.flag("is_causal") { Some(0) } else { after }],
        f32::NEG_INFINITY,
    )?;
    let (y, scores) = attention.compute(graph)?;
    l.outputs = vec![if is_merged { merge_heads(graph, y)? } else { y }, attention.keys, attention.values];
    l.outputs.extend(scores.get(size(l.options.int("qk_matmul_output_mode", 0))?));
    Ok(())
}

/// Takes the input before its projection, and keeps the past keys and values in one tensor.
pub fn projecting(l: &mut Lowering) -> Result<()> {
    let (x, weights, bias) = (l.stored(0)?, l.stored(1)?, l.optional(2)?);
    let projected = product(l.graph, x, weights, false).and_then(|y| l.graph.add_optional(y, bias))?;
    let mut widths = l.options.ints("qkv_hidden_sizes").iter().map(|&width| size(width)).collect::<Result<Vec<_>>>()?;
    widths.resize(3, projected.ty.shape.channels() / 3);
    let parts = l.graph.split(projected, projected.ty.shape.axis(2)?, &widths)?;
    let mut operands = [parts[0], parts[1], parts[2]];
    for operand in &mut operands {
        *operand = with_heads(l, *operand, "num_heads")?;
    }
    let mut attention = Attention::new(l, operands);
    let mut past = [None; 2];
    if let Some(both) = l.optional(4)? {
        for (index, own) in past.iter_mut().enumerate() {
            *own = Some(l.graph.slice(both, 0, index, 1)?.reshape(&both.ty.shape[1..])?);
        }
    }
    let past = attention.continue_from(l.graph, past)?;
    attention.restrict_by(l, 3, past)?;
    l.optional(5)?.map(|bias| attention.add_bias(l.graph, bias)).transpose()?;
    attention.give(l)?;
    l.outputs.truncate(1);
    if l.wants(1) {
        l.graph.stack(0, &[attention.keys, attention.values]).and_then(|both| l.give(both))
    } else {
        Ok(())
    }
}

pub fn multi_head(l: &mut Lowering) -> Result<()> {
    ensure!(!l.has(8) && !l.has(9), Unsupported, "it cannot share a buffer between the past and the present");
    let mut operands = [l.stored(0)?, l.stored(1)?, l.stored(2)?];
    let mut start = 0;
    for operand in &mut operands {
        let [_, heads, .., channels] = *operand.ty.shape else { bail!(InvalidInput, "{} has no heads", operand.ty) };
        let is_split = operand.ty.shape.len() == 4;
        // Keys and values that come with their heads apart have had their bias.
        if let Some(bias) = l.optional(3)?.filter(|_| !is_split) {
            *operand = l.graph.slice(bias, 0, start, channels).and_then(|own| l.graph.add(*operand, own))?;
        }
        start += if is_split { heads * channels } else { channels };
        *operand = with_heads(l, *operand, "num_heads")?;
    }
    let mut attention = Attention::new(l, operands);
    let past = [l.optional(6)?, l.optional(7)?];
    let past = attention.continue_from(l.graph, past)?;
    attention.restrict_by(l, 4, past)?;
    l.optional(5)?.map(|bias| attention.add_bias(l.graph, bias)).transpose()?;
    attention.give(l)
}

/// Causal, over a cache in which each of the batch has its own length.
pub fn grouped_query(l: &mut Lowering) -> Result<()> {
    ensure!(!l.has(11) && l.options.int("smooth_softmax", -1) != 1, Unsupported, "its softmax cannot have a sink");
    let [heads, groups] = [l.options.count("num_heads")?, l.options.count("kv_num_heads")?];
    let mut operands = [l.stored(0)?; 3];
    if l.has(1) {
        [operands[1], operands[2]] = [l.stored(1)?, l.stored(2)?];
    } else {
        let depth = operands[0].ty.shape.channels() / heads.saturating_add(groups.saturating_mul(2));
        let parts = l.graph.split(
            operands[0],
            operands[0].ty.shape.axis(2)?,
            &[heads * depth, groups * depth, groups * depth],
        )?;
        operands.copy_from_slice(&parts);
    }
    for (operand, heads) in operands.iter_mut().zip([heads, groups, groups]) {
        *operand = split_heads(l.graph, *operand, heads)?;
    }
    let new = operands[0].ty.shape[2];
    let total = size(l.int(6)?)?;
    let lengths = flat(l.stored(5)?).and_then(|lasts| l.graph.with_integer(Add, lasts, 1))?;
    // A first prompt may be padded, and starts at 0 all the same.
    let first = l.graph.with_integer(Sub, lengths, if total == new { i32::MAX.into() } else { new as i64 })?;
    let first = l.graph.with_integer(Maximum, first, 0)?;
    if l.options.flag("do_rotary") {
        let offsets = l.graph.iota(new, 1)?;
        let positions = if l.has(9) { l.stored(9)? } else { l.graph.add(along(first, 0, 2)?, offsets)? };
        let angles = Angles::at(l, [7, 8], Some(positions))?;
        for operand in &mut operands[..2] {
            *operand = angles.rotate(l.graph, *operand, 1, l.options.flag("rotary_interleaved"))?;
        }
    }
    for (operand, past) in operands[1..].iter_mut().zip([3, 4]) {
        let past = l.optional(past)?.filter(|past| past.ty.count() > 0);
        *operand = write_cache(l.graph, past, *operand, first, total)?;
    }
    let mut attention = Attention::new(l, operands);
    let window = Some(l.options.int("local_window_size", -1)).filter(|&window| window > 0);
    attention.restrict_to_band(l.graph, first, [window.map(|window| window - 1), Some(0)], f32::NEG_INFINITY)?;
    l.optional(10)?.map(|bias| attention.add_bias(l.graph, bias)).transpose()?;
    attention.give(l)
}

/// The past up to `first`, then what is new, and then zeros, to the length of the past or to `total`.
fn write_cache(graph: &mut Graph, past: Option<Tensor>, new: Tensor, first: Tensor, total: usize) -> Result<Tensor> {
    let zeros = graph.filled(0.0, DType::F32, &with_dim(&new.ty.shape, 2, 1))?;
    let all = graph.concat(2, &past.into_iter().chain([new, zeros]).collect::<Vec<_>>())?;
    let last = all.ty.shape[2] - 1;
    let held = last - new.ty.shape[2];
    let (positions, first) = (graph.iota(total.max(held), 1)?, along(first, 0, 2)?);
    let in_new = graph.sub(positions, first).and_then(|offsets| graph.with_integer(Add, offsets, held as i64))?;
    let (is_past, later) = (graph.binary(Less, positions, first)?, graph.with_integer(Minimum, in_new, last as i64)?);
    let picks = graph.select(is_past, positions, later)?;
    graph.apply(Gather { axis: 2, batch_dims: 1 }, &[all, picks])
}

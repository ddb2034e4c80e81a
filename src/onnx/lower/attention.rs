//! Attention, in the standard's form and in ONNX Runtime's three.
//!
//! Operands are `[batch, heads, length, size]` here. The attention pass takes in the transposes that this needs.

use super::Lowering;
use super::matmul::product;
use super::transformer::{merge_heads, name_heads, rotate, split_heads};
use crate::error::Result;
use crate::graph::builder::{along, flat, size, with_dim};
use crate::graph::{Graph, Tensor};
use crate::ops::attention::{Attention, Layout, Mask, Undefined};
use crate::ops::binary::Function::{Add, Greater, Less, Minimum};
use crate::ops::gather::Gather;
use crate::ops::rotary::Rotary;
use crate::tensor::{DType, MAX_ELEMENTS};
use crate::{bail, ensure};

/// The operator with its inputs so far.
struct Call {
    op: Attention,
    inputs: Vec<Tensor>,
}

impl Call {
    fn new(l: &Lowering, operands: [Tensor; 3]) -> Call {
        let scale = Some(l.options.float("scale", 0.0)).filter(|&scale| scale != 0.0);
        let scale = scale.unwrap_or(1.0 / (operands[0].ty.shape.channels() as f32).sqrt());
        Call {
            op: Attention { softcap: l.options.float("softcap", 0.0), ..Attention::new(scale) },
            inputs: operands.into(),
        }
    }

    fn keys(&self) -> usize {
        self.inputs[1].ty.shape[2]
    }

    fn mask(&mut self, mask: Mask, operand: Tensor) {
        self.op.masks.push(mask);
        self.inputs.push(operand);
    }

    /// Allows each of the batch only so many keys, and puts its last query at the last of them. It follows the masks.
    fn limit_to(&mut self, lengths: Tensor) {
        self.op.has_lengths = true;
        self.op.first_position = None;
        self.inputs.push(lengths);
    }

    /// Gives the result with its heads side by side, and then the keys and the values.
    fn give(self, l: &mut Lowering) -> Result<()> {
        let y = l.graph.apply(self.op, &self.inputs)?;
        l.outputs = vec![merge_heads(l.graph, y)?, self.inputs[1], self.inputs[2]];
        Ok(())
    }

    /// Puts the keys and the values of the past before the new ones, and the first query after them.
    fn continue_from(&mut self, graph: &mut Graph, past: [Option<Tensor>; 2]) -> Result<()> {
        let new = self.keys();
        for (own, past) in self.inputs[1..].iter_mut().zip(past) {
            if let Some(past) = past.filter(|past| past.ty.count() > 0 || own.ty.shape[0] == 0) {
                *own = graph.concat(2, &[past, *own])?;
            }
        }
        self.op.first_position = Some(self.keys() - new);
        Ok(())
    }

    /// Takes ONNX Runtime's bias, and its mask: the length of each of the batch, or where each ends and then where each
    /// starts, or a flag for each key, or one for each score.
    fn restrict_by(&mut self, l: &mut Lowering, [mask, bias]: [usize; 2]) -> Result<()> {
        if l.options.flag("unidirectional") && self.inputs[0].ty.shape[2] > 1 {
            self.op.reach = [None, Some(0)];
        }
        if let Some(mask) = l.optional(mask)? {
            let (batch, graph) = (self.inputs[0].ty.shape[0], &mut *l.graph);
            let columns = graph.positions(self.keys(), 3, 4)?;
            let room = match *mask.ty.shape {
                [len] if len == batch => graph.sub(along(mask, 0, 4)?, columns)?,
                [len] if len == 2 * batch => {
                    let bounds = graph.split(along(mask, 0, 4)?, 0, &[batch; 2])?;
                    let (ahead, behind) = (graph.sub(bounds[0], columns)?, graph.sub(columns, bounds[1])?);
                    graph.with_integer(Add, behind, 1).and_then(|behind| graph.binary(Minimum, ahead, behind))?
                }
                [batch, columns] => mask.reshape(&[batch, 1, 1, columns])?,
                [batch, rows, columns] => mask.reshape(&[batch, 1, rows, columns])?,
                _ => bail!(Unsupported, "the mask cannot be {}", mask.ty),
            };
            let (is_allowed, zero) = (graph.with_integer(Greater, room, 0)?, graph.scalar(0.0, DType::F32)?);
            self.mask(Mask::Add, graph.mask(is_allowed, zero, l.options.float("mask_filter_value", -10_000.0))?);
        }
        if let Some(bias) = l.optional(bias)? {
            self.mask(Mask::Add, bias);
        }
        Ok(())
    }
}

/// An input as `[batch, heads, length, size]`. One of rank 3 has as many heads as the attribute says.
fn with_heads(l: &mut Lowering, x: Tensor, heads: &str) -> Result<Tensor> {
    if x.ty.shape.len() == 4 { Ok(x) } else { split_heads(l.graph, x, l.options.count(heads)?) }
}

/// The attribute of that name, unless it is negative.
fn window(l: &Lowering, name: &str) -> Option<usize> {
    usize::try_from(l.options.int(name, -1).min(MAX_ELEMENTS as i64)).ok()
}

pub fn standard(l: &mut Lowering) -> Result<()> {
    let mut operands = [l.stored(0)?, l.stored(1)?, l.stored(2)?];
    let is_merged = operands[0].ty.shape.len() == 3;
    for (operand, heads) in operands.iter_mut().zip(["q_num_heads", "kv_num_heads", "kv_num_heads"]) {
        *operand = with_heads(l, *operand, heads)?;
    }
    let mut call = Call::new(l, operands);
    let after = if l.options.flag("is_causal") { Some(0) } else { window(l, "right_window_size") };
    call.op.reach = [window(l, "left_window_size"), after];
    call.op.undefined = Undefined::ZeroIfMasked;
    let (mask, past, lengths) = (l.optional(3)?, [l.optional(4)?, l.optional(5)?], l.optional(6)?);
    let wants_scores = l.wants(3);
    let graph = &mut *l.graph;
    call.continue_from(graph, past)?;
    if let Some(mask) = mask {
        let is_flags = mask.ty.dtype == DType::Bool;
        let fill = graph.scalar(if is_flags { 0.0 } else { f32::NEG_INFINITY }, mask.ty.dtype)?;
        let shortfall = call.keys().saturating_sub(mask.ty.shape.channels());
        let mask = graph.pad_axis(mask, mask.ty.shape.axis(-1)?, [0, shortfall as i64], Some(fill))?;
        if is_flags {
            call.mask(Mask::Fill { when: false, fill: f32::NEG_INFINITY }, mask);
        } else {
            call.mask(Mask::Add, graph.cast(mask, DType::F32)?);
        }
    }
    if let Some(lengths) = lengths {
        call.limit_to(graph.cast(lengths, DType::I32)?);
    }
    let (y, scores) = if wants_scores {
        let (y, stages) = graph.attention_in_parts(&call.op, &call.inputs)?;
        (y, stages.get(size(l.options.int("qk_matmul_output_mode", 0))?).copied())
    } else {
        (graph.apply(call.op, &call.inputs)?, None)
    };
    l.outputs = vec![if is_merged { merge_heads(graph, y)? } else { y }, call.inputs[1], call.inputs[2]];
    l.outputs.extend(scores);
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
    let mut call = Call::new(l, operands);
    let mut past = [None; 2];
    if let Some(both) = l.optional(4)? {
        for (index, own) in past.iter_mut().enumerate() {
            *own = Some(l.graph.slice(both, 0, index, 1)?.reshape(&both.ty.shape[1..])?);
        }
    }
    call.continue_from(l.graph, past)?;
    call.restrict_by(l, [3, 5])?;
    call.give(l)?;
    let present = l.outputs.split_off(1);
    if l.wants(1) { l.graph.stack(0, &present).and_then(|both| l.give(both)) } else { Ok(()) }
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
    let mut call = Call::new(l, operands);
    let past = [l.optional(6)?, l.optional(7)?];
    call.continue_from(l.graph, past)?;
    call.restrict_by(l, [4, 5])?;
    call.give(l)
}

/// The queries, the keys and the values of GroupQueryAttention, each `[batch, length, heads, size]`.
fn grouped_operands(l: &mut Lowering) -> Result<[Tensor; 3]> {
    let [heads, groups] = [l.options.count("num_heads")?, l.options.count("kv_num_heads")?];
    if l.has(1) {
        return Ok([
            name_heads(l.stored(0)?, heads)?,
            name_heads(l.stored(1)?, groups)?,
            name_heads(l.stored(2)?, groups)?,
        ]);
    }
    let all = name_heads(l.stored(0)?, heads.saturating_add(groups.saturating_mul(2)))?;
    let parts = l.graph.split(all, 2, &[heads, groups, groups])?;
    Ok([parts[0], parts[1], parts[2]])
}

/// Causal, over a cache in which each of the batch has its own length.
pub fn grouped_query(l: &mut Lowering) -> Result<()> {
    ensure!(!l.has(11) && l.options.int("smooth_softmax", -1) != 1, Unsupported, "its softmax cannot have a sink");
    ensure!(window(l, "local_window_size") != Some(0), InvalidInput, "local_window_size cannot be 0");
    let mut operands = grouped_operands(l)?;
    let ([new, keys, values], total) = (operands.map(|own| own.ty.shape[1]), size(l.int(6)?)?);
    // A layer that shares another's cache adds nothing to it.
    let is_shared = keys == 0 && new > 0;
    let fits = keys == values && (keys == new || is_shared);
    ensure!(fits, InvalidInput, "{new} queries cannot have {keys} new keys and {values} new values");
    // A first prompt may be padded, and starts at 0 all the same.
    let lasts = if total == new { l.graph.integers(&[new as i64 - 1], DType::I32)? } else { l.stored(5)? };
    let lasts = along(lasts, 0, 2)?;
    let to_first = 1 - new as i64;
    if l.options.flag("do_rotary") {
        let (positions, shift) = match l.optional(9)? {
            // A first prompt counts on from the first of them.
            Some(given) if total == new => (along(l.graph.slice(flat(given)?, 0, 0, 1)?, 0, 2)?, Some(0)),
            Some(given) => (given, None),
            None => (lasts, Some(to_first)),
        };
        let op = Rotary { layout: Layout::LengthFirst, interleaved: l.options.flag("rotary_interleaved"), shift };
        for operand in &mut operands[..if is_shared { 1 } else { 2 }] {
            *operand = rotate(l, op, *operand, [7, 8], Some(positions))?;
        }
    }
    for operand in &mut operands {
        *operand = l.graph.swap_axes(*operand, 1, 2)?;
    }
    let mut call = Call::new(l, operands);
    let past = [l.optional(3)?, l.optional(4)?].map(|past| past.filter(|past| past.ty.count() > 0));
    let held = past[0].map_or(Ok(0), |past| past.ty.shape.fixed::<4>("the past").map(|dims| dims[2]))?;
    let is_known = l.scope.can_wait() || l.graph.is_constant(&lasts);
    let ends = if is_known { l.read(&lasts, |elements, at| elements.integer(at))? } else { Vec::new() };
    if let Some(bad) = ends
        .iter()
        .find(|&&last| !(0..=held.min(total.saturating_sub(new)) as i64).contains(&last.saturating_add(to_first)))
    {
        bail!(InvalidInput, "{new} tokens cannot end at {bad}, with a past of {held} and a total of {total}");
    }
    ensure!(!is_shared || total <= held, InvalidInput, "a past of {held} cannot hold a total of {total}");
    let is_appended = is_known && total == held + keys && ends.iter().all(|&last| last + 1 == total as i64);
    if is_appended {
        call.continue_from(l.graph, past)?;
    } else {
        let first = l.graph.with_integer(Add, lasts, 1 - keys as i64)?;
        for (operand, past) in call.inputs[1..].iter_mut().zip(past) {
            *operand = write_cache(l.graph, past, *operand, first, total)?;
        }
    }
    call.op.first_position = None;
    call.op.reach = [window(l, "local_window_size").map(|window| window - 1), Some(0)];
    if let Some(bias) = l.optional(10)? {
        let spare = call.keys() as i64 - bias.ty.shape.channels() as i64;
        call.mask(Mask::Add, l.graph.pad_axis(bias, bias.ty.shape.axis(-1)?, [0, spare], None)?);
    }
    if !is_appended {
        let lengths = l.graph.with_integer(Add, flat(lasts)?, 1)?;
        call.limit_to(l.graph.broadcast(lengths, &operands[0].ty.shape[..1])?);
    }
    call.give(l)
}

/// The past up to `first`, then what is new, and then zeros, to the length of the past or to `total`.
fn write_cache(graph: &mut Graph, past: Option<Tensor>, new: Tensor, first: Tensor, total: usize) -> Result<Tensor> {
    let zeros = graph.filled(0.0, DType::F32, &with_dim(&new.ty.shape, 2, 1))?;
    let all = graph.concat(2, &past.into_iter().chain([new, zeros]).collect::<Vec<_>>())?;
    let last = all.ty.shape[2] - 1;
    let held = last - new.ty.shape[2];
    let (positions, first) = (graph.iota(total.max(held), 1)?, graph.broadcast(first, &[new.ty.shape[0], 1])?);
    let in_new = graph.sub(positions, first).and_then(|offsets| graph.with_integer(Add, offsets, held as i64))?;
    let (is_past, later) = (graph.binary(Less, positions, first)?, graph.with_integer(Minimum, in_new, last as i64)?);
    let picks = graph.select(is_past, positions, later)?;
    graph.apply(Gather { axis: 2, batch_dims: 1 }, &[all, picks])
}

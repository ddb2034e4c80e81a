//! The fused operators of transformers as plain ones: for the GPU, and for a model that wants attention's scores.

use super::builder::{along, unsqueeze};
use super::{Graph, Node, Tensor, types};
use crate::error::Result;
use crate::ops::Op;
use crate::ops::attention::{Attention, Layout, Mask, Undefined};
use crate::ops::binary::Function::{Add, And, Div, GreaterEqual, Less, LessEqual, NotEqual, Sub};
use crate::ops::blocks::{BlockGather, Blocks};
use crate::ops::epilogue::{Epilogue, Hybrid};
use crate::ops::matmul::MatMul;
use crate::ops::reduce::Reduction;
use crate::ops::rotary::Rotary;
use crate::ops::softmax::Softmax;
use crate::ops::unary::Function::{IsNan, Neg, Tanh};
use crate::tensor::DType;

impl Graph {
    /// Replaces each node that has a form in plain operators.
    pub fn take_apart(&mut self) -> Result<()> {
        let mut ids: Vec<usize> = (0..self.values.len()).collect();
        for mut node in std::mem::take(&mut self.nodes) {
            node.inputs.iter_mut().for_each(|input| input.id = ids[input.id]);
            self.origin = node.origin;
            match self.parts(&node)? {
                Some(y) => ids[node.outputs[0].id] = y.id,
                None => self.nodes.push(node),
            }
        }
        self.outputs.iter_mut().for_each(|output| output.id = ids[output.id]);
        Ok(())
    }

    fn parts(&mut self, node: &Node) -> Result<Option<Tensor>> {
        let inputs = &node.inputs[..];
        Ok(Some(match &node.op {
            Op::Attention(op) => self.attention_in_parts(op, inputs)?.0,
            Op::Rotary(op) => self.rotary_in_parts(op, inputs)?,
            Op::BlockGather(op) => {
                let table = self.widened(op.blocks, inputs)?;
                self.gather(table, 0, inputs[0])?
            }
            Op::BlockMatMul(op) => {
                let factors = [unsqueeze(inputs[0], 0)?, self.widened(op.blocks, inputs)?];
                let product = MatMul { transposed: true, hybrid: Hybrid::Widen, epilogue: op.epilogue.clone() };
                self.apply(product, &[&factors, &inputs[op.blocks.values() + 1..]].concat())?
            }
            _ => return Ok(None),
        }))
    }

    fn widened(&mut self, blocks: Blocks, inputs: &[Tensor]) -> Result<Tensor> {
        let rows = self.iota(inputs[1].ty.shape[0], 1)?;
        self.apply(BlockGather { blocks }, &[&[rows], &inputs[1..=blocks.values()]].concat())
    }

    fn heads_first(&mut self, x: Tensor, layout: Layout) -> Result<Tensor> {
        self.transpose(x, &layout.order([0, 1, 2, 3]))
    }

    /// Gives the result, and the scores as they are after the product, the cap, the masks and the softmax.
    pub fn attention_in_parts(&mut self, op: &Attention, inputs: &[Tensor]) -> Result<(Tensor, [Tensor; 4])> {
        let extents = op.extents(&types(inputs))?;
        let product = |graph: &mut Graph, left: Tensor, input: usize| {
            let rows = extents.heads / extents.groups * extents.queries;
            let left = left.reshape(&[extents.batch, extents.groups, rows, left.ty.shape.channels()])?;
            let right = graph.heads_first(inputs[input], op.layouts[input])?;
            let op = MatMul { transposed: input == 1, hybrid: Hybrid::Widen, epilogue: Epilogue::default() };
            let y = graph.apply(op, &[left, right])?;
            y.reshape(&[extents.batch, extents.heads, extents.queries, y.ty.shape.channels()])
        };
        let queries = self.heads_first(inputs[0], op.layouts[0])?;
        let scores = product(self, queries, 1).and_then(|products| self.scale(products, op.scale))?;
        let mut capped = scores;
        if op.softcap > 0.0 {
            let squeezed = self.with_number(Div, scores, op.softcap).and_then(|ratios| self.unary(Tanh, ratios))?;
            capped = self.scale(squeezed, op.softcap)?;
        }
        let mut masked = capped;
        for (mask, &operand) in op.masks.iter().zip(&inputs[3..]) {
            masked = match *mask {
                Mask::Add => self.add(masked, operand),
                Mask::Fill { when: false, fill } => self.mask(operand, masked, fill),
                Mask::Fill { fill, .. } => {
                    self.scalar(fill, DType::F32).and_then(|fill| self.select(operand, fill, masked))
                }
            }?;
        }
        let is_seen = self.band(op, inputs, [extents.queries, extents.keys])?;
        if let Some(is_seen) = is_seen {
            masked = self.mask(is_seen, masked, f32::NEG_INFINITY)?;
        }
        let mut weights = self.apply(Softmax { beta: 1.0, log: false }, &[masked])?;
        if op.undefined == Undefined::ZeroIfMasked {
            let best = self.reduce_axes(Reduction::Max, masked, &[3])?;
            weights =
                self.with_number(NotEqual, best, f32::NEG_INFINITY).and_then(|sees| self.mask(sees, weights, 0.0))?;
        } else if op.undefined == Undefined::Zero {
            let (is_nan, zero) = (self.unary(IsNan, weights)?, self.scalar(0.0, DType::F32)?);
            weights = self.select(is_nan, zero, weights)?;
        } else if let Some(is_seen) = is_seen {
            weights = self.mask(is_seen, weights, 0.0)?;
        }
        let y = product(self, weights, 2)?;
        Ok((self.heads_first(y, op.layouts[3])?, [scores, capped, masked, weights]))
    }

    /// Whether each key is valid and within the reach of each query, unless all are.
    fn band(&mut self, op: &Attention, inputs: &[Tensor], [queries, keys]: [usize; 2]) -> Result<Option<Tensor>> {
        if !op.has_lengths && op.reach == [None; 2] {
            return Ok(None);
        }
        let lengths =
            if op.has_lengths { inputs[inputs.len() - 1] } else { self.integers(&[keys as i64], DType::I32)? };
        let lengths = along(lengths, 0, 4)?;
        let first = match op.first_position {
            Some(first) => self.integers(&[first as i64], DType::I32)?,
            None => self.with_integer(Sub, lengths, queries as i64)?,
        };
        let (rows, columns) = (self.positions(queries, 2, 4)?, self.positions(keys, 3, 4)?);
        let ahead = self.add(rows, first).and_then(|own| self.sub(columns, own))?;
        let mut is_seen = self.binary(Less, columns, lengths)?;
        for (reach, (function, sign)) in op.reach.into_iter().zip([(GreaterEqual, -1), (LessEqual, 1)]) {
            if let Some(reach) = reach {
                let is_near = self.with_integer(function, ahead, sign * reach as i64)?;
                is_seen = self.binary(And, is_seen, is_near)?;
            }
        }
        Ok(Some(is_seen))
    }

    fn rotary_in_parts(&mut self, op: &Rotary, inputs: &[Tensor]) -> Result<Tensor> {
        let (x, pairs) = (inputs[0], inputs[1].ty.shape.channels());
        let [_, heads_axis, length_axis, _] = op.layout.order([0, 1, 2, 3]);
        let mut positions = self.cast(inputs[3], DType::I32)?;
        if let Some(shift) = op.shift {
            let rows =
                self.positions(x.ty.shape[length_axis], 1, 2).and_then(|rows| self.with_integer(Add, rows, shift))?;
            positions = self.add(positions, rows)?;
        }
        let positions = unsqueeze(positions, heads_axis as i64)?;
        let (cosines, sines) = (self.gather(inputs[1], 0, positions)?, self.gather(inputs[2], 0, positions)?);
        let turned = self.slice(x, 3, 0, 2 * pairs)?;
        let (pair_axis, inner) = if op.interleaved { (4, [pairs, 2]) } else { (3, [2, pairs]) };
        let paired = turned.reshape(&[&x.ty.shape[..3], &inner].concat())?;
        let (a, b) = (self.slice(paired, pair_axis, 0, 1)?, self.slice(paired, pair_axis, 1, 1)?);
        let (cosines, sines) = (unsqueeze(cosines, pair_axis as i64)?, unsqueeze(sines, pair_axis as i64)?);
        let mut halves = Vec::new();
        for (own, other) in [(a, self.unary(Neg, b)?), (b, a)] {
            let (kept, added) = (self.mul(own, cosines)?, self.mul(other, sines)?);
            halves.push(self.add(kept, added)?);
        }
        let turned = self.concat(pair_axis, &halves)?.reshape(&turned.ty.shape)?;
        if turned.ty == x.ty {
            return Ok(turned);
        }
        let rest = self.slice(x, 3, 2 * pairs, x.ty.shape[3] - 2 * pairs)?;
        self.concat(3, &[turned, rest])
    }
}

//! Follows the input of a softmax back to a product, through masks, factors and a cap.

use super::super::algebra::{Affine, binary, is_moderate, unary};
use super::super::rewriter::Rewriter;
use super::product::Product;
use crate::graph::{Node, Tensor};
use crate::ops::Op;
use crate::ops::attention::{MAX_MASKS, Mask};
use crate::ops::binary::Function::Add;
use crate::ops::unary::Function::Tanh;
use crate::tensor::Shape;

/// Enough for every mask, a cap and a few factors.
const MAX_STEPS: usize = MAX_MASKS + 5;

pub struct Scores {
    pub product: Product,
    /// Of the product.
    shape: Shape,
    pub scale: f32,
    /// It is 0 if there is no cap.
    pub softcap: f32,
    pub masks: Vec<FoundMask>,
}

pub struct FoundMask {
    pub kind: Mask,
    operand: Tensor,
    /// That of the scores when they met it.
    shape: Shape,
}

impl Scores {
    /// `steps` have been taken so far.
    pub fn find(rewriter: &Rewriter, tensor: &Tensor, steps: usize) -> Option<Scores> {
        let node = rewriter.sole_producer(tensor).filter(|_| steps < MAX_STEPS)?;
        let shape = node.outputs[0].ty.shape;
        if let Some(product) = Product::of(rewriter, node) {
            return Some(Scores { product, shape, scale: 1.0, softcap: 0.0, masks: Vec::new() });
        }
        let earlier = |x: Tensor| Scores::find(rewriter, &x, steps + 1).filter(|_| x.ty.count() == shape.count());
        if let Some(Affine { x, slope, offset: 0.0 }) = rewriter.affine(node) {
            return earlier(x)?.scaled(slope);
        }
        if let Some((_, x)) = unary(node).filter(|(unary, _)| unary.function == Tanh) {
            let uncapped = earlier(x).filter(|scores| scores.softcap == 0.0 && scores.masks.is_empty())?;
            return Some(Scores { softcap: 1.0, ..uncapped });
        }
        [0, 1].into_iter().find_map(|side| {
            let (kind, x, operand) = as_mask(rewriter, node, side)?;
            let mut scores = earlier(x).filter(|scores| scores.masks.len() < MAX_MASKS)?;
            scores.masks.push(FoundMask { kind, operand, shape });
            Some(scores)
        })
    }

    pub fn scaled(self, factor: f32) -> Option<Scores> {
        let can_join = self.masks.is_empty() && factor > 0.0 && is_moderate(factor);
        can_join.then_some(Scores { scale: self.scale * factor, softcap: self.softcap * factor, ..self })
    }

    /// The batch, the heads and the queries. A product may have the first two as one axis, while a mask or the view
    /// that made the queries has them apart.
    pub fn dims(&self, rewriter: &Rewriter) -> [usize; 3] {
        let rows = self.shape.count() / self.shape.channels();
        let of_queries = rewriter.producer(&self.product.left).map(|node| &node.outputs[0].ty.shape);
        let of_queries = of_queries.filter(|shape| shape.ends_with(&self.product.left.ty.shape[1..]));
        let of_masks =
            self.masks.iter().map(|mask| &mask.shape).filter(|shape| shape.channels() == self.shape.channels());
        match of_masks.chain([&self.shape]).chain(of_queries).find(|shape| shape.len() > 3) {
            Some(shape) => [shape[0], rows / shape[0] / shape[shape.len() - 2], shape[shape.len() - 2]],
            None => [1, self.shape[0], self.shape[1]],
        }
    }
}

/// The kind, the scores and the operand, if the node masks scores that are on that side.
fn as_mask(rewriter: &Rewriter, node: &Node, side: usize) -> Option<(Mask, Tensor, Tensor)> {
    if let Some((Add, operands)) = binary(node) {
        return Some((Mask::Add, operands[side], operands[1 - side]));
    }
    let Op::Select(_) = node.op else { return None };
    let fill = rewriter.scalar(&node.inputs[2 - side])?;
    Some((Mask::Fill { when: side == 1, fill }, node.inputs[1 + side], node.inputs[0]))
}

impl FoundMask {
    /// The operand as one that broadcasts to scores of those dimensions.
    pub fn operand(&self, [batch, heads, queries, keys]: [usize; 4]) -> Option<Tensor> {
        let own = [&vec![1; self.shape.len() - self.operand.ty.shape.len()], &self.operand.ty.shape[..]].concat();
        let ((whole, matrix), (leading, &[rows, columns])) = (self.shape.split_last_chunk()?, own.split_last_chunk()?);
        let count: usize = leading.iter().product();
        let [sequences, own_heads] = match count {
            1 => [1, 1],
            _ if leading == whole => [batch, heads],
            _ if whole[0] == batch && count == leading[0] => [batch, 1],
            _ if whole[0] == batch && leading[1..] == whole[1..] => [1, heads],
            _ => return None,
        };
        self.operand.reshape(&[sequences, own_heads, rows, columns]).ok().filter(|_| *matrix == [queries, keys])
    }
}

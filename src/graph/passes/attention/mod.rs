//! Attention that is spelled out, and the transposes round any attention.

mod heads;
pub mod postponed;
mod product;
mod scores;

use super::rewriter::Rewriter;
use crate::error::Result;
use crate::graph::{Node, Source, Tensor};
use crate::ops::Op;
use crate::ops::attention::{Attention, Layout, Undefined};
use crate::ops::row_product::RowProduct;
use crate::ops::softmax::Softmax;
use crate::ops::unary::Function::IsNan;
use crate::ops::view::View;
use heads::Heads;
use product::Product;
use scores::Scores;

pub fn fuse(rewriter: &mut Rewriter, node: &Node) -> Result<Option<Tensor>> {
    match &node.op {
        Op::MatMul(_) => spelled_out(rewriter, node).map(|found| found.add(rewriter)).transpose(),
        Op::Attention(op) => {
            without_transposes(rewriter, op, &node.inputs).map(|found| found.add(rewriter)).transpose()
        }
        Op::View(view) => into_output(rewriter, view, &node.inputs[0]),
        _ => Ok(None),
    }
}

/// With more rows for each matrix, packing it for the GEMM tiles is quicker.
const MAX_UNPACKED_ROWS: usize = 2;
/// A smaller matrix is soon packed, and its product may then take an epilogue.
const MIN_UNPACKED_ELEMENTS: usize = 256;

/// Has the products that `fuse` has left read their right sides in place, if they have few rows.
pub fn spare_packs(rewriter: &mut Rewriter, node: &Node) -> Result<Option<Tensor>> {
    let Some(Product { left, right, transposed }) = Product::of(rewriter, node) else { return Ok(None) };
    let &[count, size] = right.ty.shape.last_chunk().expect("it is a matrix");
    let (matrices, depth) = (right.ty.count() / (count * size), left.ty.shape.channels());
    let rows = left.ty.count() / depth / matrices;
    let keeps_pack = matches!(rewriter.graph.values[right.id], Source::Input { lasting: true, .. });
    if keeps_pack || rows > MAX_UNPACKED_ROWS || count * size < MIN_UNPACKED_ELEMENTS || !size.is_multiple_of(4) {
        return Ok(None);
    }
    let factors = [left.reshape(&[matrices, rows, depth])?, right.reshape(&[matrices, count, size])?];
    rewriter.apply(RowProduct { transposed }, &factors).map(Some)
}

struct Found {
    op: Attention,
    heads: [Heads; 3],
    /// The inputs after the values.
    rest: Vec<Tensor>,
}

impl Found {
    fn add(mut self, rewriter: &mut Rewriter) -> Result<Tensor> {
        for (index, heads) in self.heads.iter().enumerate() {
            let (tensor, layout) = heads.lay_out(rewriter)?;
            self.op.layouts[index] = layout;
            self.rest.insert(index, tensor);
        }
        rewriter.apply(self.op, &self.rest)
    }
}

fn spelled_out(rewriter: &Rewriter, node: &Node) -> Option<Found> {
    let weighing = Product::of(rewriter, node)?;
    let mut op = Attention::new(1.0);
    let mut softmax = rewriter.sole_producer(&weighing.left)?;
    // PyTorch replaces the NaN of a row that is wholly masked.
    if let (Op::Select(_), [is_nan, zero, weights]) = (&softmax.op, &softmax.inputs[..]) {
        let test = rewriter.producer(is_nan)?;
        let is_test = matches!(test.op, Op::Unary(unary) if unary.function == IsNan) && test.inputs[0] == *weights;
        (is_test && is_nan.ty.shape == weights.ty.shape && rewriter.scalar(zero) == Some(0.0)).then_some(())?;
        op.undefined = Undefined::Zero;
        softmax = rewriter.producer(weights)?;
    }
    let (Op::Softmax(Softmax { beta, log: false }), logits) = (&softmax.op, softmax.inputs.first()?) else {
        return None;
    };
    let mut scores = Scores::find(rewriter, logits, 0)?;
    let keys = logits.ty.shape.channels();
    if *beta != 1.0 {
        scores = scores.scaled(*beta)?;
    }
    let [batch, heads, queries] = scores.dims(rewriter);
    let Product { left, transposed, .. } = scores.product;
    let size = left.ty.shape.channels();
    let (queries, query_scale) =
        Heads::new(left, [batch, heads, queries, size], [0, 1, 2, 3]).traced(rewriter, true, false);
    let pair = [
        scores.product.right_heads(transposed, [batch, heads])?,
        weighing.right_heads(!weighing.transposed, [batch, heads])?,
    ];
    let ([key_heads, values], key_scale) = traced_pair(rewriter, pair, true);
    let fits = pair[0].dims[..3] == pair[1].dims[..3] && pair[0].dims[2] == keys;
    let rest =
        scores.masks.iter().map(|mask| mask.operand([batch, heads, queries.dims[2], keys])).collect::<Option<_>>()?;
    op.masks = scores.masks.iter().map(|mask| mask.kind).collect();
    op.scale = scores.scale * query_scale * key_scale;
    op.softcap = scores.softcap;
    (fits && op.scale.is_normal()).then_some(Found { op, heads: [queries, key_heads, values], rest })
}

/// Keys and values before their heads were repeated, if both were repeated alike, and the keys' factor.
fn traced_pair(rewriter: &Rewriter, [keys, values]: [Heads; 2], takes_scale: bool) -> ([Heads; 2], f32) {
    let trace = |takes_repeats| {
        let (keys, scale) = keys.traced(rewriter, takes_scale, takes_repeats);
        ([keys, values.traced(rewriter, false, takes_repeats).0], scale)
    };
    Some(trace(true)).filter(|([keys, values], _)| keys.dims[1] == values.dims[1]).unwrap_or_else(|| trace(false))
}

fn without_transposes(rewriter: &Rewriter, op: &Attention, inputs: &[Tensor]) -> Option<Found> {
    let own = |index: usize| {
        let dims = inputs[index].ty.shape.first_chunk().filter(|_| inputs[index].ty.count() > 0)?;
        Some(Heads::new(inputs[index], *dims, op.layouts[index].order([0, 1, 2, 3])))
    };
    let ([keys, values], _) = traced_pair(rewriter, [own(1)?, own(2)?], false);
    let heads = [own(0)?.traced(rewriter, false, false).0, keys, values];
    let gains = heads.iter().zip(inputs).any(|(heads, input)| heads.source.id != input.id);
    gains.then(|| Found { op: op.clone(), heads, rest: inputs[3..].to_vec() })
}

/// Has attention write its output in the layout that `view` makes of it.
fn into_output(rewriter: &mut Rewriter, view: &View, x: &Tensor) -> Result<Option<Tensor>> {
    let Some(Node { op: Op::Attention(op), inputs, outputs, origin }) = rewriter.sole_producer(x) else {
        return Ok(None);
    };
    let swap = View::transpose(&outputs[0].ty.shape, &[0, 2, 1, 3])?;
    if op.layouts[3] != Layout::HeadsFirst || (view.offset, &view.axes) != (0, &swap.axes) {
        return Ok(None);
    }
    let (mut op, inputs) = (op.clone(), inputs.clone());
    op.layouts[3] = Layout::LengthFirst;
    rewriter.graph.origin = *origin;
    rewriter.apply(op, &inputs).map(Some)
}

//! Moves each transpose past the operators that work in any layout, until it meets another.
//!
//! A model from PyTorch transposes to NHWC before each convolution and back after it. Once the transpose back has sunk to
//! the next convolution, the two cancel.

use super::rewriter::Rewriter;
use crate::error::Result;
use crate::graph::{Node, Tensor};
use crate::kernels::copy::MAX_AXES;
use crate::ops::Op;
use crate::ops::concat::Concat;
use crate::ops::gather::Gather;
use crate::ops::matmul::MatMul;
use crate::ops::pad::Pad;
use crate::ops::reduce::Reduce;
use crate::ops::view::{Axis, Span, View};
use crate::tensor::Shape;

pub fn sink(rewriter: &mut Rewriter, node: &Node) -> Result<Option<Tensor>> {
    // How many inputs, from the first, have the layout. The others are tables and values to pad with.
    let laid_out = match &node.op {
        Op::View(view) if outermost_first(view, &node.inputs[0]).is_none() => return past_slice(rewriter, view, node),
        // Merged with any other view, a transpose could sink no further.
        Op::View(_)
            if viewed(rewriter, &node.inputs[0]).is_none_or(|(view, x)| outermost_first(view, &x).is_none()) =>
        {
            return Ok(None);
        }
        Op::View(_) => return merge(rewriter, node),
        Op::Gather(Gather { batch_dims: 0, .. }) if node.inputs[1].ty.shape.len() == 1 => 1,
        Op::MatMul(product) => return into_product(rewriter, product, &node.inputs),
        Op::Binary(_) | Op::Concat(_) | Op::Prelu(_) | Op::Select(_) => node.inputs.len(),
        Op::Cast(_)
        | Op::Dequantize(_)
        | Op::Lookup(_)
        | Op::Pad(_)
        | Op::Quantize(_)
        | Op::Reduce(_)
        | Op::Unary(_) => 1,
        _ => return Ok(None),
    };
    let output = node.outputs[0].ty;
    let broadcasts = laid_out > 1 && !matches!(node.op, Op::Concat(_));
    let is_whole = |input: &&Tensor| !broadcasts || input.ty.shape == output.shape;
    let order = node.inputs[..laid_out].iter().filter(is_whole).find_map(|input| source_order(rewriter, input));
    let Some(order) = order else { return Ok(None) };

    let mut transposed = Vec::new();
    for input in &node.inputs[..laid_out] {
        let input = input.reshape(&[&vec![1; order.len() - input.ty.shape.len()], &input.ty.shape[..]].concat())?;
        let (view, x) = compose(rewriter, View::transpose(&input.ty.shape, &order)?, input);
        // Transposing an eighth of the output costs little beside the transpose that may then cancel.
        let is_small = 8 * input.ty.count() as u64 <= output.count() as u64;
        if !(view.is_reshape(x.ty.count()) || is_small || rewriter.graph.storage(&x).is_some()) {
            return Ok(None);
        }
        transposed.push((view, x));
    }
    let mut inputs = node.inputs.clone();
    for (input, (view, x)) in inputs.iter_mut().zip(transposed) {
        *input = rewriter.apply(view, &[x])?;
    }
    let back = inverse(&order);
    let op: Op = match &node.op {
        Op::Concat(concat) => Concat { axis: back[concat.axis] }.into(),
        Op::Gather(gather) => Gather { axis: back[gather.axis], ..*gather }.into(),
        Op::Pad(pad) => Pad { edges: order.iter().map(|&axis| pad.edges[axis]).collect(), ..*pad }.into(),
        Op::Reduce(reduce) => {
            Reduce { axes: reduce.axes.iter().map(|&axis| back[axis]).collect(), keep_dims: true, ..*reduce }.into()
        }
        op => op.clone(),
    };
    let result = rewriter.apply(op, &inputs)?;
    rewriter.apply(View::transpose(&result.ty.shape, &back)?, &[result]).map(Some)
}

/// Makes one view of a transpose and the view before it.
pub fn merge(rewriter: &mut Rewriter, node: &Node) -> Result<Option<Tensor>> {
    let Op::View(view) = &node.op else { return Ok(None) };
    let (view, x) = compose(rewriter, view.clone(), node.inputs[0]);
    (x.id != node.inputs[0].id).then(|| rewriter.apply(view, &[x])).transpose()
}

/// Slices what was transposed, and transposes the slice, as where a detector splits its channels.
fn past_slice(rewriter: &mut Rewriter, view: &View, node: &Node) -> Result<Option<Tensor>> {
    let x = node.inputs[0];
    let (Some(order), Some(spans)) = (source_order(rewriter, &x), spans(view, &x.ty.shape)) else { return Ok(None) };
    let (undo, source) = compose(rewriter, View::transpose(&x.ty.shape, &order)?, x);
    let source = rewriter.apply(undo, &[source])?;
    let spans: Vec<Span> = order.iter().map(|&axis| spans[axis]).collect();
    let part = rewriter.apply(View::slice(&source.ty.shape, &spans)?, &[source])?;
    rewriter.apply(View::transpose(&part.ty.shape, &inverse(&order))?, &[part]).map(Some)
}

/// Those of a view that is a slice of a tensor of that shape.
fn spans(view: &View, from: &Shape) -> Option<Vec<Span>> {
    let groups = split(&view.axes, &view.shape).filter(|groups| groups.len() == from.len())?;
    let span = |((group, &dim), stride): ((&Vec<Axis>, &usize), usize)| {
        let Axis { len, stride: own } = group.first().copied().unwrap_or(Axis { len: 1, stride: 0 });
        Span { start: view.offset / stride % dim, step: own / stride as isize, len }
    };
    let spans: Vec<Span> = groups.iter().zip(from.iter()).zip(from.strides()).map(span).collect();
    (View::slice(from, &spans).ok()? == *view).then_some(spans)
}

fn inverse(order: &[usize]) -> Vec<usize> {
    (0..order.len()).filter_map(|axis| order.iter().position(|&own| own == axis)).collect()
}

fn into_product(rewriter: &mut Rewriter, product: &MatMul, inputs: &[Tensor]) -> Result<Option<Tensor>> {
    let b = inputs[1];
    let rank = b.ty.shape.len();
    let swapped: Vec<usize> = (0..rank - 2).chain([rank - 1, rank - 2]).collect();
    if source_order(rewriter, &b).as_ref() != Some(&swapped) {
        return Ok(None);
    }
    let (view, source) = compose(rewriter, View::transpose(&b.ty.shape, &swapped)?, b);
    let mut inputs = inputs.to_vec();
    inputs[1] = rewriter.apply(view, &[source])?;
    rewriter.apply(MatMul { transposed: !product.transposed, ..product.clone() }, &inputs).map(Some)
}

/// The view that wrote the tensor, and its input under the tensor's quantization.
fn viewed<'a>(rewriter: &'a Rewriter, tensor: &Tensor) -> Option<(&'a View, Tensor)> {
    let Node { op: Op::View(view), inputs, .. } = rewriter.producer(tensor)? else { return None };
    Some((view, Tensor { id: inputs[0].id, ty: inputs[0].ty.with_quant(tensor.ty.quant) }))
}

/// If the tensor is a transpose, the order of its axes that undoes it. Axes of length 1 stay in place.
fn source_order(rewriter: &Rewriter, tensor: &Tensor) -> Option<Vec<usize>> {
    let (view, source) = viewed(rewriter, tensor)?;
    let shape = &tensor.ty.shape;
    outermost_first(view, &source)?;
    let parts = split(&view.axes, shape).filter(|parts| parts.iter().all(|part| part.len() <= 1))?;
    let long: Vec<usize> = (0..shape.len()).filter(|&axis| shape[axis] > 1).collect();
    let mut order: Vec<usize> = (0..shape.len()).collect();
    for &axis in &long {
        order[long[long.iter().filter(|&&other| parts[other][0].stride > parts[axis][0].stride).count()]] = axis;
    }
    (!order.is_sorted()).then_some(order)
}

/// If the view reads each element of `x` once, the numbers of its axes from the largest stride to the smallest.
fn outermost_first(view: &View, x: &Tensor) -> Option<Vec<usize>> {
    let mut order = Vec::new();
    let mut stride = 1;
    for _ in &view.axes {
        order.insert(0, view.axes.iter().position(|axis| axis.len > 1 && axis.stride == stride as isize)?);
        stride *= view.axes[order[0]].len;
    }
    (view.offset == 0 && stride == x.ty.count()).then_some(order)
}

/// Cuts the axes of a view into a group for each of `dims`, which are another shape of its output.
pub(super) fn split(axes: &[Axis], dims: &[usize]) -> Option<Vec<Vec<Axis>>> {
    let mut axes = axes.to_vec();
    let mut groups = vec![Vec::new(); dims.len()];
    for (group, &dim) in groups.iter_mut().zip(dims).rev() {
        let mut left = dim;
        while left > 1 {
            let Axis { len, stride } = axes.pop()?;
            let taken = Some(len.min(left)).filter(|&taken| len.max(left).is_multiple_of(taken))?;
            group.insert(0, Axis { len: taken, stride });
            if taken < len {
                axes.push(Axis { len: len / taken, stride: stride * taken as isize });
            }
            left /= taken;
        }
    }
    Some(groups)
}

/// A transpose of a view as one view. Anything else stays as it is.
fn compose(rewriter: &Rewriter, outer: View, x: Tensor) -> (View, Tensor) {
    let composed = || {
        let (inner, source) = viewed(rewriter, &x)?;
        let order = outermost_first(&outer, &x)?;
        let groups = split(&inner.axes, &order.iter().map(|&axis| outer.axes[axis].len).collect::<Vec<_>>())?;
        let mut axes = Vec::new();
        for axis in 0..order.len() {
            axes.extend(&groups[order.iter().position(|&own| own == axis)?]);
        }
        let is_worth_it = axes.len() <= MAX_AXES && !outer.is_reshape(x.ty.count());
        is_worth_it.then(|| (View::new(inner.offset, &axes, outer.shape), source))
    };
    composed().unwrap_or((outer, x))
}

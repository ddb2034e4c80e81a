//! Matrix products.

use super::Lowering;
use super::math::activation;
use crate::error::Result;
use crate::graph::builder::{flat, unsqueeze};
use crate::graph::{Graph, Tensor};
use crate::ops::epilogue::{Epilogue, Hybrid};
use crate::ops::matmul::MatMul;

/// All that a product takes besides its data and its weights.
#[derive(Clone)]
pub struct Terms {
    pub hybrid: Hybrid,
    pub epilogue: Epilogue,
    /// The epilogue's.
    pub operands: Vec<Tensor>,
}

impl Terms {
    /// Of a product that is not quantized.
    pub fn plain(bias: Option<Tensor>) -> Terms {
        let epilogue = Epilogue { bias: bias.is_some(), ..Epilogue::default() };
        Terms { hybrid: Hybrid::Widen, epilogue, operands: bias.into_iter().collect() }
    }
}

/// As NumPy's `matmul`, in which a vector is a row on the left and a column on the right.
pub fn multiply(graph: &mut Graph, a: Tensor, b: Tensor, transposed: bool, terms: &Terms) -> Result<Tensor> {
    let (is_row, is_column) = (a.ty.shape.len() == 1, b.ty.shape.len() == 1);
    let left = if is_row { unsqueeze(a, 0)? } else { a };
    let right = if is_column { unsqueeze(b, 0)? } else { b };
    let op = MatMul { transposed: transposed || is_column, hybrid: terms.hybrid, epilogue: terms.epilogue.clone() };
    let y = graph.apply(op, &[&[left, right], &terms.operands[..]].concat())?;
    let mut dims = y.ty.shape.to_vec();
    if is_row {
        dims.remove(dims.len() - 2);
    }
    if is_column {
        dims.pop();
    }
    y.reshape(&dims)
}

pub fn product(graph: &mut Graph, a: Tensor, b: Tensor, transposed: bool) -> Result<Tensor> {
    multiply(graph, a, b, transposed, &Terms::plain(None))
}

/// The left operand, transposed if the node says so.
pub fn left(l: &mut Lowering, a: Tensor) -> Result<Tensor> {
    if l.options.flag("transA") && a.ty.shape.len() > 1 { l.graph.swap_axes(a, -2, -1) } else { Ok(a) }
}

/// `alpha * a * b + beta * c`. MatMul is the case with none of the attributes.
pub fn gemm_of(l: &mut Lowering, a: Tensor, b: Tensor, c: Option<Tensor>) -> Result<Tensor> {
    let a = left(l, a)?;
    let y = product(l.graph, a, b, l.options.flag("transB"))?;
    let y = l.graph.scale(y, l.options.float("alpha", 1.0))?;
    let beta = l.options.float("beta", 1.0);
    let term = c.filter(|_| beta != 0.0).map(|c| l.graph.scale(c, beta)).transpose()?;
    l.graph.add_optional(y, term)
}

pub fn gemm(l: &mut Lowering) -> Result<()> {
    let (a, b, c) = (l.stored(0)?, l.stored(1)?, l.optional(2)?);
    let mut y = gemm_of(l, a, b, c)?;
    if l.options.has("activation") {
        let parameter = |name: &str| l.options.floats(name).first().copied();
        let function =
            activation(l.options.text("activation", ""), parameter("activation_alpha"), parameter("activation_beta"))?;
        y = l.graph.apply(function, &[y])?;
    }
    l.give(y)
}

/// May first move the leading axis of an operand to just before its last.
pub fn fused_matmul(l: &mut Lowering) -> Result<()> {
    let mut operands = [l.stored(0)?, l.stored(1)?];
    for (operand, name) in operands.iter_mut().zip(["transBatchA", "transBatchB"]) {
        if l.options.flag(name) {
            *operand = l.graph.move_axis(*operand, 0, operand.ty.shape.axis(-2)?)?;
        }
    }
    gemm_of(l, operands[0], operands[1], None).and_then(|y| l.give(y))
}

/// Multiplies each row by the matrices of the groups that it selects.
pub fn grouped_matmul(l: &mut Lowering) -> Result<()> {
    let (x, weights, groups) = (l.stored(0)?, l.stored(1)?, l.stored(2)?);
    let ([rows, depth], [_, selections]) = (x.ty.shape.fixed("the input")?, groups.ty.shape.fixed("the groups")?);
    let selected = l.graph.gather(weights, 0, groups)?;
    let y = product(l.graph, x.reshape(&[rows, 1, 1, depth])?, selected, l.options.flag("transB"))?;
    let y = flat(y)?.reshape(&[rows, selections, y.ty.shape.channels()])?;
    let bias = l.optional(3)?.map(|bias| l.graph.gather(bias, 0, groups)).transpose()?;
    l.graph.add_optional(y, bias).and_then(|y| l.give(y))
}

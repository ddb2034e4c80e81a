//! Attention's weights as an output. They grow with the square of the length, and a library that asks for every output
//! seldom reads them. So the graph can give their far smaller operands, and leave the product to whoever does.

use super::super::rewriter::Rewriter;
use super::scores::Scores;
use crate::error::Result;
use crate::graph::builder::flat;
use crate::graph::{Graph, Tensor};
use crate::memory::Buffer;
use crate::ops::epilogue::{Epilogue, Hybrid};
use crate::ops::matmul::MatMul;
use crate::ops::softmax::Softmax;
use crate::ops::{Op, Storage};
use crate::tensor::{DType, Shape, TensorType};
use std::rc::Rc;

/// Fewer weights are soon computed.
const MIN_WEIGHTS: usize = 1 << 18;
/// The weights must outnumber their operands by this much.
const MIN_SAVING: usize = 2;

/// For each of some matrices, `softmax(beta * queries * keys)`. The operands are all the queries, and then all the keys.
#[derive(Clone, Copy)]
pub struct Postponed {
    /// That of the weights.
    pub shape: Shape,
    pub matrices: usize,
    pub weighing: Weighing,
}

/// One matrix of attention's weights.
#[derive(Clone, Copy)]
pub struct Weighing {
    pub queries: usize,
    pub keys: usize,
    /// Whether the keys are `[keys, size]`, and not `[size, keys]`.
    pub transposed: bool,
    pub beta: f32,
}

/// Lists those of the `candidates` among the graph's outputs that can be postponed, each with its operands.
pub fn find(graph: &mut Graph, candidates: &[usize]) -> Vec<(usize, Postponed, [Tensor; 2])> {
    let outputs = candidates.iter().map(|&index| (index, graph.outputs[index]));
    let large: Vec<_> = outputs.filter(|(_, output)| output.ty.count() >= MIN_WEIGHTS).collect();
    if large.is_empty() {
        return Vec::new();
    }
    let rewriter = Rewriter::reading(graph);
    let found =
        |(index, output)| recognize(&rewriter, &output).map(|(postponed, operands)| (index, postponed, operands));
    large.into_iter().filter_map(found).collect()
}

fn recognize(rewriter: &Rewriter, output: &Tensor) -> Option<(Postponed, [Tensor; 2])> {
    let softmax = rewriter.producer(output)?;
    let (Op::Softmax(Softmax { beta, log: false }), logits) = (&softmax.op, softmax.inputs.first()?) else {
        return None;
    };
    let Scores { product, scale, softcap, .. } = Scores::find(rewriter, logits, 0)?.scaled(*beta)?;
    let (&[rows, columns], size) = (product.right.ty.shape.last_chunk()?, product.left.ty.shape.channels());
    let (matrices, keys) = (product.right.ty.count() / (rows * columns), rows * columns / size);
    let queries = product.left.ty.count() / size / matrices;
    let saves = output.ty.count() / MIN_SAVING >= product.left.ty.count() + product.right.ty.count();
    let weighing = Weighing { queries, keys, transposed: product.transposed, beta: scale };
    let postponed = Postponed { shape: output.ty.shape, matrices, weighing };
    let is_plain = softcap == 0.0 && logits.ty.shape.channels() == keys && output.ty.dtype == DType::F32;
    (saves && is_plain).then_some((postponed, [product.left, product.right]))
}

/// What the graph gives in place of the weights.
pub fn join_operands(graph: &mut Graph, [queries, keys]: [Tensor; 2]) -> Result<Tensor> {
    graph.concat(0, &[flat(queries)?, flat(keys)?])
}

impl Weighing {
    /// Computes the weights from the bytes of one matrix of each operand.
    pub fn run(&self, queries: Buffer, keys: Buffer) -> Result<Rc<Storage>> {
        let size = queries.len() / size_of::<f32>() / self.queries;
        let mut graph = Graph::default();
        let mut matrix = |bytes, dims: [usize; 2]| -> Result<Tensor> {
            Ok(graph.constant(TensorType::new(DType::F32, &dims)?, Rc::new(Storage::new(bytes))))
        };
        let key_dims = if self.transposed { [self.keys, size] } else { [size, self.keys] };
        let factors = [matrix(queries, [self.queries, size])?, matrix(keys, key_dims)?];
        let product = MatMul { transposed: self.transposed, hybrid: Hybrid::Widen, epilogue: Epilogue::default() };
        let scores = graph.apply(product, &factors)?;
        let weights = graph.apply(Softmax { beta: self.beta, log: false }, &[scores])?;
        Ok(graph.storage(&weights).expect("its inputs are constants").clone())
    }
}

//! One node on its way into a graph: what the lowerings of every format do with their inputs and outputs.

use super::node::{Node, Scope, Site};
use super::tensor::TensorDef;
use crate::error::Result;
use crate::graph::builder::size;
use crate::graph::{Graph, Tensor};
use crate::kernels::elements::Elements;
use crate::ops::Op;
use crate::{ensure, error};

/// Inputs and outputs go by their positions in the node.
pub struct Lowering<'a, Options, State> {
    pub node: &'a Node,
    pub tensors: &'a [TensorDef],
    pub graph: &'a mut Graph,
    pub scope: &'a mut dyn Scope,
    /// Those given so far.
    pub outputs: Vec<Tensor>,
    /// The node's, as its format has them.
    pub options: &'a Options,
    /// What the format keeps while it lowers the node.
    pub state: State,
}

impl<'a, Options, State> Lowering<'a, Options, State> {
    pub fn new<'s: 'a>(site: Site<'s>, options: &'a Options, state: State) -> Self {
        let Site { node, tensors, graph, scope } = site;
        Lowering { node, tensors, graph, scope, outputs: Vec::new(), options, state }
    }

    pub fn has(&self, input: usize) -> bool {
        matches!(self.node.inputs.get(input), Some(Some(_)))
    }

    /// The number of an input's tensor in the model.
    pub fn tensor(&self, input: usize) -> Result<usize> {
        self.node.inputs.get(input).copied().flatten().ok_or_else(|| error!(InvalidModel, "input {input} is absent"))
    }

    pub fn def(&self, input: usize) -> Result<&'a TensorDef> {
        Ok(&self.tensors[self.tensor(input)?])
    }

    pub fn output_def(&self, output: usize) -> Result<&'a TensorDef> {
        let tensor = self.node.outputs.get(output).ok_or_else(|| error!(InvalidModel, "output {output} is absent"))?;
        Ok(&self.tensors[*tensor])
    }

    /// An input as it is stored, with no conversion.
    pub fn stored(&mut self, input: usize) -> Result<Tensor> {
        self.scope.get(self.graph, self.tensor(input)?)
    }

    /// The values of a tensor on which the form of the graph depends.
    pub fn read<T>(&mut self, x: &Tensor, get: fn(&Elements, usize) -> T) -> Result<Vec<T>> {
        let bytes = self.scope.read(self.graph, x)?;
        Ok((0..x.ty.count()).map(|at| get(&Elements { dtype: x.ty.dtype, bytes: &bytes }, at)).collect())
    }

    /// Like `read`: the integer that all the elements are, if they are the same. It is 0 if there are none.
    pub fn common_integer(&mut self, x: &Tensor) -> Result<Option<i64>> {
        let bytes = self.scope.read(self.graph, x)?;
        let Some(rest) = bytes.get(x.ty.dtype.size()..) else { return Ok(Some(0)) };
        Ok(bytes.starts_with(rest).then(|| Elements { dtype: x.ty.dtype, bytes: &bytes }.integer(0)))
    }

    pub fn ints(&mut self, input: usize) -> Result<Vec<i64>> {
        let x = self.stored(input)?;
        ensure!(x.ty.dtype.is_integer(), InvalidInput, "{} must hold integers, but is {}", self.def(input)?, x.ty);
        self.read(&x, |elements, at| elements.integer(at))
    }

    pub fn sizes(&mut self, input: usize) -> Result<Vec<usize>> {
        self.ints(input)?.into_iter().map(size).collect()
    }

    pub fn number(&mut self, input: usize) -> Result<f64> {
        let x = self.stored(input)?;
        ensure!(x.ty.count() == 1, InvalidInput, "{} must be one value, but is {}", self.def(input)?, x.ty);
        Ok(self.read(&x, |elements, at| elements.number(at))?[0])
    }

    pub fn int(&mut self, input: usize) -> Result<i64> {
        Ok(self.number(input)? as i64)
    }

    /// Applies a random operator, which takes the state of the `generator` after its operands, and gives the next last.
    pub fn draw(&mut self, generator: usize, op: Op, operands: &[Tensor]) -> Result<Tensor> {
        let state = self.scope.get(self.graph, generator)?;
        let drawn = self.graph.apply_all(op, &[operands, &[state]].concat())?;
        self.scope.assign(generator, drawn[1]);
        Ok(drawn[0])
    }

    /// Gives the next output.
    pub fn give(&mut self, x: Tensor) -> Result<()> {
        self.outputs.push(x);
        Ok(())
    }

    pub fn give_as(&mut self, x: Tensor, dims: &[usize]) -> Result<()> {
        self.give(x.reshape(dims)?)
    }

    /// Adds an operator whose outputs are the node's next.
    #[inline(always)]
    pub fn emit(&mut self, op: impl Into<Op>, inputs: &[Tensor]) -> Result<()> {
        self.emit_all(op.into(), inputs)
    }

    /// Not generic over the operator, so that its code exists once.
    #[inline(never)]
    fn emit_all(&mut self, op: Op, inputs: &[Tensor]) -> Result<()> {
        let outputs = self.graph.apply_all(op, inputs)?;
        self.outputs.extend(outputs);
        Ok(())
    }
}

//! Graphs of operators with known shapes, and the passes that rewrite them.

pub mod arena;
mod concat;
pub mod passes;
mod quantized;

use crate::ensure;
use crate::error::Result;
use crate::memory::{Buffer, allocator};
use crate::ops::view::View;
use crate::ops::{MAX_INPUTS, Op, Storage, run_once};
use crate::tensor::TensorType;
use bytemuck::Pod;
use std::rc::Rc;

pub type ValueId = usize;

/// A value under a type. Several types may name one value, so a reshape needs no node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tensor {
    pub id: ValueId,
    pub ty: TensorType,
}

impl Tensor {
    pub fn reshape(&self, dims: &[usize]) -> Result<Tensor> {
        let ty = self.ty.with_dims(dims)?;
        ensure!(ty.count() == self.ty.count(), InvalidInput, "{} cannot be reshaped to {}", self.ty, ty.shape);
        Ok(Tensor { id: self.id, ty })
    }
}

/// Where a value comes from.
#[derive(Clone, Debug)]
pub enum Source {
    /// The input of that index, given to each run. If it is `lasting`, its packs are cached in its storage.
    Input {
        index: usize,
        lasting: bool,
    },
    Constant(Rc<Storage>),
    Node,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub inputs: Vec<Tensor>,
    pub outputs: Vec<Tensor>,
    /// The builder's own number for what this node came from, for errors and profiles.
    pub origin: usize,
}

/// Nodes are in an order in which they can run, and each value is written once.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub values: Vec<Source>,
    pub nodes: Vec<Node>,
    pub inputs: Vec<Tensor>,
    pub outputs: Vec<Tensor>,
    /// The `origin` of the nodes that `apply` adds.
    pub origin: usize,
}

pub fn types(tensors: &[Tensor]) -> Vec<TensorType> {
    tensors.iter().map(|tensor| tensor.ty).collect()
}

impl Graph {
    fn value(&mut self, source: Source, ty: TensorType) -> Tensor {
        self.values.push(source);
        Tensor { id: self.values.len() - 1, ty }
    }

    pub fn input(&mut self, ty: TensorType, lasting: bool) -> Tensor {
        let tensor = self.value(Source::Input { index: self.inputs.len(), lasting }, ty);
        self.inputs.push(tensor);
        tensor
    }

    /// `storage` must hold exactly the bytes of `ty`.
    pub fn constant(&mut self, ty: TensorType, storage: Rc<Storage>) -> Tensor {
        self.value(Source::Constant(storage), ty)
    }

    pub fn constant_of<T: Pod>(&mut self, ty: TensorType, values: &[T]) -> Result<Tensor> {
        ensure!(ty.bytes()? == size_of_val(values), InvalidInput, "{} values cannot fill {ty}", values.len());
        Ok(self.constant(ty, Rc::new(Storage::new(Buffer::from_values(values)?))))
    }

    pub fn storage(&self, tensor: &Tensor) -> Option<&Rc<Storage>> {
        match &self.values[tensor.id] {
            Source::Constant(storage) => Some(storage),
            _ => None,
        }
    }

    /// Adds an operator with one output.
    pub fn apply(&mut self, op: impl Into<Op>, inputs: &[Tensor]) -> Result<Tensor> {
        Ok(self.apply_all(op.into(), inputs)?[0])
    }

    /// Checks and adds an operator. If all its inputs are constants, it runs now and its outputs are constants.
    pub fn apply_all(&mut self, op: Op, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let input_types = types(inputs);
        let output_types = infer(&op, &input_types)?;
        if let Op::View(view) = &op
            && view.is_reshape(inputs[0].ty.count())
        {
            return Ok(vec![Tensor { id: inputs[0].id, ty: output_types[0] }]);
        }
        let constants: Vec<&Storage> = inputs.iter().map_while(|input| Some(&**self.storage(input)?)).collect();
        if constants.len() < inputs.len() {
            return Ok(self.push(op, inputs, &output_types));
        }
        let buffers = run_once(&op, &input_types, &|index| constants[index], &output_types)?;
        let folded = output_types.into_iter().zip(buffers);
        Ok(folded.map(|(ty, buffer)| self.constant(ty, Rc::new(Storage::new(buffer)))).collect())
    }

    /// Adds a node whose output types are known.
    pub fn push(&mut self, op: Op, inputs: &[Tensor], output_types: &[TensorType]) -> Vec<Tensor> {
        let outputs: Vec<Tensor> = output_types.iter().map(|ty| self.value(Source::Node, *ty)).collect();
        self.nodes.push(Node { op, inputs: inputs.to_vec(), outputs: outputs.clone(), origin: self.origin });
        outputs
    }

    /// Makes every output a value of its own that a node writes, by copying those that are not.
    pub fn separate_outputs(&mut self) {
        let mut taken = vec![false; self.values.len()];
        for index in 0..self.outputs.len() {
            let output = self.outputs[index];
            if !matches!(self.values[output.id], Source::Node) || std::mem::replace(&mut taken[output.id], true) {
                self.outputs[index] = self.push(View::copy(output.ty.shape).into(), &[output], &[output.ty])[0];
            }
        }
    }
}

pub fn check_arity(inputs: usize) -> Result<()> {
    ensure!(inputs <= MAX_INPUTS, LimitExceeded, "{inputs} inputs are above the limit of {MAX_INPUTS}");
    Ok(())
}

/// The operator's own checks, and the limits that hold for all.
pub fn infer(op: &Op, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
    check_arity(inputs.len())?;
    allocator::check()?;
    let outputs = op.infer(inputs)?;
    for ty in inputs.iter().chain(&outputs) {
        ty.bytes()?;
    }
    Ok(outputs)
}

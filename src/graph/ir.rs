//! The graph, and the one gate through which a node is added to it.

use super::weights::{Call, Weight};
use crate::ensure;
use crate::error::Result;
use crate::memory::{Buffer, WorkMeter, allocator, check_proportion};
use crate::ops::view::View;
use crate::ops::{MAX_INPUTS, Op, Storage};
use crate::tensor::TensorType;
use bytemuck::Pod;
use std::rc::Rc;

/// In a file, and in any one graph that is made from it.
pub const MAX_NODES: usize = 100_000;
/// A smaller constant costs less to derive again than to look up.
const MIN_SHARED_BYTES: usize = 1024;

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
    /// By value, the constants that come from a model's weights. What is derived from them lasts as long as these do.
    pub weights: Vec<Option<Rc<Weight>>>,
    /// What adding a node is charged to, for a graph that is made from a model.
    pub meter: Option<Rc<WorkMeter>>,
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

    /// A constant that other graphs share, along with whatever is derived from it.
    pub fn weight(&mut self, ty: TensorType, weight: &Rc<Weight>) -> Tensor {
        let tensor = self.constant(ty, weight.storage.clone());
        if ty.count().saturating_mul(ty.dtype.size()) >= MIN_SHARED_BYTES {
            self.weights.resize(tensor.id, None);
            self.weights.push(Some(weight.clone()));
        }
        tensor
    }

    pub fn weight_of(&self, tensor: &Tensor) -> Option<&Rc<Weight>> {
        self.weights.get(tensor.id)?.as_ref()
    }

    pub fn is_constant(&self, tensor: &Tensor) -> bool {
        self.storage(tensor).is_some()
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
    #[inline(always)]
    pub fn apply(&mut self, op: impl Into<Op>, inputs: &[Tensor]) -> Result<Tensor> {
        self.apply_one(op.into(), inputs)
    }

    /// Not generic, so that its code exists once.
    #[inline(never)]
    fn apply_one(&mut self, op: Op, inputs: &[Tensor]) -> Result<Tensor> {
        Ok(self.apply_all(op, inputs)?[0])
    }

    /// Checks and adds an operator. If all its inputs are constants, so are its outputs.
    pub fn apply_all(&mut self, op: Op, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let input_types = types(inputs);
        let output_types = infer(&op, &input_types)?;
        if let Op::View(view) = &op
            && view.is_reshape(inputs[0].ty.count())
        {
            return Ok(vec![Tensor { id: inputs[0].id, ty: output_types[0] }]);
        }
        let folds = inputs.iter().all(|input| self.is_constant(input));
        if let Some(meter) = &self.meter {
            self.check_size(0)?;
            meter.spend_allocated()?;
            let runs = op.must_run(&input_types, &output_types);
            let work = if runs { op.work(&input_types, &output_types) } else { 0 };
            check_proportion(work, input_types.iter().chain(&output_types).map(|ty| ty.count() as u64).sum())?;
            meter.spend_unbounded(if folds { work } else { 0 })?;
        }
        if folds { self.fold(op, inputs, &output_types) } else { Ok(self.push(op, inputs, &output_types)) }
    }

    fn fold(&mut self, op: Op, inputs: &[Tensor], output_types: &[TensorType]) -> Result<Vec<Tensor>> {
        let storages = inputs.iter().filter_map(|input| self.storage(input)).cloned().collect();
        let call = Call { op, types: types(inputs), storages };
        let parents: Vec<Rc<Weight>> = inputs.iter().filter_map(|input| self.weight_of(input)).cloned().collect();
        if parents.is_empty() {
            let results = call.run(output_types)?.into_iter().zip(output_types);
            return Ok(results.map(|(storage, ty)| self.constant(*ty, storage)).collect());
        }
        let mut outputs = Vec::new();
        for (weight, ty) in Weight::derive(parents, call, output_types)?.into_iter().zip(output_types) {
            outputs.push(self.constant(*ty, weight.storage.clone()));
            self.weights.resize(self.values.len() - 1, None);
            self.weights.push(Some(weight));
        }
        Ok(outputs)
    }

    /// In nodes. Eight values count as one, since constants add values and no nodes.
    pub fn size(&self) -> usize {
        self.nodes.len().max(self.values.len() / 8)
    }

    /// Fails if the graph, or the number of a model's nodes that were `lowered` to make it, is above the limit.
    pub fn check_size(&self, lowered: usize) -> Result<()> {
        ensure!(
            self.size().max(lowered) <= MAX_NODES,
            LimitExceeded,
            "with its subgraphs inlined, the model is above the limit of {MAX_NODES} nodes"
        );
        Ok(())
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

//! The model. Tensors and nodes are numbered across all its subgraphs, so a subgraph captures an outer value by its number.

use super::file::Reader;
use super::missing::Missing;
use super::node::Node;
use super::tensor::TensorDef;
use crate::error::{Error, Result};
use crate::graph::MAX_NODES;
use crate::memory::{Buffer, allocator};
use crate::{ensure, error};
use std::ops::Range;
use std::rc::Rc;

pub const MAX_TENSORS: usize = 400_000;
/// The inputs, or the outputs, of a node or a subgraph.
pub const MAX_PORTS: usize = 4096;

/// Reads a weight out of its file: dense, and with a byte or more for each element.
pub type Fetch = Box<dyn Fn() -> Result<Buffer>>;

#[derive(Default)]
pub struct Model {
    pub tensors: Vec<TensorDef>,
    pub nodes: Vec<Node>,
    pub subgraphs: Vec<Subgraph>,
    /// The first stands for the main subgraph, with its tensors' own names. The others are those of the file.
    pub signatures: Vec<Signature>,
    /// A session takes these, and the files.
    pub weights: Vec<Fetch>,
    /// The model's own, and then those that hold its external weights.
    pub files: Vec<Rc<Reader>>,
}

/// Each of its tensors is written once, before it is read. Its nodes may also read those of the subgraphs around it.
pub struct Subgraph {
    pub nodes: Range<usize>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    /// What keeps it from running. Once the model is linked, that includes what the subgraphs that it calls need.
    pub missing: Missing,
}

/// A way into the model. Its ports are in the order of its subgraph's.
pub struct Signature {
    pub key: String,
    pub subgraph: usize,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
}

pub struct Port {
    /// Its name in the signature, if that is not the tensor's.
    pub name: Option<String>,
    pub tensor: usize,
    /// The name of the file of labels that the model's metadata gives for it.
    pub labels: Option<String>,
    pub normalization: Option<Normalization>,
}

/// By the model's metadata, an input takes `(byte - mean) / std`. Each has a value for every channel, or one for all.
pub struct Normalization {
    pub mean: Vec<f32>,
    pub std: Vec<f32>,
}

impl Model {
    pub fn new(file: &Rc<Reader>) -> Self {
        Model { files: vec![file.clone()], ..Model::default() }
    }

    /// Fails unless the model has room for that many more.
    pub fn check_room(&self, nodes: usize, tensors: usize) -> Result<()> {
        ensure!(
            self.nodes.len().saturating_add(nodes).max(self.subgraphs.len()) <= MAX_NODES
                && self.tensors.len().saturating_add(tensors) <= MAX_TENSORS,
            LimitExceeded,
            "the model is above the limit of {MAX_NODES} nodes or {MAX_TENSORS} tensors"
        );
        allocator::check()
    }

    pub fn add_tensor(&mut self, def: TensorDef) -> Result<usize> {
        self.check_room(0, 1)?;
        self.tensors.push(def);
        Ok(self.tensors.len() - 1)
    }

    pub fn add_weight(&mut self, fetch: Fetch) -> usize {
        self.weights.push(fetch);
        self.weights.len() - 1
    }

    pub fn add_subgraph(&mut self, nodes: Vec<Node>, ports: [Vec<usize>; 2], missing: Missing) -> Result<usize> {
        self.check_room(nodes.len(), 0)?;
        let [inputs, outputs] = ports;
        let first = self.nodes.len();
        self.nodes.extend(nodes);
        self.subgraphs.push(Subgraph { nodes: first..self.nodes.len(), inputs, outputs, missing });
        Ok(self.subgraphs.len() - 1)
    }

    /// Adds the first signature.
    pub fn set_main(&mut self, subgraph: usize) -> Result<()> {
        let main = self.subgraph(subgraph)?;
        let port = |&tensor: &usize| Port { name: None, tensor, labels: None, normalization: None };
        let [inputs, outputs] = [&main.inputs, &main.outputs].map(|tensors| tensors.iter().map(port).collect());
        self.signatures.push(Signature { key: String::new(), subgraph, inputs, outputs });
        Ok(())
    }

    /// For an index that a file gives.
    pub fn subgraph(&self, index: usize) -> Result<&Subgraph> {
        let count = self.subgraphs.len();
        let absent = || error!(InvalidModel, "there is no subgraph {}: the file has {count}", index as i32);
        self.subgraphs.get(index).ok_or_else(absent)
    }

    /// Fails if the signature needs what Whippet lacks.
    pub fn check_signature(&self, signature: usize) -> Result<()> {
        let Signature { key, subgraph, .. } = &self.signatures[signature];
        match signature {
            0 => self.subgraphs[*subgraph].missing.report(format_args!("the model's main graph")),
            _ => self.subgraphs[*subgraph].missing.report(format_args!("the signature \"{key}\"")),
        }
    }

    /// Declares another shape for an input. What the file says of the outputs' lengths then no longer holds.
    pub fn resize_input(&mut self, tensor: usize, dims: &[i64]) -> Result<()> {
        let def = &mut self.tensors[tensor];
        let declared = def.ty.shape;
        def.declare_dims(dims)?;
        def.axis_names.truncate(if declared.len() == dims.len() { dims.len() } else { 0 });
        if declared.len() == dims.len() {
            let likely = |axis: usize| if dims[axis] < 0 { declared[axis] } else { def.ty.shape[axis] };
            def.ty = def.ty.with_dims(&(0..dims.len()).map(likely).collect::<Vec<_>>())?;
        }
        let takes_it = |signature: &&Signature| signature.inputs.iter().any(|port| port.tensor == tensor);
        for signature in self.signatures.iter().filter(takes_it) {
            let is_input = |output: usize| signature.inputs.iter().any(|port| port.tensor == output);
            for output in signature.outputs.iter().map(|port| port.tensor).filter(|&output| !is_input(output)) {
                self.tensors[output].dynamic = (1 << self.tensors[output].ty.shape.len()) - 1;
            }
        }
        Ok(())
    }

    /// The operator of the node that is a graph's `origin`, and the name of its first output.
    pub fn describe(&self, origin: usize) -> Option<(&'static str, &str)> {
        let node = self.nodes.get(origin)?;
        Some((node.name, node.outputs.first().map_or("", |&output| &self.tensors[output].name)))
    }

    /// Puts the node that is a graph's `origin` before the message: `node 12 (CONV_2D): ...`.
    pub fn at_node(&self, origin: usize, error: Error) -> Error {
        let Some(Node { name, position, .. }) = self.nodes.get(origin) else { return error };
        let subgraph = self.subgraphs.partition_point(|subgraph| subgraph.nodes.end <= origin);
        match self.signatures.first() {
            Some(main) if main.subgraph == subgraph => error.at(&format_args!("node {position} ({name})")),
            _ => error.at(&format_args!("node {position} of subgraph {subgraph} ({name})")),
        }
    }

    pub fn has_no_value(&self, tensor: usize) -> Error {
        error!(InvalidInput, "{} is read before it has a value", self.tensors[tensor])
    }
}

pub fn check_count(tensors: &[usize], given: usize) -> Result<()> {
    ensure!(tensors.len() == given, InvalidModel, "{} tensors are expected, but {given} are given", tensors.len());
    Ok(())
}

//! Lowers a run of a model's nodes to a graph, for inputs of known types.

use super::MAX_NODES;
use super::lower::Lowering;
use super::model::{Model, Role, Subgraph, check_count};
use super::work::{NODE_STEPS, Work};
use crate::error::{Error, Result};
use crate::graph::{Graph, Source, Tensor};
use crate::memory::{MAX_BYTES, allocator};
use crate::ops::Storage;
use crate::tensor::TensorType;
use crate::{ensure, error};
use std::ops::Range;

/// Gives the type of a tensor that has a value when the graph starts and, during a run, that value.
pub type Outside<'a> = &'a dyn Fn(usize) -> Option<(TensorType, Option<&'a Storage>)>;

/// One of the graph's inputs. The graph is right only for this type and, if planning read it, for this value.
pub struct Read {
    pub tensor: usize,
    pub ty: TensorType,
    pub value: Option<Vec<u8>>,
}

pub struct Specializer<'a> {
    pub model: &'a Model,
    pub work: &'a Work,
    pub graph: Graph,
    pub reads: Vec<Read>,
    /// The variables that the graph gives new values.
    pub assigned: Vec<usize>,
    /// A tensor that is padded along its first axis, and the count of what it holds. The graph must end there.
    pub padded: Option<(usize, Tensor)>,
    /// Whether the last error says only that a node cannot be lowered until those before it have run.
    pub stopped: bool,
    /// Whether weights are packed as they are met, so that their bytes can be freed.
    pub packs: bool,
    /// The nodes lowered so far, those of inlined subgraphs included.
    pub lowered: usize,
    outside: Outside<'a>,
    /// For each of the model's tensors, 1 more than its index in `bound`.
    bindings: Vec<u32>,
    bound: Vec<Tensor>,
}

impl<'a> Specializer<'a> {
    pub fn new(model: &'a Model, work: &'a Work, outside: Outside<'a>, packs: bool) -> Self {
        Specializer {
            model,
            work,
            graph: Graph::default(),
            reads: Vec::new(),
            assigned: Vec::new(),
            padded: None,
            stopped: false,
            packs,
            lowered: 0,
            outside,
            bindings: Vec::new(),
            bound: Vec::new(),
        }
    }

    pub fn bind(&mut self, tensor: usize, value: Tensor) {
        if self.bindings.is_empty() {
            self.bindings = vec![0; self.model.tensors.len()];
        }
        self.bound.push(value);
        self.bindings[tensor] = self.bound.len() as u32;
    }

    pub fn assign(&mut self, variable: usize, value: Tensor) {
        self.bind(variable, value);
        if !self.assigned.contains(&variable) {
            self.assigned.push(variable);
        }
    }

    /// The present value of one of the model's tensors.
    pub fn get(&mut self, tensor: usize) -> Result<Tensor> {
        if let Some(&binding @ 1..) = self.bindings.get(tensor) {
            return Ok(self.bound[binding as usize - 1]);
        }
        if let Some((ty, storage)) = self.model.constant(tensor, self.work)? {
            return Ok(self.graph.constant(ty, storage));
        }
        let (ty, _) = (self.outside)(tensor).ok_or_else(|| self.model.has_no_value(tensor))?;
        let value = self.graph.input(ty, false);
        self.reads.push(Read { tensor, ty, value: None });
        self.bind(tensor, value);
        Ok(value)
    }

    /// The bytes of a value on which the form of the graph depends.
    pub fn read(&mut self, value: &Tensor) -> Result<Vec<u8>> {
        match &self.graph.values[value.id] {
            Source::Constant(storage) => return Ok(storage.bytes()?.to_vec()),
            &Source::Input { index, .. } => {
                if let Some(read) = self.reads.get_mut(index)
                    && let Some((_, Some(storage))) = (self.outside)(read.tensor)
                {
                    return Ok(read.value.insert(storage.bytes()?.to_vec()).clone());
                }
            }
            Source::Node => {}
        }
        Err(self.stop("a shape or an axis"))
    }

    pub fn stop(&mut self, what: &str) -> Error {
        self.stopped = true;
        error!(Unsupported, "{what} depends on values that are known only during a run")
    }

    /// Lowers a node, and gives its outputs.
    pub fn evaluate(&mut self, index: usize) -> Result<Vec<Tensor>> {
        self.lowered += 1;
        self.work.spend_open(NODE_STEPS)?;
        self.check_size()?;
        Lowering::run(self, index).map_err(|error| self.model.at_node(index, error))
    }

    /// In nodes. Eight values count as one, since constants add values and no nodes.
    pub fn size(&self) -> usize {
        self.graph.nodes.len().max(self.lowered).max(self.graph.values.len() / 8)
    }

    pub fn check_size(&self) -> Result<()> {
        ensure!(
            self.size() <= MAX_NODES,
            LimitExceeded,
            "with its subgraphs inlined, the model is above the limit of {MAX_NODES} nodes"
        );
        self.work.spend_allocated()?;
        allocator::check()
    }

    /// Lowers nodes until one pads its output, and gives the number of the next. An error comes with its node's number.
    pub fn lower(&mut self, nodes: Range<usize>) -> std::result::Result<usize, (usize, Error)> {
        for index in nodes.clone() {
            let node = &self.model.nodes[index];
            if node.folded {
                continue;
            }
            for (&tensor, value) in node.outputs.iter().zip(self.evaluate(index).map_err(|error| (index, error))?) {
                self.bind(tensor, value);
            }
            if self.padded.is_some() {
                return Ok(index + 1);
            }
        }
        Ok(nodes.end)
    }

    /// Lowers a whole subgraph in place.
    pub fn inline(&mut self, subgraph: &Subgraph, arguments: &[Tensor]) -> Result<Vec<Tensor>> {
        self.work.spend_open((arguments.len() + subgraph.outputs.len() + subgraph.nodes.len()) as u64 * 64)?;
        check_count(&subgraph.inputs, arguments.len())?;
        for (&input, argument) in subgraph.inputs.iter().zip(arguments) {
            self.bind(input, Tensor { id: argument.id, ty: self.model.tensors[input].receive(&argument.ty)? });
        }
        let end = self.lower(subgraph.nodes.clone()).map_err(|(_, error)| error)?;
        if self.padded.is_some() {
            let error = self.stop("the length of its output");
            return Err(self.model.at_node(end - 1, error));
        }
        subgraph.outputs.iter().map(|&output| self.get(output)).collect()
    }
}

impl Model {
    /// A signature as one graph, before any pass, for inputs with these dimensions. Its inputs and outputs are in the
    /// signature's order, its weights keep their bytes, and `at_node` explains its origins.
    /// A model with state, or whose shapes or control flow depend on values, is `Unsupported`.
    pub fn graph(&self, signature: usize, dims: &[&[usize]]) -> Result<Graph> {
        let signature = &self.signatures[signature];
        let subgraph = &self.subgraphs[signature.subgraph];
        check_count(&subgraph.inputs, dims.len())?;
        if let Some(state) = self.tensors.iter().find(|def| matches!(def.role, Role::Variable | Role::Resource)) {
            return Err(error!(Unsupported, "the model keeps state between runs, in {state}"));
        }
        let work = Work::new(MAX_BYTES, self.file_bytes as u64);
        let mut specializer = Specializer::new(self, &work, &|_| None, false);
        for (port, dims) in signature.inputs.iter().zip(dims) {
            let input = specializer.graph.input(self.tensors[port.tensor].as_input(dims)?, false);
            specializer.bind(port.tensor, input);
        }
        let arguments = subgraph.inputs.iter().map(|&input| specializer.get(input)).collect::<Result<Vec<_>>>()?;
        specializer.inline(subgraph, &arguments)?;
        for port in &signature.outputs {
            let output = specializer.get(port.tensor)?;
            specializer.graph.outputs.push(output);
        }
        specializer.graph.origin = usize::MAX;
        Ok(specializer.graph)
    }
}

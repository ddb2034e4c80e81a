//! What is known while a file is being read.

use super::draft::{Draft, DraftNode};
use super::fuse::{Quantizers, forward_branch_results, fuse};
use super::order::sort;
use super::proto::Function;
use crate::error::Result;
use crate::memory::Buffer;
use crate::model::{Model, Reader, Role, TensorDef};
use crate::onnx::attributes::Attributes;
use crate::tensor::TensorType;
use crate::{ensure, error};
use std::collections::HashMap;
use std::rc::Rc;

/// Stands for a function's input that the call leaves out.
pub const ABSENT: usize = usize::MAX;

pub struct Parser<'a> {
    pub reader: &'a Rc<Reader>,
    pub model: Model,
    pub functions: Vec<Rc<Function>>,
    /// The index of each function by its key, and of each external file by its path.
    pub function_indices: HashMap<String, usize>,
    pub file_indices: HashMap<String, usize>,
    /// How many of the file's nodes have been read, those of functions once for each call.
    pub nodes_read: usize,
    pub quantizers: Quantizers,
}

/// The tensors that a graph or a function can name.
pub struct Scope<'a> {
    pub outer: Option<&'a Scope<'a>>,
    pub names: HashMap<String, usize>,
    /// That of ONNX's operators.
    pub version: i64,
    /// Those of the call, inside a function.
    pub arguments: &'a Attributes,
    /// Of graphs and calls.
    pub depth: usize,
}

impl Scope<'_> {
    pub fn find(&self, name: &str) -> Result<Option<usize>> {
        match (self.names.get(name), self.outer) {
            _ if name.is_empty() => Ok(None),
            (Some(&tensor), _) => Ok(Some(tensor).filter(|&tensor| tensor != ABSENT)),
            (None, Some(outer)) => outer.find(name),
            (None, None) => Err(error!(InvalidModel, "\"{name}\" has no data, and no node writes it")),
        }
    }

    pub fn define(&mut self, name: &str, tensor: usize) -> Result<()> {
        let is_new = name.is_empty() || self.names.insert(name.into(), tensor).is_none();
        ensure!(is_new, InvalidModel, "\"{name}\" is written twice");
        Ok(())
    }
}

impl Parser<'_> {
    /// A tensor that takes on whatever its node gives.
    pub fn add_value(&mut self, name: &str) -> Result<usize> {
        self.model.add_tensor(TensorDef::undeclared(name.into()))
    }

    /// Makes a tensor a weight of these bytes.
    pub fn fill(&mut self, tensor: usize, ty: TensorType, bytes: Vec<u8>) {
        let weight = self.model.add_weight(Box::new(move || Buffer::from_values(&bytes)));
        let def = &mut self.model.tensors[tensor];
        *def = TensorDef::new(std::mem::take(&mut def.name), ty, Role::Weight(weight));
    }

    /// Adds a node that the file does not have, and gives its output.
    pub fn add_node(&mut self, draft: &mut Draft, name: &str, ints: &[(&str, i64)], inputs: &[usize]) -> Result<usize> {
        let output = self.add_value(name)?;
        let inputs = inputs.iter().copied().map(Some).collect();
        draft.push(DraftNode::new(name, Attributes::of_ints(ints), inputs, vec![output]));
        Ok(output)
    }

    pub fn start_subgraph(&self) -> Draft {
        Draft { first_tensor: self.model.tensors.len(), ..Draft::default() }
    }

    /// Adds the subgraph to the model, and the tensors that it captures to `captures`.
    pub fn finish_subgraph(&mut self, mut draft: Draft, captures: &mut Vec<usize>) -> Result<usize> {
        fuse(&mut draft, &self.quantizers);
        forward_branch_results(&mut draft);
        sort(&mut draft)?;
        let reads = draft.nodes.iter().flat_map(DraftNode::reads).chain(draft.outputs.iter().copied());
        let known = captures.len();
        captures.extend(reads.filter(|&tensor| tensor < draft.first_tensor));
        self.reader.count_structure(size_of_val(&captures[known..]))?;
        let nodes = draft.nodes.into_iter().map(DraftNode::finish).collect();
        self.model.add_subgraph(nodes, [draft.inputs, draft.outputs], draft.missing)
    }
}

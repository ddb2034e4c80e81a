//! A parsed model. Tensors and nodes are numbered across all its subgraphs.

use super::constants::Constant;
use super::read::{Options, Reader};
use super::table::Row;
use crate::error::{Error, Result};
use crate::ops::Storage;
use crate::tensor::{List, Quant, TensorType};
use crate::{ensure, error};
use std::cell::Cell;
use std::fmt;
use std::ops::Range;
use std::rc::Rc;

pub struct Model {
    pub tensors: Vec<TensorDef>,
    /// The first stands for the main subgraph, with its tensors' own names. The others are those of the file.
    pub signatures: Vec<Signature>,
    pub(super) nodes: Vec<NodeDef>,
    pub(super) subgraphs: Vec<Subgraph>,
    pub(super) constants: Vec<Constant>,
    /// Until `close_file`.
    pub(super) reader: Option<Reader>,
    pub(super) file_bytes: usize,
}

pub struct Port {
    /// Its name in the signature, if that is not the tensor's.
    pub name: Option<String>,
    pub tensor: usize,
    /// The name of the file of labels that the model's metadata gives for it, or an empty one.
    pub labels: String,
}

pub struct Signature {
    pub key: String,
    pub subgraph: usize,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
}

pub(super) struct Subgraph {
    pub nodes: Range<usize>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
}

pub(super) struct NodeDef {
    pub row: &'static Row,
    pub inputs: Vec<Option<usize>>,
    pub outputs: Vec<usize>,
    pub intermediates: Vec<usize>,
    pub options: Options,
    /// Whether its outputs are constants of the model.
    pub folded: bool,
    /// A bit for each input whose bytes it no longer needs.
    pub settled: Cell<u32>,
    /// The tensor that it names, if it is a handle, or that holds its generator's state, if it is random.
    pub state: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// Nothing gives it a value.
    Unset,
    /// An input of its subgraph, or an output of a node.
    Computed,
    /// An index into the model's constants.
    Constant(usize),
    /// State of a fixed type, which starts as zeros.
    Variable,
    /// State that has no value until it is assigned one.
    Resource,
}

pub struct TensorDef {
    pub name: String,
    /// As declared. Only an input's or a constant's shape is binding. With `channels`, `quant` is that of the first.
    pub ty: TensorType,
    /// A bit for each axis that may have any length.
    pub dynamic: u16,
    pub(super) channels: Option<Channels>,
    pub(super) role: Role,
    /// No node of this number or a later one reads it. An output of its subgraph has `usize::MAX`.
    pub(super) needed_until: usize,
}

/// Quantization that varies along an axis.
pub(super) struct Channels {
    pub axis: usize,
    pub count: usize,
    /// Float32.
    pub scales: Rc<Storage>,
    /// Float32, unless all are the same.
    pub zero_points: Option<Rc<Storage>>,
}

impl TensorDef {
    pub(super) fn new(name: String, ty: TensorType, role: Role) -> Self {
        TensorDef { name, ty, dynamic: 0, channels: None, role, needed_until: 0 }
    }

    /// The type under which it takes on a value: of any shape, but with its own dtype and quantization.
    pub(super) fn receive(&self, value: &TensorType) -> Result<TensorType> {
        ensure!(value.dtype == self.ty.dtype, InvalidModel, "{self} is declared as {}, but is {value}", self.ty.dtype);
        Ok(value.with_quant(self.ty.quant))
    }

    /// Its quantization, if one scale holds for all of it.
    pub fn quant(&self) -> Option<Quant> {
        self.ty.quant.filter(|_| self.channels.is_none())
    }

    /// The declared dimensions, with -1 for one that may have any length.
    pub fn dims(&self) -> Vec<i32> {
        let dim = |(axis, &dim): (usize, &usize)| if self.dynamic >> axis & 1 == 1 { -1 } else { dim as i32 };
        self.ty.shape.iter().enumerate().map(dim).collect()
    }

    /// Its type as an input with these dimensions.
    pub fn as_input(&self, dims: &[usize]) -> Result<TensorType> {
        let fits = |axis: usize| self.dynamic >> axis & 1 == 1 || dims[axis] == self.ty.shape[axis];
        ensure!(
            dims.len() == self.ty.shape.len() && (0..dims.len()).all(fits),
            InvalidInput,
            "input {self} must have shape {}, but has {}",
            List(&self.dims()),
            List(dims)
        );
        self.ty.with_dims(dims)
    }
}

impl fmt::Display for TensorDef {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "\"{}\"", self.name)
    }
}

impl Model {
    /// The operator of the node that is a graph's `origin`, and the name of its first output.
    pub fn describe(&self, origin: usize) -> Option<(&'static str, &str)> {
        let node = self.nodes.get(origin)?;
        Some((node.row.name, node.outputs.first().map_or("", |&output| &self.tensors[output].name)))
    }

    /// Puts the node that is a graph's `origin` before the message: `node 12 (CONV_2D): ...`.
    pub fn at_node(&self, origin: usize, error: Error) -> Error {
        let Some(subgraph) = self.subgraphs.iter().position(|subgraph| subgraph.nodes.contains(&origin)) else {
            return error;
        };
        let (index, name) = (origin - self.subgraphs[subgraph].nodes.start, self.nodes[origin].row.name);
        match subgraph {
            0 => error.at(&format_args!("node {index} ({name})")),
            _ => error.at(&format_args!("node {index} of subgraph {subgraph} ({name})")),
        }
    }

    pub(super) fn has_no_value(&self, tensor: usize) -> Error {
        error!(InvalidInput, "{} is read before it has a value", self.tensors[tensor])
    }

    pub(super) fn subgraph(&self, index: i32) -> Result<&Subgraph> {
        let count = self.subgraphs.len();
        ensure!((index as usize) < count, InvalidModel, "there is no subgraph {index}: the file has {count}");
        Ok(&self.subgraphs[index as usize])
    }
}

pub(super) fn check_count(tensors: &[usize], given: usize) -> Result<()> {
    ensure!(tensors.len() == given, InvalidModel, "{} tensors are expected, but {given} are given", tensors.len());
    Ok(())
}

//! A model's node, and what a reader and a session know of each other when it is lowered.

use super::tensor::TensorDef;
use crate::error::Result;
use crate::graph::{Graph, Tensor};

pub struct Node {
    /// Its operator in the file, and its place in the file's subgraph, for errors and profiles.
    pub name: &'static str,
    pub position: usize,
    pub inputs: Vec<Option<usize>>,
    pub outputs: Vec<usize>,
    pub action: Action,
}

pub enum Action {
    /// Its outputs depend on its inputs alone.
    Compute(Box<dyn Lower>),
    /// It reads or assigns state as well.
    Update(Box<dyn Lower>),
    /// Passes its inputs to a subgraph, and gives that one's outputs.
    Call(usize),
    /// Like `Call`, but the first input is the index of the branch. One out of range chooses the last.
    If(Vec<usize>),
    /// Its inputs are carried from trip to trip while the condition holds. Both subgraphs take them.
    /// After them, the body gives `stacked` more outputs, which are collected along a new first axis.
    Loop { condition: usize, body: usize, stacked: usize },
    /// Does nothing in a run. The subgraph runs whenever the state is reset.
    Initialize(usize),
}

impl Action {
    pub fn calls(&self) -> bool {
        !matches!(self, Action::Compute(_) | Action::Update(_))
    }

    /// The subgraphs that it calls.
    pub fn callees(&self) -> Vec<usize> {
        match self {
            Action::Compute(_) | Action::Update(_) => Vec::new(),
            Action::Call(subgraph) | Action::Initialize(subgraph) => vec![*subgraph],
            Action::If(branches) => branches.clone(),
            Action::Loop { condition, body, .. } => vec![*condition, *body],
        }
    }
}

/// A format's operator, with its options.
pub trait Lower {
    /// Adds the operators that compute the node for the present types of its inputs, and gives its outputs.
    fn lower(&self, site: Site) -> Result<Vec<Tensor>>;
}

/// Where a node is being lowered.
pub struct Site<'a> {
    pub node: &'a Node,
    pub tensors: &'a [TensorDef],
    pub graph: &'a mut Graph,
    pub scope: &'a mut dyn Scope,
}

/// The values that a model's tensors have at one point of a graph.
pub trait Scope {
    fn get(&mut self, graph: &mut Graph, tensor: usize) -> Result<Tensor>;

    /// Gives state its next value.
    fn assign(&mut self, state: usize, value: Tensor);

    /// The bytes of a value on which the form of the graph depends. The error must be passed on: if the value is not
    /// known yet, the node is lowered again once those before it have run.
    fn read(&mut self, graph: &Graph, value: &Tensor) -> Result<Vec<u8>>;

    /// Whether `read` can wait for a run's values. It cannot for a device that runs only whole graphs.
    fn can_wait(&self) -> bool;
}

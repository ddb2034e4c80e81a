//! A subgraph while it is being read. Its nodes may still be reordered, fused or dropped.

use crate::model::{Action, Missing, Node};
use crate::onnx::attributes::Attributes;
use crate::onnx::lower::Operator;
use crate::onnx::table::{self, Row};

pub enum Work {
    Operator(&'static Row, Operator),
    /// It calls subgraphs, which capture these tensors.
    Control(&'static str, Action, Vec<usize>),
}

pub struct DraftNode {
    pub work: Work,
    pub position: usize,
    pub inputs: Vec<Option<usize>>,
    pub outputs: Vec<usize>,
}

impl DraftNode {
    /// A node that the file does not have, of an operator that the table does.
    pub fn new(name: &str, attributes: Attributes, inputs: Vec<Option<usize>>, outputs: Vec<usize>) -> DraftNode {
        let row = table::find_any(name);
        let operator = Operator { lower: row.lower, attributes, version: table::NEWEST_OPSET, generator: 0 };
        DraftNode { work: Work::Operator(row, operator), position: 0, inputs, outputs }
    }

    pub fn name(&self) -> &'static str {
        match self.work {
            Work::Operator(row, _) => row.name,
            Work::Control(name, ..) => name,
        }
    }

    pub fn attributes(&self) -> Option<&Attributes> {
        if let Work::Operator(_, operator) = &self.work { Some(&operator.attributes) } else { None }
    }

    pub fn input(&self, position: usize) -> Option<usize> {
        *self.inputs.get(position)?
    }

    /// Its inputs, and what it captures.
    pub fn reads(&self) -> impl Iterator<Item = usize> {
        let captures = if let Work::Control(.., captures) = &self.work { &captures[..] } else { &[] };
        self.inputs.iter().flatten().chain(captures).copied()
    }

    pub fn finish(self) -> Node {
        let name = self.name();
        let action = match self.work {
            Work::Operator(row, operator) if row.is_random => Action::Update(Box::new(operator)),
            Work::Operator(_, operator) => Action::Compute(Box::new(operator)),
            Work::Control(_, action, _) => action,
        };
        Node { name, position: self.position, inputs: self.inputs, outputs: self.outputs, action }
    }
}

#[derive(Default)]
pub struct Draft {
    /// Tensors before this number belong to the subgraphs around it.
    pub first_tensor: usize,
    pub nodes: Vec<DraftNode>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    pub missing: Missing,
    /// That of the file's node that is being read, which the nodes that are added for it share.
    pub position: usize,
}

impl Draft {
    pub fn push(&mut self, node: DraftNode) {
        self.nodes.push(DraftNode { position: self.position, ..node });
    }
}

//! Puts a subgraph's nodes in an order in which they can run, and drops those that no output needs.
//!
//! The standard demands such an order, but tools that add nodes, as the converter to float16 does, often append them.

use super::draft::{Draft, DraftNode};
use crate::bail;
use crate::error::Result;

/// For each tensor of a subgraph, the node that writes it.
pub struct Writers {
    first_tensor: usize,
    nodes: Vec<Option<usize>>,
}

impl Writers {
    pub fn of(draft: &Draft) -> Writers {
        let mut nodes = Vec::new();
        for (index, node) in draft.nodes.iter().enumerate() {
            for own in node.outputs.iter().map(|output| output - draft.first_tensor) {
                nodes.resize(nodes.len().max(own + 1), None);
                nodes[own] = Some(index);
            }
        }
        Writers { first_tensor: draft.first_tensor, nodes }
    }

    pub fn get(&self, tensor: usize) -> Option<usize> {
        *self.nodes.get(tensor.checked_sub(self.first_tensor)?)?
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    Unneeded,
    Needed,
    /// Waiting for the nodes that it reads from.
    Open,
    Placed,
}

/// Keeps the file's order where that will do, since exporters list a value's readers soon after its writer.
pub fn sort(draft: &mut Draft) -> Result<()> {
    let writers = Writers::of(draft);
    let sources = |node: usize| draft.nodes[node].reads().filter_map(|tensor| writers.get(tensor));
    let mut visits = vec![Visit::Unneeded; draft.nodes.len()];
    let mut stack: Vec<usize> = draft.outputs.iter().filter_map(|&output| writers.get(output)).collect();
    while let Some(node) = stack.pop() {
        if std::mem::replace(&mut visits[node], Visit::Needed) == Visit::Unneeded {
            stack.extend(sources(node));
        }
    }
    let mut order = Vec::new();
    // In a later segment than its value's writer, an output's `Identity` would be a copy.
    let mut followers = vec![Vec::new(); visits.len()];
    for node in draft.outputs.iter().filter_map(|&output| writers.get(output)) {
        if let Some(source) = sources(node).next().filter(|_| draft.nodes[node].name() == "Identity") {
            followers[source].push(node);
        }
    }
    for (node, followers) in followers.iter().enumerate().rev() {
        stack.extend(followers);
        stack.push(node);
    }
    while let Some(&node) = stack.last() {
        if visits[node] == Visit::Needed {
            visits[node] = Visit::Open;
            if sources(node).any(|source| visits[source] == Visit::Open) {
                let DraftNode { position, .. } = draft.nodes[node];
                bail!(InvalidModel, "node {position} ({}) depends on its own output", draft.nodes[node].name());
            }
            stack.extend(sources(node));
        } else {
            stack.pop();
            if visits[node] == Visit::Open {
                visits[node] = Visit::Placed;
                order.push(node);
            }
        }
    }
    let mut nodes: Vec<Option<DraftNode>> = draft.nodes.drain(..).map(Some).collect();
    draft.nodes.extend(order.into_iter().filter_map(|node| nodes[node].take()));
    Ok(())
}

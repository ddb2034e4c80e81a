//! What follows from a model once all of it is read: its calls, what each signature lacks, and how long values live.

use super::ir::Model;
use super::missing::Missing;
use super::node::Action;
use crate::ensure;
use crate::error::Result;
use crate::graph::MAX_NODES;
use crate::memory::allocator;

/// Of subgraphs that call subgraphs.
pub const MAX_DEPTH: usize = 16;

#[derive(Clone, Copy)]
struct Call {
    caller: usize,
    node: usize,
    callee: usize,
}

impl Model {
    pub fn link(&mut self) -> Result<()> {
        let calls = self.calls()?;
        self.spread_missing(&calls)?;
        self.note_last_uses(&calls);
        Ok(())
    }

    /// Each comes after the calls that its callee makes.
    fn calls(&self) -> Result<Vec<Call>> {
        let mut calls = Vec::new();
        for (caller, subgraph) in self.subgraphs.iter().enumerate() {
            for node in subgraph.nodes.clone() {
                for callee in self.nodes[node].action.callees() {
                    self.subgraph(callee).map_err(|error| self.at_node(node, error))?;
                    ensure!(calls.len() < 4 * MAX_NODES, LimitExceeded, "there are too many branches");
                    allocator::check()?;
                    calls.push(Call { caller, node, callee });
                }
            }
        }
        let mut heights = vec![0; self.subgraphs.len()];
        for _ in 0..=MAX_DEPTH {
            for &Call { caller, callee, .. } in &calls {
                heights[caller] = usize::max(heights[caller], heights[callee] + 1);
                ensure!(
                    heights[caller] <= MAX_DEPTH,
                    LimitExceeded,
                    "subgraphs call themselves, or nest deeper than the limit of {MAX_DEPTH}"
                );
            }
        }
        let (calls, heights) = (&calls, &heights);
        let of_height = |height: usize| calls.iter().filter(move |call| heights[call.caller] == height).copied();
        Ok((1..=MAX_DEPTH).flat_map(of_height).collect())
    }

    /// Fails unless some signature can run. A model that is made for training has others that need TensorFlow.
    fn spread_missing(&mut self, calls: &[Call]) -> Result<()> {
        let mut all = Missing::default();
        self.subgraphs.iter().for_each(|subgraph| all.extend(&subgraph.missing));
        if all.is_empty() {
            return Ok(());
        }
        let mut can_initialize = true;
        for &Call { caller, node, callee } in calls {
            let missing = &self.subgraphs[callee].missing;
            can_initialize &= missing.is_empty() || !matches!(self.nodes[node].action, Action::Initialize(_));
            // One list is enough to refuse the caller, and joining them all could take quadratic time.
            if self.subgraphs[caller].missing.is_empty() {
                allocator::check()?;
                self.subgraphs[caller].missing = missing.clone();
            }
        }
        let can_run = self.signatures.iter().any(|signature| self.subgraphs[signature.subgraph].missing.is_empty());
        if can_run && can_initialize { Ok(()) } else { all.report(format_args!("the model")) }
    }

    fn note_last_uses(&mut self, calls: &[Call]) {
        let mut owners = vec![usize::MAX; self.tensors.len()];
        for (index, subgraph) in self.subgraphs.iter().enumerate() {
            let written = self.nodes[subgraph.nodes.clone()].iter().flat_map(|node| &node.outputs);
            written.chain(&subgraph.inputs).for_each(|&tensor| owners[tensor] = index);
        }
        let mut called_by = vec![None; self.subgraphs.len()];
        calls.iter().for_each(|call| called_by[call.callee] = Some(*call));
        // A captured value is in use until the node around its reader has run.
        let outermost = |tensor: usize, mut subgraph: usize, mut node: Option<usize>| {
            while let Some(call) = called_by[subgraph].filter(|_| subgraph != owners[tensor]) {
                subgraph = call.caller;
                node = Some(call.node);
            }
            node
        };
        for (index, subgraph) in self.subgraphs.iter().enumerate() {
            let inputs = |node: usize| self.nodes[node].inputs.iter().flatten().map(move |&input| (input, Some(node)));
            let outputs = subgraph.outputs.iter().map(|&output| (output, None));
            for (tensor, reader) in subgraph.nodes.clone().flat_map(inputs).chain(outputs) {
                let def = &mut self.tensors[tensor];
                match outermost(tensor, index, reader) {
                    Some(node) => def.needed_until = def.needed_until.max(node + 1),
                    None => def.is_result = true,
                }
            }
        }
    }
}

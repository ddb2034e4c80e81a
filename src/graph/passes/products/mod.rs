//! Passes that merge neighbours into convolutions and matrix products. None changes a weight or how it is packed.

pub(super) mod bottlenecks;
pub(super) mod epilogues;
pub(super) mod pads;
pub(super) mod winograd;

use crate::error::Result;
use crate::graph::{Graph, Node, Tensor};

/// Visits the nodes in order, and lets each one absorb the producer of an input that nothing else reads.
/// The merged node runs where the visited one did, when all its inputs are ready.
struct Merger<'a> {
    graph: &'a mut Graph,
    /// The nodes visited so far; an absorbed one leaves a hole.
    done: Vec<Option<Node>>,
    producers: Vec<Option<usize>>,
    readers: Vec<usize>,
}

impl Merger<'_> {
    fn visit(graph: &mut Graph, rewrite: fn(&mut Merger, Node) -> Result<Node>) -> Result<()> {
        let nodes = std::mem::take(&mut graph.nodes);
        let mut readers = vec![0; graph.values.len()];
        nodes.iter().flat_map(|node| &node.inputs).chain(&graph.outputs).for_each(|tensor| readers[tensor.id] += 1);
        let mut merger = Merger { producers: vec![None; readers.len()], graph, done: Vec::new(), readers };
        for node in nodes {
            merger.graph.origin = node.origin;
            let node = rewrite(&mut merger, node)?;
            merger.done.extend(merger.graph.nodes.drain(..).map(Some));
            node.outputs.iter().for_each(|output| merger.producers[output.id] = Some(merger.done.len()));
            merger.done.push(Some(node));
        }
        merger.graph.nodes = merger.done.into_iter().flatten().collect();
        Ok(())
    }

    /// The position of the node that writes `tensor`, and the node.
    fn producer(&self, tensor: &Tensor) -> Option<(usize, &Node)> {
        let position = (*self.producers.get(tensor.id)?)?;
        Some((position, self.done[position].as_ref()?))
    }

    /// Like `producer`, if the visited node is the only reader.
    fn private_producer(&self, tensor: &Tensor) -> Option<(usize, &Node)> {
        self.producer(tensor).filter(|_| self.readers[tensor.id] == 1)
    }

    fn absorb(&mut self, position: usize) -> Node {
        self.done[position].take().expect("it was just found")
    }
}

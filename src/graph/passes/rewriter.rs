//! One sweep over a graph, in which a rule may replace each node by looking back at what feeds it.

use crate::error::Result;
use crate::graph::{Graph, Node, Tensor, ValueId};
use crate::ops::Op;
use crate::tensor::DType;

/// Gives a tensor with the same bytes as the node's one output, or `None` to keep the node.
/// The node's inputs are already rewritten, and the node is not yet in the graph.
pub type Rule = fn(&mut Rewriter, &Node) -> Result<Option<Tensor>>;

/// The graph as far as it is rewritten.
pub struct Rewriter<'a> {
    /// Add nodes with `apply`, which keeps the counts.
    pub graph: &'a mut Graph,
    values: Vec<Value>,
    /// Of each node: whether nothing reads it any more.
    dropped: Vec<bool>,
}

#[derive(Clone, Copy, Default)]
struct Value {
    producer: Option<usize>,
    /// By nodes, those still to come included, and as an output of the graph.
    uses: usize,
    replacement: Option<ValueId>,
}

/// Takes time in step with the graph, if the rule looks back a bounded way. What a replacement leaves unread is dropped.
pub fn rewrite(graph: &mut Graph, rule: Rule) -> Result<()> {
    let values = count_uses(graph);
    let nodes = std::mem::take(&mut graph.nodes);
    graph.nodes.reserve(nodes.len());
    let mut rewriter = Rewriter { graph, values, dropped: Vec::new() };
    for mut node in nodes {
        redirect(&rewriter.values, &mut node.inputs);
        rewriter.graph.origin = node.origin;
        let is_candidate = matches!(node.outputs[..], [output] if output.ty.count() > 0);
        match if is_candidate { rule(&mut rewriter, &node)? } else { None } {
            Some(replacement) => rewriter.replace(&node, replacement.id),
            None => {
                rewriter.graph.nodes.push(node);
                rewriter.note_next_node();
            }
        }
    }
    redirect(&rewriter.values, &mut rewriter.graph.outputs);
    let mut dropped = rewriter.dropped.into_iter();
    graph.nodes.retain(|_| dropped.next() == Some(false));
    Ok(())
}

fn count_uses(graph: &Graph) -> Vec<Value> {
    let mut values = vec![Value::default(); graph.values.len()];
    let inputs = graph.nodes.iter().flat_map(|node| &node.inputs);
    inputs.chain(&graph.outputs).for_each(|tensor| values[tensor.id].uses += 1);
    values
}

fn redirect(values: &[Value], tensors: &mut [Tensor]) {
    tensors.iter_mut().for_each(|tensor| tensor.id = values[tensor.id].replacement.unwrap_or(tensor.id));
}

impl<'a> Rewriter<'a> {
    /// For looking back from any value of a whole graph.
    pub fn reading(graph: &'a mut Graph) -> Self {
        let mut rewriter = Rewriter { values: count_uses(graph), graph, dropped: Vec::new() };
        (0..rewriter.graph.nodes.len()).for_each(|_| rewriter.note_next_node());
        rewriter
    }

    /// The node whose only output is this value. The tensor may be a reshape of that output.
    pub fn producer(&self, tensor: &Tensor) -> Option<&Node> {
        Some(&self.graph.nodes[self.position(tensor)?])
    }

    /// Where the producer is in the order of the nodes.
    pub fn position(&self, tensor: &Tensor) -> Option<usize> {
        self.values.get(tensor.id)?.producer
    }

    /// The producer, if the value is read only once, so that taking the producer in saves its work.
    pub fn sole_producer(&self, tensor: &Tensor) -> Option<&Node> {
        self.producer(tensor).filter(|_| self.values[tensor.id].uses == 1)
    }

    /// The number in a float32 constant of one element, unless it is NaN.
    pub fn scalar(&self, tensor: &Tensor) -> Option<f32> {
        let bytes = self
            .graph
            .storage(tensor)
            .filter(|_| tensor.ty.dtype == DType::F32 && tensor.ty.count() == 1)?
            .bytes()
            .ok()?;
        Some(f32::from_le_bytes(bytes.try_into().ok()?)).filter(|number| !number.is_nan())
    }

    /// Like `Graph::apply`, for a rule that will give a replacement.
    pub fn apply(&mut self, op: impl Into<Op>, inputs: &[Tensor]) -> Result<Tensor> {
        self.apply_op(op.into(), inputs)
    }

    fn apply_op(&mut self, op: Op, inputs: &[Tensor]) -> Result<Tensor> {
        let output = self.graph.apply(op, inputs)?;
        self.values.resize(self.graph.values.len(), Value::default());
        if self.dropped.len() < self.graph.nodes.len() {
            inputs.iter().for_each(|input| self.values[input.id].uses += 1);
            self.note_next_node();
        }
        Ok(output)
    }

    fn note_next_node(&mut self) {
        if let [output] = self.graph.nodes[self.dropped.len()].outputs[..] {
            self.values[output.id].producer = Some(self.dropped.len());
        }
        self.dropped.push(false);
    }

    fn replace(&mut self, node: &Node, replacement: ValueId) {
        self.values.resize(self.graph.values.len(), Value::default());
        let old = &mut self.values[node.outputs[0].id];
        old.replacement = Some(replacement);
        self.values[replacement].uses += old.uses;
        let mut unread: Vec<ValueId> = node.inputs.iter().map(|input| input.id).collect();
        while let Some(id) = unread.pop() {
            let value = &mut self.values[id];
            value.uses -= 1;
            if let Some(index) = value.producer.take_if(|_| value.uses == 0) {
                self.dropped[index] = true;
                unread.extend(self.graph.nodes[index].inputs.iter().map(|input| input.id));
            }
        }
    }
}

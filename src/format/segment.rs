//! The longest run of a subgraph's nodes that can be planned before any of them runs. Most models are one segment.

use super::model::Model;
use super::specialize::{Outside, Read, Specializer};
use super::work::{Work, overhead};
use crate::cpu::Plan;
use crate::error::Result;
use crate::graph::passes;
use crate::memory::Buffer;
use crate::ops::Storage;
use crate::tensor::TensorType;
use std::ops::Range;

pub struct Segment {
    pub reads: Vec<Read>,
    /// The number of the node after it.
    pub end: usize,
    /// There is none for a node that calls subgraphs and could not be inlined. It is interpreted.
    pub plan: Option<Plan>,
    /// The tensors that the plan's outputs go to.
    pub writes: Vec<usize>,
    /// The one of those that is padded along its first axis. The plan has one more output, its true length.
    pub padded: Option<usize>,
    /// The steps that a loop is charged for it, on top of its plan's work.
    pub overhead: u64,
    /// Lent to the plan as its outputs.
    pub buffers: Vec<Buffer>,
}

impl Segment {
    /// Plans from the first of `nodes`, as far as it can. Gives nothing if that node needs a value that `outside` lacks.
    pub fn plan<'a>(
        model: &'a Model,
        work: &'a Work,
        outside: Outside<'a>,
        mut nodes: Range<usize>,
    ) -> Result<Option<Segment>> {
        work.forgive_allocated();
        loop {
            work.spend_open(model.tensors.len() as u64)?;
            let mut specializer = Specializer::new(model, work, outside, true);
            match specializer.lower(nodes.clone()) {
                Ok(end) => return Segment::finish(specializer, nodes.start..end).map(Some),
                Err((_, error)) if !specializer.stopped => return Err(error),
                // What the node added before it stopped must go, so the others are lowered again.
                Err((index, _)) if index > nodes.start => nodes.end = index,
                Err((index, _)) => {
                    let (reads, writes, buffers) = (specializer.reads, Vec::new(), Vec::new());
                    let segment =
                        Segment { reads, end: index + 1, plan: None, writes, padded: None, overhead: 0, buffers };
                    return Ok((!model.nodes[index].callees().is_empty()).then_some(segment));
                }
            }
        }
    }

    fn finish(mut specializer: Specializer, nodes: Range<usize>) -> Result<Segment> {
        let (model, work, end) = (specializer.model, specializer.work, nodes.end);
        let mut writes = std::mem::take(&mut specializer.assigned);
        for node in model.nodes[nodes].iter().filter(|node| !node.folded) {
            writes.extend(node.outputs.iter().filter(|&&output| model.tensors[output].needed_until > end));
        }
        for &tensor in &writes {
            let output = specializer.get(tensor)?;
            specializer.graph.outputs.push(output);
        }
        let Specializer { mut graph, reads, padded, .. } = specializer;
        let padded = padded.filter(|(tensor, _)| writes.contains(tensor));
        graph.outputs.extend(padded.map(|(_, count)| count));
        graph.origin = usize::MAX;
        passes::optimize(&mut graph, &|_| true)?;
        let mut buffers: Vec<Buffer> = writes.iter().map(|_| Buffer::default()).collect();
        if padded.is_some() {
            buffers.push(Buffer::new(size_of::<i32>())?);
        }
        let overhead = overhead(&graph);
        let (plan, padded) = (Some(Plan::new(graph)?), padded.map(|(tensor, _)| tensor));
        work.spend_allocated()?;
        Ok(Segment { reads, end, plan, writes, padded, overhead, buffers })
    }

    /// Whether it was planned for the values that `slot` gives.
    pub fn fits<'a>(&self, slot: &dyn Fn(usize) -> (Option<TensorType>, &'a Storage)) -> bool {
        self.reads.iter().all(|read| {
            let (ty, storage) = slot(read.tensor);
            ty == Some(read.ty) && read.value.as_deref().is_none_or(|value| storage.bytes() == Ok(value))
        })
    }
}

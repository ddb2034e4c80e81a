//! A key-value cache with room to grow, so that a token appends its row and copies no other.
//!
//! The rows that are there never change. A shorter state, or the input of a run that fails, thus keeps its values.

use crate::error::Result;
use crate::graph::{Graph, Node, Source, Tensor};
use crate::kernels::concat::copy_row_starts;
use crate::memory::Buffer;
use crate::ops::attention::Layout;
use crate::ops::concat::Append;
use crate::ops::{Op, Storage};
use crate::tensor::TensorType;
use std::cell::RefCell;
use std::rc::Rc;

/// The room is a multiple of this, or of a quarter of the length at most.
const LEAST_STEP: usize = 16;

/// An output of a graph that is one of its inputs, with rows appended.
pub struct Growth {
    pub input: usize,
    /// Without the room, which the graph's output has.
    pub ty: TensorType,
    pub axis: usize,
}

/// Has attention read its keys and values from outputs with room, wherever nothing else needs them joined.
/// Gives each growth with the index of its output, which is `first` or later.
pub fn append_in_place(graph: &mut Graph, first: usize) -> Result<Vec<(usize, Growth)>> {
    let mut uses = vec![0; graph.values.len()];
    let mut writers = vec![None; graph.values.len()];
    let mut positions = vec![None; graph.values.len()];
    for (index, node) in graph.nodes.iter().enumerate() {
        node.inputs.iter().for_each(|input| uses[input.id] += 1);
        writers[node.outputs[0].id] = Some(index);
    }
    for (index, output) in graph.outputs.iter().enumerate() {
        uses[output.id] += 1;
        positions[output.id] = (index >= first).then_some(index);
    }
    let find = |graph: &Graph, cache: Tensor, layout: Layout| {
        let axis = if layout == Layout::HeadsFirst { 2 } else { 1 };
        let (writer, output) = (writers[cache.id]?, positions[cache.id]?);
        let Node { op: Op::Concat(concat), inputs, outputs, .. } = &graph.nodes[writer] else { return None };
        let [past, _] = inputs[..] else { return None };
        let Source::Input { index: input, .. } = graph.values[past.id] else { return None };
        let is_whole = graph.inputs[input] == past && outputs[0] == cache && graph.outputs[output] == cache;
        let fits = is_whole && concat.axis == axis && (uses[past.id], uses[cache.id]) == (1, 2) && past.ty.count() > 0;
        fits.then_some((writer, output, Growth { input, ty: cache.ty, axis }))
    };
    let mut growths = Vec::new();
    for index in 0..graph.nodes.len() {
        let Node { op: Op::Attention(op), inputs, .. } = &graph.nodes[index] else { continue };
        let [Some(keys), Some(values)] = [1, 2].map(|at| find(graph, inputs[at], op.layouts[at])) else { continue };
        let len = keys.2.ty.shape[keys.2.axis];
        let room = len.next_multiple_of(LEAST_STEP.max(len.next_power_of_two() / 8));
        for (position, (writer, output, growth)) in [(1, keys), (2, values)] {
            let node = &mut graph.nodes[writer];
            let start = node.inputs.remove(0).ty.shape[growth.axis];
            node.op = Append { axis: growth.axis, start, room }.into();
            node.outputs[0].ty = node.op.infer(&[node.inputs[0].ty])?[0];
            let cache = node.outputs[0];
            (graph.nodes[index].inputs[position], graph.outputs[output]) = (cache, cache);
            growths.push((output, growth));
        }
        if let Op::Attention(op) = &mut graph.nodes[index].op {
            op.key_count = Some(len);
        }
    }
    Ok(growths)
}

/// A cache with its room. Each state of the cache is its start along the axis.
pub struct Roomy {
    pub ty: TensorType,
    pub axis: usize,
    pub buffer: RefCell<Buffer>,
}

impl Roomy {
    pub fn new(ty: TensorType, axis: usize) -> Result<Rc<Roomy>> {
        Ok(Rc::new(Roomy { ty, axis, buffer: RefCell::new(Buffer::new(ty.bytes()?)?) }))
    }

    /// One state, which is copied out only if something reads it as an ordinary tensor.
    pub fn state(self: Rc<Self>, ty: TensorType) -> Storage {
        Storage::deferred(Box::new(move || {
            let mut bytes = Buffer::new(ty.bytes()?)?;
            copy_row_starts(&self.buffer.borrow(), ty.shape.around(self.axis)[0], &mut bytes);
            Ok(Rc::new(Storage::new(bytes)))
        }))
    }
}

//! Moves a loop's writes to a list out of the loop.
//!
//! A write copies the list, so one in each trip would take time in the square of its length. If the loop does nothing
//! else with the list, it collects each trip's index and item instead, and one node after it writes them all.

use crate::error::Result;
use crate::model::{Action, Model, Node, Role, TensorDef};
use crate::tflite::flex::SET_ITEM;

pub fn hoist_writes(model: &mut Model) -> Result<()> {
    if model.nodes.iter().all(|node| node.name != SET_ITEM) {
        return Ok(());
    }
    let mut reads = vec![0; model.tensors.len()];
    let results = model.subgraphs.iter().flat_map(|subgraph| &subgraph.outputs);
    model.nodes.iter().flat_map(|node| node.inputs.iter().flatten()).chain(results).for_each(|&read| reads[read] += 1);
    let mut calls = vec![0; model.subgraphs.len()];
    let callees = model.nodes.iter().flat_map(|node| node.action.callees());
    for callee in callees.chain(model.signatures.iter().map(|signature| signature.subgraph)) {
        // An index that is out of range is refused when the model is linked.
        let Some(count) = calls.get_mut(callee) else { return Ok(()) };
        *count += 1;
    }
    let mut writer_of = vec![None; model.tensors.len()];
    for (index, node) in model.nodes.iter().enumerate() {
        if let (SET_ITEM, &[written]) = (node.name, &node.outputs[..]) {
            writer_of[written] = Some(index);
        }
    }
    let mut moved_after = vec![Vec::new(); model.nodes.len()];
    let mut is_moved = vec![false; model.nodes.len()];
    for (index, moved) in moved_after.iter_mut().enumerate() {
        let Action::Loop { condition, body, .. } = model.nodes[index].action else { continue };
        for carried in 0..if calls[body] == 1 { model.nodes[index].outputs.len() } else { 0 } {
            let [test, trip] = [condition, body].map(|subgraph| &model.subgraphs[subgraph]);
            let [Some(&tested), Some(&list), Some(&written)] =
                [&test.inputs, &trip.inputs, &trip.outputs].map(|tensors| tensors.get(carried))
            else {
                break;
            };
            let Some(writer) = writer_of[written].filter(|&writer| !is_moved[writer]) else { continue };
            let &[Some(target), Some(place), Some(item)] = &model.nodes[writer].inputs[..] else { continue };
            // A layer that gives only its last state writes the one item of its list again and again.
            let is_last_only = model.tensors[place].role != Role::Computed;
            if target == list && [tested, list, written].map(|tensor| reads[tensor]) == [0, 1, 1] && !is_last_only {
                let outputs = &mut model.subgraphs[body].outputs;
                outputs[carried] = list;
                outputs.extend([place, item]);
                write_after(model, index, carried, writer)?;
                moved.push(writer);
                is_moved[writer] = true;
            }
        }
    }
    let mut nodes: Vec<Option<Node>> = model.nodes.drain(..).map(Some).collect();
    for subgraph in &mut model.subgraphs {
        let first = model.nodes.len();
        for index in subgraph.nodes.clone().filter(|&index| !is_moved[index]) {
            model.nodes.extend([index].iter().chain(&moved_after[index]).filter_map(|&own| nodes[own].take()));
        }
        subgraph.nodes = first..model.nodes.len();
    }
    Ok(())
}

/// Has the loop give its list as it was, and the indices and the items, from which the writer makes the loop's output.
fn write_after(model: &mut Model, index: usize, carried: usize, writer: usize) -> Result<()> {
    let mut add = || model.add_tensor(TensorDef::undeclared(String::new()));
    let [list, places, items] = [add()?, add()?, add()?];
    let Node { outputs, action, .. } = &mut model.nodes[index];
    let written = std::mem::replace(&mut outputs[carried], list);
    outputs.extend([places, items]);
    if let Action::Loop { stacked, .. } = action {
        *stacked += 2;
    }
    model.nodes[writer].inputs = vec![Some(list), Some(places), Some(items)];
    model.nodes[writer].outputs = vec![written];
    Ok(())
}

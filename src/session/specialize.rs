//! Lowers a model's nodes to a graph, for inputs of known types. Calls, branches and loops are inlined where they can be.

use super::constants::Constants;
use super::scope::{Bindings, Outside};
use crate::ensure;
use crate::error::{Error, Result};
use crate::graph::{Graph, Tensor, types};
use crate::kernels::elements::Elements;
use crate::memory::{WorkMeter, allocator};
use crate::model::{Action, Model, Node, Scope, Site, check_count};
use crate::tensor::TensorType;
use std::ops::Range;
use std::rc::Rc;

/// About what it costs to lower and plan one node, and to bind one tensor of a subgraph.
const NODE_WORK: u64 = 4096;
const BINDING_WORK: u64 = 64;
/// A loop that has not ended when its graph has this many nodes is interpreted instead.
const MAX_UNROLLED_NODES: usize = 32_768;
/// On the CPU, so is one of more trips than this, if one plan can serve them all. It then runs about as fast.
const MAX_UNROLLED_TRIPS: usize = 64;

pub struct Specializer<'a> {
    pub graph: Graph,
    pub scope: Bindings<'a>,
    meter: &'a WorkMeter,
    /// Whether weights are packed for the CPU as they are met, so that their bytes can go.
    packs: bool,
    /// The nodes lowered so far, those of inlined subgraphs included.
    lowered: usize,
    /// Nodes that must start a segment, in order. A subgraph with one inside cannot be inlined.
    cuts: &'a [usize],
}

impl<'a> Specializer<'a> {
    pub fn new(model: &'a Model, constants: &'a Constants, meter: &'a Rc<WorkMeter>, outside: Outside<'a>) -> Self {
        let graph = Graph { meter: Some(meter.clone()), ..Graph::default() };
        Specializer {
            graph,
            scope: Bindings::new(model, constants, outside),
            meter,
            packs: false,
            lowered: 0,
            cuts: &[],
        }
    }

    pub fn packing(mut self) -> Self {
        self.scope.can_wait = true;
        Specializer { packs: true, ..self }
    }

    pub fn cut_at(self, cuts: &'a [usize]) -> Self {
        Specializer { cuts, ..self }
    }

    pub fn get(&mut self, tensor: usize) -> Result<Tensor> {
        self.scope.get(&mut self.graph, tensor)
    }

    /// An error comes with the number of its node.
    pub fn lower_nodes(&mut self, nodes: Range<usize>) -> std::result::Result<(), (usize, Error)> {
        for index in nodes.filter(|&index| !self.scope.constants.is_folded(index)) {
            let outputs = self.lower_node(index).map_err(|error| (index, error))?;
            for (&tensor, value) in self.scope.model.nodes[index].outputs.iter().zip(outputs) {
                self.scope.bind(tensor, value);
            }
        }
        Ok(())
    }

    /// Gives the node's outputs, under their declared dtypes and quantization.
    fn lower_node(&mut self, index: usize) -> Result<Vec<Tensor>> {
        self.lowered += 1;
        self.meter.spend_unbounded(NODE_WORK)?;
        self.meter.spend_allocated()?;
        self.graph.check_size(self.lowered)?;
        allocator::check()?;
        let model = self.scope.model;
        let outer = std::mem::replace(&mut self.graph.origin, index);
        let outputs = self.act(index).and_then(|outputs| receive(model, &model.nodes[index].outputs, outputs));
        self.graph.origin = outer;
        outputs.map_err(|error| model.at_node(index, error))
    }

    fn act(&mut self, index: usize) -> Result<Vec<Tensor>> {
        let model = self.scope.model;
        let node = &model.nodes[index];
        match &node.action {
            Action::Compute(operator) | Action::Update(operator) => {
                let firsts = [self.graph.nodes.len(), self.graph.values.len()];
                let site = Site { node, tensors: &model.tensors, graph: &mut self.graph, scope: &mut self.scope };
                let outputs = operator.lower(site)?;
                if self.packs {
                    self.scope.constants.pack(model, index, &self.graph, firsts)?;
                }
                Ok(outputs)
            }
            Action::Call(subgraph) => self.inputs(node).and_then(|arguments| self.inline(*subgraph, arguments)),
            Action::If(branches) => {
                let mut arguments = self.inputs(node)?;
                ensure!(!arguments.is_empty(), InvalidModel, "input 0 is absent");
                let choice = self.condition(&arguments.remove(0))?;
                self.inline(branch(branches, choice)?, arguments)
            }
            &Action::Loop { condition, body, stacked } => self.unroll(node, [condition, body], stacked),
            Action::Initialize(_) => Ok(Vec::new()),
        }
    }

    fn inputs(&mut self, node: &Node) -> Result<Vec<Tensor>> {
        node.inputs.iter().map(|&input| self.get(present(input)?)).collect()
    }

    fn condition(&mut self, value: &Tensor) -> Result<i64> {
        let bytes = if value.ty.count() == 1 { self.scope.peek(&self.graph, value)? } else { Some(Vec::new()) };
        read_condition(&value.ty, &bytes.ok_or_else(|| self.scope.wait_for("its condition"))?)
    }

    /// Lowers a whole subgraph in place.
    pub fn inline(&mut self, subgraph: usize, arguments: Vec<Tensor>) -> Result<Vec<Tensor>> {
        let model = self.scope.model;
        let subgraph = &model.subgraphs[subgraph];
        if before_cut(subgraph.nodes.clone(), self.cuts) != subgraph.nodes {
            return Err(self.scope.wait_for("a length"));
        }
        let bindings = arguments.len() + subgraph.outputs.len() + subgraph.nodes.len();
        self.meter.spend_unbounded(bindings as u64 * BINDING_WORK)?;
        for (&input, argument) in subgraph.inputs.iter().zip(receive(model, &subgraph.inputs, arguments)?) {
            self.scope.bind(input, argument);
        }
        self.lower_nodes(subgraph.nodes.clone()).map_err(|(_, error)| error)?;
        subgraph.outputs.iter().map(|&output| self.get(output)).collect()
    }

    fn unroll(&mut self, node: &Node, [condition, body]: [usize; 2], stacked: usize) -> Result<Vec<Tensor>> {
        let mut carried = self.inputs(node)?;
        let mut stacks = vec![Vec::new(); stacked];
        let mut last_form = (Vec::new(), 0);
        for trip in 0.. {
            let holds = self.inline(condition, carried.clone())?;
            check_count(&[0], holds.len())?;
            if holds[0].ty.count() == 1 && !self.graph.is_constant(&holds[0]) {
                return Err(self.scope.wait_for("its condition"));
            }
            if self.condition(&holds[0])? == 0 {
                break;
            }
            self.lowered += 1 + node.outputs.len() / 4;
            if self.graph.size().max(self.lowered) > MAX_UNROLLED_NODES {
                return Err(self.scope.wait_for("the length of the loop"));
            }
            let digest = self.scope.read_digest;
            carried = self.inline(body, carried)?;
            let form = (types(&carried), self.scope.read_digest.wrapping_sub(digest));
            if self.packs && trip == MAX_UNROLLED_TRIPS && form == last_form {
                return Err(self.scope.wait_for("the length of the loop"));
            }
            last_form = form;
            check_count(&node.outputs, carried.len())?;
            stacks.iter_mut().zip(carried.drain(carried.len() - stacked..)).for_each(|(to, value)| to.push(value));
        }
        for (position, values) in stacks.iter().enumerate() {
            let stack = match values[..] {
                [] => self.graph.constant_of::<u8>(empty_stack(self.scope.model, body, stacked - position)?, &[])?,
                _ => self.graph.stack(0, values)?,
            };
            carried.push(stack);
        }
        Ok(carried)
    }
}

/// Takes the model's weights, and folds the nodes that read nothing but constants.
pub fn fold_constants(model: &mut Model, meter: &Rc<WorkMeter>) -> Result<Constants> {
    let mut is_reached = vec![false; model.subgraphs.len()];
    let mut nodes = Vec::new();
    for signature in &model.signatures {
        reach(model, signature.subgraph, &mut is_reached, &mut nodes);
    }
    let reached = model.subgraphs.iter().zip(is_reached).filter(|(_, is_reached)| *is_reached);
    let results: Vec<usize> = reached.flat_map(|(subgraph, _)| &subgraph.outputs).copied().collect();
    let mut constants = Constants::new(model, &nodes, &results)?;
    for index in nodes {
        let Node { action: Action::Compute(_), inputs, .. } = &model.nodes[index] else { continue };
        if !inputs.iter().flatten().all(|&input| constants.contains(input)) {
            continue;
        }
        let mut specializer = Specializer::new(model, &constants, meter, &|_| None);
        match specializer.lower_node(index) {
            Ok(outputs) => {
                let Specializer { graph, .. } = specializer;
                constants.add_folded(model, index, &graph, &outputs)?;
            }
            Err(error) if error.is_shortage() => return Err(error),
            // It may lie in a branch that is never taken. If not, it fails again when it is planned.
            Err(_) => {}
        }
    }
    Ok(constants)
}

/// Lists the nodes that a subgraph can run, each after those whose outputs it reads or captures.
fn reach(model: &Model, subgraph: usize, is_reached: &mut [bool], nodes: &mut Vec<usize>) {
    if !model.subgraphs[subgraph].missing.is_empty() || std::mem::replace(&mut is_reached[subgraph], true) {
        return;
    }
    for node in model.subgraphs[subgraph].nodes.clone() {
        model.nodes[node].action.callees().into_iter().for_each(|callee| reach(model, callee, is_reached, nodes));
        nodes.push(node);
    }
}

/// The nodes up to the first cut among them.
pub fn before_cut(nodes: Range<usize>, cuts: &[usize]) -> Range<usize> {
    let next = cuts.get(cuts.partition_point(|&cut| cut <= nodes.start));
    nodes.start..next.map_or(nodes.end, |&cut| cut.min(nodes.end))
}

/// The values as the tensors take them on.
fn receive(model: &Model, tensors: &[usize], mut values: Vec<Tensor>) -> Result<Vec<Tensor>> {
    check_count(tensors, values.len())?;
    for (&tensor, value) in tensors.iter().zip(&mut values) {
        value.ty = model.tensors[tensor].receive(&value.ty)?;
    }
    Ok(values)
}

pub fn present(input: Option<usize>) -> Result<usize> {
    input.ok_or_else(|| crate::error!(InvalidModel, "an input is absent"))
}

pub fn read_condition(ty: &TensorType, bytes: &[u8]) -> Result<i64> {
    ensure!(ty.count() == 1, InvalidInput, "the condition must be one value, but is {ty}");
    Ok(Elements { dtype: ty.dtype, bytes }.integer(0))
}

pub fn branch(branches: &[usize], choice: i64) -> Result<usize> {
    let chosen = usize::try_from(choice).ok().and_then(|choice| branches.get(choice)).or(branches.last());
    chosen.copied().ok_or_else(|| crate::error!(InvalidModel, "it has no branches"))
}

/// What a loop of no trips gives for the output of its body that is `from_end` places from the end.
pub fn empty_stack(model: &Model, body: usize, from_end: usize) -> Result<TensorType> {
    let outputs = &model.subgraphs[body].outputs;
    let def = &model.tensors[present(outputs.len().checked_sub(from_end).map(|position| outputs[position]))?];
    let dims: Vec<usize> = [0].into_iter().chain(def.dims()).map(|dim| dim.max(0) as usize).collect();
    def.ty.with_dims(&dims)
}

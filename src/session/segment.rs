//! The longest run of a subgraph's nodes that can be planned before any of them runs. Most models are one segment.

use super::constants::{Constants, make_operands};
use super::cuts::Outline;
use super::growth::{self, Growth};
use super::scope::{Guard, Outside};
use super::specialize::{Specializer, before_cut};
use crate::cpu::Plan;
use crate::error::Result;
use crate::graph::passes::postponed::{self, Postponed};
use crate::graph::passes::{self, Pass};
use crate::graph::{Graph, Node, Source, Tensor, Weight};
use crate::memory::{Buffer, WorkMeter};
use crate::model::{Model, Port, Role};
use crate::ops::{Op, Storage};
use crate::tensor::{MAX_RANK, TensorType};
use std::ops::Range;
use std::rc::Rc;

/// About what it costs to start a segment or an operator, or to pass one tensor on.
pub const CALL_WORK: u64 = 128;
/// About what it costs an operator to start on a row, which is most of its time when rows are short.
const ROW_WORK: u64 = 64;
/// The most values that describe a shape: a padding has two for each axis.
const MAX_STATIC_VALUES: usize = 2 * MAX_RANK;

/// What planning needs besides the values at hand.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub model: &'a Model,
    pub constants: &'a Constants,
    pub meter: &'a Rc<WorkMeter>,
    /// The outputs of the signature that this run does not ask for.
    pub unwanted: &'a [usize],
    /// Those that it may postpone.
    pub postponable: &'a [Port],
}

#[derive(Default)]
pub struct Segment {
    /// One for each input of the plan.
    pub guards: Vec<Guard>,
    unwanted: Vec<usize>,
    /// The results that could be postponed, each with whether it is.
    postponements: Vec<(usize, bool)>,
    /// The number of the node after it.
    pub end: usize,
    /// There is none for a node that calls subgraphs and could not be inlined. It is interpreted.
    pub plan: Option<Plan>,
    /// One for each output of the plan.
    pub results: Vec<Written>,
    /// Lent to the plan as its outputs.
    pub buffers: Vec<Buffer>,
    /// What a loop is charged for it, on top of its plan's work.
    pub overhead: u64,
    /// Of the constants that no other plan shares.
    pub constant_bytes: usize,
    pub outline: Outline,
    /// Other plans find what this one derived for as long as it holds these.
    _weights: Vec<Option<Rc<Weight>>>,
}

pub struct Written {
    pub tensor: usize,
    /// See `Given`.
    pub is_static: bool,
    /// See `Slot`.
    pub starts_with: Option<usize>,
    pub postponed: Option<Box<Postponed>>,
    pub growth: Option<Box<Growth>>,
}

impl Segment {
    /// Plans from the first of `nodes`, as far as it can. Gives nothing if that node needs a value that `outside` lacks.
    pub fn plan<'a>(
        context: Context<'a>,
        outside: Outside<'a>,
        nodes: Range<usize>,
        cuts: &'a [usize],
    ) -> Result<Option<Segment>> {
        let mut nodes = before_cut(nodes, cuts);
        let Context { model, constants, meter, unwanted, .. } = context;
        meter.forgive_allocated();
        loop {
            meter.spend_unbounded(model.tensors.len() as u64)?;
            let mut specializer = Specializer::new(model, constants, meter, outside).packing().cut_at(cuts);
            match specializer.lower_nodes(nodes.clone()) {
                Ok(()) => return Segment::finish(context, specializer, nodes, cuts).map(Some),
                Err((_, error)) if !specializer.scope.must_wait => return Err(error),
                // What the node added before it had to wait must go, so the others are lowered again.
                Err((index, _)) if index > nodes.start => nodes.end = index,
                Err((index, _)) if model.nodes[index].action.callees().is_empty() => return Ok(None),
                Err((index, _)) => {
                    let guards = specializer.scope.guards;
                    return Ok(Some(Segment {
                        guards,
                        unwanted: unwanted.into(),
                        end: index + 1,
                        ..Segment::default()
                    }));
                }
            }
        }
    }

    fn finish(context: Context, mut specializer: Specializer, nodes: Range<usize>, cuts: &[usize]) -> Result<Segment> {
        let Context { model, constants, meter, unwanted, .. } = context;
        let end = nodes.end;
        let is_needed = |tensor: &usize| {
            let def = &model.tensors[*tensor];
            def.needed_until > end || (def.is_result && !unwanted.contains(tensor))
        };
        let computed = nodes.filter(|&node| !constants.is_folded(node)).flat_map(|node| &model.nodes[node].outputs);
        let state = std::mem::take(&mut specializer.scope.assigned);
        let mut results = Vec::new();
        for (position, tensor) in state.iter().copied().chain(computed.copied().filter(is_needed)).enumerate() {
            let value = specializer.get(tensor)?;
            let is_static = position >= state.len() && is_static(&specializer.graph, &value);
            results.push(Written { tensor, is_static, starts_with: None, postponed: None, growth: None });
            specializer.graph.outputs.push(value);
        }
        let outline = outline(&specializer)?;
        let mut graph = Graph { origin: usize::MAX, meter: None, ..specializer.graph };
        let is_early = |pass| (pass as usize) < Pass::Attention as usize;
        passes::optimize(&mut graph, &is_early)?;
        let postponements = postpone(context, &mut graph, &mut results, end)?;
        passes::optimize(&mut graph, &|pass| !is_early(pass))?;
        for (result, input) in results.iter_mut().zip(leading_inputs(&graph)) {
            result.starts_with = input.map(|input| specializer.scope.guards[input].tensor);
        }
        // There are cuts once a length is known to grow.
        if !cuts.is_empty() {
            for (index, growth) in growth::append_in_place(&mut graph, state.len())? {
                results[index].growth = Some(Box::new(growth));
            }
        }
        graph.separate_outputs();
        make_operands(&graph, 0)?;
        let segment = Segment {
            guards: specializer.scope.guards,
            unwanted: unwanted.into(),
            postponements,
            end,
            buffers: results.iter().map(|_| Buffer::default()).collect(),
            results,
            outline,
            overhead: overhead(&graph),
            constant_bytes: private_constant_bytes(&graph),
            _weights: std::mem::take(&mut graph.weights),
            plan: Some(Plan::new(graph)?),
        };
        meter.spend_allocated()?;
        Ok(segment)
    }

    /// Whether it was planned for the values that `slot` gives, and for the same outputs.
    pub fn fits<'a>(&self, context: &Context, slot: &dyn Fn(usize) -> (Option<TensorType>, &'a Storage)) -> bool {
        let holds = |guard: &Guard| {
            let (ty, storage) = slot(guard.tensor);
            ty == Some(guard.ty) && guard.value.as_deref().is_none_or(|value| storage.bytes() == Ok(value))
        };
        let is_as_asked = |&(tensor, is_postponed): &(usize, bool)| is_postponed == context.may_postpone(tensor);
        self.unwanted == context.unwanted && self.guards.iter().all(holds) && self.postponements.iter().all(is_as_asked)
    }
}

impl Context<'_> {
    fn may_postpone(&self, tensor: usize) -> bool {
        self.postponable.iter().any(|port| port.tensor == tensor)
    }
}

/// Gives the segment's `postponements`. State, and what a node from `end` on reads, are never among them.
fn postpone(context: Context, graph: &mut Graph, results: &mut [Written], end: usize) -> Result<Vec<(usize, bool)>> {
    let is_last_use = |index: &usize| {
        let def = &context.model.tensors[results[*index].tensor];
        def.role == Role::Computed && def.needed_until <= end
    };
    let candidates: Vec<usize> = (0..results.len()).filter(is_last_use).collect();
    let mut postponements = Vec::new();
    for (index, postponed, operands) in postponed::find(graph, &candidates) {
        let result = &mut results[index];
        if context.may_postpone(result.tensor) {
            graph.outputs[index] = postponed::join_operands(graph, operands)?;
            result.postponed = Some(Box::new(postponed));
        }
        postponements.push((result.tensor, result.postponed.is_some()));
    }
    if !postponements.is_empty() {
        passes::optimize(graph, &|pass| pass == Pass::Prune)?;
    }
    Ok(postponements)
}

fn is_static(graph: &Graph, value: &Tensor) -> bool {
    value.ty.count() <= MAX_STATIC_VALUES && graph.is_constant(value)
}

fn outline(Specializer { graph, scope, .. }: &Specializer) -> Result<Outline> {
    let mix = |hash: u32, word: usize| (hash ^ word as u32).wrapping_mul(0x0100_0193);
    let entry = |(tensor, value): &(usize, Tensor)| {
        let bytes = graph.storage(value).filter(|_| is_static(graph, value)).map_or(Ok(&[][..]), |own| own.bytes())?;
        let words = value.ty.shape.iter().copied().chain(bytes.iter().map(|&byte| byte.into()));
        Ok([*tensor as u32, words.fold(1, mix)])
    };
    scope.bound().iter().map(entry).collect()
}

/// For each output of the graph, the input that it is a copy of, or that comes first in the concatenation that it is.
fn leading_inputs(graph: &Graph) -> Vec<Option<usize>> {
    let mut concats = vec![None; graph.values.len()];
    for node in graph.nodes.iter().filter(|node| matches!(node.op, Op::Concat(_))) {
        concats[node.outputs[0].id] = Some(node);
    }
    let leading = |output: &Tensor| {
        let concat = concats[output.id].filter(|node| node.outputs[0].ty == output.ty);
        let first = concat.map_or(*output, |node| node.inputs[0]);
        let Source::Input { index, .. } = graph.values[first.id] else { return None };
        (graph.inputs[index].ty == first.ty).then_some(index)
    };
    graph.outputs.iter().map(leading).collect()
}

/// What a run of the graph costs beyond its operators' `work`. Without it, some loops would take minutes to refuse.
fn overhead(graph: &Graph) -> u64 {
    let rows = |tensor: &Tensor| (tensor.ty.count() / tensor.ty.shape.channels().max(1)) as u64;
    let of_node = |node: &Node| {
        // These visit only what they pick, such as one step of a long sequence.
        let picks = matches!(node.op, Op::Gather(_) | Op::GatherNd(_) | Op::DynamicSlice(_) | Op::View(_));
        let data =
            node.inputs.iter().skip(picks.into()).chain(&node.outputs).filter(|tensor| !graph.is_constant(tensor));
        CALL_WORK + ROW_WORK * data.map(rows).max().unwrap_or(0).saturating_sub(1)
    };
    graph.nodes.iter().map(of_node).sum::<u64>() + CALL_WORK * (1 + graph.inputs.len() + graph.outputs.len()) as u64
}

fn private_constant_bytes(graph: &Graph) -> usize {
    let mut is_counted = vec![false; graph.values.len()];
    let is_private = |input: &&Tensor| graph.is_constant(input) && graph.weight_of(input).is_none();
    let constants = graph.nodes.iter().flat_map(|node| &node.inputs).filter(is_private);
    let distinct = constants.filter(|input| !std::mem::replace(&mut is_counted[input.id], true));
    distinct.map(|input| input.ty.count() * input.ty.dtype.size()).sum()
}

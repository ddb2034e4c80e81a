//! One run: it finds or plans each segment in turn, and interprets the control flow that could not be inlined.

use super::constants::Constants;
use super::cuts::Cuts;
use super::scope::Given;
use super::segment::{CALL_WORK, Context, Segment};
use super::slots::Memory;
use super::specialize::{branch, empty_stack, present, read_condition};
use super::stack::Stack;
use crate::cpu::{Capacity, Observer};
use crate::error;
use crate::error::{Error, Kind, Result};
use crate::memory::{Charge, WorkMeter};
use crate::model::{Action, Declared, Model, Node, Role, check_count};
use crate::tensor::TensorType;
use std::ops::Range;
use std::rc::Rc;

/// Of the segments that start at one node. Their own constants, such as masks, can grow with the square of a length.
const CACHED: Capacity = Capacity { entries: 16, bytes: 32 << 20 };

/// Called after each step with its node's number, its operator and its work. Planning counts as a step.
pub type Profile<'a> = &'a mut dyn FnMut(usize, &'static str, u64);

pub struct Run<'a> {
    context: Context<'a>,
    memory: &'a mut Memory,
    watcher: Watcher<'a>,
    in_loop: bool,
    /// Of subgraphs, outside loops. With more than the model has nodes, work is repeated as in a loop.
    calls: usize,
    /// Those that apply to the rest of this run.
    cuts: Option<Rc<Cuts>>,
}

struct Watcher<'a>(&'a Model, Profile<'a>);

impl Observer for Watcher<'_> {
    fn ran(&mut self, origin: usize, name: &'static str, work: u64) {
        (self.1)(origin, name, work);
    }

    fn failed(&mut self, origin: usize, error: Error) -> Error {
        self.0.at_node(origin, error)
    }
}

/// The present value of a constant, or of a tensor that has a slot.
pub fn value_of<'a>(
    model: &Model,
    constants: &'a Constants,
    memory: &'a Memory,
    tensor: usize,
) -> Result<(TensorType, &'a [u8])> {
    if let Some((ty, weight)) = constants.get(tensor) {
        return Ok((ty, weight.storage.bytes()?));
    }
    let slot = &memory.slots[tensor];
    Ok((slot.ty.ok_or_else(|| model.has_no_value(tensor))?, slot.storage.bytes()?))
}

impl<'a> Run<'a> {
    pub fn new(context: Context<'a>, memory: &'a mut Memory, profile: Profile<'a>) -> Self {
        Run { context, memory, watcher: Watcher(context.model, profile), in_loop: false, calls: 0, cuts: None }
    }

    /// `entropy` starts the generators that have no seeds.
    pub fn reset(&mut self, entropy: u64) -> Result<()> {
        let model = self.context.model;
        for (tensor, (def, slot)) in model.tensors.iter().zip(&mut self.memory.slots).enumerate() {
            match def.role {
                Role::Variable => {
                    let zero = def.ty.quant.filter(|_| def.ty.dtype.size() == 1).map_or(0, |quant| quant.zero_point);
                    slot.prepare(def.ty)?.fill(zero as u8);
                }
                Role::Generator { seeds } => {
                    let [key, stream] =
                        if seeds == [0; 2] { [entropy.wrapping_add(tensor as u64) as i64, 1] } else { seeds };
                    slot.prepare(def.ty)?.copy_from_slice(bytemuck::bytes_of(&[key, 0, stream]));
                }
                Role::Resource => slot.ty = None,
                Role::Computed | Role::Weight(_) => {}
            }
        }
        let runnable = model.subgraphs.iter().filter(|subgraph| subgraph.missing.is_empty());
        for node in runnable.flat_map(|subgraph| &model.nodes[subgraph.nodes.clone()]) {
            if let Action::Initialize(subgraph) = node.action {
                self.call(subgraph)?;
            }
        }
        Ok(())
    }

    /// Does all that the first run would before it computes, so that what is wrong with a model shows when it loads.
    pub fn plan_ahead(&mut self, subgraph: usize) -> Result<()> {
        let model = self.context.model;
        let subgraph = &model.subgraphs[subgraph];
        let inputs = || subgraph.inputs.iter().map(|&input| (input, &model.tensors[input]));
        for (input, def) in inputs() {
            self.memory.slots[input].prepare(def.ty)?;
        }
        if subgraph.nodes.is_empty() || !subgraph.missing.is_empty() {
            return Ok(());
        }
        // The declared length of a dynamic axis is only a guess, and so is a scalar for an input of any rank.
        let is_guess = |kind: Kind| match kind {
            Kind::InvalidInput => inputs().any(|(_, def)| !def.has_fixed_shape()),
            Kind::Unsupported => inputs().any(|(_, def)| def.declared != Declared::Shape),
            _ => false,
        };
        match self.find(subgraph.nodes.clone(), false) {
            Err(error) if is_guess(error.kind()) => Ok(()),
            Ok(true) => {
                let work = self.memory.reserve(model, subgraph.nodes.start)?;
                WorkMeter::new(self.context.meter.memory_limit, 0).spend(work)
            }
            other => other.map(drop),
        }
    }

    /// Makes the segment for the present values the latest of those that start at these nodes, if one can be planned.
    fn find(&mut self, nodes: Range<usize>, is_running: bool) -> Result<bool> {
        let Memory { slots, segments, cuts, .. } = &mut *self.memory;
        if cuts.as_ref().is_some_and(|cuts| cuts.apply(nodes.start, &|tensor| slots[tensor].ty)) {
            self.cuts.clone_from(cuts);
        }
        let places = self.cuts.as_ref().map_or(&[][..], |cuts| cuts.places());
        let cache = &mut segments[nodes.start];
        let slot = |tensor: usize| (slots[tensor].ty, &slots[tensor].storage);
        if cache.find(|(segment, _)| segment.fits(&self.context, &slot)).is_some() {
            return Ok(true);
        }
        let outside = |tensor: usize| {
            let slot = &slots[tensor];
            Some(Given { ty: slot.ty?, value: is_running.then_some(&slot.storage), is_static: slot.is_static })
        };
        let (segment, charge) = loop {
            match Charge::meter(|| Segment::plan(self.context, &outside, nodes.clone(), places)) {
                // The plans for other shapes may be what fills the memory.
                Err(error) if error.is_shortage() && !cache.is_empty() => cache.clear(),
                planned => break planned?,
            }
        };
        self.watcher.ran(usize::MAX, "Plan", 0);
        // A branch that must be interpreted for want of values may be inlined once there are some.
        let Some(segment) = segment.filter(|segment| is_running || segment.plan.is_some()) else { return Ok(false) };
        if let Some((last, _)) = cache.latest().filter(|_| self.cuts.is_none() && !self.in_loop) {
            let Context { model, constants, .. } = self.context;
            let found = Cuts::find(model, constants, nodes.start, [&last.outline, &segment.outline], &segment.guards);
            *cuts = found.map(Rc::new).or(cuts.take());
        }
        let bytes = segment.constant_bytes;
        cache.insert((segment, charge), bytes, CACHED);
        Ok(true)
    }

    fn repeats(&self) -> bool {
        self.in_loop || self.calls > self.context.model.nodes.len()
    }

    fn spend(&self, work: u64) -> Result<()> {
        if self.repeats() { self.context.meter.spend_unbounded(work) } else { self.context.meter.spend(work) }
    }

    /// Runs a subgraph whose inputs are in their slots.
    pub fn call(&mut self, subgraph: usize) -> Result<()> {
        let model = self.context.model;
        let mut nodes = model.subgraphs[subgraph].nodes.clone();
        while !nodes.is_empty() {
            let start = nodes.start;
            if !self.find(nodes.clone(), true)? {
                return Err(model.at_node(start, error!(Unsupported, "its shapes depend on its own results")));
            }
            let segment = self.memory.segment(start);
            nodes.start = segment.end;
            if segment.plan.is_some() {
                let overhead = if self.repeats() { segment.overhead } else { 0 };
                let work = self.memory.reserve(model, start)?;
                self.spend(work.saturating_add(overhead))?;
                self.memory.execute(model, start, &mut self.watcher)?;
            } else {
                self.spend(CALL_WORK)?;
                self.interpret(&model.nodes[start]).map_err(|error| model.at_node(start, error))?;
            }
        }
        Ok(())
    }

    fn interpret(&mut self, node: &Node) -> Result<()> {
        match &node.action {
            Action::Call(subgraph) => self.enter(*subgraph, &node.inputs, &node.outputs),
            Action::If(branches) => {
                let choice = self.condition(node.inputs.first().copied().flatten())?;
                self.enter(branch(branches, choice)?, &node.inputs[1..], &node.outputs)
            }
            &Action::Loop { condition, body, stacked } => {
                let outer = std::mem::replace(&mut self.in_loop, true);
                self.repeat(node, [condition, body], stacked)?;
                self.in_loop = outer;
                Ok(())
            }
            Action::Compute(_) | Action::Update(_) | Action::Initialize(_) => Ok(()),
        }
    }

    fn enter(&mut self, subgraph: usize, arguments: &[Option<usize>], results: &[usize]) -> Result<()> {
        self.calls += usize::from(!self.in_loop);
        let callee = &self.context.model.subgraphs[subgraph];
        self.pass(arguments, &callee.inputs)?;
        self.call(subgraph)?;
        check_count(results, callee.outputs.len())?;
        for (position, (&from, &to)) in callee.outputs.iter().zip(results).enumerate() {
            // A cache that a branch has grown is handed on. Other results are copied, so that their buffers stay in place.
            let is_own = self.memory.writers[from].is_some_and(|node| callee.nodes.contains(&(node as usize)));
            let is_cache = self.memory.slots[from].starts_with.is_some();
            match self.memory.slots[from].ty {
                Some(ty)
                    if self.cuts.is_some() && is_own && is_cache && !callee.outputs[position + 1..].contains(&from) =>
                {
                    self.memory.hand_over(from, to, self.context.model.tensors[to].receive(&ty)?)
                }
                _ => self.copy(Some(from), to)?,
            }
        }
        Ok(())
    }

    /// The carried values live in the node's outputs.
    fn repeat(&mut self, node: &Node, [condition, body]: [usize; 2], stacked: usize) -> Result<()> {
        let model = self.context.model;
        let [test, trip] = [condition, body].map(|subgraph| &model.subgraphs[subgraph]);
        check_count(&node.outputs, trip.outputs.len())?;
        check_count(&test.outputs, 1)?;
        let (carried, collected) = node.outputs.split_at(node.outputs.len() - stacked);
        let mut stacks: Vec<Stack> = collected.iter().map(|_| Stack::default()).collect();
        self.pass(&node.inputs, carried)?;
        for ports in [&test.inputs, &trip.inputs] {
            self.pass(carried, ports)?;
        }
        // A sequence that the loop only reads is not copied again, or the time would grow with the square of its length.
        // Another call of the same subgraph could overwrite it, but only one from the condition can call the body.
        let is_plain = !model.nodes[test.nodes.clone()].iter().any(|node| node.action.calls());
        let changes = |position: usize| !is_plain || trip.outputs[position] != trip.inputs[position];
        let is_tested = |position: usize| {
            let def = &model.tensors[test.inputs[position]];
            def.needed_until > 0 || def.is_result
        };
        loop {
            for position in (0..carried.len()).filter(|&position| is_tested(position)) {
                self.copy(Some(carried[position]), test.inputs[position])?;
            }
            self.call(condition)?;
            if self.condition(Some(test.outputs[0]))? == 0 {
                break;
            }
            self.context.meter.count_trip()?;
            for position in (0..carried.len()).filter(|&position| changes(position)) {
                self.copy(Some(carried[position]), trip.inputs[position])?;
            }
            self.call(body)?;
            for position in (0..carried.len()).filter(|&position| changes(position)) {
                self.copy(Some(trip.outputs[position]), carried[position])?;
            }
            for (stack, &output) in stacks.iter_mut().zip(&trip.outputs[carried.len()..]) {
                let (ty, bytes) = self.value(Some(output))?;
                self.spend(passing_work(bytes))?;
                stack.push(&ty, bytes)?;
            }
        }
        for (position, (stack, &output)) in stacks.iter().zip(collected).enumerate() {
            let (ty, bytes) = match stack.values()? {
                Some(values) => values,
                None => (empty_stack(model, body, stacked - position)?, &[][..]),
            };
            self.memory.slots[output].prepare(model.tensors[output].receive(&ty)?)?.copy_from_slice(bytes);
        }
        Ok(())
    }

    fn pass(&mut self, from: &[impl Copy + Into<Option<usize>>], to: &[usize]) -> Result<()> {
        check_count(to, from.len())?;
        from.iter().zip(to).try_for_each(|(&from, &to)| self.copy(from.into(), to))
    }

    fn copy(&mut self, from: Option<usize>, to: usize) -> Result<()> {
        let mut slot = std::mem::take(&mut self.memory.slots[to]);
        let outcome = self.value(from).and_then(|(ty, bytes)| {
            self.spend(passing_work(bytes))?;
            slot.prepare(self.context.model.tensors[to].receive(&ty)?)?.copy_from_slice(bytes);
            Ok(())
        });
        slot.starts_with = from.and_then(|from| self.memory.slots[from].starts_with);
        self.memory.slots[to] = slot;
        outcome
    }

    fn condition(&self, tensor: Option<usize>) -> Result<i64> {
        self.value(tensor).and_then(|(ty, bytes)| read_condition(&ty, bytes))
    }

    fn value(&self, tensor: Option<usize>) -> Result<(TensorType, &[u8])> {
        value_of(self.context.model, self.context.constants, self.memory, present(tensor)?)
    }
}

fn passing_work(bytes: &[u8]) -> u64 {
    CALL_WORK + bytes.len() as u64 / 4
}

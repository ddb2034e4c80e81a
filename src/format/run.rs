//! One run: it finds or plans each segment in turn, and interprets the control flow that could not be inlined.

use super::lower::control::{self, Call};
use super::memory::Memory;
use super::model::{Model, Role, check_count};
use super::segment::Segment;
use super::work::{CALL_STEPS, Work};
use crate::cpu::Observer;
use crate::error::{Error, Kind, Result};
use crate::kernels::elements::Elements;
use crate::memory::Charge;
use crate::tensor::TensorType;
use crate::{ensure, error};
use std::ops::Range;

/// Of the segments that start at one node.
const MAX_CACHED: usize = 16;

/// Called after each step with its node's number, its operator and its work. Planning counts as a step.
pub type Profile<'a> = &'a mut dyn FnMut(usize, &'static str, u64);

pub struct Run<'a> {
    model: &'a Model,
    memory: &'a mut Memory,
    work: &'a Work,
    watcher: Watcher<'a>,
    in_loop: bool,
    /// Of subgraphs, outside loops. With more than the model has nodes, work is repeated as in a loop.
    calls: usize,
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

impl<'a> Run<'a> {
    pub fn new(model: &'a Model, memory: &'a mut Memory, work: &'a Work, profile: Profile<'a>) -> Self {
        Run { model, memory, work, watcher: Watcher(model, profile), in_loop: false, calls: 0 }
    }

    pub fn reset(&mut self, entropy: u64) -> Result<()> {
        for (def, slot) in self.model.tensors.iter().zip(&mut self.memory.slots) {
            match def.role {
                Role::Variable => {
                    let zero = def.ty.quant.filter(|_| def.ty.dtype.size() == 1).map_or(0, |quant| quant.zero_point);
                    slot.prepare(def.ty)?.fill(zero as u8);
                }
                Role::Resource => slot.ty = None,
                _ => {}
            }
        }
        for (index, node) in self.model.nodes.iter().enumerate() {
            if let Some(state) = control::random_state(node, entropy.wrapping_add(index as u64)) {
                self.memory.slots[node.state].storage.bytes_mut().copy_from_slice(bytemuck::bytes_of(&state));
            }
        }
        for node in &self.model.nodes {
            if let Call::Once(subgraph) = node.call() {
                self.call(subgraph as usize)?;
            }
        }
        Ok(())
    }

    /// Does all that the first run would before it computes, so that what is wrong with a model shows when it loads.
    pub fn rehearse(&mut self, signature: usize) -> Result<()> {
        let (subgraph, mut dynamic) = (&self.model.subgraphs[self.model.signatures[signature].subgraph], false);
        for &input in &subgraph.inputs {
            let def = &self.model.tensors[input];
            self.memory.slots[input].prepare(def.ty)?;
            dynamic |= def.dynamic != 0;
        }
        if subgraph.nodes.is_empty() {
            return Ok(());
        }
        match self.find(subgraph.nodes.clone(), false) {
            // The declared length of a dynamic axis is only a placeholder.
            Err(error) if dynamic && error.kind() == Kind::InvalidInput => Ok(()),
            Ok(true) => {
                let work = self.memory.reserve(self.model, subgraph.nodes.start)?;
                Work::new(self.work.memory_limit, 0).spend(work)
            }
            other => other.map(drop),
        }
    }

    /// Puts the segment for the present values first among those that start at these nodes, if one can be planned.
    fn find(&mut self, nodes: Range<usize>, running: bool) -> Result<bool> {
        let (slots, cached) = (&self.memory.slots, &mut self.memory.segments[nodes.start]);
        let slot = |tensor: usize| (slots[tensor].ty, &slots[tensor].storage);
        if let Some(index) = cached.iter().position(|(segment, _)| segment.fits(&slot)) {
            (0..index).for_each(|other| cached.swap(other, index));
            return Ok(true);
        }
        cached.truncate(MAX_CACHED - 1);
        let outside = |tensor: usize| Some((slots[tensor].ty?, running.then_some(&slots[tensor].storage)));
        let (segment, charge) = loop {
            match Charge::meter(|| Segment::plan(self.model, self.work, &outside, nodes.clone())) {
                // The plans for other shapes may be what fills the memory.
                Err(error) if error.is_shortage() && !cached.is_empty() => cached.clear(),
                planned => break planned?,
            }
        };
        self.watcher.ran(usize::MAX, "Plan", 0);
        Ok(segment.map(|segment| cached.insert(0, (segment, charge))).is_some())
    }

    fn repeats(&self) -> bool {
        self.in_loop || self.calls > self.model.nodes.len()
    }

    fn spend(&self, steps: u64) -> Result<()> {
        if self.repeats() { self.work.spend_open(steps) } else { self.work.spend(steps) }
    }

    /// Runs a subgraph whose inputs are in their slots.
    pub fn call(&mut self, subgraph: usize) -> Result<()> {
        let mut nodes = self.model.subgraphs[subgraph].nodes.clone();
        while !nodes.is_empty() {
            let (model, start) = (self.model, nodes.start);
            if !self.find(nodes.clone(), true)? {
                return Err(model.at_node(start, error!(Unsupported, "its shapes depend on its own results")));
            }
            let segment = &self.memory.segments[start][0].0;
            nodes.start = segment.end;
            if segment.plan.is_some() {
                let overhead = if self.repeats() { segment.overhead } else { 0 };
                let work = self.memory.reserve(model, start)?;
                self.spend(work.saturating_add(overhead))?;
                self.memory.execute(model, start, &mut self.watcher)?;
            } else {
                self.spend(CALL_STEPS)?;
                self.interpret(start).map_err(|error| model.at_node(start, error))?;
            }
        }
        Ok(())
    }

    fn interpret(&mut self, index: usize) -> Result<()> {
        let (model, node) = (self.model, &self.model.nodes[index]);
        match node.call() {
            Call::While { condition, body } => {
                // The loop's variables live in the node's outputs.
                self.pass(&node.inputs, &node.outputs)?;
                let (condition, body) = (condition as usize, body as usize);
                let outer = std::mem::replace(&mut self.in_loop, true);
                loop {
                    self.pass(&node.outputs, &model.subgraphs[condition].inputs)?;
                    self.call(condition)?;
                    check_count(&model.subgraphs[condition].outputs, 1)?;
                    if self.scalar(model.subgraphs[condition].outputs.first().copied())? == 0 {
                        break;
                    }
                    self.work.trip()?;
                    self.pass(&node.outputs, &model.subgraphs[body].inputs)?;
                    self.call(body)?;
                    self.pass(&model.subgraphs[body].outputs, &node.outputs)?;
                }
                self.in_loop = outer;
                Ok(())
            }
            Call::Branch => {
                let choice = self.scalar(node.inputs.first().copied().flatten())?;
                self.enter(node.branch(choice) as usize, &node.inputs[1..], &node.outputs)
            }
            Call::Composite(subgraph) => self.enter(subgraph as usize, &node.inputs, &node.outputs),
            Call::Once(_) | Call::None => Ok(()),
        }
    }

    fn enter(&mut self, subgraph: usize, arguments: &[Option<usize>], results: &[usize]) -> Result<()> {
        self.calls += usize::from(!self.in_loop);
        self.pass(arguments, &self.model.subgraphs[subgraph].inputs)?;
        self.call(subgraph)?;
        self.pass(&self.model.subgraphs[subgraph].outputs, results)
    }

    fn pass(&mut self, from: &[impl Copy + Into<Option<usize>>], to: &[usize]) -> Result<()> {
        check_count(to, from.len())?;
        from.iter().zip(to).try_for_each(|(&from, &to)| self.copy(from.into(), to))
    }

    fn copy(&mut self, from: Option<usize>, to: usize) -> Result<()> {
        let mut slot = std::mem::take(&mut self.memory.slots[to]);
        let outcome = self.with_value(from, &mut |ty, bytes| {
            self.spend(CALL_STEPS + bytes.len() as u64 / 4)?;
            slot.prepare(self.model.tensors[to].receive(ty)?)?.copy_from_slice(bytes);
            Ok(())
        });
        self.memory.slots[to] = slot;
        outcome
    }

    fn scalar(&self, tensor: Option<usize>) -> Result<i64> {
        let mut value = 0;
        self.with_value(tensor, &mut |ty, bytes| {
            ensure!(ty.count() == 1, InvalidInput, "the condition must be one value, but is {ty}");
            value = Elements { dtype: ty.dtype, bytes }.integer(0);
            Ok(())
        })?;
        Ok(value)
    }

    fn with_value(&self, tensor: Option<usize>, read: &mut dyn FnMut(&TensorType, &[u8]) -> Result<()>) -> Result<()> {
        let tensor = tensor.ok_or_else(|| error!(InvalidModel, "an input is absent"))?;
        self.memory.with_value(self.model, self.work, tensor, read)
    }
}

//! Operations that are recorded but have not run, and the plans of earlier batches.

use super::{Call, Entry, Id, Registry, Results};
use crate::cpu::Plan;
use crate::error::Result;
use crate::graph::passes::optimize;
use crate::graph::{Graph, Tensor, ValueId};
use crate::memory::{Buffer, allocator};
use crate::ops::Storage;
use crate::pool;
use std::rc::Rc;

const MAX_NODES: usize = 4096;
/// A bound on the results that the caller still holds plus the disposed inputs that the batch keeps alive.
const MAX_HELD_BYTES: u64 = 256 << 20;
/// So many calls take less time to record than a worker stays awake.
const ROUSE_EVERY: usize = 64;
const MAX_PLANS: usize = 48;
/// A larger arena is freed after each run.
const MAX_KEPT_ARENA: usize = 96 << 20;

/// Everything that decides a plan. Tensors appear as values, numbered as they come up, so ids may differ between runs.
#[derive(Clone, Default, PartialEq)]
struct Trace {
    threads: usize,
    outputs: Vec<ValueId>,
    /// The inputs of each call in turn.
    operands: Vec<ValueId>,
    /// The bits of each input of one element. These are constants, so that the passes can tell a clamp or a hard-swish
    /// by its numbers.
    scalars: Vec<u64>,
    calls: Vec<Rc<Call>>,
}

impl Trace {
    fn to_graph(&self) -> Result<Graph> {
        let (mut graph, mut values) = (Graph::default(), Vec::new());
        let (mut operands, mut scalars) = (self.operands.iter(), self.scalars.iter());
        for call in &self.calls {
            allocator::check()?;
            let mut inputs = Vec::new();
            for (&ty, &id) in call.inputs.iter().zip(&mut operands) {
                if id == values.len() {
                    values.push(match if ty.count() == 1 { scalars.next() } else { None } {
                        Some(bits) => graph.constant_of(ty, &bits.to_le_bytes()[..ty.dtype.size()])?,
                        None => graph.input(ty, true),
                    });
                }
                inputs.push(Tensor { id, ty });
            }
            values.extend(graph.push(call.op.clone(), &inputs, &call.outputs));
        }
        graph.outputs = self.outputs.iter().map(|&id| values[id]).collect();
        Ok(graph)
    }
}

#[derive(Default)]
pub(super) struct Batch {
    number: u64,
    trace: Trace,
    values: usize,
    inputs: Vec<Rc<Storage>>,
    results: Vec<(Id, ValueId)>,
    held_bytes: u64,
    /// The results that are in the registry without a value.
    waiting: usize,
}

impl Batch {
    pub(super) fn is_full(&self) -> bool {
        self.trace.calls.len() >= MAX_NODES || self.held_bytes >= MAX_HELD_BYTES
    }

    /// Accounts for an entry that is leaving the registry, or a result that is about to get its value.
    /// When nobody waits for a result any more, the batch is dropped.
    pub(super) fn forget(&mut self, entry: &Entry) {
        let bytes = (entry.count * entry.dtype.size()) as u64;
        if entry.storage.is_none() {
            (self.held_bytes, self.waiting) = (self.held_bytes - bytes, self.waiting - 1);
            if self.waiting == 0 {
                *self = Batch { number: self.number + 1, ..Batch::default() };
            }
        } else if entry.recorded.is_some_and(|(batch, _)| batch == self.number) {
            self.held_bytes += bytes;
        }
    }

    fn new_value(&mut self) -> (u64, ValueId) {
        self.values += 1;
        (self.number, self.values - 1)
    }

    fn add_operand(&mut self, entry: &mut Entry) {
        if let Some(storage) = &entry.storage
            && entry.recorded.is_none_or(|(batch, _)| batch != self.number)
        {
            entry.recorded = Some(self.new_value());
            match storage.bytes() {
                Ok(bytes) if entry.count == 1 => {
                    self.trace.scalars.push(bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
                }
                _ => self.inputs.push(storage.clone()),
            }
        }
        self.trace.operands.extend(entry.recorded.map(|(_, value)| value));
    }
}

#[derive(Default)]
pub(super) struct Runner {
    /// The most recently used is last.
    plans: Vec<(Trace, Plan)>,
    arena: Buffer,
}

impl Runner {
    fn run(&mut self, Batch { trace, inputs, .. }: &Batch) -> Result<Vec<Buffer>> {
        let (trace, plan) = match self.plans.iter().rposition(|(other, _)| other == trace) {
            Some(index) => self.plans.remove(index),
            None => {
                let mut graph = trace.to_graph()?;
                optimize(&mut graph, &|_| true)?;
                (trace.clone(), Plan::new(graph)?)
            }
        };
        let outcome = self.run_plan(&plan, inputs);
        if outcome.is_err() || self.arena.len() > MAX_KEPT_ARENA {
            self.arena = Buffer::default();
        }
        if self.plans.len() == MAX_PLANS {
            self.plans.remove(0);
        }
        self.plans.push((trace, plan));
        outcome
    }

    fn run_plan(&mut self, plan: &Plan, inputs: &[Rc<Storage>]) -> Result<Vec<Buffer>> {
        self.arena.grow_to(plan.arena_bytes())?;
        let mut buffers = Vec::new();
        for ty in plan.outputs() {
            buffers.push(Buffer::new(ty.bytes()?)?);
        }
        plan.run(&|index| &inputs[index], &mut buffers, &mut self.arena, &mut ())?;
        Ok(buffers)
    }
}

impl Registry {
    pub(super) fn record(&mut self, call: &Rc<Call>, ids: &[Id]) -> Results {
        for id in ids {
            self.batch.add_operand(self.entries.get_mut(id).expect("`apply` found it"));
        }
        self.batch.trace.calls.push(call.clone());
        if self.batch.trace.calls.len().is_multiple_of(ROUSE_EVERY) {
            pool::rouse();
        }
        let mut results = Results::default();
        for (ty, id) in call.outputs.iter().zip(&mut results) {
            let recorded = self.batch.new_value();
            *id = self.insert(ty, None, Some(recorded));
            self.batch.results.push((*id, recorded.1));
            self.batch.held_bytes += (ty.count() * ty.dtype.size()) as u64;
            self.batch.waiting += 1;
        }
        results
    }

    /// Runs what is recorded. If that fails, nothing is lost: the batch stays, and can run when memory has been freed.
    pub fn flush(&mut self) -> Result<()> {
        self.run_batch(&|_| true)
    }

    /// Gives these tensors their values. If the whole batch cannot run, it runs only what they need.
    pub(super) fn compute(&mut self, ids: &[Id]) -> Result<()> {
        for &id in ids {
            if self.entry(id)?.storage.is_none() {
                return self.flush().or_else(|_| self.run_batch(&|id| ids.contains(&id)));
            }
        }
        Ok(())
    }

    fn run_batch(&mut self, wanted: &dyn Fn(Id) -> bool) -> Result<()> {
        let is_waiting = |id: &Id| self.entries.get(id).is_some_and(|entry| entry.storage.is_none());
        let results = self.batch.results.iter().filter(|(id, _)| is_waiting(id) && wanted(*id));
        let (ids, outputs): (Vec<Id>, Vec<ValueId>) = results.copied().unzip();
        if ids.is_empty() {
            return Ok(());
        }
        (self.batch.trace.threads, self.batch.trace.outputs) = (pool::threads(), outputs);
        for (id, bytes) in ids.iter().zip(self.runner.run(&self.batch)?) {
            if let Some(entry) = self.entries.get_mut(id) {
                self.batch.forget(entry);
                (entry.storage, entry.recorded) = (Some(Rc::new(Storage::new(bytes))), None);
            }
        }
        Ok(())
    }
}

//! Plans and runs batches, and keeps the plans and the arena for the next ones.

use super::batch::{Batch, Trace};
use crate::cpu::{Cache, Capacity, Plan};
use crate::error::Result;
use crate::graph::passes::optimize;
use crate::graph::{Graph, Tensor};
use crate::memory::{Buffer, allocator};
use crate::ops::Storage;
use std::rc::Rc;

/// Several models, each cut into a few batches by its reads.
const MAX_PLANS: usize = 48;
/// About what a plan keeps for each call.
const STEP_BYTES: usize = 1 << 10;
/// Plans may take this and a quarter of what the live tensors take. It holds a full batch, or a dozen common models.
const BASE_PLAN_BYTES: usize = 4096 * STEP_BYTES;
/// An arena is kept if it is within this and four times what the live tensors take. A new one must be zeroed, which
/// is little beside a run that needs more.
const BASE_ARENA_BYTES: usize = 32 << 20;
const MAX_ARENA_BYTES: usize = 96 << 20;

/// A plan, with what a batch must have in common with the one that it was made for.
struct Planned {
    trace: Trace,
    /// The batch's inputs of one element that are constants here, by index and bits. The passes tell a clamp or a
    /// hard-swish by these numbers. Sorted.
    constants: Vec<(usize, u64)>,
    /// Whether it was made because an earlier plan of this trace had other constants.
    is_variant: bool,
    /// For each input of the plan, its index among the batch's.
    inputs: Vec<usize>,
    plan: Plan,
}

fn scalar_bits(storage: &Storage) -> Option<u64> {
    Some(storage.bytes().ok()?.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
}

impl Planned {
    /// `earlier` is the last plan of the same trace. A number may differ once, between two uses of one function. One
    /// that differs again, like a learning rate, becomes an input, so that one plan serves all its values.
    fn new(batch: &Batch, earlier: Option<&Planned>) -> Result<Planned> {
        let is_steady = |constant: &(usize, u64)| {
            earlier.is_none_or(|earlier| !earlier.is_variant || earlier.constants.binary_search(constant).is_ok())
        };
        let mut graph = Graph::default();
        let mut values = Vec::new();
        let mut constants = Vec::new();
        let mut inputs = Vec::new();
        let mut operands = batch.trace.operands.iter();
        for call in &batch.trace.calls {
            allocator::check()?;
            let mut tensors = Vec::new();
            for (&ty, &id) in call.inputs.iter().zip(&mut operands) {
                if id == values.len() {
                    let index = constants.len() + inputs.len();
                    let bits = if ty.count() == 1 { scalar_bits(&batch.inputs[index]) } else { None };
                    values.push(match bits.filter(|&bits| is_steady(&(index, bits))) {
                        Some(bits) => {
                            constants.push((index, bits));
                            graph.constant_of(ty, &bits.to_le_bytes()[..ty.dtype.size()])?
                        }
                        None => {
                            inputs.push(index);
                            graph.input(ty, true)
                        }
                    });
                }
                tensors.push(Tensor { id, ty });
            }
            values.extend(graph.push(call.op.clone(), &tensors, &call.outputs));
        }
        graph.outputs = batch.trace.outputs.iter().map(|&id| values[id]).collect();
        optimize(&mut graph, &|_| true)?;
        let plan = Plan::new(graph)?;
        Ok(Planned { trace: batch.trace.clone(), constants, is_variant: earlier.is_some(), inputs, plan })
    }

    fn fits(&self, batch: &Batch) -> bool {
        self.trace == batch.trace
            && self.constants.iter().all(|&(index, bits)| scalar_bits(&batch.inputs[index]) == Some(bits))
    }
}

/// `live_bytes` is what the registry's tensors take, to which all that is kept here stays in proportion.
#[derive(Default)]
pub(super) struct Runner {
    plans: Cache<Rc<Planned>>,
    arena: Buffer,
    /// The `live_bytes` that the plans and the arena were last held to.
    sized_for: usize,
}

fn plan_capacity(live_bytes: usize) -> Capacity {
    Capacity { entries: MAX_PLANS, bytes: BASE_PLAN_BYTES + live_bytes / 4 }
}

impl Runner {
    /// Gives the values of the trace's outputs.
    pub fn run(&mut self, batch: &Batch, live_bytes: usize) -> Result<Vec<Buffer>> {
        // This frame holds all that the workers will reach.
        let planned = self.plan(batch, live_bytes)?;
        let inputs: Vec<Rc<Storage>> = planned.inputs.iter().map(|&index| batch.inputs[index].clone()).collect();
        let mut arena = std::mem::take(&mut self.arena);
        arena.grow_to(planned.plan.arena_bytes())?;
        let mut outputs = Vec::new();
        for ty in planned.plan.outputs() {
            outputs.push(Buffer::new(ty.bytes()?)?);
        }
        planned.plan.run(&|index| &inputs[index], &mut outputs, &mut arena, &mut ())?;
        self.arena = arena;
        self.limit_arena(live_bytes);
        Ok(outputs)
    }

    /// Gives memory back once most of the tensors have gone.
    pub fn shrink(&mut self, live_bytes: usize) {
        if live_bytes < self.sized_for / 2 {
            self.plans.shrink_to(plan_capacity(live_bytes));
            self.limit_arena(live_bytes);
        }
    }

    pub fn holds_memory(&self) -> bool {
        !self.plans.is_empty() || !self.arena.is_empty()
    }

    fn plan(&mut self, batch: &Batch, live_bytes: usize) -> Result<Rc<Planned>> {
        if let Some(planned) = self.plans.find(|planned| planned.fits(batch)) {
            return Ok(planned.clone());
        }
        let earlier = self.plans.iter().find(|planned| planned.trace == batch.trace).cloned();
        // Planning takes several times what it keeps, so the plans that must go do so first.
        let capacity = plan_capacity(live_bytes);
        let expected = batch.trace.calls.len() * STEP_BYTES;
        self.plans.shrink_to(Capacity { bytes: capacity.bytes.saturating_sub(expected), ..capacity });
        let before = allocator::live_bytes();
        let planned = Rc::new(Planned::new(batch, earlier.as_deref())?);
        // This leaves out the calls, which are shared, and each smaller than its step.
        let bytes = allocator::live_bytes().saturating_sub(before);
        Ok(self.plans.insert(planned, bytes, capacity).clone())
    }

    fn limit_arena(&mut self, live_bytes: usize) {
        self.sized_for = live_bytes;
        if self.arena.len() > live_bytes.saturating_mul(4).saturating_add(BASE_ARENA_BYTES).min(MAX_ARENA_BYTES) {
            self.arena = Buffer::default();
        }
    }
}

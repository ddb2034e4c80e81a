//! Operations that are recorded but have not run, and the plans of earlier batches.

use super::{Entry, Id, Registry, Results};
use crate::error::Result;
use crate::graph::passes::optimize;
use crate::graph::{Graph, Plan, Tensor};
use crate::ops::{Op, Storage};
use crate::pool;
use crate::tensor::{Buffer, TensorType};
use std::rc::Rc;

const MAX_NODES: usize = 4096;
/// A bound on the results that the caller still holds plus the disposed inputs that the batch keeps alive.
const MAX_HELD_BYTES: u64 = 256 << 20;
const MAX_PLANS: usize = 48;
/// A larger arena is freed after each run.
const MAX_KEPT_ARENA: usize = 96 << 20;

#[derive(Default)]
pub(super) struct Batch {
    number: u64,
    graph: Graph,
    inputs: Vec<Rc<Storage>>,
    results: Vec<(Id, Tensor)>,
    /// Everything that decides the plan. Tensors appear by their place in the graph, so ids may differ between runs.
    key: Vec<u64>,
    held_bytes: u64,
    /// The results that are in the registry without a value.
    waiting: usize,
}

impl Batch {
    pub(super) fn is_full(&self) -> bool {
        self.graph.nodes.len() >= MAX_NODES || self.held_bytes >= MAX_HELD_BYTES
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

    fn operand(&mut self, entry: &mut Entry, ty: TensorType) -> Tensor {
        let id = match (entry.recorded, &entry.storage) {
            (Some((batch, id)), _) if batch == self.number => id,
            // Scalars are constants, so that the passes can tell a clamp or a hard-swish by its numbers.
            (_, Some(storage)) if entry.count == 1 => {
                let bytes = storage.bytes().unwrap_or_default();
                self.key.push(bytes.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte)));
                self.graph.constant(ty, storage.clone()).id
            }
            (_, storage) => {
                self.inputs.extend(storage.clone());
                self.graph.input(ty, true).id
            }
        };
        entry.recorded = Some((self.number, id));
        self.key.extend([id as u64, ty.dtype as u64, ty.shape.len() as u64]);
        self.key.extend(ty.shape.iter().map(|&dim| dim as u64));
        Tensor { id, ty }
    }
}

#[derive(Default)]
pub(super) struct Runner {
    /// The most recently used is last.
    plans: Vec<(Vec<u64>, Plan)>,
    arena: Buffer,
}

impl Runner {
    fn run(&mut self, batch: &Batch, outputs: Vec<Tensor>) -> Result<Vec<Buffer>> {
        let mut key = vec![pool::threads() as u64, outputs.len() as u64];
        key.extend(outputs.iter().map(|output| output.id as u64));
        key.extend(&batch.key);
        let plan = match self.plans.iter().rposition(|(other, _)| *other == key) {
            Some(index) => self.plans.remove(index).1,
            None => {
                let mut graph = Graph { outputs, ..batch.graph.clone() };
                optimize(&mut graph, &|_| true)?;
                Plan::new(graph)?
            }
        };
        let outcome = self.run_plan(&plan, &batch.inputs);
        if outcome.is_err() || self.arena.len() > MAX_KEPT_ARENA {
            self.arena = Buffer::default();
        }
        if self.plans.len() == MAX_PLANS {
            self.plans.remove(0);
        }
        self.plans.push((key, plan));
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
    pub(super) fn record(
        &mut self,
        op: Op,
        attributes: &[f64],
        ids: &[Id],
        inputs: &[TensorType],
        outputs: &[TensorType],
    ) -> Results {
        self.batch.key.extend([attributes.len() as u64, ids.len() as u64]);
        self.batch.key.extend(attributes.iter().map(|number| number.to_bits()));
        let mut operands = Vec::new();
        for (id, ty) in ids.iter().zip(inputs) {
            operands.extend(self.entries.get_mut(id).map(|entry| self.batch.operand(entry, *ty)));
        }
        let results = self.batch.graph.push(op, &operands, outputs).into_iter().map(|result| {
            let id = self.insert(&result.ty, None, Some((self.batch.number, result.id)));
            self.batch.results.push((id, result));
            self.batch.held_bytes += (result.ty.count() * result.ty.dtype.size()) as u64;
            self.batch.waiting += 1;
            (id, result.ty)
        });
        results.collect()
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
        let (ids, outputs): (Vec<Id>, Vec<Tensor>) = results.copied().unzip();
        if ids.is_empty() {
            return Ok(());
        }
        for (id, bytes) in ids.iter().zip(self.runner.run(&self.batch, outputs)?) {
            if let Some(entry) = self.entries.get_mut(id) {
                self.batch.forget(entry);
                (entry.storage, entry.recorded) = (Some(Rc::new(Storage::new(bytes))), None);
            }
        }
        Ok(())
    }
}

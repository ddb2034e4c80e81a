use super::batch::{Batch, Entry, Id};
use super::call::{Call, Calls, Decoder, Deferral};
use super::hash::WordMap;
use super::runner::Runner;
use crate::error::{Error, Kind, Result};
use crate::graph::{self, ValueId};
use crate::memory::{Buffer, allocator};
use crate::ops::{MAX_INPUTS, MAX_OUTPUTS, Storage};
use crate::tensor::{DType, TensorType};
use crate::{ensure, error, pool};
use std::rc::Rc;

/// So many calls take less time to record than a worker stays awake.
const WAKE_WORKERS_EVERY: usize = 64;

/// All but a concatenation have no more, and need no allocation to hold them.
const FEW_INPUTS: usize = 6;

/// A small convolution's, on four threads. A new scratch must be zeroed, which can take longer than such a call.
const MAX_KEPT_SCRATCH: usize = 384 << 10;

/// The ids of a call's outputs, in the first places.
pub type Results = [Id; MAX_OUTPUTS];

#[derive(Default)]
pub struct Registry {
    entries: WordMap<Entry>,
    /// Of the entries that have their values.
    live_bytes: usize,
    last_id: Id,
    defers: bool,
    calls: Calls,
    batch: Batch,
    runner: Runner,
    /// For the small calls that run at once.
    scratch: Buffer,
}

impl Registry {
    /// Unless it `defers`, every operation runs before `apply` returns.
    pub fn new(defers: bool) -> Self {
        Registry { defers, ..Registry::default() }
    }

    pub fn num_tensors(&self) -> usize {
        self.entries.len()
    }

    /// The packed operators that are cached.
    pub fn num_operators(&self) -> usize {
        self.entries.values().filter_map(|entry| entry.storage.as_ref()).map(|storage| storage.packs()).sum()
    }

    pub fn fresh_id(&mut self) -> Id {
        loop {
            self.last_id = self.last_id.checked_sub(1).unwrap_or(-1);
            if !self.entries.contains_key(&self.last_id) {
                return self.last_id;
            }
        }
    }

    /// Memory for a tensor that is about to be registered. Recorded work may run first, to free what it keeps alive.
    pub fn allocate(&mut self, len: usize) -> Result<Buffer> {
        self.limit_pinned();
        Buffer::new(len).or_else(|error| self.free_spare_memory(error).and_then(|()| Buffer::new(len)))
    }

    /// Creates or overwrites a tensor.
    pub fn register(&mut self, id: Id, dtype: DType, mut bytes: Buffer) -> Result<()> {
        self.make_room(1)?;
        if dtype == DType::Bool {
            bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        self.dispose(id);
        self.live_bytes += bytes.len();
        let count = bytes.len() / dtype.size();
        self.entries.insert(id, Entry { dtype, count, storage: Some(Rc::new(Storage::new(bytes))), recorded: None });
        Ok(())
    }

    /// Moves a tensor to another id, which is overwritten if it exists.
    /// With no more entries than before, it needs no room: a kernel's outputs all take their ids, even in a full heap.
    pub fn rename(&mut self, from: Id, to: Id) -> Result<()> {
        self.read(from)?;
        if let Some(entry) = self.entries.remove(&from) {
            self.dispose(to);
            self.entries.insert(to, entry);
        }
        Ok(())
    }

    /// Frees a tensor and its packs. An unknown id is ignored.
    pub fn dispose(&mut self, id: Id) {
        if let Some(entry) = self.entries.remove(&id) {
            self.batch.forget(&entry);
            if entry.storage.is_some() {
                self.live_bytes -= entry.bytes();
                self.runner.shrink(self.live_bytes);
            }
        }
    }

    /// A tensor's dtype and number of elements.
    pub fn describe(&self, id: Id) -> Result<(DType, usize)> {
        self.entry(id).map(|entry| (entry.dtype, entry.count))
    }

    pub fn read(&mut self, id: Id) -> Result<&[u8]> {
        self.compute(&[id])?;
        self.entry(id)?.storage.as_ref().expect("it was computed").bytes()
    }

    /// Runs or records a call. Its `key` is the same words whenever `decode` would give the same.
    /// The outputs get fresh ids.
    pub fn apply(&mut self, ids: &[Id], key: &[u64], decode: Decoder) -> Result<(Results, Rc<Call>)> {
        graph::check_arity(ids.len())?;
        self.limit_pinned();
        self.try_apply(ids, key, decode)
            .or_else(|error| self.free_spare_memory(error).and_then(|()| self.try_apply(ids, key, decode)))
    }

    fn try_apply(&mut self, ids: &[Id], key: &[u64], decode: Decoder) -> Result<(Results, Rc<Call>)> {
        let mut dtypes = [DType::F32; MAX_INPUTS];
        let mut counts = [0; MAX_INPUTS];
        let mut waits = false;
        for (index, &id) in ids.iter().enumerate() {
            let entry = self.entry(id)?;
            dtypes[index] = entry.dtype;
            counts[index] = entry.count;
            waits |= entry.storage.is_none();
        }
        self.make_room(MAX_OUTPUTS)?;
        let call = self.calls.get(key, &dtypes[..ids.len()], decode)?;
        for ((id, count), TensorType { shape, .. }) in ids.iter().zip(&counts).zip(&call.inputs) {
            ensure!(
                shape.count() == *count,
                InvalidInput,
                "shape {shape} does not fit the {count} values of tensor {id}"
            );
        }
        let defers =
            self.defers && (call.deferral == Deferral::Always || (call.deferral == Deferral::WithInputs && waits));
        // A full batch that cannot run for lack of memory must not keep smaller work from running.
        if defers && (!self.batch.is_full() || self.flush().is_ok()) {
            return Ok((self.record(&call, ids), call));
        }
        if waits {
            self.compute(ids)?;
        }
        Ok((self.run_now(&call, ids)?, call))
    }

    /// Runs what is recorded. If that fails, nothing is lost: the batch stays, and can run when memory has been freed.
    pub fn flush(&mut self) -> Result<()> {
        self.run_batch(&|_| true)
    }

    fn run_now(&mut self, call: &Call, ids: &[Id]) -> Result<Results> {
        // This frame holds all that the workers will reach.
        let mut few;
        let mut many;
        let inputs: &mut [Option<Rc<Storage>>] = if ids.len() <= FEW_INPUTS {
            few = [const { None }; FEW_INPUTS];
            &mut few
        } else {
            many = vec![None; ids.len()];
            &mut many
        };
        for (input, id) in inputs.iter_mut().zip(ids) {
            input.clone_from(&self.entries[id].storage);
        }
        let value = |index: usize| inputs[index].as_deref().expect("it was computed");
        let mut scratch = std::mem::take(&mut self.scratch);
        let buffers = call.run(&value, &mut scratch)?;
        if scratch.len() <= MAX_KEPT_SCRATCH {
            self.scratch = scratch;
        }
        let mut results = Results::default();
        for ((ty, bytes), id) in call.outputs.iter().zip(buffers).zip(&mut results) {
            *id = self.fresh_id();
            self.live_bytes += bytes.len();
            let storage = Some(Rc::new(Storage::new(bytes)));
            self.entries.insert(*id, Entry { dtype: ty.dtype, count: ty.count(), storage, recorded: None });
        }
        Ok(results)
    }

    fn record(&mut self, call: &Rc<Call>, ids: &[Id]) -> Results {
        for id in ids {
            self.batch.add_operand(self.entries.get_mut(id).expect("`apply` found it"));
        }
        self.batch.trace.calls.push(call.clone());
        if self.batch.trace.calls.len().is_multiple_of(WAKE_WORKERS_EVERY) {
            pool::wake_workers();
        }
        let mut results = Results::default();
        for (ty, id) in call.outputs.iter().zip(&mut results) {
            *id = self.fresh_id();
            let mut entry = Entry { dtype: ty.dtype, count: ty.count(), storage: None, recorded: None };
            self.batch.add_result(*id, &mut entry);
            self.entries.insert(*id, entry);
        }
        results
    }

    /// Gives these tensors their values. If the whole batch cannot run, it runs only what they need.
    fn compute(&mut self, ids: &[Id]) -> Result<()> {
        for &id in ids {
            if self.entry(id)?.storage.is_none() {
                return self.flush().or_else(|_| {
                    self.runner = Runner::default();
                    self.run_batch(&|id| ids.contains(&id))
                });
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
        self.batch.trace.threads = pool::threads();
        self.batch.trace.outputs = outputs;
        for (id, bytes) in ids.iter().zip(self.runner.run(&self.batch, self.live_bytes)?) {
            if let Some(entry) = self.entries.get_mut(id) {
                self.batch.forget(entry);
                self.live_bytes += bytes.len();
                entry.storage = Some(Rc::new(Storage::new(bytes)));
                entry.recorded = None;
            }
        }
        Ok(())
    }

    /// Runs the batch if it keeps too many disposed inputs alive. This waits for the next call after a `dispose`, since
    /// the results that a `tidy` is about to dispose as well need not be stored.
    fn limit_pinned(&mut self) {
        if self.batch.pins_too_much(self.live_bytes) {
            // If it cannot run now, a read will say so.
            _ = self.flush();
        }
    }

    /// If the heap is full, frees all that is held only for speed. Gives the error back unless a second try may succeed.
    #[cold]
    fn free_spare_memory(&mut self, error: Error) -> Result<()> {
        let pins = self.batch.pinned_bytes() > 0;
        if error.kind() != Kind::OutOfMemory || !(pins || self.runner.holds_memory()) {
            return Err(error);
        }
        if pins {
            _ = self.flush();
        }
        self.runner = Runner::default();
        Ok(())
    }

    fn make_room(&mut self, entries: usize) -> Result<()> {
        allocator::check()?;
        self.entries.try_reserve(entries).map_err(|_| error!(OutOfMemory, "out of memory: the registry cannot grow"))
    }

    fn entry(&self, id: Id) -> Result<&Entry> {
        self.entries.get(&id).ok_or_else(|| error!(InvalidInput, "there is no tensor with id {id}"))
    }
}

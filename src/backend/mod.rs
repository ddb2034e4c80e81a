//! The registry of tensor ids behind the TF.js backend and the raw entry points.
//!
//! It holds bytes, not shapes: those travel with each call. Packed operators live in their weight's storage.
//! Large operations are recorded and run when a value is needed, as one graph that the passes can fuse.

mod batch;
mod decode;
pub mod wire;

use crate::error::Result;
use crate::graph::{self, ValueId};
use crate::ops::{Op, Storage, run_without_lists};
use crate::tensor::{Buffer, DType, Shape, TensorType, allocator};
use crate::{ensure, error};
use batch::{Batch, Runner};
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::rc::Rc;
use wire::Reader;

/// Callers choose ids from zero up; the registry's own are negative.
pub type Id = i32;

/// The outputs of a call.
pub type Results = Vec<(Id, TensorType)>;

/// With fewer elements in its data and results, and less `work`, recording an operation costs more than fusing saves.
const MIN_DEFERRED_ELEMENTS: usize = 8192;
const MIN_DEFERRED_WORK: u64 = 1 << 18;
/// From this many bytes of results on, an operation runs at once, so that its own call reports a lack of memory.
const MAX_DEFERRED_BYTES: usize = 64 << 20;

struct Entry {
    dtype: DType,
    count: usize,
    /// Absent until the batch has run.
    storage: Option<Rc<Storage>>,
    /// The batch that last used this entry, and the value that it is there.
    recorded: Option<(u64, ValueId)>,
}

#[derive(Default)]
struct IdHasher(u64);

impl Hasher for IdHasher {
    fn write(&mut self, _: &[u8]) {
        unreachable!("only ids are hashed")
    }

    fn write_i32(&mut self, id: Id) {
        self.0 = u64::from(id as u32).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

#[derive(Default)]
pub struct Registry {
    entries: HashMap<Id, Entry, BuildHasherDefault<IdHasher>>,
    last_id: Id,
    defers: bool,
    batch: Batch,
    runner: Runner,
    /// The last call's operands, kept for their capacity.
    operands: (Vec<Id>, Vec<TensorType>),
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

    /// Creates or overwrites a tensor.
    pub fn register(&mut self, id: Id, dtype: DType, mut bytes: Buffer) -> Result<()> {
        self.make_room(1)?;
        if dtype == DType::Bool {
            bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        self.dispose(id);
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

    /// Reads a call from the wire: the operator, then its inputs' ids and shapes. Gives the outputs under fresh ids.
    pub fn apply(&mut self, call: &[f64]) -> Result<Results> {
        let mut reader = Reader::new(call);
        let op = decode::op(&mut reader)?;
        let attributes = &call[..call.len() - reader.remaining()];
        let (mut ids, mut types) = std::mem::take(&mut self.operands);
        ids.clear();
        types.clear();
        while reader.remaining() > 0 {
            let (id, shape): (Id, Shape) = (reader.read()?, reader.read()?);
            let (dtype, count) = self.describe(id)?;
            ensure!(
                shape.count() == count,
                InvalidInput,
                "shape {shape} does not fit the {count} values of tensor {id}"
            );
            ids.push(id);
            types.push(TensorType { dtype, shape, quant: None });
        }
        let output_types = graph::infer(&op, &types)?;
        self.make_room(output_types.len())?;
        let outputs = if self.should_defer(&op, &ids, &types, &output_types) {
            self.record(op, attributes, &ids, &types, &output_types)
        } else {
            self.run_now(&op, &ids, &types, &output_types)?
        };
        self.operands = (ids, types);
        Ok(outputs)
    }

    fn should_defer(&mut self, op: &Op, ids: &[Id], inputs: &[TensorType], outputs: &[TensorType]) -> bool {
        let is_large = |ty: &TensorType| ty.count() * ty.dtype.size() >= MAX_DEFERRED_BYTES;
        if !self.defers || op.checks_values(inputs) || outputs.iter().any(is_large) {
            return false;
        }
        // A full batch that cannot run for lack of memory must not keep smaller work from running.
        if self.batch.is_full() && self.flush().is_err() {
            return false;
        }
        let waits = ids.iter().any(|id| self.entries[id].storage.is_none());
        let has_elements = inputs.iter().take(1).chain(outputs).any(|ty| ty.count() >= MIN_DEFERRED_ELEMENTS);
        let is_worth_it = has_elements || op.work(inputs, outputs) >= MIN_DEFERRED_WORK;
        waits || (is_worth_it && inputs.iter().any(|ty| ty.count() > 1))
    }

    fn run_now(&mut self, op: &Op, ids: &[Id], inputs: &[TensorType], outputs: &[TensorType]) -> Result<Results> {
        self.compute(ids)?;
        let value = |index: usize| self.entries[&ids[index]].storage.as_deref().expect("it was computed");
        let stored = outputs.iter().zip(run_without_lists(op, inputs, &value, outputs)?);
        Ok(stored.map(|(ty, bytes)| (self.insert(ty, Some(Rc::new(Storage::new(bytes))), None), *ty)).collect())
    }

    fn insert(&mut self, ty: &TensorType, storage: Option<Rc<Storage>>, recorded: Option<(u64, ValueId)>) -> Id {
        let id = self.fresh_id();
        self.entries.insert(id, Entry { dtype: ty.dtype, count: ty.count(), storage, recorded });
        id
    }

    fn make_room(&mut self, entries: usize) -> Result<()> {
        allocator::check()?;
        self.entries.try_reserve(entries).map_err(|_| error!(OutOfMemory, "out of memory: the registry cannot grow"))
    }

    fn entry(&self, id: Id) -> Result<&Entry> {
        self.entries.get(&id).ok_or_else(|| error!(InvalidInput, "there is no tensor with id {id}"))
    }
}

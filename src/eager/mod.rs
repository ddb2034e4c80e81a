//! The registry of tensor ids behind the TF.js backend and the raw entry points.
//!
//! It holds bytes, not shapes: those travel with each call. Packed operators live in their weight's storage.
//! Large operations are recorded and run when a value is needed, as one graph that the passes can fuse.

mod batch;
mod call;
mod decode;
pub mod wire;

use crate::error::Result;
use crate::graph::{self, ValueId};
use crate::memory::{Buffer, allocator};
use crate::ops::{MAX_INPUTS, MAX_OUTPUTS, Storage, run_once};
use crate::tensor::{DType, TensorType};
use crate::{ensure, error};
use batch::{Batch, Runner};
use call::{Call, Calls, Deferral};
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::rc::Rc;
use wire::Reader;

/// Callers choose ids from zero up; the registry's own are negative.
pub type Id = i32;

/// The ids of a call's outputs, in the first places.
pub type Results = [Id; MAX_OUTPUTS];

struct Entry {
    dtype: DType,
    count: usize,
    /// Absent until the batch has run.
    storage: Option<Rc<Storage>>,
    /// The batch that last used this entry, and the value that it is there.
    recorded: Option<(u64, ValueId)>,
}

fn mix(hash: u64, word: u64) -> u64 {
    (hash ^ word ^ word >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32)
}

#[derive(Default)]
struct WordHasher(u64);

impl Hasher for WordHasher {
    fn write(&mut self, _: &[u8]) {
        unreachable!("only words are hashed")
    }

    fn write_i32(&mut self, word: i32) {
        self.0 = mix(0, u64::from(word as u32));
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

type WordMap<T> = HashMap<i32, T, BuildHasherDefault<WordHasher>>;

#[derive(Default)]
pub struct Registry {
    entries: WordMap<Entry>,
    last_id: Id,
    defers: bool,
    calls: Calls,
    batch: Batch,
    runner: Runner,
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

    /// Reads a call from the wire: the list of its inputs' ids, the operator, and the inputs' shapes.
    /// The outputs get fresh ids.
    pub fn apply(&mut self, wire: &[f64]) -> Result<(Results, Rc<Call>)> {
        let mut reader = Reader::new(wire);
        let arity: usize = reader.read()?;
        graph::check_arity(arity)?;
        let (mut ids, mut dtypes, mut counts, mut waits) =
            ([0; MAX_INPUTS], [DType::F32; MAX_INPUTS], [0; MAX_INPUTS], false);
        for index in 0..arity {
            ids[index] = reader.read()?;
            let entry = self.entry(ids[index])?;
            (dtypes[index], counts[index]) = (entry.dtype, entry.count);
            waits |= entry.storage.is_none();
        }
        self.make_room(MAX_OUTPUTS)?;
        let (ids, call) = (&ids[..arity], self.calls.get(&wire[1 + arity..], &dtypes[..arity])?);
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
        Ok((self.run_now(&call, ids)?, call))
    }

    fn run_now(&mut self, call: &Call, ids: &[Id]) -> Result<Results> {
        self.compute(ids)?;
        let value = |index: usize| self.entries[&ids[index]].storage.as_deref().expect("it was computed");
        let (buffers, mut results) = (run_once(&call.op, &call.inputs, &value, &call.outputs)?, Results::default());
        for ((ty, bytes), id) in call.outputs.iter().zip(buffers).zip(&mut results) {
            *id = self.insert(ty, Some(Rc::new(Storage::new(bytes))), None);
        }
        Ok(results)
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

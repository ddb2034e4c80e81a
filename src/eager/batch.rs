//! Operations that are recorded but have not run.

use super::call::Call;
use crate::graph::ValueId;
use crate::ops::Storage;
use crate::tensor::DType;
use std::rc::Rc;

/// More than most models have, and few enough to plan in some 10 MiB.
const MAX_CALLS: usize = 4096;
/// Of results that the caller holds. They take no memory until the batch runs, and this bounds what a read may need.
const MAX_WAITING_BYTES: u64 = 256 << 20;
/// Inputs that were disposed may take as much memory as the live tensors do, within these bounds. The lower one lets a
/// small model drop a camera's frame without cutting its batch in two.
const MIN_PINNED_BYTES: usize = 8 << 20;
const MAX_PINNED_BYTES: usize = 256 << 20;

/// Callers choose ids from zero up; the registry's own are negative.
pub type Id = i32;

/// What the registry holds for an id.
pub(super) struct Entry {
    pub dtype: DType,
    pub count: usize,
    /// Absent until the batch has run.
    pub storage: Option<Rc<Storage>>,
    /// The batch that last used this entry, and the value that it is there.
    pub recorded: Option<(u64, ValueId)>,
}

impl Entry {
    pub fn bytes(&self) -> usize {
        self.count * self.dtype.size()
    }
}

/// The structure of a batch. Tensors appear as values, numbered as they come up, so ids may differ between runs.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Trace {
    pub threads: usize,
    pub outputs: Vec<ValueId>,
    /// The inputs of each call in turn.
    pub operands: Vec<ValueId>,
    pub calls: Vec<Rc<Call>>,
}

#[derive(Default)]
pub(super) struct Batch {
    pub trace: Trace,
    /// The values that no call of the batch makes, as they come up.
    pub inputs: Vec<Rc<Storage>>,
    pub results: Vec<(Id, ValueId)>,
    number: u64,
    values: usize,
    /// The results that are in the registry without a value.
    waiting: usize,
    waiting_bytes: u64,
    /// Of the inputs that have left the registry, which only the batch keeps alive.
    pinned_bytes: usize,
}

impl Batch {
    pub fn is_full(&self) -> bool {
        self.trace.calls.len() >= MAX_CALLS || self.waiting_bytes >= MAX_WAITING_BYTES
    }

    pub fn pinned_bytes(&self) -> usize {
        self.pinned_bytes
    }

    pub fn pins_too_much(&self, live_bytes: usize) -> bool {
        self.pinned_bytes > live_bytes.clamp(MIN_PINNED_BYTES, MAX_PINNED_BYTES)
    }

    /// Accounts for an entry that is leaving the registry, or a result that is about to get its value.
    /// When nobody waits for a result any more, the batch is dropped.
    pub fn forget(&mut self, entry: &Entry) {
        if entry.storage.is_none() {
            self.waiting_bytes -= entry.bytes() as u64;
            self.waiting -= 1;
            if self.waiting == 0 {
                *self = Batch { number: self.number + 1, ..Batch::default() };
            }
        } else if entry.recorded.is_some_and(|(batch, _)| batch == self.number) {
            self.pinned_bytes += entry.bytes();
        }
    }

    pub fn add_operand(&mut self, entry: &mut Entry) {
        if let Some(storage) = &entry.storage
            && entry.recorded.is_none_or(|(batch, _)| batch != self.number)
        {
            self.inputs.push(storage.clone());
            entry.recorded = Some((self.number, self.new_value()));
        }
        self.trace.operands.extend(entry.recorded.map(|(_, value)| value));
    }

    pub fn add_result(&mut self, id: Id, entry: &mut Entry) {
        let value = self.new_value();
        entry.recorded = Some((self.number, value));
        self.results.push((id, value));
        self.waiting_bytes += entry.bytes() as u64;
        self.waiting += 1;
    }

    fn new_value(&mut self) -> ValueId {
        self.values += 1;
        self.values - 1
    }
}

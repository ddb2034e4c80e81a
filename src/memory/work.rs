//! Bounds on the work that a model can ask for, counted as `Operator::work` counts it: a multiply-add, or an element visited.

use super::allocator;
use crate::ensure;
use crate::error::Result;
use std::cell::Cell;

/// For each byte of the memory limit, in one run.
const WORK_PER_BYTE_OF_LIMIT: u64 = 1024;
/// Loops and planning get this much, and `UNBOUNDED_WORK_PER_BYTE` for each byte of the file and the inputs.
const UNBOUNDED_WORK: u64 = 1 << 30;
const UNBOUNDED_WORK_PER_BYTE: u64 = 16_384;
/// One operator gets this much, and `WORK_PER_ELEMENT` for each element that it reads or writes.
const OPERATOR_WORK: u64 = 1 << 28;
const WORK_PER_ELEMENT: u64 = 8192;
/// Of all the loops in one run.
const MAX_TRIPS: usize = 1_000_000;

/// What is left to one load or one run.
#[derive(Debug, Default)]
pub struct WorkMeter {
    pub memory_limit: usize,
    total: Cell<u64>,
    /// For the work that no memory stands for, and that a damaged file could make endless.
    unbounded: Cell<u64>,
    trips: Cell<usize>,
    /// The allocator's `taken_bytes`, as far as they are accounted for.
    taken: Cell<u64>,
}

impl WorkMeter {
    /// `given` counts the bytes of the files and the inputs.
    pub fn new(memory_limit: usize, given: u64) -> Self {
        let meter = WorkMeter { memory_limit, ..WorkMeter::default() };
        meter.restart(given);
        meter
    }

    pub fn restart(&self, given: u64) {
        self.total.set(OPERATOR_WORK + self.memory_limit as u64 * WORK_PER_BYTE_OF_LIMIT);
        self.unbounded.set(UNBOUNDED_WORK + given * UNBOUNDED_WORK_PER_BYTE);
        self.trips.set(0);
        self.forgive_allocated();
    }

    pub fn spend(&self, work: u64) -> Result<()> {
        ensure!(
            take(&self.total, work),
            LimitExceeded,
            "a run needs over {WORK_PER_BYTE_OF_LIMIT} steps of work for each byte of the memory limit"
        );
        Ok(())
    }

    /// For work in a loop, or while planning.
    pub fn spend_unbounded(&self, work: u64) -> Result<()> {
        ensure!(
            take(&self.unbounded, work),
            LimitExceeded,
            "loops and constants need more work than the limit for a model and inputs of this size"
        );
        self.spend(work)
    }

    /// Charges planning for each byte that it has allocated since the last call. That covers the nodes that one
    /// node expands to, and the constants that are copied on the way.
    pub fn spend_allocated(&self) -> Result<()> {
        let taken = allocator::taken_bytes();
        self.spend_unbounded(taken - self.taken.replace(taken))
    }

    /// Keeps what was allocated so far from being charged.
    pub fn forgive_allocated(&self) {
        self.taken.set(allocator::taken_bytes());
    }

    pub fn count_trip(&self) -> Result<()> {
        self.trips.set(self.trips.get() + 1);
        ensure!(self.trips.get() <= MAX_TRIPS, LimitExceeded, "loops ran past the limit of {MAX_TRIPS} trips");
        Ok(())
    }
}

fn take(left: &Cell<u64>, work: u64) -> bool {
    left.get().checked_sub(work).map(|rest| left.set(rest)).is_some()
}

/// Refuses an operator whose work is out of all proportion to the elements of its operands, as that of a vast window is.
pub fn check_proportion(work: u64, elements: u64) -> Result<()> {
    ensure!(
        work <= OPERATOR_WORK + elements * WORK_PER_ELEMENT,
        LimitExceeded,
        "{work} steps of work on {elements} elements are above the limit of {WORK_PER_ELEMENT} for each"
    );
    Ok(())
}

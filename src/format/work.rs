//! Bounds on the work that a model can ask for, in the steps of `Operator::work`.

use super::MAX_TRIPS;
use crate::ensure;
use crate::error::Result;
use crate::graph::{Graph, Node, Tensor};
use crate::memory::allocator;
use crate::tensor::TensorType;
use std::cell::Cell;

/// For each byte of the memory limit, in one run.
const STEPS_PER_BYTE_OF_LIMIT: u64 = 1024;
/// Loops and planning get this much, and `OPEN_STEPS_PER_BYTE` for each byte of the file and the inputs.
const OPEN_STEPS: u64 = 1 << 30;
const OPEN_STEPS_PER_BYTE: u64 = 16_384;
/// One operator gets this much, and `STEPS_PER_ELEMENT` for each element that it reads or writes.
const OPERATOR_STEPS: u64 = 1 << 28;
const STEPS_PER_ELEMENT: u64 = 8192;
/// About what it costs to lower and plan one node.
pub const NODE_STEPS: u64 = 4096;
/// About what it costs to start a segment or an operator, or to pass one tensor on.
pub const CALL_STEPS: u64 = 128;
/// About what it costs an operator to start on a row, which is most of its time when rows are short.
const ROW_STEPS: u64 = 64;

/// What is left to one load or one run.
pub struct Work {
    pub memory_limit: usize,
    total: Cell<u64>,
    /// For the work that no memory stands for, and that a damaged file could make endless.
    open: Cell<u64>,
    trips: Cell<usize>,
    /// The allocator's `taken_bytes`, as far as they are accounted for.
    taken: Cell<u64>,
}

impl Work {
    /// `given` counts the bytes of the file and the inputs.
    pub fn new(memory_limit: usize, given: u64) -> Self {
        let total = Cell::new(OPERATOR_STEPS + memory_limit as u64 * STEPS_PER_BYTE_OF_LIMIT);
        let open = Cell::new(OPEN_STEPS + given * OPEN_STEPS_PER_BYTE);
        Work { memory_limit, total, open, trips: Cell::new(0), taken: Cell::new(allocator::taken_bytes()) }
    }

    pub fn spend(&self, steps: u64) -> Result<()> {
        ensure!(
            take(&self.total, steps),
            LimitExceeded,
            "a run needs over {STEPS_PER_BYTE_OF_LIMIT} steps of work for each byte of the memory limit"
        );
        Ok(())
    }

    /// For work in a loop, or while planning.
    pub fn spend_open(&self, steps: u64) -> Result<()> {
        ensure!(
            take(&self.open, steps),
            LimitExceeded,
            "loops and constants need more work than the limit for a model and inputs of this size"
        );
        self.spend(steps)
    }

    /// Charges planning a step for each byte that it has allocated since the last call. That covers the nodes that one
    /// node expands to, and the constants that are copied on the way.
    pub fn spend_allocated(&self) -> Result<()> {
        let taken = allocator::taken_bytes();
        self.spend_open(taken - self.taken.replace(taken))
    }

    /// Keeps what was allocated so far from being charged.
    pub fn forgive_allocated(&self) {
        self.taken.set(allocator::taken_bytes());
    }

    pub fn trip(&self) -> Result<()> {
        self.trips.set(self.trips.get() + 1);
        ensure!(self.trips.get() <= MAX_TRIPS, LimitExceeded, "loops ran past the limit of {MAX_TRIPS} trips");
        Ok(())
    }
}

fn take(left: &Cell<u64>, steps: u64) -> bool {
    left.get().checked_sub(steps).map(|rest| left.set(rest)).is_some()
}

/// What a run of the graph costs beyond its operators' `work`. Without it, some loops would take minutes to refuse.
pub fn overhead(graph: &Graph) -> u64 {
    let rows = |tensor: &Tensor| (tensor.ty.count() / tensor.ty.shape.channels().max(1)) as u64;
    let of_node = |node: &Node| {
        let data = node.inputs.iter().chain(&node.outputs).filter(|tensor| graph.storage(tensor).is_none());
        CALL_STEPS + ROW_STEPS * data.map(rows).max().unwrap_or(0).saturating_sub(1)
    };
    graph.nodes.iter().map(of_node).sum::<u64>() + CALL_STEPS * (1 + graph.inputs.len() + graph.outputs.len()) as u64
}

/// Refuses an operator whose work is out of all proportion to its operands, as that of a vast window is.
pub fn check_proportion(steps: u64, inputs: &[TensorType], outputs: &[TensorType]) -> Result<()> {
    let elements: u64 = inputs.iter().chain(outputs).map(|ty| ty.count() as u64).sum();
    ensure!(
        steps <= OPERATOR_STEPS + elements * STEPS_PER_ELEMENT,
        LimitExceeded,
        "{steps} steps of work on {elements} elements are above the limit of {STEPS_PER_ELEMENT} for each"
    );
    Ok(())
}

use super::usage::other_bytes;
use crate::ensure;
use crate::error::Result;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// Of names, nodes and plans. They count only beyond this, so that a limit can be worked out from a model's tensors.
const FREE_STRUCTURE: usize = 1 << 20;

thread_local! {
    static CURRENT: RefCell<Option<Rc<Budget>>> = const { RefCell::new(None) };
}

/// A cap on the memory of one owner. Every buffer made inside `enforce` counts against it until it is dropped.
#[derive(Debug, Default)]
pub struct Budget {
    limit: usize,
    buffers: Cell<usize>,
    structure: Cell<usize>,
    /// The allocator's `other_bytes` when the `Charge::meter` in progress began.
    mark: Cell<Option<usize>>,
}

impl Budget {
    pub fn new(limit: usize) -> Rc<Self> {
        Rc::new(Budget { limit, ..Budget::default() })
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn used(&self) -> usize {
        self.buffers.get() + (self.structure.get() + self.growth()).saturating_sub(FREE_STRUCTURE)
    }

    pub fn enforce<T>(self: &Rc<Self>, work: impl FnOnce() -> T) -> T {
        let outer = CURRENT.replace(Some(self.clone()));
        let result = work();
        CURRENT.set(outer);
        result
    }

    /// Ends the `enforce` of a call that will never return.
    pub fn lift() {
        if let Some(budget) = CURRENT.take() {
            budget.mark.set(None);
        }
    }

    fn growth(&self) -> usize {
        self.mark.get().map_or(0, |mark| other_bytes().saturating_sub(mark))
    }

    fn admit(&self, bytes: usize) -> Result<()> {
        let limit = self.limit;
        let needed = self.used() as u64 + bytes as u64;
        // A limit of the whole address space is none: it is the allocator that then runs out.
        ensure!(
            needed <= limit as u64 || limit == usize::MAX,
            LimitExceeded,
            "{needed} bytes would pass the memory limit of {limit}"
        );
        Ok(())
    }
}

/// Fails if the budget in force, if any, is overdrawn.
pub(super) fn check() -> Result<()> {
    CURRENT.with_borrow(|budget| budget.as_ref().map_or(Ok(()), |budget| budget.admit(0)))
}

/// Bytes of buffers and of structure, counted against the budget in force, if any, until this is dropped.
#[derive(Debug, Default)]
pub struct Charge(Option<(Rc<Budget>, usize, usize)>);

impl Charge {
    pub(super) fn for_buffer(bytes: usize) -> Result<Self> {
        let Some(budget) = CURRENT.with_borrow(Clone::clone) else { return Ok(Charge(None)) };
        budget.admit(bytes)?;
        budget.buffers.update(|buffers| buffers + bytes);
        Ok(Charge(Some((budget, bytes, 0))))
    }

    /// Counts what `build` allocates outside buffers: while it runs, and for what it keeps. Calls do not nest.
    pub fn meter<T>(build: impl FnOnce() -> Result<T>) -> Result<(T, Self)> {
        let Some(budget) = CURRENT.with_borrow(Clone::clone) else { return Ok((build()?, Charge(None))) };
        budget.mark.set(Some(other_bytes()));
        let (built, kept) = (build(), budget.growth());
        budget.mark.set(None);
        budget.structure.update(|structure| structure + kept);
        let (charge, built) = (Charge(Some((budget, 0, kept))), built?);
        check()?;
        Ok((built, charge))
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        if let Some((budget, buffers, structure)) = &self.0 {
            budget.buffers.update(|all| all - buffers);
            budget.structure.update(|all| all - structure);
        }
    }
}

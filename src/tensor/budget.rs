use crate::ensure;
use crate::error::Result;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

thread_local! {
    static CURRENT: RefCell<Option<Rc<Budget>>> = const { RefCell::new(None) };
}

/// A cap on the buffers of one owner. Every buffer made inside `enforce` counts against it until it is dropped.
#[derive(Debug)]
pub struct Budget {
    limit: usize,
    used: Cell<usize>,
}

impl Budget {
    pub fn new(limit: usize) -> Rc<Self> {
        Rc::new(Budget { limit, used: Cell::new(0) })
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn used(&self) -> usize {
        self.used.get()
    }

    pub fn enforce<T>(self: &Rc<Self>, work: impl FnOnce() -> T) -> T {
        let outer = CURRENT.replace(Some(self.clone()));
        let result = work();
        CURRENT.set(outer);
        result
    }
}

/// Bytes counted against the budget in force, if any, until this is dropped.
#[derive(Debug, Default)]
pub(super) struct Charge(Option<(Rc<Budget>, usize)>);

impl Charge {
    pub(super) fn new(bytes: usize) -> Result<Self> {
        let Some(budget) = CURRENT.with_borrow(Clone::clone) else { return Ok(Charge(None)) };
        let (limit, used) = (budget.limit, budget.used());
        ensure!(
            bytes <= limit - used,
            LimitExceeded,
            "{bytes} more bytes, with {used} in use, would pass the memory limit of {limit}"
        );
        budget.used.set(used + bytes);
        Ok(Charge(Some((budget, bytes))))
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        if let Some((budget, bytes)) = &self.0 {
            budget.used.set(budget.used() - bytes);
        }
    }
}

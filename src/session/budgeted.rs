//! A model together with the budget of memory that it was read under.

use crate::error::{Error, Result};
use crate::memory::{Budget, Charge};
use crate::model::Model;
use std::rc::Rc;

/// Before a session takes it, its external files must be attached, and its inputs may be resized.
pub struct BudgetedModel {
    pub model: Model,
    pub(super) budget: Rc<Budget>,
    pub(super) structure: Charge,
}

impl BudgetedModel {
    pub fn read(memory_limit: usize, read: impl FnOnce() -> Result<Model>) -> Result<Self> {
        let budget = Budget::new(memory_limit);
        let (model, structure) = budget.enforce(|| Charge::meter(read)).map_err(Error::blame_model)?;
        Ok(BudgetedModel { model, budget, structure })
    }

    /// Of all its files.
    pub(super) fn file_bytes(&self) -> u64 {
        self.model.files.iter().map(|file| file.size() as u64).sum()
    }
}

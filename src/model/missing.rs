//! The one error that lists all that a model needs and Whippet lacks.

use crate::ensure;
use crate::error::Result;
use std::fmt;

/// A damaged file could name any number of operators.
const MAX_LISTED: usize = 200;

#[derive(Clone, Default)]
pub struct Missing(Vec<String>);

impl Missing {
    pub fn add(&mut self, what: fmt::Arguments) {
        if self.0.len() < MAX_LISTED {
            let what = fmt::format(what);
            if !self.0.contains(&what) {
                self.0.push(what);
            }
        }
    }

    pub fn extend(&mut self, other: &Missing) {
        other.0.iter().for_each(|what| self.add(format_args!("{what}")));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Fails if anything is missing. `subject` is what needs it.
    pub fn report(&self, subject: fmt::Arguments) -> Result<()> {
        ensure!(self.is_empty(), Unsupported, "{subject} needs what Whippet does not have: {}", self.0.join(", "));
        Ok(())
    }
}

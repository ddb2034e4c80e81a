//! Reads constant strings. Each distinct string becomes an int32, which is all that moving and comparing them needs.

use super::parser::Parser;
use crate::ensure;
use crate::error::Result;
use crate::memory::{Buffer, allocator};
use crate::model::Role;
use std::ops::Range;

impl Parser<'_> {
    /// The buffer holds their count, the offset of each and of the end, and then their bytes.
    pub(super) fn strings(&mut self, buffer: Range<usize>, count: usize) -> Result<Role> {
        let word = |index: usize| self.reader.number(buffer.start + 4 * index, 4);
        let fits = count < (buffer.len() / 4).saturating_sub(1) && word(0)? == count as u64;
        ensure!(fits, InvalidModel, "it does not hold {count} strings");
        let mut numbers = Vec::new();
        for index in 1..=count {
            let [start, end] = [word(index)?, word(index + 1)?];
            ensure!(start <= end && end <= buffer.len() as u64, InvalidModel, "string {index} is damaged");
            let text = self.reader.bytes(buffer.start + start as usize..buffer.start + end as usize)?;
            let next = self.strings.len();
            numbers.push(*self.strings.entry(text).or_insert(next) as i32);
            allocator::check()?;
        }
        Ok(Role::Weight(self.model.add_weight(Box::new(move || Buffer::from_values(&numbers)))))
    }
}

//! The values that the trips of an interpreted loop give for one output, end to end.

use crate::ensure;
use crate::error::Result;
use crate::memory::{Buffer, MAX_BYTES};
use crate::tensor::TensorType;

#[derive(Default)]
pub struct Stack {
    /// Of one trip's value.
    ty: Option<TensorType>,
    trips: usize,
    buffer: Buffer,
}

impl Stack {
    pub fn push(&mut self, ty: &TensorType, bytes: &[u8]) -> Result<()> {
        let first = *self.ty.get_or_insert(*ty);
        ensure!(first == *ty, InvalidInput, "an output of the loop is {first} in one trip, and {ty} in another");
        let start = self.trips * bytes.len();
        let end = start.saturating_add(bytes.len());
        if end > self.buffer.len() {
            let mut larger = Buffer::new(end.max(start.saturating_mul(2).min(MAX_BYTES)))?;
            larger[..start].copy_from_slice(&self.buffer[..start]);
            self.buffer = larger;
        }
        self.buffer[start..end].copy_from_slice(bytes);
        self.trips += 1;
        Ok(())
    }

    /// The values along a new first axis, if there was a trip.
    pub fn values(&self) -> Result<Option<(TensorType, &[u8])>> {
        let Some(ty) = self.ty else { return Ok(None) };
        let stacked = ty.with_dims(&[&[self.trips], &ty.shape[..]].concat())?;
        Ok(Some((stacked, &self.buffer[..stacked.bytes()?])))
    }
}

//! What a model keeps between segments and between runs.

use super::model::{Model, Role};
use super::segment::Segment;
use super::work::Work;
use crate::cpu::Observer;
use crate::error::Result;
use crate::memory::{Buffer, Charge};
use crate::ops::Storage;
use crate::tensor::{MAX_RANK, TensorType};
use std::mem::{swap, take};

pub struct Memory {
    /// One for each tensor. Only inputs, state, and what passes between segments or out of them are filled.
    pub slots: Vec<Slot>,
    /// For each node, the segments that start there, the latest used first.
    pub segments: Vec<Vec<(Segment, Charge)>>,
    arena: Buffer,
}

#[derive(Default)]
pub struct Slot {
    pub ty: Option<TensorType>,
    pub storage: Storage,
    /// Takes the next value of a variable while its last is still read, or a value that is padded.
    spare: Buffer,
}

fn resize(buffer: &mut Buffer, len: usize) -> Result<()> {
    if buffer.len() != len {
        *buffer = Buffer::default();
        *buffer = Buffer::new(len)?;
    }
    Ok(())
}

impl Slot {
    /// Gives the bytes to fill.
    pub fn prepare(&mut self, ty: TensorType) -> Result<&mut [u8]> {
        self.ty = None;
        resize(self.storage.bytes_mut(), ty.bytes()?)?;
        self.ty = Some(ty);
        Ok(self.storage.bytes_mut())
    }

    /// Takes the first `len` slices of the spare buffer, which has type `padded`.
    fn trim(&mut self, padded: &TensorType, len: usize) -> Result<()> {
        let mut dims = [len; MAX_RANK];
        dims[1..padded.shape.len()].copy_from_slice(&padded.shape[1..]);
        let spare = take(&mut self.spare);
        let bytes = self.prepare(padded.with_dims(&dims[..padded.shape.len()])?)?;
        bytes.copy_from_slice(&spare[..bytes.len()]);
        self.spare = spare;
        Ok(())
    }
}

impl Memory {
    pub fn new(model: &Model) -> Self {
        let slots = model.tensors.iter().map(|_| Slot::default()).collect();
        Memory { slots, segments: model.nodes.iter().map(|_| Vec::new()).collect(), arena: Buffer::default() }
    }

    /// Lends the present value of a constant, or of a tensor that has a slot.
    pub fn with_value(
        &self,
        model: &Model,
        work: &Work,
        tensor: usize,
        read: &mut dyn FnMut(&TensorType, &[u8]) -> Result<()>,
    ) -> Result<()> {
        if let Some((ty, storage)) = model.constant(tensor, work)? {
            return read(&ty, storage.bytes()?);
        }
        let slot = &self.slots[tensor];
        read(&slot.ty.ok_or_else(|| model.has_no_value(tensor))?, slot.storage.bytes()?)
    }

    /// Allocates what the first segment at node `start` writes, and gives its work.
    pub fn reserve(&mut self, model: &Model, start: usize) -> Result<u64> {
        let Segment { plan: Some(plan), writes, padded, .. } = &self.segments[start][0].0 else { return Ok(0) };
        self.arena.grow_to(plan.arena_bytes())?;
        for (&tensor, ty) in writes.iter().zip(plan.outputs()) {
            if uses_spare(model, *padded, tensor) {
                resize(&mut self.slots[tensor].spare, ty.bytes()?)?;
            } else {
                self.slots[tensor].prepare(*ty)?;
            }
        }
        Ok(plan.work())
    }

    /// Runs that segment, after `reserve`. If it fails, the variables keep their values.
    pub fn execute(&mut self, model: &Model, start: usize, observer: &mut dyn Observer) -> Result<()> {
        let Memory { slots, segments, arena } = self;
        let Segment { reads, plan: Some(plan), writes, padded, buffers, .. } = &mut segments[start][0].0 else {
            return Ok(());
        };
        let exchange = |slots: &mut [Slot], buffers: &mut [Buffer]| {
            for (&tensor, buffer) in writes.iter().zip(buffers) {
                let Slot { storage, spare, .. } = &mut slots[tensor];
                swap(if uses_spare(model, *padded, tensor) { spare } else { storage.bytes_mut() }, buffer);
            }
        };
        exchange(slots, buffers);
        let outcome = plan.run(&|input| &slots[reads[input].tensor].storage, buffers, arena, observer);
        exchange(slots, buffers);
        outcome?;
        for (&tensor, ty) in writes.iter().zip(plan.outputs()) {
            let slot = &mut slots[tensor];
            if *padded == Some(tensor) {
                slot.trim(ty, bytemuck::cast_slice::<u8, u32>(&buffers[writes.len()])[0] as usize)?;
            } else if uses_spare(model, None, tensor) {
                swap(slot.storage.bytes_mut(), &mut slot.spare);
                slot.ty = Some(*ty);
            }
        }
        Ok(())
    }
}

fn uses_spare(model: &Model, padded: Option<usize>, tensor: usize) -> bool {
    padded == Some(tensor) || model.tensors[tensor].role != Role::Computed
}

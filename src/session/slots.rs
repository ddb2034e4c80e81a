//! What a session keeps between segments and between runs.

use super::segment::Segment;
use crate::cpu::{Cache, Observer};
use crate::error::Result;
use crate::memory::{Buffer, Charge};
use crate::model::{Model, Role};
use crate::ops::Storage;
use crate::tensor::TensorType;
use std::mem::swap;

/// An arena may exceed twice what a run needed by this much, so that runs of similar sizes do not allocate it anew.
const ARENA_SLACK: usize = 1 << 20;

pub struct Memory {
    /// One for each tensor. Only inputs, state, and what passes between segments or out of them are filled.
    pub slots: Vec<Slot>,
    /// For each node, the segments that start there.
    pub segments: Vec<Cache<(Segment, Charge)>>,
    /// Whether a segment of the call in progress has.
    pub has_changed_state: bool,
    arena: Buffer,
    /// The most of it that a segment has needed since the last `shrink_arena`.
    arena_needed: usize,
}

#[derive(Default)]
pub struct Slot {
    pub ty: Option<TensorType>,
    pub storage: Storage,
    /// See `Given`.
    pub is_static: bool,
    /// Takes the next value of state while its last is still read.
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
        self.is_static = false;
        resize(self.storage.bytes_mut(), ty.bytes()?)?;
        self.ty = Some(ty);
        Ok(self.storage.bytes_mut())
    }
}

impl Memory {
    pub fn new(model: &Model) -> Self {
        Memory {
            slots: model.tensors.iter().map(|_| Slot::default()).collect(),
            segments: model.nodes.iter().map(|_| Cache::default()).collect(),
            has_changed_state: false,
            arena: Buffer::default(),
            arena_needed: 0,
        }
    }

    /// The segment that was last found or planned at node `start`.
    pub fn segment(&self, start: usize) -> &Segment {
        &self.segments[start].latest().expect("it was just found").0
    }

    /// Allocates what that segment writes, and gives its work.
    pub fn reserve(&mut self, model: &Model, start: usize) -> Result<u64> {
        let Some((Segment { plan: Some(plan), results, .. }, _)) = self.segments[start].latest() else { return Ok(0) };
        self.arena_needed = self.arena_needed.max(plan.arena_bytes());
        self.arena.grow_to(plan.arena_bytes())?;
        for (result, ty) in results.iter().zip(plan.outputs()) {
            let slot = &mut self.slots[result.tensor];
            if is_state(model, result.tensor) {
                resize(&mut slot.spare, ty.bytes()?)?;
            } else {
                slot.prepare(*ty)?;
                slot.is_static = result.is_static;
            }
        }
        Ok(plan.work())
    }

    /// Runs that segment, after `reserve`. If it fails, the state keeps its values.
    pub fn execute(&mut self, model: &Model, start: usize, observer: &mut dyn Observer) -> Result<()> {
        let Memory { slots, segments, arena, has_changed_state, .. } = self;
        let Some((Segment { guards, plan: Some(plan), results, buffers, .. }, _)) = segments[start].latest_mut() else {
            return Ok(());
        };
        let exchange = |slots: &mut [Slot], buffers: &mut [Buffer]| {
            for (result, buffer) in results.iter().zip(buffers) {
                let Slot { storage, spare, .. } = &mut slots[result.tensor];
                swap(if is_state(model, result.tensor) { spare } else { storage.bytes_mut() }, buffer);
            }
        };
        exchange(slots, buffers);
        let outcome = plan.run(&|input| &slots[guards[input].tensor].storage, buffers, arena, observer);
        exchange(slots, buffers);
        outcome?;
        for (result, ty) in results.iter().zip(plan.outputs()).filter(|(result, _)| is_state(model, result.tensor)) {
            let slot = &mut slots[result.tensor];
            swap(slot.storage.bytes_mut(), &mut slot.spare);
            slot.ty = Some(*ty);
            *has_changed_state = true;
        }
        Ok(())
    }

    pub fn copy_state(&mut self, model: &Model, from: &Memory) -> Result<()> {
        for (tensor, (slot, old)) in self.slots.iter_mut().zip(&from.slots).enumerate() {
            if let Some(ty) = old.ty.filter(|_| is_state(model, tensor)) {
                slot.prepare(ty)?.copy_from_slice(old.storage.bytes()?);
            }
        }
        Ok(())
    }

    /// Ends a run. It gives back what only an earlier, larger input needed.
    pub fn shrink_arena(&mut self) {
        let needed = std::mem::take(&mut self.arena_needed);
        if self.arena.len() > needed.saturating_mul(2).saturating_add(ARENA_SLACK) {
            // If this fails, the next run asks again, and reports it.
            _ = resize(&mut self.arena, needed);
        }
    }
}

fn is_state(model: &Model, tensor: usize) -> bool {
    model.tensors[tensor].role != Role::Computed
}

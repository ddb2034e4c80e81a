//! What a session keeps between segments and between runs.

use super::cuts::Cuts;
use super::segment::Segment;
use crate::cpu::{Cache, Observer};
use crate::error::Result;
use crate::graph::passes::postponed::Postponed;
use crate::memory::{Buffer, Charge};
use crate::model::{Model, Role};
use crate::ops::Storage;
use crate::tensor::TensorType;
use std::mem::swap;
use std::rc::Rc;

/// An arena may exceed twice what a run needed by this much, so that runs of similar sizes do not allocate it anew.
const ARENA_SLACK: usize = 1 << 20;

pub struct Memory {
    /// One for each tensor. Only inputs, state, and what passes between segments or out of them are filled.
    pub slots: Vec<Slot>,
    /// For each node, the segments that start there.
    pub segments: Vec<Cache<(Segment, Charge)>>,
    /// Whether a segment of the call in progress has.
    pub has_changed_state: bool,
    pub cuts: Option<Rc<Cuts>>,
    /// For each tensor, the node that writes it.
    pub writers: Vec<Option<u32>>,
    pub image_scratch: Buffer,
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
    /// A tensor whose values are this one's first along every axis, as a cache's are after it has grown.
    pub starts_with: Option<usize>,
    /// If there is one, the slot holds its operands.
    pub postponed: Option<Box<Postponed>>,
    /// Takes the next value of state while its last is still read.
    spare: Buffer,
}

impl Slot {
    /// Gives the bytes to fill.
    pub fn prepare(&mut self, ty: TensorType) -> Result<&mut [u8]> {
        self.ty = None;
        self.is_static = false;
        self.starts_with = None;
        self.postponed = None;
        self.storage.bytes_mut().resize(ty.bytes()?)?;
        self.ty = Some(ty);
        Ok(self.storage.bytes_mut())
    }
}

impl Memory {
    pub fn new(model: &Model) -> Self {
        let mut writers = vec![None; model.tensors.len()];
        for (index, node) in (0..).zip(&model.nodes) {
            node.outputs.iter().for_each(|&output| writers[output] = Some(index));
        }
        Memory {
            cuts: None,
            writers,
            slots: model.tensors.iter().map(|_| Slot::default()).collect(),
            segments: model.nodes.iter().map(|_| Cache::default()).collect(),
            has_changed_state: false,
            image_scratch: Buffer::default(),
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
            let starts_with = result.starts_with.map(|tensor| self.slots[tensor].starts_with.unwrap_or(tensor));
            let slot = &mut self.slots[result.tensor];
            if is_state(model, result.tensor) {
                slot.spare.resize(ty.bytes()?)?;
            } else {
                slot.prepare(*ty)?;
                slot.is_static = result.is_static;
                slot.starts_with = starts_with;
                slot.postponed.clone_from(&result.postponed);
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

    /// Gives one tensor the value of another without copying it, under `ty`. The other is left without a value.
    pub fn hand_over(&mut self, from: usize, to: usize, ty: TensorType) {
        self.slots.swap(from, to);
        self.slots[from].ty = None;
        self.slots[to].ty = Some(ty);
    }

    /// The inputs are copied too: some may be held nowhere else.
    pub fn copy_state(&mut self, model: &Model, from: &Memory) -> Result<()> {
        let state = (0..model.tensors.len()).filter(|&tensor| is_state(model, tensor));
        let inputs = model.signatures.iter().flat_map(|signature| &signature.inputs).map(|port| port.tensor);
        for tensor in state.chain(inputs) {
            let old = &from.slots[tensor];
            if let Some(ty) = old.ty {
                self.slots[tensor].prepare(ty)?.copy_from_slice(old.storage.bytes()?);
            }
        }
        Ok(())
    }

    /// Ends a run. It gives back what only an earlier, larger input needed.
    pub fn shrink_arena(&mut self) {
        let needed = std::mem::take(&mut self.arena_needed);
        if self.arena.len() > needed.saturating_mul(2).saturating_add(ARENA_SLACK) {
            // If this fails, the next run asks again, and reports it.
            _ = self.arena.resize(needed);
        }
    }
}

fn is_state(model: &Model, tensor: usize) -> bool {
    model.tensors[tensor].role != Role::Computed
}

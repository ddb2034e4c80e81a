//! What a session keeps between segments and between runs.

use super::cuts::Cuts;
use super::growth::{Growth, Roomy};
use super::segment::Segment;
use crate::cpu::{Cache, Observer};
use crate::error::Result;
use crate::graph::passes::postponed::Postponed;
use crate::kernels::concat::copy_row_starts;
use crate::memory::{Buffer, Charge};
use crate::model::{Model, Role};
use crate::ops::Storage;
use crate::tensor::TensorType;
use std::mem::{swap, take};
use std::rc::{Rc, Weak};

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
    /// The node whose segment is running, and has its results' buffers.
    running: Option<usize>,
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
    /// The cache that the value is a state of, if it is one. The storage keeps it alive.
    pub roomy: Weak<Roomy>,
    /// Takes the next value of state while its last is still read.
    spare: Buffer,
}

impl Slot {
    /// Gives the bytes to fill.
    pub fn prepare(&mut self, ty: TensorType) -> Result<&mut [u8]> {
        self.leave_roomy();
        self.ty = None;
        self.is_static = false;
        self.starts_with = None;
        self.postponed = None;
        self.storage.bytes_mut().resize(ty.bytes()?)?;
        self.ty = Some(ty);
        Ok(self.storage.bytes_mut())
    }

    /// Empties it, if it holds a state of a cache.
    fn leave_roomy(&mut self) {
        if self.roomy.strong_count() > 0 {
            *self = Slot::default();
        }
    }

    /// Takes the next state of the cache in `past`, whose new rows are yet to be written. `whole` has the room.
    fn grow(&mut self, past: &Slot, growth: &Growth, whole: TensorType) -> Result<()> {
        // No other state may reach into the room, or be read while a plan has the buffer.
        let unshared = |slot: &Slot| {
            let is_alone = slot.roomy.strong_count() == 1;
            slot.roomy.upgrade().filter(|roomy| is_alone && (roomy.ty, roomy.axis) == (whole, growth.axis))
        };
        let own = unshared(&take(self));
        let roomy = if let Some(roomy) = unshared(past) {
            roomy
        } else {
            let roomy = own.map_or_else(|| Roomy::new(whole, growth.axis), Ok)?;
            let fill =
                |from: &[u8]| copy_row_starts(from, whole.shape.around(growth.axis)[0], &mut roomy.buffer.borrow_mut());
            match past.roomy.upgrade().filter(|old| old.axis == growth.axis) {
                Some(old) => fill(&old.buffer.borrow()),
                None => fill(past.storage.bytes()?),
            }
            roomy
        };
        (self.ty, self.roomy) = (Some(growth.ty), Rc::downgrade(&roomy));
        self.storage = roomy.state(growth.ty);
        Ok(())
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
            running: None,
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
        let Some((Segment { guards, plan: Some(plan), results, .. }, _)) = self.segments[start].latest() else {
            return Ok(0);
        };
        self.arena_needed = self.arena_needed.max(plan.arena_bytes());
        self.arena.grow_to(plan.arena_bytes())?;
        for (result, ty) in results.iter().zip(plan.outputs()) {
            let starts_with = result.starts_with.map(|tensor| self.slots[tensor].starts_with.unwrap_or(tensor));
            let slot = &mut self.slots[result.tensor];
            if is_state(model, result.tensor) {
                slot.spare.resize(ty.bytes()?)?;
            } else if let Some(growth) = &result.growth {
                let tensors = [result.tensor, guards[growth.input].tensor];
                let [slot, past] = self.slots.get_disjoint_mut(tensors).expect("a node does not write what it reads");
                slot.grow(past, growth, *ty)?;
                slot.starts_with = starts_with;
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
        self.exchange(model, start);
        self.running = Some(start);
        let Memory { slots, segments, arena, .. } = self;
        let Some((Segment { guards, plan: Some(plan), buffers, .. }, _)) = segments[start].latest_mut() else {
            unreachable!("it has a plan")
        };
        let outcome = plan.run(&|input| &slots[guards[input].tensor].storage, buffers, arena, observer);
        self.take_back(model);
        outcome?;
        let Some((Segment { plan: Some(plan), results, .. }, _)) = self.segments[start].latest() else { return Ok(()) };
        for (result, ty) in results.iter().zip(plan.outputs()).filter(|(result, _)| is_state(model, result.tensor)) {
            let slot = &mut self.slots[result.tensor];
            swap(slot.storage.bytes_mut(), &mut slot.spare);
            slot.ty = Some(*ty);
            self.has_changed_state = true;
        }
        Ok(())
    }

    /// Lends that segment the buffers of its results, or takes them back.
    fn exchange(&mut self, model: &Model, start: usize) {
        let (Segment { results, buffers, .. }, _) = self.segments[start].latest_mut().expect("it was just found");
        for (result, buffer) in results.iter().zip(buffers) {
            let Slot { storage, spare, roomy, .. } = &mut self.slots[result.tensor];
            match roomy.upgrade() {
                Some(roomy) => swap(&mut *roomy.buffer.borrow_mut(), buffer),
                None => swap(if is_state(model, result.tensor) { spare } else { storage.bytes_mut() }, buffer),
            }
        }
    }

    /// From the segment that has ended, or was abandoned.
    pub fn take_back(&mut self, model: &Model) {
        if let Some(start) = self.running.take() {
            self.exchange(model, start);
        }
    }

    /// Gives one tensor the value of another without copying it, under `ty`. The other is left without a value.
    pub fn hand_over(&mut self, from: usize, to: usize, ty: TensorType) {
        self.slots.swap(from, to);
        self.slots[from].leave_roomy();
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

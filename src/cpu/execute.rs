//! Runs a plan.

use super::plan::{Action, Place, Plan, Step};
use crate::error::{Error, Result};
use crate::memory::{ALIGNMENT, Buffer};
use crate::ops::{MAX_OUTPUTS, Output, Storage, Value};
use std::ops::Range;

/// Follows a run. `origin` is that of the node behind the step.
pub trait Observer {
    /// Called after each step, with the operator's name and its `work`.
    fn ran(&mut self, _origin: usize, _name: &'static str, _work: u64) {}

    /// Adds the place to a step's error.
    fn failed(&mut self, _origin: usize, error: Error) -> Error {
        error
    }
}

impl Observer for () {}

/// A step writes its outputs and its scratch.
const MAX_WRITES: usize = MAX_OUTPUTS + 1;

impl Plan {
    /// Runs every step. `input` gives the graph's inputs by index, each output buffer has the size of its type, and the
    /// arena has at least `arena_bytes`. Nothing is allocated, except for the first pack of a lasting input.
    pub fn run<'a>(
        &self,
        input: &dyn Fn(usize) -> &'a Storage,
        outputs: &mut [Buffer],
        arena: &mut [u8],
        observer: &mut dyn Observer,
    ) -> Result<()> {
        for step in &self.steps {
            // The outputs that the step writes are taken out, so that it can read the others.
            let mut written: [Buffer; MAX_OUTPUTS] = Default::default();
            step.swap_outputs(outputs, &mut written);
            let outcome = step.run(input, outputs, &mut written, arena);
            step.swap_outputs(outputs, &mut written);
            outcome.map_err(|error| observer.failed(step.origin, error))?;
            let name = if let Action::Run(op, _) = &step.action { op.name() } else { "Pack" };
            observer.ran(step.origin, name, step.work);
        }
        Ok(())
    }
}

impl Step {
    fn swap_outputs(&self, outputs: &mut [Buffer], written: &mut [Buffer]) {
        for ((_, place), buffer) in self.outputs.iter().zip(written) {
            if let Place::Output(index) = place {
                std::mem::swap(&mut outputs[*index], buffer);
            }
        }
    }

    fn run<'a>(
        &self,
        input: &dyn Fn(usize) -> &'a Storage,
        finished: &[Buffer],
        written: &mut [Buffer; MAX_OUTPUTS],
        arena: &mut [u8],
    ) -> Result<()> {
        let mut ranges = [const { 0..0 }; MAX_WRITES];
        ranges[MAX_OUTPUTS] = self.scratch.clone();
        for ((_, place), range) in self.outputs.iter().zip(&mut ranges) {
            if let Place::Arena(own) = place {
                *range = own.clone();
            }
        }
        let (readable, [writable @ .., scratch]) = split(arena, &ranges);

        let any_type = &self.outputs[0].0;
        let mut targets = writable.into_iter().zip(written).enumerate().map(|(index, (in_arena, buffer))| {
            match self.outputs.get(index) {
                Some((ty, Place::Output(_))) => Output { ty, bytes: buffer },
                other => Output { ty: other.map_or(any_type, |(ty, _)| ty), bytes: in_arena },
            }
        });
        let mut outputs: [Output; MAX_OUTPUTS] = std::array::from_fn(|_| targets.next().unwrap());
        let value = |position: usize| {
            Ok(Value::Bytes(match &self.inputs[position] {
                Place::Arena(range) => readable.get(range),
                Place::Input(index, range) => &input(*index).bytes()?[range.clone()],
                Place::Output(index) => &finished[*index],
                Place::Constant(storage) => storage.bytes()?,
                Place::Pack(pack) => pack,
                Place::InputPack(index, packing) => return Ok(Value::Pack(input(*index), **packing)),
                Place::Overwritten => &[],
            }))
        };
        match &self.action {
            Action::Run(op, runner) => {
                runner.run(op, &self.input_types, &value, &mut outputs[..self.outputs.len()], scratch)
            }
            Action::Pack(packing) => {
                let Value::Bytes(weight) = value(0)? else { unreachable!("a pack is made from values") };
                packing.fill(weight, outputs[0].bytes);
                Ok(())
            }
        }
    }
}

/// The parts of the arena between those being written, each with its offset.
struct Readable<'a>([(usize, &'a [u8]); MAX_WRITES + 1]);

impl<'a> Readable<'a> {
    fn get(&self, range: &Range<usize>) -> &'a [u8] {
        let holds = |(offset, part): &&(usize, &[u8])| *offset <= range.start && range.end <= offset + part.len();
        let (offset, part) = self.0.iter().find(holds).expect("a step does not read what it writes");
        &part[range.start - offset..range.end - offset]
    }
}

/// Cuts disjoint, aligned ranges out of the arena.
fn split<'a>(
    mut arena: &'a mut [u8],
    ranges: &[Range<usize>; MAX_WRITES],
) -> (Readable<'a>, [&'a mut [u8]; MAX_WRITES]) {
    debug_assert!(arena.as_ptr().addr().is_multiple_of(ALIGNMENT));
    let mut readable = Readable([(0, &[]); MAX_WRITES + 1]);
    let mut writable: [Option<&mut [u8]>; MAX_WRITES] = Default::default();
    let mut offset = 0;
    for between in &mut readable.0[..MAX_WRITES] {
        let unclaimed = (0..MAX_WRITES).filter(|&index| writable[index].is_none());
        let index = unclaimed.min_by_key(|&index| ranges[index].end).unwrap();
        let (before, rest) = arena.split_at_mut(ranges[index].start - offset);
        let (own, rest) = rest.split_at_mut(ranges[index].len());
        (*between, writable[index]) = ((offset, &*before), Some(own));
        (offset, arena) = (ranges[index].end, rest);
    }
    readable.0[MAX_WRITES] = (offset, arena);
    (readable, writable.map(Option::unwrap))
}

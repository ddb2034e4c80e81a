//! A model that is ready to run on the CPU, with the plans and the buffers of its last runs kept for the next.

use super::budgeted::BudgetedModel;
use super::constants::Constants;
use super::run::{Profile, Run, value_of};
use super::segment::Context;
use super::slots::Memory;
use super::specialize::fold_constants;
use crate::error::{Error, Result};
use crate::graph::passes::postponed::Postponed;
use crate::kernels::image::Conversion;
use crate::memory::{Budget, Charge, WorkMeter};
use crate::model::{Declared, Model};
use crate::pool;
use crate::tensor::{DType, TensorType};
use std::mem::ManuallyDrop;
use std::rc::Rc;

pub struct Session {
    model: Model,
    constants: Constants,
    memory: Memory,
    budget: Rc<Budget>,
    /// Shared with the graphs that are being built. A run starts it anew.
    meter: Rc<WorkMeter>,
    file_bytes: u64,
    _structure: [Charge; 2],
    threads: usize,
    /// Starts the generators whose nodes have no seed.
    entropy: u64,
    /// Whether runs give the operands of an output that can be postponed, in its place.
    pub postpones: bool,
}

impl Session {
    /// Packs the model's weights, and plans each signature for its declared shapes. The files are not kept.
    pub fn new(source: BudgetedModel, threads: usize, entropy: u64) -> Result<Session> {
        let file_bytes = source.file_bytes();
        let BudgetedModel { mut model, budget, structure } = source;
        let load = || {
            pool::set_threads(threads);
            model.files.drain(..).for_each(|file| file.discard_as_read());
            let meter = Rc::new(WorkMeter::new(budget.limit(), file_bytes));
            let ((constants, memory), tables) =
                Charge::meter(|| Ok((fold_constants(&mut model, &meter)?, Memory::new(&model))))?;
            let (budget, _structure) = (budget.clone(), [structure, tables]);
            let mut session = Session {
                model,
                constants,
                memory,
                budget,
                meter,
                file_bytes,
                _structure,
                threads,
                entropy,
                postpones: false,
            };
            session.reset()?;
            let subgraphs: Vec<usize> = session.model.signatures.iter().map(|signature| signature.subgraph).collect();
            session.drive(0, None, &mut |_, _, _| (), &mut |run| {
                subgraphs.iter().try_for_each(|&own| run.plan_ahead(own))
            })?;
            session.adopt_output_types()?;
            session.constants.close_files(&session.model)?;
            Ok(session)
        };
        budget.enforce(load).map_err(Error::blame_model)
    }

    /// Files often declare no shape for an output, or a stale one. Where the inputs' shapes are fixed, planning knows it.
    fn adopt_output_types(&mut self) -> Result<()> {
        let Model { signatures, tensors, .. } = &mut self.model;
        for signature in signatures {
            let is_fixed = signature.inputs.iter().all(|port| tensors[port.tensor].has_fixed_shape());
            for port in &signature.outputs {
                if let Some((_, weight)) = self.constants.get(port.tensor) {
                    weight.storage.bytes()?;
                }
                let def = &mut tensors[port.tensor];
                let Some(ty) = self.memory.slots[port.tensor].ty else { continue };
                def.ty.dtype = ty.dtype;
                if is_fixed {
                    def.ty.shape = ty.shape;
                    def.dynamic = 0;
                    def.declared = Declared::Shape;
                }
            }
        }
        Ok(())
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The bytes of weights, state, inputs, outputs and scratch that it holds.
    pub fn memory(&self) -> usize {
        self.budget.used()
    }

    /// Gives the bytes to fill for one of the inputs of the next run.
    pub fn input(&mut self, tensor: usize, dims: &[usize]) -> Result<&mut [u8]> {
        let ty = self.model.tensors[tensor].as_input(dims)?;
        pool::set_threads(self.threads);
        pool::wake_workers();
        self.budget.enforce(|| self.memory.slots[tensor].prepare(ty))
    }

    /// Fills one of the inputs of the next run from a picture, whose bytes `read` copies.
    pub fn image(
        &mut self,
        tensor: usize,
        dims: &[usize],
        conversion: &Conversion,
        read: &dyn Fn(usize, &mut [u8]),
    ) -> Result<()> {
        self.input(tensor, dims)?;
        let Memory { slots, image_scratch, has_changed_state, .. } = &mut self.memory;
        *has_changed_state = false;
        self.budget.enforce(|| image_scratch.grow_to(conversion.scratch_bytes()))?;
        conversion.run(read, slots[tensor].storage.bytes_mut(), image_scratch);
        Ok(())
    }

    /// Makes an output of the last run an input of the next, without copying it.
    pub fn carry(&mut self, output: usize, input: usize) -> Result<()> {
        let ty = self.model.tensors[input].as_input(&self.output_type(output)?.shape)?;
        if let Some((_, weight)) = self.constants.get(output) {
            let bytes = weight.storage.bytes()?;
            return self.budget.enforce(|| self.memory.slots[input].prepare(ty).map(|to| to.copy_from_slice(bytes)));
        }
        self.memory.hand_over(output, input, ty);
        let slot = &mut self.memory.slots[input];
        slot.is_static = false;
        slot.starts_with = None;
        Ok(())
    }

    /// The tensor, if one is known, whose values are an output's first along every axis.
    pub fn starts_with(&self, output: usize) -> Option<usize> {
        self.memory.slots[output].starts_with
    }

    /// How to compute an output of the last run, if `output` has only its operands.
    pub fn postponed(&self, output: usize) -> Option<&Postponed> {
        self.memory.slots[output].postponed.as_deref()
    }

    /// An output of the last run, or an input.
    pub fn output(&self, tensor: usize) -> Result<(TensorType, &[u8])> {
        value_of(&self.model, &self.constants, &self.memory, tensor)
    }

    pub fn output_type(&self, tensor: usize) -> Result<TensorType> {
        self.memory.slots[tensor].ty.map_or_else(|| Ok(self.output(tensor)?.0), Ok)
    }

    /// Like `output`, but copies nothing: the value is the start, along every axis, of what it gives.
    pub fn stored_output(&self, tensor: usize) -> Result<(TensorType, *const u8)> {
        match self.memory.slots[tensor].roomy.upgrade() {
            Some(roomy) => Ok((roomy.ty, roomy.buffer.borrow().as_ptr())),
            None => self.output(tensor).map(|(ty, bytes)| (ty, bytes.as_ptr())),
        }
    }

    /// Computes all but the `unwanted` outputs. Allocates nothing if the last run had the same shapes throughout.
    pub fn run(&mut self, signature: usize, unwanted: &[usize], profile: Profile) -> Result<()> {
        self.model.check_signature(signature)?;
        let asked = Some((signature, unwanted));
        let signature = &self.model.signatures[signature];
        let mut input_bytes = 0;
        for port in &signature.inputs {
            let slot = &mut self.memory.slots[port.tensor];
            if self.model.tensors[port.tensor].ty.dtype == DType::Bool {
                slot.storage.bytes_mut().iter_mut().for_each(|value| *value = (*value).min(1));
            }
            input_bytes += slot.ty.map_or(Ok(0), |ty| ty.bytes())? as u64;
        }
        let subgraph = signature.subgraph;
        let outcome = self.drive(input_bytes, asked, profile, &mut |run| run.call(subgraph));
        self.budget.enforce(|| self.memory.shrink_arena());
        outcome
    }

    /// After an abandoned call (see `pool::Watchdog`), leaves every buffer and plan to the worker that may still reach
    /// them, and goes on with a copy of the state. Gives whether the state is as it was before that call.
    pub fn recover(&mut self) -> Result<bool> {
        let mut abandoned = ManuallyDrop::new(std::mem::replace(&mut self.memory, Memory::new(&self.model)));
        abandoned.take_back(&self.model);
        self.budget.enforce(|| self.memory.copy_state(&self.model, &abandoned))?;
        Ok(!abandoned.has_changed_state)
    }

    /// Puts all state back to what it was at first.
    pub fn reset(&mut self) -> Result<()> {
        let entropy = self.entropy;
        self.entropy = entropy.wrapping_add(self.model.tensors.len() as u64);
        self.drive(0, None, &mut |_, _, _| (), &mut |run| run.reset(entropy))
    }

    /// A run has `asked` for a signature, less some outputs.
    fn drive(
        &mut self,
        input_bytes: u64,
        asked: Option<(usize, &[usize])>,
        profile: Profile,
        task: &mut dyn FnMut(&mut Run) -> Result<()>,
    ) -> Result<()> {
        pool::set_threads(self.threads);
        self.memory.has_changed_state = false;
        self.meter.restart(self.file_bytes + input_bytes);
        let (model, constants, meter) = (&self.model, &self.constants, &self.meter);
        let unwanted = asked.map_or(&[][..], |(_, unwanted)| unwanted);
        let postponable = asked.filter(|_| self.postpones).map_or(&[][..], |(own, _)| &model.signatures[own].outputs);
        let context = Context { model, constants, meter, unwanted, postponable };
        self.budget.enforce(|| task(&mut Run::new(context, &mut self.memory, profile)))
    }
}

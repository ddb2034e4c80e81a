//! A model that is ready to run, with the plans and the buffers of its last runs kept for the next.

use super::memory::Memory;
use super::model::Model;
use super::read::File;
use super::run::{Profile, Run};
use super::work::Work;
use crate::error::{Error, Result};
use crate::memory::{Budget, Charge};
use crate::pool;
use crate::tensor::{DType, TensorType};
use std::rc::Rc;

pub struct Session {
    model: Model,
    memory: Memory,
    budget: Rc<Budget>,
    _structure: Charge,
    threads: usize,
    /// Starts the generators whose nodes have no seed.
    entropy: u64,
}

impl Session {
    /// Parses a model, packs its weights, and plans each signature for its declared shapes. The file is not kept.
    pub fn load(file: Box<dyn File>, threads: usize, memory_limit: usize, entropy: u64) -> Result<Session> {
        let budget = Budget::new(memory_limit);
        let load = || {
            let parse = || Model::parse(file).map(|model| (Memory::new(&model), model));
            let ((memory, model), _structure) = Charge::meter(parse)?;
            let mut session = Session { model, memory, budget: budget.clone(), _structure, threads, entropy };
            session.reset()?;
            let work = Work::new(memory_limit, session.model.file_bytes as u64);
            for signature in 0..session.model.signatures.len() {
                Run::new(&session.model, &mut session.memory, &work, &mut |_, _, _| ()).rehearse(signature)?;
            }
            session.model.close_file(&work)?;
            session.adopt_output_shapes();
            Ok(session)
        };
        budget.enforce(load).map_err(Error::blame_model)
    }

    /// Files often declare no shape for an output, or a stale one. Where the inputs' shapes are fixed, planning knows it.
    fn adopt_output_shapes(&mut self) {
        let Model { signatures, tensors, .. } = &mut self.model;
        for signature in signatures {
            if signature.inputs.iter().all(|port| tensors[port.tensor].dynamic == 0) {
                for port in &signature.outputs {
                    if let Some(ty) = self.memory.slots[port.tensor].ty {
                        (tensors[port.tensor].ty.shape, tensors[port.tensor].dynamic) = (ty.shape, 0);
                    }
                }
            }
        }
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
        pool::rouse();
        self.budget.enforce(|| self.memory.slots[tensor].prepare(ty))
    }

    /// Lends an output of the last run.
    pub fn output(&self, tensor: usize, read: &mut dyn FnMut(&TensorType, &[u8]) -> Result<()>) -> Result<()> {
        self.memory.with_value(&self.model, &Work::new(0, 0), tensor, read)
    }

    /// Allocates nothing if the last run had the same shapes throughout.
    pub fn run(&mut self, signature: usize, profile: Profile) -> Result<()> {
        let (signature, mut given) = (&self.model.signatures[signature], 0);
        for port in &signature.inputs {
            let bytes = self.memory.slots[port.tensor].storage.bytes_mut();
            if self.model.tensors[port.tensor].ty.dtype == DType::Bool {
                bytes.iter_mut().for_each(|value| *value = (*value).min(1));
            }
            given += bytes.len() as u64;
        }
        let subgraph = signature.subgraph;
        self.drive(given, profile, &mut |run| run.call(subgraph))
    }

    /// Puts all state back to what it was at first.
    pub fn reset(&mut self) -> Result<()> {
        let entropy = self.entropy;
        self.entropy = entropy.wrapping_add(self.model.nodes.len() as u64);
        self.drive(0, &mut |_, _, _| (), &mut |run| run.reset(entropy))
    }

    fn drive(&mut self, given: u64, profile: Profile, task: &mut dyn FnMut(&mut Run) -> Result<()>) -> Result<()> {
        pool::set_threads(self.threads);
        let work = Work::new(self.budget.limit(), self.model.file_bytes as u64 + given);
        self.budget.enforce(|| task(&mut Run::new(&self.model, &mut self.memory, &work, profile)))
    }
}

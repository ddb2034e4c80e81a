//! A model on the CPU.

use super::host::now_ms;
use super::image::RawConversion;
use super::parsed::{RawFile, RawParsedModel, describe};
use super::record::{ToJs, record};
use super::threads::{abandoned, address_of};
use crate::error::Result;
use crate::memory::Buffer;
use crate::model::File;
use crate::session::Session;
use crate::tensor::{MAX_RANK, Shape};
use bytemuck::{cast_slice, cast_slice_mut};
use wasm_bindgen::prelude::*;

record! {
    /// One step of a run.
    struct RawStep {
        name: String,
        op: String,
        kernel: String,
        ms: f64,
        work: f64,
    }
}

#[wasm_bindgen]
pub struct RawModel {
    session: Session,
    /// The dimensions of one tensor, as uint32.
    mailbox: Buffer,
    unwanted: Vec<usize>,
}

#[wasm_bindgen]
impl RawModel {
    pub fn load(parsed: RawParsedModel, threads: usize, entropy: f64) -> Result<RawModel> {
        let mailbox = Buffer::new(size_of::<[usize; MAX_RANK]>())?;
        let session = Session::new(parsed.0, threads, entropy.to_bits())?;
        Ok(RawModel { session, mailbox, unwanted: Vec::new() })
    }

    #[wasm_bindgen(unchecked_return_type = "RawSignature[]")]
    pub fn describe(&self) -> JsValue {
        describe(self.session.model())
    }

    pub fn address(&self) -> usize {
        address_of(self)
    }

    /// Takes over the model at that `address`, whose call was abandoned. `recover` must come next.
    pub fn salvage(address: usize) -> RawModel {
        abandoned(address)
    }

    /// Gives whether the abandoned run can be made again.
    pub fn recover(&mut self) -> Result<bool> {
        self.session.recover()
    }

    /// The address at which JS writes the dimensions of an input of that rank, and finds those of an output.
    pub fn mailbox(&self, rank: usize) -> Result<usize> {
        Shape::check_rank(rank)?;
        Ok(self.mailbox.as_ptr().addr())
    }

    /// Gives the address at which to write the values.
    pub fn input(&mut self, tensor: usize, rank: usize) -> Result<usize> {
        Ok(self.session.input(tensor, &cast_slice(&self.mailbox)[..rank])?.as_ptr().addr())
    }

    /// Fills an input from RGBA bytes.
    pub fn image(&mut self, tensor: usize, rank: usize, pixels: &RawFile, conversion: &RawConversion) -> Result<()> {
        let conversion = conversion.to(self.session.model().tensors[tensor].ty.dtype);
        self.session.image(tensor, &cast_slice(&self.mailbox)[..rank], &conversion, &|at, into| pixels.read(at, into))
    }

    /// Writes the dimensions of an output to the mailbox, and gives its rank.
    pub fn output_shape(&mut self, tensor: usize) -> Result<usize> {
        let shape = self.session.output_type(tensor)?.shape;
        Ok(self.post(&shape))
    }

    /// Gives the address of values that start, along every axis, with the output's. Their dimensions go to the mailbox.
    pub fn output(&mut self, tensor: usize) -> Result<usize> {
        let (ty, start) = self.session.stored_output(tensor)?;
        self.post(&ty.shape);
        Ok(start.addr())
    }

    fn post(&mut self, dims: &[usize]) -> usize {
        cast_slice_mut(&mut self.mailbox)[..dims.len()].copy_from_slice(dims);
        dims.len()
    }

    pub fn carry(&mut self, output: usize, input: usize) -> Result<()> {
        self.session.carry(output, input)
    }

    pub fn starts_with(&self, output: usize) -> Option<usize> {
        self.session.starts_with(output)
    }

    /// Sets the outputs that later runs leave out, and whether they postpone those that they can.
    pub fn leave_out(&mut self, tensors: Vec<usize>, postpones: bool) {
        self.unwanted = tensors;
        self.session.postpones = postpones;
    }

    /// If there is one, `output` gives its operands.
    #[wasm_bindgen(unchecked_return_type = "RawPostponed | undefined")]
    pub fn postponed(&self, output: usize) -> JsValue {
        self.session.postponed(output).map_or(JsValue::UNDEFINED, super::postponed::describe)
    }

    pub fn run(&mut self, signature: usize) -> Result<()> {
        self.session.run(signature, &self.unwanted, &mut |_, _, _| ())
    }

    /// Runs, and times each step.
    #[wasm_bindgen(unchecked_return_type = "RawStep[]")]
    pub fn profile(&mut self, signature: usize) -> Result<JsValue> {
        /// Keeps a long loop from filling the heap.
        const MAX_STEPS: usize = 100_000;
        let mut steps = Vec::new();
        let mut last = now_ms();
        self.session.run(signature, &self.unwanted, &mut |origin, kernel, work| {
            if steps.len() < MAX_STEPS {
                let now = now_ms();
                steps.push((origin, kernel, work, now - std::mem::replace(&mut last, now)));
            }
        })?;
        let steps = steps.into_iter().map(|(origin, kernel, work, ms)| {
            let (op, name) = self.session.model().describe(origin).unwrap_or((kernel, ""));
            RawStep { name: name.into(), op: op.into(), kernel: kernel.into(), ms, work: work as f64 }
        });
        Ok(steps.collect::<Vec<_>>().to_js())
    }

    pub fn reset(&mut self) -> Result<()> {
        self.session.reset()
    }

    pub fn memory(&self) -> usize {
        self.session.memory()
    }
}

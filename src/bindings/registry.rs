use super::threads::{abandoned, address_of};
use super::wire::{self, MAILBOX_LENGTH};
use crate::eager::{Id, Registry};
use crate::error::Result;
use crate::memory::Buffer;
use crate::tensor::{DType, TensorType};
use crate::{error, pool};
use js_sys::Uint8Array;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
pub struct RawRegistry {
    registry: Registry,
    mailbox: Buffer,
    threads: usize,
}

#[wasm_bindgen]
impl RawRegistry {
    pub fn create(defers: bool, threads: usize) -> Result<RawRegistry> {
        Ok(RawRegistry { registry: Registry::new(defers), mailbox: Buffer::new(MAILBOX_LENGTH * 8)?, threads })
    }

    pub fn address(&self) -> usize {
        address_of(self)
    }

    /// Takes over the tensors and the mailbox of the registry at that `address`, whose call was abandoned.
    pub fn salvage(address: usize) -> RawRegistry {
        abandoned(address)
    }

    /// The address at which JS writes a call and finds the reply.
    pub fn mailbox(&self) -> usize {
        self.mailbox.as_ptr().addr()
    }

    pub fn fresh_id(&mut self) -> Id {
        self.registry.fresh_id()
    }

    pub fn register_tensor(&mut self, id: Id, dtype: usize, bytes: &Uint8Array) -> Result<()> {
        let dtype = *DType::ALL.get(dtype).ok_or_else(|| error!(InvalidInput, "unknown dtype {dtype}"))?;
        let mut buffer = self.threaded().allocate(bytes.length() as usize)?;
        bytes.copy_to(&mut buffer);
        self.registry.register(id, dtype, buffer)
    }

    pub fn rename(&mut self, from: Id, to: Id) -> Result<()> {
        self.threaded().rename(from, to)
    }

    pub fn dispose_data(&mut self, id: Id) {
        self.registry.dispose(id);
    }

    /// Replies with the tensor's dtype and number of elements.
    pub fn describe(&mut self, id: Id) -> Result<()> {
        let (dtype, count) = self.registry.describe(id)?;
        let reply: &mut [f64] = bytemuck::cast_slice_mut(&mut self.mailbox);
        [reply[0], reply[1]] = [dtype as usize as f64, count as f64];
        Ok(())
    }

    /// Like `describe`, and gives the address of the values.
    pub fn locate(&mut self, id: Id) -> Result<usize> {
        self.describe(id)?;
        Ok(self.threaded().read(id)?.as_ptr().addr())
    }

    /// Runs or records the call in the mailbox. Replies with each output's id, dtype, rank and dimensions, and gives
    /// their number.
    pub fn apply(&mut self, length: usize) -> Result<usize> {
        pool::set_threads(self.threads);
        let call = bytemuck::cast_slice(&self.mailbox).get(..length);
        let (ids, call) = wire::apply(
            &mut self.registry,
            call.ok_or_else(|| error!(LimitExceeded, "the call has too many attributes"))?,
        )?;
        let mut reply: &mut [f64] = bytemuck::cast_slice_mut(&mut self.mailbox);
        for (id, TensorType { dtype, shape, .. }) in ids.iter().zip(call.outputs()) {
            [reply[0], reply[1], reply[2]] = [f64::from(*id), *dtype as usize as f64, shape.len() as f64];
            reply[3..].iter_mut().zip(shape.iter()).for_each(|(to, &dim)| *to = dim as f64);
            reply = &mut reply[3 + shape.len()..];
        }
        Ok(call.outputs().len())
    }

    pub fn flush(&mut self) -> Result<()> {
        self.threaded().flush()
    }

    pub fn num_tensors(&self) -> usize {
        self.registry.num_tensors()
    }

    pub fn num_operators(&self) -> usize {
        self.registry.num_operators()
    }
}

impl RawRegistry {
    /// The registry, with the pool set to its number of threads.
    fn threaded(&mut self) -> &mut Registry {
        pool::set_threads(self.threads);
        &mut self.registry
    }
}

//! The one way in which an operator is run, as a step of a plan or alone.

use super::{Constants, Input, MAX_INPUTS, MAX_OUTPUTS, MAX_PACKS, Op, Output, Prepared, Storage};
use crate::error::Result;
use crate::kernels::pack::Packing;
use crate::memory::Buffer;
use crate::tensor::TensorType;
use std::rc::Rc;

impl Op {
    /// Whether `run` must be called to give outputs of these types.
    pub fn must_run(&self, inputs: &[TensorType], outputs: &[TensorType]) -> bool {
        outputs.iter().any(|ty| ty.count() > 0) || self.checks_values(inputs)
    }
}

/// Where a run finds an input.
pub enum Value<'a> {
    Bytes(&'a [u8]),
    /// A weight's pack, which its storage keeps from the first use on.
    Pack(&'a Storage, Packing),
}

/// Runs an operator that `must_run`, any number of times, on inputs of the types that it was made for.
pub struct Runner {
    prepared: Option<Box<dyn Prepared>>,
    /// The bytes of scratch that a run needs.
    pub scratch: usize,
}

impl Runner {
    pub fn new(op: &Op, inputs: &[TensorType], constants: &Constants, outputs: &[TensorType]) -> Result<Self> {
        let prepared = op.prepare(inputs, constants, outputs)?;
        let scratch = prepared.as_ref().map_or_else(|| op.scratch(inputs, outputs), |prepared| prepared.scratch());
        Ok(Runner { prepared, scratch })
    }

    /// Only the first pack of a weight allocates.
    pub fn run<'a>(
        &self,
        op: &Op,
        types: &[TensorType],
        value: &dyn Fn(usize) -> Result<Value<'a>>,
        outputs: &mut [Output],
        scratch: &mut [u8],
    ) -> Result<()> {
        let mut packs: [Option<Rc<Buffer>>; MAX_PACKS] = Default::default();
        let mut free_packs = packs.iter_mut();
        let mut inputs = [Input { ty: outputs[0].ty, bytes: &[] }; MAX_INPUTS];
        let inputs = &mut inputs[..types.len()];
        for (index, (ty, input)) in types.iter().zip(&mut *inputs).enumerate() {
            let bytes: &[u8] = match value(index)? {
                Value::Bytes(bytes) => bytes,
                Value::Pack(storage, packing) => free_packs.next().unwrap().insert(storage.packed(&packing)?),
            };
            *input = Input { ty, bytes };
        }
        match &self.prepared {
            Some(prepared) => prepared.run(inputs, outputs, scratch),
            None => op.run(inputs, outputs, scratch),
        }
    }
}

/// An operator that runs outside a plan, into new buffers.
pub struct Single {
    /// Missing if there is nothing to compute.
    runner: Option<Runner>,
    /// The weights, by index.
    packings: Vec<(usize, Packing)>,
}

impl Single {
    /// `output_types` is what `infer` gave for `types`.
    pub fn new(op: &Op, types: &[TensorType], output_types: &[TensorType]) -> Result<Self> {
        if !op.must_run(types, output_types) {
            return Ok(Single { runner: None, packings: Vec::new() });
        }
        let packings = (0..types.len()).filter_map(|index| Some((index, op.pack(types, index)?.unseen()))).collect();
        Ok(Single { runner: Some(Runner::new(op, types, &|_| None, output_types)?), packings })
    }

    /// Takes what `new` took. The spare buffers are empty, and `scratch` grows as it must.
    pub fn run<'a>(
        &self,
        op: &Op,
        types: &[TensorType],
        storage: &dyn Fn(usize) -> &'a Storage,
        output_types: &[TensorType],
        scratch: &mut Buffer,
    ) -> Result<[Buffer; MAX_OUTPUTS]> {
        let mut buffers: [Buffer; MAX_OUTPUTS] = Default::default();
        for (buffer, ty) in buffers.iter_mut().zip(output_types) {
            *buffer = Buffer::new(ty.bytes()?)?;
        }
        if let Some(runner) = &self.runner {
            scratch.grow_to(runner.scratch)?;
            let [a, b, c, d] = &mut buffers;
            let output =
                |index: usize, bytes| Output { ty: output_types.get(index).unwrap_or(&output_types[0]), bytes };
            let outputs = &mut [output(0, &mut **a), output(1, b), output(2, c), output(3, d)][..output_types.len()];
            let value = |index| match self.packings.iter().find(|(weight, _)| *weight == index) {
                Some(&(_, packing)) => Ok(Value::Pack(storage(index), packing)),
                None => storage(index).bytes().map(Value::Bytes),
            };
            runner.run(op, types, &value, outputs, &mut scratch[..runner.scratch])?;
        }
        Ok(buffers)
    }
}

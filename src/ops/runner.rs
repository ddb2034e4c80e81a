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

/// Runs `op` into new buffers, of which the spare ones are empty. `output_types` is what `infer` gave for `types`.
pub fn run_once<'a>(
    op: &Op,
    types: &[TensorType],
    storage: &dyn Fn(usize) -> &'a Storage,
    output_types: &[TensorType],
) -> Result<[Buffer; MAX_OUTPUTS]> {
    let mut buffers: [Buffer; MAX_OUTPUTS] = Default::default();
    for (buffer, ty) in buffers.iter_mut().zip(output_types) {
        *buffer = Buffer::new(ty.bytes()?)?;
    }
    if op.must_run(types, output_types) {
        let runner = Runner::new(op, types, &|_| None, output_types)?;
        let mut outputs = buffers.each_mut().map(|bytes| Output { ty: &output_types[0], bytes });
        outputs.iter_mut().zip(output_types).for_each(|(output, ty)| output.ty = ty);
        let value = |index| match op.pack(types, index) {
            Some(packing) => Ok(Value::Pack(storage(index), packing)),
            None => storage(index).bytes().map(Value::Bytes),
        };
        runner.run(op, types, &value, &mut outputs[..output_types.len()], &mut Buffer::new(runner.scratch)?)?;
    }
    Ok(buffers)
}

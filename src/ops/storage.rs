//! Values with the packs made from them, and a way to run one operator on them at once.

use super::{Input, MAX_INPUTS, MAX_OUTPUTS, MAX_PACKS, Op, Output};
use crate::error::Result;
use crate::kernels::pack::Packing;
use crate::memory::Buffer;
use crate::tensor::TensorType;
use crate::{ensure, pool};
use std::cell::RefCell;
use std::rc::Rc;

/// A tensor's bytes. They never change while a pack exists, and the packs go when they go.
#[derive(Debug, Default)]
pub struct Storage {
    bytes: Buffer,
    released: bool,
    packs: RefCell<Vec<(Packing, Rc<Buffer>)>>,
}

impl Storage {
    pub fn new(bytes: Buffer) -> Self {
        Storage { bytes, ..Storage::default() }
    }

    pub fn bytes(&self) -> Result<&[u8]> {
        ensure!(!self.released, Unsupported, "a weight is needed in another form than the one it was packed in");
        Ok(&self.bytes)
    }

    /// Gives the bytes to overwrite, and drops the packs.
    pub fn bytes_mut(&mut self) -> &mut Buffer {
        self.packs.get_mut().clear();
        &mut self.bytes
    }

    /// The pack for `packing`, made on first use.
    pub fn packed(&self, packing: &Packing) -> Result<Rc<Buffer>> {
        if let Some((_, pack)) = self.packs.borrow().iter().find(|(key, _)| key == packing) {
            return Ok(pack.clone());
        }
        let mut pack = Buffer::new(packing.bytes()?)?;
        packing.fill(self.bytes()?, &mut pack);
        pool::check()?;
        let pack = Rc::new(pack);
        self.packs.borrow_mut().push((*packing, pack.clone()));
        Ok(pack)
    }

    pub fn packs(&self) -> usize {
        self.packs.borrow().len()
    }

    /// Stands in for a weight that will only be read through the packs that it already has, so that its bytes can go.
    pub fn only_packs(&self) -> Storage {
        Storage { bytes: Buffer::default(), released: true, packs: self.packs.clone() }
    }
}

impl Op {
    /// Whether `run` must be called to give outputs of these types.
    pub fn must_run(&self, inputs: &[TensorType], outputs: &[TensorType]) -> bool {
        outputs.iter().any(|ty| ty.count() > 0) || self.checks_values(inputs)
    }
}

/// Runs `op` into new buffers. `output_types` is what `infer` gave for `types`.
pub fn run_once(
    op: &Op,
    types: &[TensorType],
    values: &[&Storage],
    output_types: &[TensorType],
) -> Result<Vec<Buffer>> {
    let buffers = run_without_lists(op, types, &|index| values[index], output_types)?;
    Ok(buffers.into_iter().take(output_types.len()).collect())
}

/// `run_once`, for a caller to whom an allocation costs as much as a small operator. The spare buffers are empty.
pub fn run_without_lists<'a>(
    op: &Op,
    types: &[TensorType],
    value: &dyn Fn(usize) -> &'a Storage,
    output_types: &[TensorType],
) -> Result<[Buffer; MAX_OUTPUTS]> {
    let mut buffers: [Buffer; MAX_OUTPUTS] = Default::default();
    for (buffer, ty) in buffers.iter_mut().zip(output_types) {
        *buffer = Buffer::new(ty.bytes()?)?;
    }
    if !op.must_run(types, output_types) {
        return Ok(buffers);
    }
    let mut packs: [Option<Rc<Buffer>>; MAX_PACKS] = Default::default();
    let mut free_packs = packs.iter_mut();
    let mut inputs = [Input { ty: &output_types[0], bytes: &[] }; MAX_INPUTS];
    for (index, (ty, slot)) in types.iter().zip(&mut inputs).enumerate() {
        let bytes: &[u8] = match op.pack(types, index) {
            Some(packing) => free_packs.next().unwrap().insert(value(index).packed(&packing)?),
            None => value(index).bytes()?,
        };
        *slot = Input { ty, bytes };
    }
    let mut outputs = buffers.each_mut().map(|bytes| Output { ty: &output_types[0], bytes });
    outputs.iter_mut().zip(output_types).for_each(|(output, ty)| output.ty = ty);
    let mut scratch = Buffer::new(op.scratch(types, output_types))?;
    let outcome = op.run(&inputs[..types.len()], &mut outputs[..output_types.len()], &mut scratch);
    pool::check().and(outcome)?;
    Ok(buffers)
}

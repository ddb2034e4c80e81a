use super::host::now_ms;
use super::record::{ToJs, record};
use crate::error::Result;
use crate::format::{File, Model, Port, Session};
use crate::memory::Buffer;
use crate::tensor::MAX_RANK;
use bytemuck::cast_slice_mut;
use js_sys::{Array, Uint8Array};
use wasm_bindgen::prelude::*;

impl File for Uint8Array {
    fn size(&self) -> usize {
        self.length() as usize
    }

    fn read(&self, at: usize, into: &mut [u8]) {
        self.subarray(at as u32, (at + into.len()) as u32).copy_to(into);
    }
}

pub(super) fn array(items: &mut dyn Iterator<Item = JsValue>) -> JsValue {
    let array = Array::new();
    items.for_each(|item| _ = array.push(&item));
    array.into()
}

/// The model's signatures, as `RawSignature[]` in js/engine/wasm.ts.
pub(super) fn describe(model: &Model) -> JsValue {
    let ports = |ports: &[Port]| {
        array(&mut ports.iter().map(|port| {
            let def = &model.tensors[port.tensor];
            let name = port.name.as_ref().unwrap_or(&def.name);
            let dims = array(&mut def.dims().into_iter().map(JsValue::from));
            let (scale, zero_point) = def.quant().map_or((0.0, 0), |quant| (quant.scale, quant.zero_point));
            let (dtype, labels) = (def.ty.dtype as u32, &port.labels);
            let fields = [name.into(), (port.tensor as u32).into(), dtype.into(), dims];
            array(&mut fields.into_iter().chain([scale.into(), zero_point.into(), labels.into()]))
        }))
    };
    array(&mut model.signatures.iter().map(|signature| {
        array(&mut [(&signature.key).into(), ports(&signature.inputs), ports(&signature.outputs)].into_iter())
    }))
}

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
    /// A rank, and then the dimensions, as uint32.
    shape: Buffer,
}

#[wasm_bindgen]
impl RawModel {
    pub fn load(file: Uint8Array, threads: usize, memory_limit: usize, entropy: f64) -> Result<RawModel> {
        let shape = Buffer::new(4 * (1 + MAX_RANK))?;
        Ok(RawModel { session: Session::load(Box::new(file), threads, memory_limit, entropy.to_bits())?, shape })
    }

    pub fn describe(&self) -> JsValue {
        describe(self.session.model())
    }

    /// The address at which JS writes an input's shape and finds an output's.
    pub fn mailbox(&self) -> usize {
        self.shape.as_ptr().addr()
    }

    /// Gives the address at which to write the values.
    pub fn input(&mut self, tensor: usize) -> Result<usize> {
        let shape: &[usize] = bytemuck::cast_slice(&self.shape);
        Ok(self.session.input(tensor, &shape[1..][..shape[0]])?.as_ptr().addr())
    }

    /// Gives the address of the values.
    pub fn output(&mut self, tensor: usize) -> Result<usize> {
        let (shape, mut address): (&mut [usize], _) = (cast_slice_mut(&mut self.shape), 0);
        self.session.output(tensor, &mut |ty, bytes| {
            (shape[0], address) = (ty.shape.len(), bytes.as_ptr().addr());
            shape[1..][..ty.shape.len()].copy_from_slice(&ty.shape);
            Ok(())
        })?;
        Ok(address)
    }

    pub fn run(&mut self, signature: usize) -> Result<()> {
        self.session.run(signature, &mut |_, _, _| ())
    }

    /// Runs, and times each step.
    #[wasm_bindgen(unchecked_return_type = "RawStep[]")]
    pub fn profile(&mut self, signature: usize) -> Result<JsValue> {
        /// Keeps a long loop from filling the heap.
        const MAX_STEPS: usize = 100_000;
        let (mut steps, mut last) = (Vec::new(), now_ms());
        self.session.run(signature, &mut |origin, kernel, work| {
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

//! Calls that have been decoded and checked. A model makes the same ones on every run, so they are kept.

use super::wire::Reader;
use super::{WordMap, decode, mix};
use crate::error::Result;
use crate::graph;
use crate::ops::Op;
use crate::tensor::{DType, TensorType};
use std::rc::Rc;

/// With fewer elements in its data and results, and less `work`, recording an operation costs more than fusing saves.
const MIN_DEFERRED_ELEMENTS: usize = 8192;
const MIN_DEFERRED_WORK: u64 = 1 << 18;
/// From this many bytes of results on, an operation runs at once, so that its own call reports a lack of memory.
const MAX_DEFERRED_BYTES: usize = 64 << 20;
const MAX_KEPT_CALLS: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Deferral {
    Never,
    /// Only if an input waits for its value.
    WithInputs,
    Always,
}

/// An operator with the types of its inputs, whatever their ids.
pub struct Call {
    wire: Vec<u64>,
    pub(super) op: Op,
    pub(super) inputs: Vec<TensorType>,
    pub(super) outputs: Vec<TensorType>,
    pub(super) deferral: Deferral,
}

impl Call {
    fn decode(wire: &[f64], dtypes: &[DType]) -> Result<Call> {
        let mut reader = Reader::new(wire);
        let (op, mut inputs) = (decode::op(&mut reader)?, Vec::new());
        for &dtype in dtypes {
            inputs.push(TensorType { dtype, shape: reader.read()?, quant: None });
        }
        let outputs = graph::infer(&op, &inputs)?;
        let is_huge = |ty: &TensorType| ty.count() * ty.dtype.size() >= MAX_DEFERRED_BYTES;
        let has_elements = inputs.iter().take(1).chain(&outputs).any(|ty| ty.count() >= MIN_DEFERRED_ELEMENTS);
        let is_worth_it = has_elements || op.work(&inputs, &outputs) >= MIN_DEFERRED_WORK;
        let deferral = if op.checks_values(&inputs) || outputs.iter().any(is_huge) {
            Deferral::Never
        } else if is_worth_it && inputs.iter().any(|ty| ty.count() > 1) {
            Deferral::Always
        } else {
            Deferral::WithInputs
        };
        Ok(Call { wire: bytemuck::cast_slice(wire).to_vec(), op, inputs, outputs, deferral })
    }

    pub fn outputs(&self) -> &[TensorType] {
        &self.outputs
    }

    fn is(&self, wire: &[u64], dtypes: impl Iterator<Item = DType>) -> bool {
        // Comparing slices would call `memcmp`, which in wasm goes byte by byte.
        self.wire.iter().eq(wire) && self.inputs.iter().map(|ty| ty.dtype).eq(dtypes)
    }
}

impl PartialEq for Call {
    fn eq(&self, other: &Call) -> bool {
        std::ptr::eq(self, other) || self.is(&other.wire, other.inputs.iter().map(|ty| ty.dtype))
    }
}

#[derive(Default)]
pub(super) struct Calls(WordMap<Rc<Call>>);

impl Calls {
    /// `wire` is the operator, and then a shape for each of `dtypes`.
    pub(super) fn get(&mut self, wire: &[f64], dtypes: &[DType]) -> Result<Rc<Call>> {
        let words: &[u64] = bytemuck::cast_slice(wire);
        let hash = dtypes.iter().fold(0, |hash, &dtype| mix(hash, dtype as u64));
        let hash = words.iter().fold(hash, |hash, &word| mix(hash, word)) as i32;
        if let Some(call) = self.0.get(&hash).filter(|call| call.is(words, dtypes.iter().copied())) {
            return Ok(call.clone());
        }
        if self.0.len() == MAX_KEPT_CALLS {
            self.0.clear();
        }
        let call = Rc::new(Call::decode(wire, dtypes)?);
        self.0.insert(hash, call.clone());
        Ok(call)
    }
}

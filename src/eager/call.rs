//! Calls that have been decoded and checked. A model makes the same ones on every run, so they are kept.

use super::hash::{WordMap, mix};
use crate::error::Result;
use crate::graph;
use crate::memory::Buffer;
use crate::ops::{MAX_OUTPUTS, Op, Single, Storage};
use crate::tensor::{DType, Shape, TensorType};
use std::cell::OnceCell;
use std::rc::Rc;

/// With fewer elements in its data and results, and less `work`, recording an operation costs more than fusing saves.
const MIN_DEFERRED_ELEMENTS: usize = 8192;
const MIN_DEFERRED_WORK: u64 = 1 << 18;
/// From this many bytes of results on, an operation runs at once, so that its own call reports a lack of memory.
const MAX_DEFERRED_BYTES: usize = 64 << 20;
/// The distinct calls of several large models, in 1 or 2 MiB.
const MAX_KEPT_CALLS: usize = 1024;

/// Gives a call's operator and the shapes of its inputs. It is asked only for a call that is not among those kept.
pub type Decoder<'a> = &'a dyn Fn() -> Result<(Op, Vec<Shape>)>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Deferral {
    Never,
    /// Only if an input waits for its value.
    WithInputs,
    Always,
}

/// An operator with the types of its inputs, whatever their ids.
pub struct Call {
    key: Vec<u64>,
    pub(super) op: Op,
    pub(super) inputs: Vec<TensorType>,
    pub(super) outputs: Vec<TensorType>,
    pub(super) deferral: Deferral,
    /// Whether it costs about as much to prepare as to run. What was prepared is then kept, and is small too.
    is_small: bool,
    single: OnceCell<Single>,
}

impl Call {
    fn new(key: &[u64], dtypes: &[DType], decode: Decoder) -> Result<Call> {
        let (op, shapes) = decode()?;
        let inputs: Vec<TensorType> =
            dtypes.iter().zip(shapes).map(|(&dtype, shape)| TensorType { dtype, shape, quant: None }).collect();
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
        Ok(Call { key: key.to_vec(), op, inputs, outputs, deferral, is_small: !is_worth_it, single: OnceCell::new() })
    }

    pub fn outputs(&self) -> &[TensorType] {
        &self.outputs
    }

    /// Runs it at once. A small call works in `spare`, which it may grow.
    pub(super) fn run<'a>(
        &self,
        input: &dyn Fn(usize) -> &'a Storage,
        spare: &mut Buffer,
    ) -> Result<[Buffer; MAX_OUTPUTS]> {
        let Call { op, inputs, outputs, .. } = self;
        if !self.is_small {
            return Single::new(op, inputs, outputs)?.run(op, inputs, input, outputs, &mut Buffer::default());
        }
        let single = match self.single.get() {
            Some(single) => single,
            None => Single::new(op, inputs, outputs).map(|single| self.single.get_or_init(|| single))?,
        };
        single.run(op, inputs, input, outputs, spare)
    }

    fn is(&self, key: &[u64], dtypes: impl Iterator<Item = DType>) -> bool {
        // Comparing slices would call `memcmp`, which in wasm goes byte by byte.
        self.key.iter().eq(key) && self.inputs.iter().map(|ty| ty.dtype).eq(dtypes)
    }
}

impl PartialEq for Call {
    fn eq(&self, other: &Call) -> bool {
        std::ptr::eq(self, other) || self.is(&other.key, other.inputs.iter().map(|ty| ty.dtype))
    }
}

#[derive(Default)]
pub(super) struct Calls(WordMap<Rc<Call>>);

impl Calls {
    pub(super) fn get(&mut self, key: &[u64], dtypes: &[DType], decode: Decoder) -> Result<Rc<Call>> {
        let hash = dtypes.iter().fold(0, |hash, &dtype| mix(hash, dtype as u64));
        let hash = key.iter().fold(hash, |hash, &word| mix(hash, word)) as i32;
        if let Some(call) = self.0.get(&hash).filter(|call| call.is(key, dtypes.iter().copied())) {
            return Ok(call.clone());
        }
        if self.0.len() == MAX_KEPT_CALLS {
            self.0.clear();
        }
        let call = Rc::new(Call::new(key, dtypes, decode)?);
        self.0.insert(hash, call.clone());
        Ok(call)
    }
}

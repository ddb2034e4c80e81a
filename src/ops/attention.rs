//! Scaled dot-product attention.

use super::{Input, Operator, Output, expect_dtype};
use crate::error::Result;
use crate::kernels::attention::{Extents, Heads, Problem, Scoring};
pub use crate::kernels::attention::{Layout, MAX_MASKS, Mask, Undefined};
use crate::tensor::{DType, Shape, TensorType};
use crate::{bail, ensure};

/// `softmax(masks(softcap(scale * queries * keys'))) * values`, in memory that grows only in step with the lengths.
///
/// Inputs: float32 queries, keys and values, then an operand for each mask, then the lengths if it has them.
/// Consecutive heads of queries may share one of keys and values.
#[derive(Clone, Debug, PartialEq)]
pub struct Attention {
    /// Of the queries, the keys, the values and the output.
    pub layouts: [Layout; 4],
    pub scale: f32,
    /// If it is positive, a score becomes `softcap * tanh(score / softcap)`.
    pub softcap: f32,
    /// In order. Each one's operand broadcasts to `[batch, heads, queries, keys]`.
    pub masks: Vec<Mask>,
    /// How many keys and values there are, if their operands have room for more.
    pub key_count: Option<usize>,
    /// Whether an int32 for each of the batch says how many keys are valid. The others are never read.
    pub has_lengths: bool,
    /// How far before and after its own position a query sees, if there is a limit. Causal is `[None, Some(0)]`.
    pub reach: [Option<usize>; 2],
    /// The position of the first query among the keys. Without it, the last query is at the last valid key.
    pub first_position: Option<usize>,
    pub undefined: Undefined,
}

impl Attention {
    /// With heads first, and no masks or limits.
    pub fn new(scale: f32) -> Self {
        Attention {
            layouts: [Layout::HeadsFirst; 4],
            scale,
            softcap: 0.0,
            masks: Vec::new(),
            key_count: None,
            has_lengths: false,
            reach: [None; 2],
            first_position: None,
            undefined: Undefined::Nan,
        }
    }

    pub fn extents(&self, inputs: &[TensorType]) -> Result<Extents> {
        let expected = 3 + self.masks.len() + usize::from(self.has_lengths);
        ensure!(inputs.len() == expected, InvalidInput, "expected {expected} inputs, but got {}", inputs.len());
        let [batch, heads, queries, size] = self.layouts[0].dims(&inputs[0], "the queries")?;
        let [key_batch, groups, keys, key_size] = self.layouts[1].dims(&inputs[1], "the keys")?;
        let [leading @ .., value_size] = self.layouts[2].dims(&inputs[2], "the values")?;
        ensure!(
            (key_batch, key_size) == (batch, size) && leading == [batch, groups, keys] && size > 0,
            InvalidInput,
            "queries {}, keys {} and values {} do not fit each other",
            inputs[0],
            inputs[1],
            inputs[2]
        );
        ensure!(
            groups > 0 && heads % groups == 0,
            InvalidInput,
            "{heads} heads of queries cannot share {groups} of keys"
        );
        Ok(Extents { batch, heads, groups, queries, keys: self.key_count.unwrap_or(keys), size, value_size })
    }
}

impl Layout {
    /// `[batch, heads, length, size]`, of a tensor that is called `what` in the error.
    pub fn dims(self, ty: &TensorType, what: &str) -> Result<[usize; 4]> {
        ty.shape.fixed(what).map(|dims| self.order(dims))
    }
}

impl Operator for Attention {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let Extents { batch, heads, queries, keys, value_size, .. } = self.extents(inputs)?;
        inputs[..3].iter().try_for_each(|ty| expect_dtype(ty, &[DType::F32], "an input of attention"))?;
        ensure!(self.masks.len() <= MAX_MASKS, LimitExceeded, "attention is above the limit of {MAX_MASKS} masks");
        for (mask, ty) in self.masks.iter().zip(&inputs[3..]) {
            expect_dtype(ty, &[if *mask == Mask::Add { DType::F32 } else { DType::Bool }], "the mask")?;
            // The scores as a whole may have more elements than a shape can.
            let mut pairs = ty.shape.iter().rev().zip([keys, queries, heads, batch]);
            let fits = ty.shape.len() <= 4 && pairs.all(|(&own, dim)| own == 1 || own == dim);
            ensure!(fits, InvalidInput, "the mask {ty} does not fit scores [{batch},{heads},{queries},{keys}]");
        }
        if let Some(lengths) = inputs.last().filter(|_| self.has_lengths) {
            let fits = lengths.dtype == DType::I32 && lengths.count() == batch;
            ensure!(fits, InvalidInput, "the lengths must be {batch} int32, but are {lengths}");
        }
        Ok(vec![TensorType::new(DType::F32, &self.layouts[3].order([batch, heads, queries, value_size]))?])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], scratch: &mut [u8]) -> Result<()> {
        let mut types = [*inputs[0].ty; 4 + MAX_MASKS];
        types.iter_mut().zip(inputs).for_each(|(ty, input)| *ty = *input.ty);
        let extents = self.extents(&types[..inputs.len()])?;
        let lengths = self.has_lengths.then(|| inputs[inputs.len() - 1].values::<i32>());
        if let Some(bad) = lengths.into_iter().flatten().find(|&&len| len < 0 || len as usize > extents.keys) {
            bail!(InvalidInput, "a sequence cannot have {bad} of {} keys", extents.keys);
        }
        let mut masks = [(Mask::Add, &[][..], [0; 4]); MAX_MASKS];
        for ((to, mask), input) in masks.iter_mut().zip(&self.masks).zip(&inputs[3..]) {
            *to = (*mask, input.bytes, *Shape::broadcast_strides(&input.ty.shape, 4).first_chunk().unwrap());
        }
        let Attention { scale, softcap, undefined, reach, first_position, .. } = *self;
        let heads = |index: usize| Heads::new(inputs[index].values(), self.layouts[index], &inputs[index].ty.shape);
        let problem = Problem {
            extents,
            queries: heads(0),
            keys: heads(1),
            values: heads(2),
            scale,
            scoring: Scoring { softcap, masks: &masks[..self.masks.len()], undefined },
            lengths,
            reach,
            first_position,
        };
        if outputs[0].ty.count() > 0 {
            problem.run(outputs[0].values(), self.layouts[3], scratch);
        }
        Ok(())
    }

    fn scratch(&self, inputs: &[TensorType], _: &[TensorType]) -> usize {
        self.extents(inputs).map_or(0, |extents| extents.scratch())
    }

    fn work(&self, inputs: &[TensorType], outputs: &[TensorType]) -> u64 {
        let keys = self.extents(inputs).map_or(0, |extents| extents.keys.max(1));
        (inputs[0].count() as u64 + outputs[0].count() as u64) * keys as u64
    }

    fn checks_values(&self, _: &[TensorType]) -> bool {
        self.has_lengths
    }
}

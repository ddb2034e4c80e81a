//! Scatter, and with it sparse-to-dense, the segment reductions and bincount.

use super::indices::{out_of_range, slices_at};
use super::{Input, Operator, Output, arity};
use crate::ensure;
use crate::error::Result;
use crate::kernels::binary::{Function, of_integers};
use crate::kernels::copy::fill_bytes;
use crate::kernels::elements::Elements;
use crate::kernels::integer;
use crate::kernels::runs::{copy_all, copy_run};
use crate::simd::F32x4;
use crate::tensor::{DType, TensorType};
use bytemuck::{cast_slice, cast_slice_mut};

crate::named_enum! {
    /// How an update meets the value in its place. Integers wrap, a sum of bools is their "or", and NaN spreads.
    pub enum Combine {
        Replace,
        Add,
        Mul,
        Min,
        Max,
    }
}

crate::named_enum! {
    /// Which indices out of range are skipped. The others are errors.
    pub enum Skip {
        None,
        Negative,
        TooLarge,
        Both,
    }
}

/// Takes a base, indices and updates, and gives the base with the updates applied in their order.
///
/// The last axis of the indices holds coordinates for the first axes of the base. The updates have the shape that
/// `GatherNd` would give, or are one element for every place.
#[derive(Clone, Debug, PartialEq)]
pub struct Scatter {
    pub combine: Combine,
    pub skip: Skip,
}

impl Operator for Scatter {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [base, indices, updates] = arity(inputs)?;
        let slices = slices_at(base, indices)?;
        ensure!(
            updates.dtype == base.dtype && (updates.shape == slices.shape || updates.count() == 1),
            InvalidInput,
            "the updates to {base} at {indices} must be {slices}, but are {updates}"
        );
        let calculates = !matches!(base.dtype, DType::F16 | DType::Complex64);
        ensure!(calculates || self.combine == Combine::Replace, Unsupported, "updates to {base} cannot be combined");
        Ok(vec![*base])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let base = inputs[0];
        let indices = inputs[1].elements();
        let updates = inputs[2].elements();
        let (dims, inner) = base.ty.shape.split_at(inputs[1].ty.shape.channels());
        let bytes = inner.iter().product::<usize>().saturating_mul(updates.dtype.size());
        let is_single = updates.count() == 1;
        copy_all(base.bytes, outputs[0].bytes);
        for slice in 0..slice_count(inputs[1].ty) {
            if let Some(place) = self.place(indices, slice, dims)? {
                let from = if is_single { updates.bytes } else { &updates.bytes[slice * bytes..][..bytes] };
                self.apply(Elements { bytes: from, ..updates }, &mut outputs[0].bytes[place * bytes..][..bytes]);
            }
        }
        Ok(())
    }

    fn work(&self, inputs: &[TensorType], _: &[TensorType]) -> u64 {
        let updated = slices_at(&inputs[0], &inputs[1]).map_or(0, |slices| slices.count());
        [inputs[0].count(), inputs[1].count(), slice_count(&inputs[1]), updated].iter().map(|&n| n as u64).sum()
    }

    fn checks_values(&self, _: &[TensorType]) -> bool {
        self.skip != Skip::Both
    }
}

fn slice_count(indices: &TensorType) -> usize {
    indices.shape.around(indices.shape.len() - 1)[0]
}

impl Scatter {
    /// The flat index in `dims` at which a slice lands, unless it is skipped.
    fn place(&self, indices: Elements, slice: usize, dims: &[usize]) -> Result<Option<usize>> {
        let mut place = 0;
        for (at, &dim) in (slice * dims.len()..).zip(dims) {
            let index = indices.integer(at);
            if index as u64 >= dim as u64 {
                let side = if index < 0 { Skip::Negative } else { Skip::TooLarge };
                let skips = self.skip == side || self.skip == Skip::Both;
                return if skips { Ok(None) } else { Err(out_of_range(index, dim)) };
            }
            place = place * dim + index as usize;
        }
        Ok(Some(place))
    }

    /// `from` is as long as `to`, or is one element.
    fn apply(&self, from: Elements, to: &mut [u8]) {
        match self.combine {
            Combine::Replace if from.bytes.len() == to.len() => copy_run(from.bytes, to),
            Combine::Replace => fill_bytes(from.bytes, to),
            combine if from.dtype == DType::F32 => combine_floats(combine, cast_slice(from.bytes), cast_slice_mut(to)),
            combine => combine_singly(combine, from, to),
        }
    }
}

fn combine_floats(combine: Combine, mut from: &[f32], mut to: &mut [f32]) {
    if combine == Combine::Add && from.len() == to.len() {
        let (from_vectors, from_tail) = from.as_chunks();
        let (to_vectors, to_tail) = to.as_chunks_mut();
        for (to, from) in to_vectors.iter_mut().zip(from_vectors) {
            (F32x4::load(to) + F32x4::load(from)).store(to);
        }
        (from, to) = (from_tail, to_tail);
    }
    for (to, &update) in to.iter_mut().zip(from.iter().cycle()) {
        *to = match combine {
            Combine::Add => *to + update,
            Combine::Mul => *to * update,
            Combine::Min if to.is_nan() || *to <= update => *to,
            Combine::Max if to.is_nan() || *to >= update => *to,
            _ => update,
        };
    }
}

fn combine_singly(combine: Combine, from: Elements, to: &mut [u8]) {
    let Elements { dtype, bytes } = from;
    let function = match combine {
        Combine::Add if dtype != DType::Bool => Function::Add,
        Combine::Mul => Function::Mul,
        Combine::Min => Function::Minimum,
        _ => Function::Maximum,
    };
    for (to, at) in to.chunks_exact_mut(dtype.size()).zip((0..from.count()).cycle()) {
        let new = of_integers(function, dtype, integer::read(dtype, to, 0), integer::read(dtype, bytes, at));
        copy_run(&new.to_le_bytes(), to);
    }
}

use super::{Input, Operator, Output, arity};
use crate::error::Result;
use crate::kernels::copy::copy_bytes;
use crate::kernels::heap;
use crate::tensor::{DType, TensorType};
use std::cmp::Ordering;

/// Finds the distinct slices along an axis. Both zeros are one value, and so are all NaNs.
///
/// Gives the slices in the order of their first appearance, padded with zeros to the input's shape; each input slice's
/// int32 index among them; and their count, as an int32 scalar.
#[derive(Clone, Debug, PartialEq)]
pub struct Unique {
    pub axis: usize,
}

impl Operator for Unique {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x] = arity(inputs)?;
        let len = x.shape[x.shape.axis(self.axis as i64)?];
        Ok(vec![*x, TensorType::new(DType::I32, &[len])?, TensorType::new(DType::I32, &[])?])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], scratch: &mut [u8]) -> Result<()> {
        let [values, indices, count] = outputs else { unreachable!() };
        let x = inputs[0].elements();
        let [outer, len, inner] = inputs[0].ty.shape.around(self.axis);
        let outer = if inner == 0 { 0 } else { outer };
        let compare = |a: usize, b: usize| {
            let starts = (0..outer).flat_map(|plane| (0..inner).map(move |at| plane * len * inner + at));
            let mut orders = starts.map(|at| x.rank(at + a * inner).cmp(&x.rank(at + b * inner)));
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        };

        // Sorting, unlike hashing, has no input that makes it quadratic.
        let sorted = &mut bytemuck::cast_slice_mut(scratch)[..len];
        let indices = indices.values::<u32>();
        sorted.iter_mut().zip(0..).for_each(|(index, at)| *index = at);
        let before = &|a, b| compare(a, b).then(a.cmp(&b)).is_lt();
        heap::build(sorted, before);
        heap::sort(sorted, before);
        for equals in sorted.chunk_by(|&a, &b| compare(a as usize, b as usize).is_eq()) {
            equals.iter().for_each(|&slice| indices[slice as usize] = equals[0]);
        }

        values.bytes.fill(0);
        let mut distinct = 0;
        for slice in 0..len {
            let first = indices[slice] as usize;
            if first < slice {
                indices[slice] = indices[first];
                continue;
            }
            for plane in 0..outer {
                let bytes = inner * x.dtype.size();
                let from = &x.bytes[(plane * len + slice) * bytes..][..bytes];
                copy_bytes(from, &mut values.bytes[(plane * len + distinct) * bytes..][..bytes]);
            }
            (indices[slice], distinct) = (distinct as u32, distinct + 1);
        }
        count.values()[0] = distinct as i32;
        Ok(())
    }

    fn scratch(&self, _: &[TensorType], outputs: &[TensorType]) -> usize {
        outputs[1].count().saturating_mul(4)
    }

    fn work(&self, inputs: &[TensorType], outputs: &[TensorType]) -> u64 {
        let len = outputs[1].count();
        inputs[0].count().max(len) as u64 * heap::steps(len)
    }
}

//! Picks slices by index. One that is negative or too large is an error.

use super::indices::{check, expect_indices, slices_at};
use super::{Input, Operator, Output, arity};
use crate::error::Result;
use crate::kernels::runs::{copy_run, run_work};
use crate::tensor::{DType, TensorType};
use crate::{ensure, pool};

/// Takes `x` and indices along its `axis`. The first `batch_dims` axes are common to both.
#[derive(Clone, Debug, PartialEq)]
pub struct Gather {
    pub axis: usize,
    pub batch_dims: usize,
}

/// For slices of one element.
fn pick<const BYTES: usize>(from: &[u8], indices: &[i32], to: &mut [u8]) {
    let from = from.as_chunks::<BYTES>().0;
    to.as_chunks_mut().0.iter_mut().zip(indices).for_each(|(to, &index)| *to = from[index as usize]);
}

impl Operator for Gather {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x, indices] = arity(inputs)?;
        expect_indices(indices)?;
        let axis = x.shape.axis(self.axis as i64)?;
        let batch_dims = self.batch_dims;
        ensure!(
            batch_dims <= axis && indices.shape.starts_with(&x.shape[..batch_dims]),
            InvalidInput,
            "{x} and its indices {indices} do not share {batch_dims} batch dimensions before axis {axis}"
        );
        Ok(vec![x.with_dims(&[&x.shape[..axis], &indices.shape[batch_dims..], &x.shape[axis + 1..]].concat())?])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let x = inputs[0];
        let indices = inputs[1].elements();
        let [_, len, inner] = x.ty.shape.around(self.axis);
        check(indices, &[len])?;
        let planes_per_batch: usize = x.ty.shape[self.batch_dims..self.axis].iter().product();
        let picks: usize = inputs[1].ty.shape[self.batch_dims..].iter().product();
        let bytes = inner.saturating_mul(x.ty.dtype.size());
        pool::for_rows(outputs[0].bytes, bytes, run_work(bytes), &|mut slice, mut to| {
            while !to.is_empty() {
                let (plane, first) = (slice / picks, slice % picks);
                let from = &x.bytes[plane * len * bytes..];
                let count = (picks - first).min(to.len() / bytes);
                let own = to.split_off_mut(..count * bytes).unwrap();
                let start = plane / planes_per_batch * picks + first;
                let words = (indices.dtype == DType::I32).then(|| &inputs[1].values()[start..]);
                match (words, bytes) {
                    (Some(words), 1) => pick::<1>(from, words, own),
                    (Some(words), 2) => pick::<2>(from, words, own),
                    (Some(words), 4) => pick::<4>(from, words, own),
                    (Some(words), 8) => pick::<8>(from, words, own),
                    _ => (start..)
                        .zip(own.chunks_exact_mut(bytes))
                        .for_each(|(at, to)| copy_run(&from[indices.integer(at) as usize * bytes..], to)),
                }
                slice += count;
            }
        });
        Ok(())
    }

    fn work(&self, inputs: &[TensorType], outputs: &[TensorType]) -> u64 {
        picking_work(inputs, outputs)
    }

    fn checks_values(&self, _: &[TensorType]) -> bool {
        true
    }
}

/// Takes `x` and indices whose last axis holds coordinates for the first axes of `x`.
#[derive(Clone, Debug, PartialEq)]
pub struct GatherNd;

impl Operator for GatherNd {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x, indices] = arity(inputs)?;
        Ok(vec![slices_at(x, indices)?])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let x = inputs[0];
        let indices = inputs[1].elements();
        let (dims, inner) = x.ty.shape.split_at(inputs[1].ty.shape.channels());
        check(indices, dims)?;
        let bytes = inner.iter().product::<usize>().saturating_mul(x.ty.dtype.size());
        pool::for_rows(outputs[0].bytes, bytes, run_work(bytes) + dims.len(), &|first, to| {
            for (slice, to) in (first..).zip(to.chunks_exact_mut(bytes)) {
                let coordinates = (slice * dims.len()..).zip(dims);
                let source = coordinates.fold(0, |source, (at, dim)| source * dim + indices.integer(at) as usize);
                copy_run(&x.bytes[source * bytes..], to);
            }
        });
        Ok(())
    }

    fn work(&self, inputs: &[TensorType], outputs: &[TensorType]) -> u64 {
        picking_work(inputs, outputs)
    }

    fn checks_values(&self, _: &[TensorType]) -> bool {
        true
    }
}

/// The table's size does not count: only the picked slices are read.
fn picking_work(inputs: &[TensorType], outputs: &[TensorType]) -> u64 {
    inputs[1].count() as u64 + outputs[0].count() as u64
}

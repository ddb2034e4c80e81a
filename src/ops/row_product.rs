//! A few rows by a matrix that changes from run to run, and so is not worth packing.

use super::{Input, Operator, Output, arity, expect_dtype};
use crate::error::Result;
use crate::kernels::copy::{copy_bytes, fill_bytes};
use crate::kernels::scratch::size;
use crate::tensor::{DType, TensorType};
use crate::ukernel::HeadRows;
use crate::{ensure, pool};
use bytemuck::{cast_slice, cast_slice_mut};

/// Float32 `[batch, m, k]` by `[batch, k, n]`, whose last dimension is a multiple of four. These are the products of
/// attention for a model that gives out its weights.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RowProduct {
    /// Whether the second input is `[batch, n, k]`.
    pub transposed: bool,
}

/// The tiles take four rows of the matrix at a time, and a float for each.
fn scratch_per_thread(matrices: &TensorType) -> usize {
    size(&[matrices.shape[1].div_ceil(4), 16])
}

impl Operator for RowProduct {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [a, b] = arity(inputs)?;
        inputs.iter().try_for_each(|ty| expect_dtype(ty, &[DType::F32], "a factor"))?;
        let ([batch, rows, depth], [matrices, count, size]) =
            (a.shape.fixed("the rows")?, b.shape.fixed("the matrices")?);
        let [own_depth, columns] = if self.transposed { [size, count] } else { [count, size] };
        let fits = (batch, depth) == (matrices, own_depth) && depth > 0 && size.is_multiple_of(4);
        ensure!(fits, InvalidInput, "{a} cannot be multiplied by {b}");
        Ok(vec![TensorType::new(DType::F32, &[batch, rows, columns])?])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], scratch: &mut [u8]) -> Result<()> {
        let ([_, rows, depth], [_, count, size]) = (inputs[0].ty.shape.fixed("")?, inputs[1].ty.shape.fixed("")?);
        let (columns, per_thread) = (outputs[0].ty.shape.channels(), scratch_per_thread(inputs[1].ty));
        let out = outputs[0].values::<f32>();
        pool::for_rows_with_scratch(out, columns, count * size / 2, scratch, per_thread, &|first, out, padded| {
            for (row, to) in (first..).zip(out.chunks_mut(columns)) {
                let from: &[f32] = &inputs[0].values()[row * depth..][..depth];
                let matrix =
                    HeadRows { floats: &inputs[1].values()[row / rows * count * size..], stride: size, count, size };
                if self.transposed {
                    matrix.score(from, cast_slice_mut(padded), 0);
                    copy_bytes(&padded[..4 * count], cast_slice_mut(to));
                } else {
                    copy_bytes(cast_slice(from), &mut padded[..4 * count]);
                    fill_bytes(&[0], cast_slice_mut(to));
                    matrix.weigh(cast_slice(padded), 0, to);
                }
            }
        });
        Ok(())
    }

    fn scratch(&self, inputs: &[TensorType], _: &[TensorType]) -> usize {
        pool::scratch_for_threads(scratch_per_thread(&inputs[1]))
    }

    fn work(&self, inputs: &[TensorType], outputs: &[TensorType]) -> u64 {
        outputs[0].count() as u64 * inputs[0].shape.channels() as u64
    }
}

use super::{Input, Operator, Output, arity};
use crate::error::Result;
use crate::kernels::copy::copy_bytes;
use crate::kernels::elements::Elements;
use crate::kernels::heap;
use crate::tensor::{DType, TensorType};
use crate::{ensure, pool};

/// Gives the `k` largest values along the last axis, largest first, and their int32 indices.
/// Equal values keep their order, and NaN is the largest.
#[derive(Clone, Debug, PartialEq)]
pub struct TopK {
    pub k: usize,
}

impl Operator for TopK {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x] = arity(inputs)?;
        ensure!(x.dtype != DType::Complex64, Unsupported, "complex numbers have no order");
        let last = x.shape.axis(-1)?;
        ensure!(self.k <= x.shape[last], InvalidInput, "the last axis of {x} has no {} largest values", self.k);
        let values = x.with_dims(&[&x.shape[..last], &[self.k]].concat())?;
        Ok(vec![values, values.with_dtype(DType::I32)])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let [values, indices] = outputs else { unreachable!() };
        let x = inputs[0].elements();
        let len = inputs[0].ty.shape.channels();
        let width = values.ty.dtype.size();
        let row = |row: usize| Elements { bytes: &x.bytes[row * len * width..][..len * width], ..x };
        pool::for_rows(indices.values(), self.k, len.saturating_mul(4), &|first, indices| {
            (first..).zip(indices.chunks_exact_mut(self.k)).for_each(|(at, kept)| select(row(at), kept));
        });
        let picks = indices.values::<u32>().iter().zip(values.bytes.chunks_exact_mut(width));
        for (at, (&index, to)) in picks.enumerate() {
            copy_bytes(&row(at / self.k).bytes[index as usize * width..][..width], to);
        }
        Ok(())
    }

    fn work(&self, inputs: &[TensorType], _: &[TensorType]) -> u64 {
        inputs[0].count() as u64 * heap::steps(self.k)
    }
}

/// Keeps the best so far in a heap with the worst of them on top, which most values need only be compared with.
fn select(row: Elements, kept: &mut [u32]) {
    let better = &|a, b| (row.rank(a), b) > (row.rank(b), a);
    kept.iter_mut().zip(0..).for_each(|(index, at)| *index = at);
    heap::build(kept, better);
    let mut worst = row.rank(kept[0] as usize);
    for at in kept.len()..row.count() {
        if row.rank(at) > worst {
            kept[0] = at as u32;
            heap::sift_down(kept, 0, better);
            worst = row.rank(kept[0] as usize);
        }
    }
    heap::sort(kept, better);
}

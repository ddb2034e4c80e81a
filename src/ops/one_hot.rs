use super::indices::expect_indices;
use super::{Input, Operator, Output, arity, expect_scalar};
use crate::ensure;
use crate::error::Result;
use crate::kernels::copy::{copy_bytes, fill_bytes};
use crate::tensor::TensorType;

/// Takes indices, the "on" value and the "off" value. An index out of range turns nothing on.
#[derive(Clone, Debug, PartialEq)]
pub struct OneHot {
    /// Where the output has its new axis.
    pub axis: usize,
    pub depth: usize,
}

impl Operator for OneHot {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [indices, on, off] = arity(inputs)?;
        expect_indices(indices)?;
        expect_scalar(on, on.dtype, "the on value")?;
        expect_scalar(off, on.dtype, "the off value")?;
        ensure!(self.axis <= indices.shape.len(), InvalidInput, "axis {} cannot be added to {indices}", self.axis);
        let (before, after) = indices.shape.split_at(self.axis);
        Ok(vec![on.with_dims(&[before, &[self.depth], after].concat())?])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let indices = inputs[0].elements();
        let on = inputs[1].bytes;
        let out = &mut outputs[0];
        let [_, depth, inner] = out.ty.shape.around(self.axis);
        fill_bytes(inputs[2].bytes, out.bytes);
        for at in 0..indices.count() {
            let index = indices.integer(at);
            if (index as u64) < depth as u64 {
                let place = (at / inner * depth + index as usize) * inner + at % inner;
                copy_bytes(on, &mut out.bytes[place * on.len()..][..on.len()]);
            }
        }
        Ok(())
    }
}

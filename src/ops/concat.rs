use super::{Input, MAX_INPUTS, Operator, Output};
use crate::error::Result;
use crate::kernels::concat::concat;
use crate::kernels::copy::copy_bytes;
use crate::tensor::TensorType;
use crate::{ensure, error};

/// Joins its inputs, which have one dtype and one quantization, along an axis. `Graph::concat` takes any number.
#[derive(Clone, Debug, PartialEq)]
pub struct Concat {
    pub axis: usize,
}

impl Operator for Concat {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let first = inputs.first().ok_or_else(|| error!(InvalidInput, "there is nothing to concatenate"))?;
        let axis = first.shape.axis(self.axis as i64)?;
        let mut dims = first.shape.to_vec();
        for part in &inputs[1..] {
            let fits = part.dtype == first.dtype
                && part.shape.len() == dims.len()
                && (0..dims.len()).all(|other| other == axis || part.shape[other] == dims[other]);
            ensure!(fits, InvalidInput, "{first} and {part} cannot be joined along axis {axis}");
            let same_scale = first.quant.zip(part.quant).is_none_or(|(first, part)| first == part);
            ensure!(same_scale, InvalidInput, "{first} and {part} cannot be joined: their quantization differs");
            dims[axis] = dims[axis].saturating_add(part.shape[axis]);
        }
        Ok(vec![first.with_dims(&dims)?])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let mut parts: [&[u8]; MAX_INPUTS] = [&[]; MAX_INPUTS];
        parts.iter_mut().zip(inputs).for_each(|(part, input)| *part = input.bytes);
        concat(&parts[..inputs.len()], outputs[0].ty.shape.around(self.axis)[0], outputs[0].bytes);
        Ok(())
    }
}

/// Writes its input from `start` along an axis of the output, which has the length `room`, and leaves the rest as it is.
/// Only a session makes one, and fills the output with what comes before.
#[derive(Clone, Debug, PartialEq)]
pub struct Append {
    pub axis: usize,
    pub start: usize,
    pub room: usize,
}

impl Operator for Append {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let mut dims = inputs[0].shape.to_vec();
        dims[self.axis] = self.room;
        Ok(vec![inputs[0].with_dims(&dims)?])
    }

    fn work(&self, inputs: &[TensorType], _: &[TensorType]) -> u64 {
        2 * inputs[0].count() as u64
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let [_, len, inner] = inputs[0].ty.shape.around(self.axis);
        let step = inner * inputs[0].ty.dtype.size();
        for (row, to) in outputs[0].bytes.chunks_mut(self.room * step).enumerate() {
            copy_bytes(&inputs[0].bytes[row * len * step..][..len * step], &mut to[self.start * step..][..len * step]);
        }
        Ok(())
    }
}

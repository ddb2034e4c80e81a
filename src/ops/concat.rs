use super::{Input, MAX_INPUTS, Operator, Output};
use crate::error::Result;
use crate::kernels::concat::concat;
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

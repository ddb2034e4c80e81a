//! Layer, RMS and L2 normalization.

use super::{Input, Operator, Output, expect_dtype};
use crate::error::Result;
use crate::kernels::rows::{normalize, normalize_distributed, sum, sum_of_squares};
use crate::tensor::{DType, TensorType};
use crate::{ensure, pool};

crate::named_enum! {
    pub enum Norm {
        /// `(x - mean) / sqrt(variance + epsilon)`.
        Layer,
        /// The same as Keras computes it, which cancels where the mean is large: `x * scale + (offset - mean * scale)`,
        /// with the gain in the scale.
        DistributedLayer,
        /// `x / sqrt(mean(x * x) + epsilon)`.
        Rms,
        /// `x / max(sqrt(sum(x * x)), epsilon)`.
        L2,
    }
}

/// Along the last axis. Inputs, all float32: the data, then the gain and the offset if they are given, each with an
/// element for every channel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Normalize {
    pub norm: Norm,
    pub epsilon: f32,
    pub gain: bool,
    pub offset: bool,
}

impl Operator for Normalize {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let expected = 1 + usize::from(self.gain) + usize::from(self.offset);
        ensure!(inputs.len() == expected, InvalidInput, "expected {expected} inputs, but got {}", inputs.len());
        let x = &inputs[0];
        for (index, input) in inputs.iter().enumerate() {
            expect_dtype(input, &[DType::F32], "an input of Normalize")?;
            let fits = index == 0 || input.count() == x.shape.channels();
            ensure!(fits, InvalidInput, "{input} does not have a value for each channel of {x}");
        }
        Ok(vec![x.with_dtype(DType::F32)])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let x = inputs[0].values::<f32>();
        let channels = inputs[0].ty.shape.channels();
        let gain = self.gain.then(|| inputs[1].values());
        let offset = self.offset.then(|| inputs[inputs.len() - 1].values());
        pool::for_rows(outputs[0].values(), channels, 3 * channels + 32, &|first, to| {
            for (to, from) in to.chunks_mut(channels).zip(x[first * channels..].chunks(channels)) {
                let is_centered = matches!(self.norm, Norm::Layer | Norm::DistributedLayer);
                let center = if is_centered { sum(from) / channels as f32 } else { 0.0 };
                let squares = sum_of_squares(from, center);
                let size = match self.norm {
                    Norm::L2 if squares.sqrt() < self.epsilon => self.epsilon,
                    Norm::L2 => squares.sqrt(),
                    _ => (squares / channels as f32 + self.epsilon).sqrt(),
                };
                let write = if self.norm == Norm::DistributedLayer { normalize_distributed } else { normalize };
                write(from, center, 1.0 / size, gain, offset, to);
            }
        });
        Ok(())
    }
}

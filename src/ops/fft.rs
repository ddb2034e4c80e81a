use super::{Input, Operator, Output, arity, expect_dtype};
use crate::error::Result;
use crate::kernels::fft::{fft, inner_len, scratch_bytes};
use crate::tensor::{DType, TensorType};

/// The discrete Fourier transform of complex64 values along the last axis, which has any length.
#[derive(Clone, Debug, PartialEq)]
pub struct Fft {
    /// The inverse divides by the length.
    pub inverse: bool,
}

impl Operator for Fft {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x] = arity(inputs)?;
        expect_dtype(x, &[DType::Complex64], "the input of a Fourier transform")?;
        x.shape.axis(-1)?;
        Ok(vec![*x])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], scratch: &mut [u8]) -> Result<()> {
        fft(inputs[0].values(), inputs[0].ty.shape.channels(), self.inverse, outputs[0].values(), scratch);
        Ok(())
    }

    fn scratch(&self, inputs: &[TensorType], _: &[TensorType]) -> usize {
        let (rows, len) = rows_and_len(&inputs[0]);
        scratch_bytes(len, rows)
    }

    fn work(&self, inputs: &[TensorType], _: &[TensorType]) -> u64 {
        let (rows, len) = rows_and_len(&inputs[0]);
        let inner = inner_len(len) as u64;
        (rows as u64 + 1) * inner * (2 * u64::from(inner.ilog2()) + 4)
    }
}

/// An empty tensor's last axis may be longer than any that fits in memory.
fn rows_and_len(x: &TensorType) -> (usize, usize) {
    if x.count() == 0 { (0, 1) } else { (x.count() / x.shape.channels(), x.shape.channels()) }
}

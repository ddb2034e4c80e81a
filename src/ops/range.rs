use super::{Input, Operator, Output, arity, expect_dtype};
use crate::ensure;
use crate::error::Result;
use crate::tensor::{DType, TensorType};

/// The vector of `start + i * step`, from no inputs. Each float is rounded once, so errors do not add up.
/// For an integer dtype, `start` and `step` are truncated first.
#[derive(Clone, Debug, PartialEq)]
pub struct Range {
    pub start: f64,
    pub step: f64,
    pub len: usize,
    /// float32, int32 or int64.
    pub dtype: DType,
}

/// Below this, a double holds every integer.
const EXACT_INTEGERS: f64 = (1u64 << 53) as f64;

impl Operator for Range {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [] = arity(inputs)?;
        let ty = TensorType::new(self.dtype, &[self.len])?;
        expect_dtype(&ty, &[DType::F32, DType::I32, DType::I64], "a range")?;
        let is_exact = self.start.abs() < EXACT_INTEGERS && self.step.abs() < EXACT_INTEGERS;
        ensure!(is_exact || self.dtype == DType::F32, Unsupported, "a range's start and step must be below 2^53");
        Ok(vec![ty])
    }

    fn run(&self, _: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let integer = |at: usize| (self.step as i64).wrapping_mul(at as i64).wrapping_add(self.start as i64);
        // The first value is the start even if the step is not finite, as for a `linspace` of one value.
        let float = |at: usize| if at == 0 { self.start } else { self.start + at as f64 * self.step };
        match self.dtype {
            DType::F32 => outputs[0].values().iter_mut().zip(0..).for_each(|(to, at)| *to = float(at) as f32),
            DType::I32 => outputs[0].values().iter_mut().zip(0..).for_each(|(to, at)| *to = integer(at) as i32),
            _ => outputs[0].values().iter_mut().zip(0..).for_each(|(to, at)| *to = integer(at)),
        }
        Ok(())
    }
}

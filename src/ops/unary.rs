//! Functions of each element.

use super::{Input, Named, Operator, Output, arity};
use crate::ensure;
use crate::error::Result;
pub use crate::kernels::unary::Function;
use crate::kernels::{cast, unary};
use crate::pool;
use crate::simd::Operand;
use crate::tensor::{DType, TensorType};
use bytemuck::{cast_slice, cast_slice_mut};

/// Every function but `Not` takes float32, and the common ones float64. Integers take `Abs`, `Clamp`, `Neg`, `Not`, `Sign` and `Square`, and wrap
/// around; bool takes `Not`; complex64 takes `Abs`, which gives float32. `IsFinite`, `IsInf` and `IsNan` give bool.
/// Quantization is ignored: see `Graph::quantized_unary`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unary {
    pub function: Function,
    pub params: [f32; 2],
}

impl Unary {
    pub fn new(function: Function) -> Self {
        Unary { function, params: [0.0; 2] }
    }

    pub fn clamp(bounds: [f32; 2]) -> Self {
        Unary { function: Function::Clamp, params: bounds }
    }
}

impl Operator for Unary {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        use Function::*;
        let [x] = arity(inputs)?;
        let exists = match x.dtype {
            DType::F32 => self.function != Not,
            DType::F16 => false,
            DType::F64 => unary::of_double(self.function, self.params, 0.0).is_some(),
            DType::Bool => self.function == Not,
            DType::Complex64 => self.function == Abs,
            _ => matches!(self.function, Abs | Clamp | Neg | Not | Sign | Square),
        };
        ensure!(exists, Unsupported, "{} does not take {}", self.function.name(), x.dtype);
        Ok(vec![x.with_dtype(match x.dtype {
            _ if self.function.gives_bool() => DType::Bool,
            DType::Complex64 => DType::F32,
            dtype => dtype,
        })])
    }

    fn works_in_place(&self, inputs: &[TensorType]) -> bool {
        inputs[0].dtype == DType::F32 && !self.function.gives_bool()
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let Unary { function, params } = *self;
        let x = inputs[0];
        let y = &mut outputs[0];
        if x.ty.dtype == DType::F32 && !function.gives_bool() {
            pool::for_rows(y.bytes, 4, function.work(), &|first, to| {
                unary::floats(function, params, x.operand(4 * first), to)
            });
            return Ok(());
        }
        cast::for_blocks(x.bytes, x.ty.dtype, y.bytes, y.ty.dtype, &|from, to, words| match x.ty.dtype {
            DType::F32 => {
                unary::floats(function, params, Operand::Values(from), words);
                cast::narrow(words, DType::U8, to);
            }
            DType::Complex64 => unary::magnitudes(cast_slice(from), cast_slice_mut(to)),
            DType::F64 => unary::doubles(function, params, cast_slice(from), to),
            dtype => unary::integers(function, params, dtype, from, to),
        });
        Ok(())
    }
}

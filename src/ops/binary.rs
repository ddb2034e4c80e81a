//! Functions of two tensors, broadcast together.

use super::quantize::quantized_form;
use super::{Input, Named, Operator, Output, arity};
use crate::ensure;
use crate::error::Result;
use crate::kernels::binary;
pub use crate::kernels::binary::{Function, UNBOUNDED};
use crate::kernels::broadcast::broadcast;
use crate::kernels::quantized_binary::QuantizedBinary;
use crate::tensor::{DType, Quant, TensorType};

/// Both inputs have one dtype: float32, float64, any integer, bool (as 0 and 1, but without arithmetic), or complex64 for `Add`,
/// `Sub` and `Mul`. Comparisons give bool.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Binary {
    pub function: Function,
    /// Bounds on the real value of a number.
    pub clamp: [f32; 2],
    /// The output's quantization, for `Add`, `Sub` and `Mul` of quantized 8-bit inputs.
    /// Without it the stored integers are the operands, and the output is not quantized.
    pub output: Option<Quant>,
}

impl Binary {
    pub fn new(function: Function) -> Self {
        Binary { function, clamp: UNBOUNDED, output: None }
    }

    /// The kernel for two quantized inputs of these types, if the output is quantized.
    pub fn quantized(&self, a: &TensorType, b: &TensorType) -> Result<Option<QuantizedBinary>> {
        if self.output.is_none() {
            return Ok(None);
        }
        let forms = [quantized_form(a)?, quantized_form(b)?, quantized_form(&a.with_quant(self.output))?];
        Ok(Some(match self.function {
            Function::Mul => QuantizedBinary::product(forms, self.clamp),
            Function::Sub => QuantizedBinary::sum(forms, -1.0, self.clamp),
            _ => QuantizedBinary::sum(forms, 1.0, self.clamp),
        }))
    }
}

impl Operator for Binary {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        use Function::*;
        let [a, b] = arity(inputs)?;
        let function = self.function;
        ensure!(
            a.dtype == b.dtype,
            InvalidInput,
            "{} needs operands of one type, but got {a} and {b}",
            function.name()
        );
        let exists = match a.dtype {
            dtype if self.output.is_some() => matches!((dtype, function), (DType::I8 | DType::U8, Add | Mul | Sub)),
            DType::F32 => !matches!(function, And | Or | ShiftLeft | ShiftRight | Xor),
            DType::F16 => false,
            DType::F64 => binary::of_doubles(function, 0.0, 0.0).is_some(),
            DType::Bool => function.compares() || matches!(function, And | Maximum | Minimum | Or | Xor),
            DType::Complex64 => matches!(function, Add | Mul | Sub),
            _ => !matches!(function, Atan2 | PreluByAbs | PreluByMin),
        };
        let kind = if self.output.is_some() { "quantized " } else { "" };
        ensure!(exists, Unsupported, "{} does not take {kind}{}", function.name(), a.dtype);
        let dtype = if function.compares() { DType::Bool } else { a.dtype };
        let can_clamp = !matches!(dtype, DType::Bool | DType::Complex64);
        ensure!(can_clamp || self.clamp == UNBOUNDED, Unsupported, "a result of type {dtype} cannot be clamped");
        self.quantized(a, b)?;
        Ok(vec![TensorType { dtype, shape: a.shape.broadcast(&b.shape)?, quant: self.output }])
    }

    fn works_in_place(&self, inputs: &[TensorType]) -> bool {
        (inputs[0].dtype == DType::F32 && !self.function.compares()) || self.output.is_some()
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let (a, b, y) = (inputs[0], inputs[1], &mut outputs[0]);
        let quantized = self.quantized(a.ty, b.ty)?;
        broadcast(&[(a.ty, a.bytes), (b.ty, b.bytes)], y.ty, y.bytes, 1, &|parts, to| match &quantized {
            Some(kernel) => kernel.run(parts[0], parts[1], to),
            None => binary::run(self.function, self.clamp, a.ty.dtype, parts[0], parts[1], to),
        });
        Ok(())
    }
}

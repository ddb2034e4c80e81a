//! Between real numbers and quantized integers.

use super::binary::UNBOUNDED;
use super::{Input, Operator, Output, arity, expect_dtype};
use crate::error::Result;
use crate::kernels::cast::{for_blocks, to_floats};
use crate::kernels::integer;
pub use crate::kernels::quantize::Ties;
use crate::kernels::quantize::quantize;
use crate::kernels::quantized_binary::QuantizedBinary;
use crate::simd::Operand;
use crate::tensor::{DType, Quant, TensorType};
use crate::{bail, ensure, pool};

/// Takes float32 or a quantized tensor, and gives int8, uint8, int16, uint16 or int32.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantize {
    pub to: DType,
    pub quant: Quant,
    pub ties: Ties,
}

/// Gives the real values of a quantized tensor, as float32.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dequantize;

/// The dtype and quantization of a tensor that must be quantized, and soundly so.
pub fn quantized_form(ty: &TensorType) -> Result<(DType, Quant)> {
    expect_dtype(ty, &[DType::I8, DType::U8, DType::I16, DType::U16, DType::I32], "a quantized tensor")?;
    let Some(quant @ Quant { scale, zero_point }) = ty.quant else {
        bail!(InvalidInput, "{ty} has no scale and zero point");
    };
    ensure!(scale > 0.0 && scale.is_finite(), InvalidInput, "the scale of {ty} is not a positive number");
    let [min, max] = integer::range(ty.dtype);
    ensure!((min..=max).contains(&zero_point.into()), InvalidInput, "{ty} cannot have zero point {zero_point}");
    Ok((ty.dtype, quant))
}

impl Operator for Quantize {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x] = arity(inputs)?;
        if x.dtype != DType::F32 {
            quantized_form(x)?;
        }
        let y = x.with_dtype(self.to).with_quant(Some(self.quant));
        quantized_form(&y)?;
        Ok(vec![y])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let (x, y) = (inputs[0], &mut outputs[0]);
        let form = if x.ty.dtype == DType::F32 { None } else { Some(quantized_form(x.ty)?) };
        if let Some(form) = form.filter(|_| x.ty.dtype.size() == 1 && self.to.size() == 1) {
            let kernel = QuantizedBinary::sum([form, form, (self.to, self.quant)], 0.0, UNBOUNDED);
            pool::for_rows(y.bytes, 1, 1, &|first, to| {
                kernel.run(Operand::Values(&x.bytes[first..]), Operand::Repeated(0), to)
            });
            return Ok(());
        }
        // A float32 has too few bits for these results.
        if let (Some((_, from)), DType::I32) = (form, self.to) {
            let factor = f64::from(from.scale) / f64::from(self.quant.scale);
            for (at, to) in y.values::<i32>().iter_mut().enumerate() {
                let steps = (x.elements().number(at) - f64::from(from.zero_point)) * factor;
                *to = (steps.round_ties_even() + f64::from(self.quant.zero_point)) as i32;
            }
            return Ok(());
        }
        for_blocks(x.bytes, x.ty.dtype, y.bytes, self.to, &|from, to, words| {
            let reals = form.map_or(Operand::Values(from), |(dtype, quant)| {
                to_floats(from, dtype, quant.zero_point, quant.scale, words);
                Operand::Target
            });
            quantize(reals, words, self.to, self.quant, self.ties, to);
        });
        Ok(())
    }
}

impl Operator for Dequantize {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x] = arity(inputs)?;
        quantized_form(x)?;
        Ok(vec![x.with_dtype(DType::F32)])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let (dtype, quant) = quantized_form(inputs[0].ty)?;
        for_blocks(inputs[0].bytes, dtype, outputs[0].bytes, DType::F32, &|from, to, _| {
            to_floats(from, dtype, quant.zero_point, quant.scale, to)
        });
        Ok(())
    }
}

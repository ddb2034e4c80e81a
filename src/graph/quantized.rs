//! Quantized operators that are built from float ones.

use super::{Graph, Tensor};
use crate::error::Result;
use crate::ops::lookup::Lookup;
use crate::ops::quantize::{Dequantize, Quantize, Ties};
use crate::ops::unary::{Function, Unary};
use crate::ops::{Op, Storage};
use crate::tensor::{DType, Quant, TensorType};
use std::rc::Rc;

impl Graph {
    /// The real values of a quantized tensor. Any other tensor stays as it is.
    pub fn dequantize(&mut self, x: Tensor) -> Result<Tensor> {
        if x.ty.quant.is_none() { Ok(x) } else { self.apply(Dequantize, &[x]) }
    }

    /// Brings a float32 or quantized tensor to the given form, with a node only if it needs one.
    pub fn quantize(&mut self, x: Tensor, to: DType, quant: Quant) -> Result<Tensor> {
        if x.ty.dtype == to && x.ty.quant == Some(quant) {
            Ok(x)
        } else {
            self.apply(Quantize { to, quant, ties: Ties::AwayFromZero }, &[x])
        }
    }

    /// Runs a float operator on the real values of its inputs, and quantizes the result if `output` says how.
    pub fn in_float(&mut self, op: Op, inputs: &[Tensor], output: Option<(DType, Quant)>) -> Result<Tensor> {
        let mut reals = Vec::new();
        for &input in inputs {
            reals.push(self.dequantize(input)?);
        }
        let real = self.apply(op, &reals)?;
        output.map_or(Ok(real), |(to, quant)| self.quantize(real, to, quant))
    }

    /// A function of the real values of a quantized tensor, under the same dtype.
    /// It is one look-up for 8 bits, and for those int16 functions that LiteRT interpolates too.
    pub fn quantized_unary(&mut self, unary: Unary, x: Tensor, quant: Quant) -> Result<Tensor> {
        use Function::*;
        let table = match (x.ty.dtype, x.ty.quant, unary.function) {
            (DType::I8 | DType::U8, Some(_), _) => self.byte_table(unary, x.ty, quant)?,
            (DType::I16, Some(from), Exp | Gelu | GeluTanh | Log | Rsqrt) => {
                self.interpolated_table(unary, from, quant)?
            }
            (dtype, ..) => return self.in_float(unary.into(), &[x], Some((dtype, quant))),
        };
        self.apply(Lookup, &[x, table])
    }

    fn byte_table(&mut self, unary: Unary, from: TensorType, quant: Quant) -> Result<Tensor> {
        let bytes: [u8; 256] = std::array::from_fn(|byte| byte as u8);
        let (ty, table) = evaluate(unary, from.with_dims(&[256])?, &bytes, Some((from.dtype, quant)))?;
        Ok(self.constant(ty, table))
    }

    /// Each entry is moved by half of the error that interpolation makes midway to the next.
    pub fn interpolated_table(&mut self, unary: Unary, from: Quant, to: Quant) -> Result<Tensor> {
        let end = |stored: i16| from.scale * (f32::from(stored) - from.zero_point as f32);
        let (first, step) = (end(i16::MIN), (end(i16::MAX) - end(i16::MIN)) / 1024.0);
        let points: Vec<f32> = (0..=1024).map(|point| first + point as f32 * step).collect();
        let (_, reals) = evaluate(unary, TensorType::new(DType::F32, &[1025])?, bytemuck::cast_slice(&points), None)?;
        let reals: &[f32] = bytemuck::cast_slice(reals.bytes()?);
        // As in LiteRT, the 65,535 steps of the output's range are stretched over 65,536.
        let stretch = 65_536.0 / 65_535.0;
        let steps = |point: usize| match (unary.function, points[point.min(1024)] > 0.0) {
            (Function::Log, false) => (-32_768 - to.zero_point) as f32 * stretch,
            (Function::Rsqrt, false) => (32_767 - to.zero_point) as f32 * stretch,
            _ => reals[point.min(1024)] * (stretch / to.scale),
        };
        let table: [i16; 513] = std::array::from_fn(|entry| {
            let own = steps(2 * entry).round();
            let error = ((own + steps(2 * entry + 2)) / 2.0).round() - steps(2 * entry + 1).round();
            let correction = if error.is_finite() { (error / 2.0).round() } else { 0.0 };
            (own - correction + to.zero_point as f32) as i16
        });
        self.constant_of(TensorType::new(DType::I16, &[513])?.with_quant(Some(to)), &table)
    }
}

/// Folds the function over constants, in a graph of its own so that the steps between are freed.
fn evaluate(
    unary: Unary,
    ty: TensorType,
    bytes: &[u8],
    output: Option<(DType, Quant)>,
) -> Result<(TensorType, Rc<Storage>)> {
    let mut graph = Graph::default();
    let x = graph.constant_of(ty, bytes)?;
    let y = graph.in_float(unary.into(), &[x], output)?;
    Ok((y.ty, graph.storage(&y).cloned().unwrap_or_default()))
}

//! Operators that work along axes.

use super::Lowering;
use crate::ensure;
use crate::error::Result;
use crate::graph::Tensor;
use crate::graph::builder::{reinterpret, requantized, unsqueeze};
use crate::ops::argmax::ArgMax;
use crate::ops::binary::Function as Of2;
use crate::ops::lookup::Lookup;
use crate::ops::lrn::Lrn;
use crate::ops::normalize::{Norm, Normalize};
use crate::ops::reduce::{Reduce, Reduction};
use crate::ops::scan::Scan;
use crate::ops::softmax::Softmax;
use crate::ops::unary::{Function as Of1, Unary};
use crate::tensor::{DType, Quant};

pub fn reduce(l: &mut Lowering, function: Reduction) -> Result<()> {
    let (x, output) = (l.input(0)?, l.output(0)?);
    let mut axes = Vec::new();
    // Any axis of a scalar is let pass, as in LiteRT.
    for axis in l.ints(1)?.into_iter().filter(|_| !x.ty.shape.is_empty()) {
        axes.push(x.ty.shape.axis(axis)?);
    }
    let sums = x.ty.quant.is_some() && matches!(function, Reduction::Mean | Reduction::Sum);
    ensure!(!sums || output.quant.is_some(), InvalidModel, "the input is quantized, but the output is not");
    let y = l.graph.apply(
        Reduce { function, axes, keep_dims: l.options.flag("keep_dims"), output: output.quant.filter(|_| sums) },
        &[x],
    )?;
    let y = l.graph.convert_to(y, &output)?;
    l.give(y)
}

/// The output's declared dtype is the option `output_type`.
pub fn arg_max(l: &mut Lowering, smallest: bool) -> Result<()> {
    let x = l.input(0)?;
    let axis = x.ty.shape.axis(l.int(1)?)?;
    l.emit(ArgMax { axis, smallest, dtype: l.output(0)?.dtype }, &[x])
}

pub fn cumsum(l: &mut Lowering) -> Result<()> {
    let x = l.input(0)?;
    let axis = x.ty.shape.axis(l.int(1)?)?;
    l.emit(
        Scan { product: false, axis, exclusive: l.options.flag("exclusive"), reverse: l.options.flag("reverse") },
        &[x],
    )
}

pub fn softmax(l: &mut Lowering, log: bool) -> Result<()> {
    let (x, beta) = (l.input(0)?, if log { 1.0 } else { l.options.float("beta") });
    if !log && beta > 0.0 && l.def(0)?.ty.dtype == DType::I16 {
        return softmax_by_tables(l, x, beta);
    }
    l.emit(Softmax { beta, log }, &[x])
}

/// LiteRT looks up the exponentials of an int16 softmax, from -10 to 0, and the reciprocal of their sum. That puts it
/// a dozen steps from the true function.
fn softmax_by_tables(l: &mut Lowering, x: Tensor, beta: f32) -> Result<()> {
    const FRACTION: Quant = Quant { scale: 2.0 / 65_535.0, zero_point: 0 };
    let last = x.ty.shape.axis(-1)?;
    // Each result counts in steps of 2^-15.
    let look_up = |l: &mut Lowering, function: Of1, x: Tensor, [factor, offset]: [f32; 2], domain: Quant| {
        let x = l.graph.apply(Unary { function: Of1::Affine, params: [factor, offset] }, &[x])?;
        let stored = l.graph.quantize(x, DType::I16, Quant { scale: 1.0, zero_point: 0 })?;
        let table = l.graph.interpolated_table(Unary::new(function), domain, FRACTION)?;
        let found = l.graph.apply(Lookup, &[stored, table])?;
        l.graph.dequantize(requantized(found, Some(Quant { scale: 1.0 / 32_768.0, zero_point: 0 })))
    };
    let largest = unsqueeze(l.graph.reduce(Reduction::Max, x, last)?, -1)?;
    let (below, domain) = (l.graph.binary(Of2::Sub, x, largest)?, Quant { scale: 10.0 / 65_535.0, zero_point: 32_767 });
    let powers = look_up(l, Of1::Exp, below, [beta / domain.scale, 32_767.0], domain)?;
    let sum = unsqueeze(l.graph.reduce(Reduction::Sum, powers, last)?, -1)?;
    let exponent_bits = l.graph.integers(&[0x7f80_0000], DType::I32)?;
    let octave = reinterpret(l.graph.binary(Of2::And, reinterpret(sum, DType::I32)?, exponent_bits)?, DType::F32)?;
    let (mantissa, domain) =
        (l.graph.binary(Of2::Div, sum, octave)?, Quant { scale: 1.0 / 65_535.0, zero_point: -98_303 });
    let reciprocal = look_up(l, Of1::Reciprocal, mantissa, [65_536.0, -98_304.0], domain)?;
    let factor = l.graph.binary(Of2::Div, reciprocal, octave)?;
    l.graph.binary(Of2::Mul, powers, factor).and_then(|y| l.give(y))
}

pub fn l2_normalization(l: &mut Lowering) -> Result<()> {
    let x = l.input(0)?;
    let y = l.graph.apply(Normalize { norm: Norm::L2, epsilon: 1e-6, gain: false, offset: false }, &[x])?;
    l.give_activated(y)
}

pub fn local_response_normalization(l: &mut Lowering) -> Result<()> {
    let (x, [bias, alpha, beta]) = (l.input(0)?, ["bias", "alpha", "beta"].map(|name| l.options.float(name)));
    l.emit(Lrn { radius: l.size_option("radius")?, bias, alpha, beta }, &[x])
}

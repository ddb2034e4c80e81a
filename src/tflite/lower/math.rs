//! Functions of each element.

use super::Lowering;
use crate::ensure;
use crate::error::Result;
use crate::graph::Tensor;
use crate::graph::builder::along;
use crate::ops::binary::{Binary, Function as Of2};
use crate::ops::prelu::Prelu;
use crate::ops::select::Select;
use crate::ops::unary::{Function as Of1, Unary};
use crate::tensor::DType;

fn map_input(l: &mut Lowering, unary: Unary) -> Result<()> {
    let x = l.input(0)?;
    l.give_mapped(unary, x)
}

pub fn unary(l: &mut Lowering, function: Of1) -> Result<()> {
    map_input(l, Unary::new(function))
}

pub fn clamp(l: &mut Lowering, low: f32, high: f32) -> Result<()> {
    map_input(l, Unary::clamp([low, high]))
}

pub fn leaky_relu(l: &mut Lowering) -> Result<()> {
    map_input(l, Unary { function: Of1::LeakyRelu, params: [l.options.float("alpha"), 0.0] })
}

fn pair(l: &mut Lowering) -> Result<[Tensor; 2]> {
    Ok([l.input(0)?, l.input(1)?])
}

pub fn prelu(l: &mut Lowering) -> Result<()> {
    let inputs = pair(l)?;
    l.emit(Prelu, &inputs)
}

pub fn binary(l: &mut Lowering, function: Of2) -> Result<()> {
    let inputs = pair(l)?;
    l.emit(Binary::new(function), &inputs)
}

/// One of the four operators that have a fused activation.
pub fn arithmetic(l: &mut Lowering, function: Of2) -> Result<()> {
    let (input, output) = (l.def(0)?.ty, l.output(0)?);
    // Such as the product of two int16 gates, which is int8.
    l.state.widened |= input.dtype != output.dtype && input.quant.is_some() && output.quant.is_some();
    let inputs = pair(l)?;
    let quantized = inputs[0].ty.quant.is_some();
    ensure!(!quantized || output.quant.is_some(), InvalidModel, "the inputs are quantized, but the output is not");
    let clamp = l.clamp()?;
    l.emit(Binary { function, clamp, output: output.quant.filter(|_| quantized) }, &inputs)
}

/// A comparison, or a choice by one. Stored integers are ordered as their real values are, if they share one scale.
pub fn ordered(l: &mut Lowering, function: Of2) -> Result<()> {
    let (a, b, output) = (l.def(0)?.ty, l.def(1)?.ty, l.output(0)?);
    l.state.widened |= a.quant != b.quant || (output.dtype != DType::Bool && output.quant != a.quant);
    binary(l, function)
}

pub fn add_n(l: &mut Lowering) -> Result<()> {
    let mut sum = l.input(0)?;
    for term in l.inputs_from(1)? {
        sum = l.graph.binary(Of2::Add, sum, term)?;
    }
    l.give(sum)
}

/// In StableHLO, a count that is negative or as large as the type's width gives zero.
pub fn shift_left(l: &mut Lowering) -> Result<()> {
    let [x, counts] = pair(l)?;
    let (shifted, zero) = (l.graph.binary(Of2::ShiftLeft, x, counts)?, l.graph.zero(&x.ty)?);
    let low_bits = l.graph.scalar((8 * x.ty.dtype.size() - 1) as f32, x.ty.dtype)?;
    let masked = l.graph.binary(Of2::And, counts, low_bits)?;
    let fits = l.graph.binary(Of2::Equal, masked, counts)?;
    l.emit(Select, &[fits, shifted, zero])
}

/// With `by_rows`, as in the operator's first version, a vector of conditions chooses along the first axis.
pub fn select(l: &mut Lowering, by_rows: bool) -> Result<()> {
    let (mut inputs, output) = ([l.input(0)?, l.input(1)?, l.input(2)?], l.output(0)?);
    let rank = inputs[1].ty.shape.len();
    if by_rows && inputs[0].ty.shape.len() == 1 && rank > 1 {
        inputs[0] = along(inputs[0], 0, rank)?;
    }
    for choice in &mut inputs[1..] {
        *choice = l.graph.convert_to(*choice, &output)?;
    }
    l.emit(Select, &inputs)
}

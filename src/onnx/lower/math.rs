//! Functions of each element, and changes of type.

use super::Lowering;
use crate::error::Result;
use crate::graph::builder::{along, reinterpret};
use crate::graph::{Graph, Tensor};
use crate::onnx::element;
use crate::ops::binary::Function::{self as Of2, *};
use crate::ops::prelu::Prelu;
use crate::ops::unary::{Function as Of1, Unary};
use crate::tensor::DType;
use crate::{bail, ensure, error};

/// Gives a function of the first input.
pub fn map(l: &mut Lowering, function: &dyn Fn(&mut Graph, Tensor) -> Result<Tensor>) -> Result<()> {
    let x = l.stored(0)?;
    let y = function(l.graph, x)?;
    l.give(y)
}

fn apply(l: &mut Lowering, unary: Unary) -> Result<()> {
    map(l, &|graph, x| graph.apply(unary, &[x]))
}

pub fn unary(l: &mut Lowering, function: Of1) -> Result<()> {
    apply(l, Unary::new(function))
}

pub fn binary(l: &mut Lowering, function: Of2) -> Result<()> {
    let b = l.stored(1)?;
    map(l, &|graph, a| graph.binary(function, a, b))
}

/// Of any number of inputs.
pub fn fold(l: &mut Lowering, function: Of2) -> Result<()> {
    let rest = l.inputs()?.split_off(1);
    map(l, &|graph, first| rest.iter().try_fold(first, |result, &x| graph.binary(function, result, x)))
}

pub fn mean(l: &mut Lowering) -> Result<()> {
    fold(l, Add)?;
    l.outputs[0] = l.graph.with_integer(Div, l.outputs[0], l.node.inputs.len() as i64)?;
    Ok(())
}

pub fn select(l: &mut Lowering) -> Result<()> {
    let (a, b) = (l.stored(1)?, l.stored(2)?);
    map(l, &|graph, condition| graph.select(condition, a, b))
}

pub const RELU: [f32; 2] = [0.0, f32::INFINITY];

pub fn relu(l: &mut Lowering) -> Result<()> {
    apply(l, Unary::clamp(RELU))
}

pub fn clip(l: &mut Lowering) -> Result<()> {
    let mut x = l.stored(0)?;
    for (input, name, function) in [(1, "min", Maximum), (2, "max", Minimum)] {
        if l.has(input) {
            let bound = l.stored(input)?.reshape(&[])?;
            x = l.graph.binary(function, x, bound)?;
        } else if l.options.has(name) {
            x = l.graph.with_number(function, x, l.options.float(name, 0.0))?;
        }
    }
    l.give(x)
}

/// The activations that other operators name, with their two parameters, if those are given.
pub fn activation(name: &str, alpha: Option<f32>, beta: Option<f32>) -> Result<Unary> {
    let with = |function, [a, b]: [f32; 2]| Unary { function, params: [alpha.unwrap_or(a), beta.unwrap_or(b)] };
    Ok(match &name.to_ascii_lowercase()[..] {
        "relu" => Unary::clamp(RELU),
        "tanh" => Unary::new(Of1::Tanh),
        "sigmoid" => Unary::new(Of1::Sigmoid),
        "softplus" => Unary::new(Of1::Softplus),
        "affine" => with(Of1::Affine, [1.0, 0.0]),
        "clip" => with(Of1::Clamp, [f32::NEG_INFINITY, f32::INFINITY]),
        "hardsigmoid" => with(Of1::HardSigmoid, [0.2, 0.5]),
        "leakyrelu" => with(Of1::LeakyRelu, [0.01, 0.0]),
        _ => bail!(Unsupported, "the activation cannot be \"{name}\""),
    })
}

/// One of those, as an operator.
pub fn named_activation(l: &mut Lowering) -> Result<()> {
    l.stored(0).and_then(|x| named_activation_of(l, x)).and_then(|y| l.give(y))
}

pub fn named_activation_of(l: &mut Lowering, x: Tensor) -> Result<Tensor> {
    let [alpha, beta] = ["alpha", "beta"].map(|name| l.options.has(name).then(|| l.options.float(name, 0.0)));
    l.graph.apply(activation(l.node.name.trim_start_matches("QLinear"), alpha, beta)?, &[x])
}

pub fn prelu(l: &mut Lowering) -> Result<()> {
    let slopes = l.stored(1)?;
    map(l, &|graph, x| {
        if x.ty.dtype == DType::F32 {
            return graph.apply(Prelu, &[x, slopes]);
        }
        let (is_negative, scaled) = (graph.with_number(Less, x, 0.0)?, graph.mul(x, slopes)?);
        graph.select(is_negative, scaled, x)
    })
}

/// `outer * (x > 0 ? x : alpha * (exp(x / inner) - 1))`.
pub fn exponential_unit(l: &mut Lowering, [outer, alpha, inner]: [f32; 3]) -> Result<()> {
    map(l, &|graph, x| {
        if [alpha, inner] == [1.0; 2] && x.ty.dtype == DType::F32 {
            return graph.unary(Of1::Elu, x).and_then(|y| graph.scale(y, outer));
        }
        let exponent = graph.with_number(Div, x, inner)?;
        let below = graph.unary(Of1::Expm1, exponent).and_then(|y| graph.scale(y, alpha))?;
        let is_positive = graph.with_number(Greater, x, 0.0)?;
        graph.select(is_positive, x, below).and_then(|y| graph.scale(y, outer))
    })
}

pub fn thresholded_relu(l: &mut Lowering) -> Result<()> {
    let alpha = l.options.float("alpha", 1.0);
    map(l, &|graph, x| graph.with_number(Greater, x, alpha).and_then(|is_above| graph.mask(is_above, x, 0.0)))
}

pub fn shrink(l: &mut Lowering) -> Result<()> {
    let (bound, bias) = (l.options.float("lambd", 0.5), l.options.float("bias", 0.0));
    map(l, &|graph, stored| {
        let x = graph.cast(stored, if stored.ty.dtype == DType::F32 { DType::F32 } else { DType::F64 })?;
        let (is_low, raised) = (graph.with_number(Less, x, -bound)?, graph.with_number(Add, x, bias)?);
        let (is_high, lowered) = (graph.with_number(Greater, x, bound)?, graph.with_number(Sub, x, bias)?);
        let others = graph.mask(is_high, lowered, 0.0)?;
        graph.select(is_low, raised, others).and_then(|y| graph.cast(y, stored.ty.dtype))
    })
}

pub fn softsign(l: &mut Lowering) -> Result<()> {
    map(l, &|graph, x| {
        let size = graph.unary(Of1::Abs, x)?;
        graph.with_number(Add, size, 1.0).and_then(|divisor| graph.div(x, divisor))
    })
}

pub fn mish(l: &mut Lowering) -> Result<()> {
    map(l, &|graph, x| {
        let soft = graph.unary(Of1::Softplus, x)?;
        graph.unary(Of1::Tanh, soft).and_then(|gate| graph.mul(x, gate))
    })
}

/// `x * sigmoid(alpha * x)`. A second input multiplies the result.
pub fn swish(l: &mut Lowering, alpha: f32) -> Result<()> {
    let (alpha, factor) = (l.options.float("alpha", alpha), l.optional(1)?);
    map(l, &|graph, x| {
        let gate = graph.scale(x, alpha).and_then(|scaled| graph.unary(Of1::Sigmoid, scaled))?;
        let y = graph.mul(x, gate)?;
        factor.map_or(Ok(y), |factor| graph.mul(y, factor))
    })
}

/// A second input multiplies the result.
pub fn gelu(l: &mut Lowering) -> Result<()> {
    let function = if l.options.choice("approximate", "none tanh")? == "tanh" { Of1::GeluTanh } else { Of1::Gelu };
    let factor = l.optional(1)?;
    map(l, &|graph, x| graph.unary(function, x).and_then(|y| factor.map_or(Ok(y), |factor| graph.mul(y, factor))))
}

/// Of the sum of its inputs.
pub fn biased(l: &mut Lowering, function: Of1) -> Result<()> {
    let bias = l.optional(1)?;
    map(l, &|graph, x| graph.add_optional(x, bias).and_then(|sum| graph.unary(function, sum)))
}

pub fn sign(l: &mut Lowering) -> Result<()> {
    map(l, &|graph, x| {
        let (is_number, sign) = (graph.binary(Equal, x, x)?, graph.unary(Of1::Sign, x)?);
        graph.select(is_number, sign, x)
    })
}

pub fn is_infinite(l: &mut Lowering) -> Result<()> {
    let [negative, positive] = ["detect_negative", "detect_positive"].map(|name| l.options.int(name, 1) != 0);
    map(l, &|graph, x| match (negative, positive) {
        (true, true) => graph.unary(Of1::IsInf, x),
        (true, false) => graph.with_number(Equal, x, f32::NEG_INFINITY),
        (false, true) => graph.with_number(Equal, x, f32::INFINITY),
        (false, false) => graph.binary(Less, x, x),
    })
}

/// The exponent may be of another type. The result has that of the base.
pub fn power(l: &mut Lowering) -> Result<()> {
    let exponent = l.stored(1)?;
    map(l, &|graph, base| {
        let dtype =
            if base.ty.dtype.is_integer() && !exponent.ty.dtype.is_integer() { DType::F64 } else { base.ty.dtype };
        let (x, exponent) = (graph.cast(base, dtype)?, graph.cast(exponent, dtype)?);
        graph.binary(Pow, x, exponent).and_then(|y| graph.cast(y, base.ty.dtype))
    })
}

pub fn modulo(l: &mut Lowering) -> Result<()> {
    if !l.options.flag("fmod") {
        return binary(l, FloorMod);
    }
    let b = l.stored(1)?;
    map(l, &|graph, a| {
        if a.ty.dtype.is_integer() {
            let multiple = graph.div(a, b).and_then(|quotient| graph.mul(quotient, b))?;
            return graph.sub(a, multiple);
        }
        let sizes = [graph.unary(Of1::Abs, a)?, graph.unary(Of1::Abs, b)?];
        let rest = graph.binary(FloorMod, sizes[0], sizes[1])?;
        let (is_negative, negated) = (graph.with_number(Less, a, 0.0)?, graph.unary(Of1::Neg, rest)?);
        graph.select(is_negative, negated, rest)
    })
}

/// A count that is negative or as large as the type's width shifts every bit out.
pub fn bit_shift(l: &mut Lowering) -> Result<()> {
    let (counts, is_left) = (l.stored(1)?, l.options.choice("direction", "LEFT RIGHT")? == "LEFT");
    map(l, &|graph, x| {
        let most = 8 * x.ty.dtype.size() as i64 - 1;
        let low_bits = graph.with_integer(And, counts, most)?;
        let fits = graph.binary(Equal, low_bits, counts)?;
        let shifted = graph.binary(if is_left { ShiftLeft } else { ShiftRight }, x, counts)?;
        if is_left || !x.ty.dtype.is_signed_integer() {
            return graph.mask(fits, shifted, 0.0);
        }
        graph.with_integer(ShiftRight, x, most).and_then(|signs| graph.select(fits, shifted, signs))
    })
}

/// The type that the attribute `to` names.
fn target(l: &Lowering) -> Result<DType> {
    element::plain(l.options.int("to", 0)).map_err(|name| error!(Unsupported, "it cannot give values of type {name}"))
}

/// Halves are computed as float32, so they are only rounded.
fn as_computed(graph: &mut Graph, x: Tensor) -> Result<Tensor> {
    if x.ty.dtype == DType::F16 { graph.cast(x, DType::F32) } else { Ok(x) }
}

pub fn cast(l: &mut Lowering) -> Result<()> {
    let to = target(l)?;
    map(l, &|graph, x| graph.cast(x, to).and_then(|y| as_computed(graph, y)))
}

/// Between the halves of a model's inputs and outputs and the float32 that they are computed as.
pub fn convert(l: &mut Lowering) -> Result<()> {
    let to = target(l)?;
    map(l, &|graph, x| graph.cast(x, to))
}

pub fn cast_like(l: &mut Lowering) -> Result<()> {
    ensure!(l.def(1)?.packed_bits.is_none(), Unsupported, "it cannot give integers narrower than a byte");
    let to = l.stored(1)?.ty.dtype;
    map(l, &|graph, x| graph.cast(x, to))
}

pub fn bit_cast(l: &mut Lowering) -> Result<()> {
    let to = target(l)?;
    map(l, &|graph, x| {
        // Only a half can become two bytes.
        let x = if x.ty.dtype == DType::F32 && to.size() == 2 { graph.cast(x, DType::F16)? } else { x };
        ensure!(x.ty.dtype.size() == to.size(), InvalidInput, "{} cannot be read as {to}", x.ty);
        if to == DType::Bool { graph.cast(x, to) } else { as_computed(graph, reinterpret(x, to)?) }
    })
}

/// A vector with a value for each channel of `x`, which has those second, or a tensor with more of its axes.
pub fn per_channel(vector: Tensor, x: &Tensor) -> Result<Tensor> {
    let rank = x.ty.shape.len();
    if vector.ty.shape.len() > 1 { Ok(vector) } else { along(vector, 1.min(rank.saturating_sub(1)), rank) }
}

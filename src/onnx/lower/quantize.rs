//! Between real numbers and quantized integers, whose scales and zero points are tensors of their own.

use super::{Lowering, pool};
use crate::error::Result;
use crate::graph::builder::{along, requantized, size};
use crate::graph::{Graph, Tensor};
use crate::onnx::element::Element;
use crate::ops::binary::Function::{self, Div, Equal, Maximum, Minimum};
use crate::ops::quantize::{Quantize, Ties};
use crate::ops::reduce::Reduction;
use crate::ops::unary::{self, Unary};
use crate::tensor::{DType, Quant};
use crate::{ensure, error};

/// Brings scales or zero points to a shape that broadcasts to `x`: one for all, or for each slice or block along an axis.
pub fn spread(graph: &mut Graph, parameters: Tensor, x: &Tensor, axis: i64, block: usize) -> Result<Tensor> {
    if parameters.ty.count() == 1 {
        return parameters.reshape(&[]);
    }
    let axis = x.ty.shape.axis(axis)?;
    if block == 0 {
        return along(parameters, axis, x.ty.shape.len());
    }
    ensure!(
        parameters.ty.shape.len() == x.ty.shape.len(),
        InvalidInput,
        "blocks {} do not fit {}",
        parameters.ty,
        x.ty
    );
    graph.repeat(parameters, axis, block, x.ty.shape[axis])
}

/// `(values - zero_points) * scales`, whose parameters broadcast.
pub fn real_values(graph: &mut Graph, values: Tensor, scales: Tensor, zero_points: Option<Tensor>) -> Result<Tensor> {
    let mut steps = graph.cast(values, DType::F32)?;
    if let Some(zero_points) = zero_points {
        steps = graph.cast(zero_points, DType::F32).and_then(|zero_points| graph.sub(steps, zero_points))?;
    }
    graph.mul(steps, scales)
}

/// `round(x / scales) + zero_points`, as floats between the bounds.
fn levels(
    graph: &mut Graph,
    x: Tensor,
    scales: Tensor,
    zero_points: Option<Tensor>,
    bounds: [f32; 2],
) -> Result<Tensor> {
    let steps = graph.div(x, scales).and_then(|steps| graph.unary(unary::Function::Round, steps))?;
    let zero_points = zero_points.map(|zero_points| graph.cast(zero_points, DType::F32)).transpose()?;
    graph.add_optional(steps, zero_points).and_then(|levels| graph.apply(Unary::clamp(bounds), &[levels]))
}

/// `x` quantized to uint8 by its own range: the levels, the scale and the zero point, all as float32.
pub fn by_own_range(graph: &mut Graph, x: Tensor) -> Result<[Tensor; 3]> {
    const BYTE: [f32; 2] = [0.0, 255.0];
    let axes: Vec<usize> = (0..x.ty.shape.len()).collect();
    let low = graph.reduce_axes(Reduction::Min, x, &axes)?.reshape(&[])?;
    let high = graph.reduce_axes(Reduction::Max, x, &axes)?.reshape(&[])?;
    let (low, high) = (graph.with_number(Minimum, low, 0.0)?, graph.with_number(Maximum, high, 0.0)?);
    let scale = graph.sub(high, low).and_then(|range| graph.with_number(Div, range, BYTE[1]))?;
    let (is_flat, one) = (graph.with_number(Equal, scale, 0.0)?, graph.scalar(1.0, DType::F32)?);
    let scale = graph.select(is_flat, one, scale)?;
    let zero_point =
        graph.unary(unary::Function::Neg, low).and_then(|depth| levels(graph, depth, scale, None, BYTE))?;
    Ok([levels(graph, x, scale, Some(zero_point), BYTE)?, scale, zero_point])
}

impl Lowering<'_> {
    /// The scale at that input and the zero point after it, if each is one number.
    pub(super) fn quant(&mut self, scale: usize) -> Result<Option<Quant>> {
        let is_single = |x: Option<Tensor>| x.is_none_or(|x| x.ty.count() == 1);
        if !is_single(Some(self.stored(scale)?)) || !is_single(self.optional(scale + 1)?) {
            return Ok(None);
        }
        let quant = Quant { scale: self.number(scale)? as f32, zero_point: self.number_or(scale + 1, 0.0)? as i32 };
        Ok(Some(quant).filter(|quant| quant.scale > 0.0 && quant.scale.is_finite()))
    }

    /// Like `quant`, if they are constants. Values that change from run to run would each need a plan.
    fn constant_quant(&mut self, scale: usize) -> Result<Option<Quant>> {
        let parameters = [self.optional(scale)?, self.optional(scale + 1)?];
        if parameters.iter().flatten().all(|x| self.graph.is_constant(x)) { self.quant(scale) } else { Ok(None) }
    }

    /// The scales at that input and the zero points after it, in shapes that broadcast to `x`.
    fn parameters(&mut self, x: &Tensor, scales: usize, axis: i64) -> Result<(Tensor, Option<Tensor>)> {
        let block = size(self.options.int("block_size", 0))?;
        let (zero_points, scales) = (self.optional(scales + 1)?, self.stored(scales)?);
        let zero_points = zero_points.map(|own| spread(self.graph, own, x, axis, block)).transpose()?;
        Ok((spread(self.graph, scales, x, axis, block)?, zero_points))
    }

    /// The real values of an input, whose scales and zero points are the next two.
    pub(super) fn dequantized(&mut self, input: usize, axis: i64) -> Result<Tensor> {
        let x = self.stored(input)?;
        if let Some(quant) = self.constant_quant(input + 1)?.filter(|_| is_small_integer(x.ty.dtype)) {
            return self.graph.dequantize(requantized(x, Some(quant)));
        }
        let (scales, zero_points) = self.parameters(&x, input + 1, axis)?;
        real_values(self.graph, x, scales, zero_points)
    }

    /// Gives `x` quantized by the scales at that input and the zero points after it, which decide the type.
    pub(super) fn give_quantized(&mut self, x: Tensor, scales: usize, axis: i64, default: Element) -> Result<()> {
        let element = match self.optional(scales + 1)? {
            Some(zero_points) => match self.def(scales + 1)?.packed_bits {
                Some(bits) => Element::Packed(zero_points.ty.dtype, bits),
                None => Element::Plain(zero_points.ty.dtype),
            },
            None => default,
        };
        let to = element.computed();
        ensure!(is_small_integer(to), Unsupported, "it cannot quantize to {to}");
        let x = self.graph.cast(x, DType::F32)?;
        if let (Some(quant), Element::Plain(_)) = (self.constant_quant(scales)?, element) {
            let y = self.graph.apply(Quantize { to, quant, ties: Ties::ToEven }, &[x])?;
            return self.give(requantized(y, None));
        }
        let count = (1 << element.packed_bits().unwrap_or(8 * to.size())) as f32;
        let lowest = if to.is_signed_integer() { -count / 2.0 } else { 0.0 };
        let (scales, zero_points) = self.parameters(&x, scales, axis)?;
        let scales = self.graph.cast(scales, DType::F32)?;
        let y = levels(self.graph, x, scales, zero_points, [lowest, lowest + count - 1.0])?;
        self.graph.cast(y, to).and_then(|y| self.give(y))
    }
}

fn is_small_integer(dtype: DType) -> bool {
    dtype.is_integer() && dtype.size() <= 2
}

pub fn quantize(l: &mut Lowering) -> Result<()> {
    const UINT8: i64 = 2;
    let x = l.stored(0)?;
    let code = Some(l.options.int("output_dtype", 0)).filter(|&code| code != 0).unwrap_or(UINT8);
    let element = Element::of(code).map_err(|name| error!(Unsupported, "it cannot quantize to {name}"))?;
    l.give_quantized(x, 1, l.options.int("axis", 1), element)
}

pub fn dequantize(l: &mut Lowering) -> Result<()> {
    l.dequantized(0, l.options.int("axis", 1)).and_then(|y| l.give(y))
}

pub fn dynamic_quantize(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let [levels, scale, zero_point] = by_own_range(l.graph, x)?;
    l.outputs = vec![l.graph.cast(levels, DType::U8)?, scale, l.graph.cast(zero_point, DType::U8)?];
    Ok(())
}

/// ONNX Runtime's form of an operator on one quantized input, which the input's and then the output's parameters follow.
pub fn between_quantized(l: &mut Lowering, function: fn(&mut Lowering, Tensor) -> Result<Tensor>) -> Result<()> {
    let element = Element::Plain(l.stored(0)?.ty.dtype);
    let mut x = l.dequantized(0, 1)?;
    let has_channels_last = l.options.flag("channels_last");
    if has_channels_last {
        x = l.channels_first(x)?;
    }
    let y = function(l, x)?;
    let y = if has_channels_last { l.channels_last(y)? } else { y };
    l.give_quantized(y, 3, 1, element)
}

pub fn global_average(l: &mut Lowering) -> Result<()> {
    between_quantized(l, |l, x| pool::global_of(l, x, Reduction::Mean))
}

pub fn binary(l: &mut Lowering, function: Function) -> Result<()> {
    let element = Element::Plain(l.stored(0)?.ty.dtype);
    let (a, b) = (l.dequantized(0, 1)?, l.dequantized(3, 1)?);
    let y = l.graph.binary(function, a, b)?;
    l.give_quantized(y, 6, 1, element)
}

/// The output's parameters come first, and then each part with its own.
pub fn concat(l: &mut Lowering) -> Result<()> {
    let element = Element::Plain(l.stored(2)?.ty.dtype);
    let parts = (2..l.node.inputs.len()).step_by(3).map(|input| l.dequantized(input, 1)).collect::<Result<Vec<_>>>()?;
    let y = l.graph.concat(l.axis(&parts[0], 0)?, &parts)?;
    l.give_quantized(y, 0, 1, element)
}

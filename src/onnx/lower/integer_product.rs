//! Products of quantized operands. They run on the 8-bit tiles where those can take the weights, and otherwise in float32.

use super::Lowering;
use super::conv::{convolve, is_depthwise};
use super::math::{RELU, per_channel};
use super::matmul::{Terms, gemm_of, left, multiply, product};
use super::quantize::{by_own_range, real_values, spread};
use super::window::spatial;
use crate::ensure;
use crate::error::Result;
use crate::graph::builder::{flat, requantized};
use crate::graph::{Graph, Tensor};
use crate::onnx::element::Element;
use crate::ops::binary::Function::{Div, Mul};
use crate::ops::binary::UNBOUNDED;
use crate::ops::epilogue::{Epilogue, Hybrid};
use crate::ops::reduce::Reduction;
use crate::ops::unary::{Function, Unary};
use crate::tensor::{DType, Quant};

/// Weights with one scale and zero point, or with one for each slice along an axis.
pub struct Quantized {
    pub values: Tensor,
    pub scales: Tensor,
    pub zero_points: Option<Tensor>,
    pub axis: i64,
}

impl Quantized {
    /// Of the input that its scales and zero points follow.
    fn at(l: &mut Lowering, input: usize, axis: i64) -> Result<Quantized> {
        Ok(Quantized {
            values: l.stored(input)?,
            scales: l.stored(input + 1)?,
            zero_points: l.optional(input + 2)?,
            axis,
        })
    }

    /// Parameters of more than one axis, as a batch of matrices may have, broadcast as they are.
    fn spread(&self, graph: &mut Graph, parameters: Tensor) -> Result<Tensor> {
        let is_vector = parameters.ty.shape.iter().filter(|&&dim| dim != 1).count() <= 1;
        if is_vector { spread(graph, parameters, &self.values, self.axis, 0) } else { Ok(parameters) }
    }

    pub fn real(&self, graph: &mut Graph) -> Result<Tensor> {
        let scales = self.spread(graph, self.scales)?;
        let zero_points = self.zero_points.map(|own| self.spread(graph, own)).transpose()?;
        real_values(graph, self.values, scales, zero_points)
    }

    /// The values with one zero point, and a scale for each of the output channels, which lie along `axis`.
    fn for_tiles(&self, l: &mut Lowering, axis: i64) -> Result<Option<[Tensor; 2]>> {
        let shape = self.values.ty.shape;
        let channels = shape[shape.axis(axis)?];
        let is_along = shape.axis(self.axis).ok() == Some(shape.axis(axis)?) && shape.len() > 1;
        let fits = |own: &Tensor| {
            own.ty.count() == 1 || (is_along && own.ty.count() == channels && own.ty.shape.contains(&channels))
        };
        let is_bytes = matches!(self.values.ty.dtype, DType::I8 | DType::U8);
        if !is_bytes || !fits(&self.scales) || !self.zero_points.iter().all(fits) {
            return Ok(None);
        }
        let scales = l.graph.broadcast(flat(self.scales)?, &[channels])?;
        let with_zero_point =
            |values, zero_point| Ok(Some([requantized(values, Some(Quant { scale: 1.0, zero_point })), scales]));
        let Some(zero_points) = self.zero_points else { return with_zero_point(self.values, 0) };
        if let Some(zero_point) = l.common_integer(&zero_points)? {
            return with_zero_point(self.values, zero_point as i32);
        }
        if !l.graph.is_constant(&self.values) {
            return Ok(None);
        }
        // Quantizers often leave a bit spare, and the weights then fit int8 without their zero points.
        let zero_points = self.spread(l.graph, zero_points).and_then(|own| l.graph.cast(own, DType::F32))?;
        let centered = l.graph.cast(self.values, DType::F32).and_then(|values| l.graph.sub(values, zero_points))?;
        for function in [Reduction::Min, Reduction::Max] {
            let bound = l.graph.reduce(function, flat(centered)?, 0)?;
            if i8::try_from(l.read(&bound, |elements, at| elements.integer(at))?[0]).is_err() {
                return Ok(None);
            }
        }
        with_zero_point(l.graph.cast(centered, DType::I8)?, 0)
    }
}

/// The values that `x` has once it is quantized by its own range.
fn rounded(graph: &mut Graph, x: Tensor) -> Result<Tensor> {
    let [levels, scale, zero_point] = by_own_range(graph, x)?;
    real_values(graph, levels, scale, Some(zero_point))
}

fn scaled_terms(hybrid: Hybrid, scales: Tensor) -> Terms {
    Terms { hybrid, epilogue: Epilogue { scale: true, ..Epilogue::default() }, operands: vec![scales] }
}

pub fn dynamic_matmul(l: &mut Lowering, x: Tensor, weights: Quantized, bias: Option<Tensor>) -> Result<Tensor> {
    let y = match weights.for_tiles(l, -1)? {
        Some([values, scales]) => multiply(l.graph, x, values, false, &scaled_terms(Hybrid::PerTensor, scales))?,
        None => {
            let (x, weights) = (rounded(l.graph, x)?, weights.real(l.graph)?);
            product(l.graph, x, weights, false)?
        }
    };
    l.graph.add_optional(y, bias)
}

pub fn dynamic_quantize_matmul(l: &mut Lowering) -> Result<()> {
    let (x, weights, bias) = (l.stored(0)?, Quantized::at(l, 1, -1)?, l.optional(4)?);
    if weights.scales.ty.count() == weights.scales.ty.shape.channels()
        && weights.scales.ty.shape.len() <= x.ty.shape.len()
    {
        return dynamic_matmul(l, x, weights, bias).and_then(|y| l.give(y));
    }
    let unscaled = Quantized { scales: l.graph.scalar(1.0, DType::F32)?, ..weights };
    let y = dynamic_matmul(l, x, unscaled, None).and_then(|y| l.graph.mul(y, weights.scales))?;
    l.graph.add_optional(y, bias).and_then(|y| l.give(y))
}

/// The scales multiply the result, to which they broadcast. The last two inputs are a bias in steps, and the step.
pub fn dynamic_quantize_conv(l: &mut Lowering) -> Result<()> {
    let (x, mut weights) = (l.stored(0)?, Quantized::at(l, 1, 0)?);
    let factors = weights.scales;
    let is_single = factors.ty.count() == 1 && factors.ty.shape.len() <= x.ty.shape.len();
    if !is_single {
        weights.scales = l.graph.scalar(1.0, DType::F32)?;
    }
    let y = match weights.for_tiles(l, 0)?.filter(|_| spatial(&x).len() < 3) {
        Some([values, scales]) if !is_depthwise(&x, &values) => {
            convolve(l, x, values, &scaled_terms(Hybrid::PerTensor, scales))?
        }
        _ => {
            let (x, weights) = (rounded(l.graph, x)?, weights.real(l.graph)?);
            convolve(l, x, weights, &Terms::plain(None))?
        }
    };
    let y = if is_single { y } else { l.graph.mul(y, factors)? };
    let Some(steps) = l.optional(4)? else { return l.give(y) };
    let (steps, step) = (l.graph.cast(steps, DType::F32)?, l.stored(5)?);
    let bias = l.graph.mul(steps, step)?;
    l.graph.add(y, bias).and_then(|y| l.give(y))
}

/// The stored values less the zero points at that input, as float32.
fn centered(l: &mut Lowering, input: usize, zero_points: usize, axis: i64) -> Result<Tensor> {
    let (values, zero_points) = (l.stored(input)?, l.optional(zero_points)?);
    Quantized { values, scales: l.graph.scalar(1.0, DType::F32)?, zero_points, axis }.real(l.graph)
}

type Product<'a> = &'a dyn Fn(&mut Lowering, Tensor, Tensor) -> Result<Tensor>;

/// The int32 result of a product of integers below 256 in size, by float32 products of their digits to the base 16.
fn exact(l: &mut Lowering, operands: [Tensor; 2], depth: usize, product: Product) -> Result<Tensor> {
    /// Sums of so many products of digits stay below 2^24, even through Winograd's transforms.
    const MAX_DEPTH: usize = 1 << 14;
    ensure!(depth <= MAX_DEPTH, Unsupported, "an integer sum of {depth} terms is longer than {MAX_DEPTH}");
    let mut digits = Vec::new();
    for x in operands {
        let high = l.graph.with_number(Div, x, 16.0).and_then(|high| l.graph.unary(Function::Floor, high))?;
        digits.push([(l.graph.scale(high, 16.0).and_then(|whole| l.graph.sub(x, whole))?, 1), (high, 16)]);
    }
    let mut sum = None;
    for (a, a_weight) in digits[0] {
        for (b, b_weight) in digits[1] {
            let part = product(l, a, b).and_then(|part| l.graph.cast(part, DType::I32))?;
            let part = l.graph.with_integer(Mul, part, a_weight * b_weight)?;
            sum = Some(l.graph.add_optional(part, sum)?);
        }
    }
    Ok(sum.expect("there are four parts"))
}

fn integer_matmul(l: &mut Lowering, zero_points: [usize; 2]) -> Result<Tensor> {
    let operands = [centered(l, 0, zero_points[0], -2)?, centered(l, 1, zero_points[1], -1)?];
    exact(l, operands, operands[0].ty.shape.channels(), &|l, a, b| product(l.graph, a, b, false))
}

pub fn matmul_integer(l: &mut Lowering) -> Result<()> {
    integer_matmul(l, [2, 3]).and_then(|y| l.give(y))
}

pub fn matmul_integer_to_float(l: &mut Lowering) -> Result<()> {
    let (a_scales, b_scales, bias) = (l.stored(2)?, l.stored(3)?, l.optional(6)?);
    let operands = [centered(l, 0, 4, -2)?, centered(l, 1, 5, -1)?];
    let (sums, scales) = (product(l.graph, operands[0], operands[1], false)?, l.graph.mul(a_scales, b_scales)?);
    let y = l.graph.mul(sums, scales).and_then(|y| l.graph.add_optional(y, bias))?;
    l.give(y)
}

pub fn conv_integer(l: &mut Lowering) -> Result<()> {
    let operands = [centered(l, 0, 2, 1)?, centered(l, 1, 3, 0)?];
    let depth = operands[1].ty.shape.iter().skip(1).product();
    exact(l, operands, depth, &|l, x, filter| convolve(l, x, filter, &Terms::plain(None))).and_then(|y| l.give(y))
}

/// Where a quantized product has its operands. Each of the first two is followed by its scale and its zero point.
#[derive(Clone, Copy)]
pub struct Places {
    pub output_scale: usize,
    pub bias: usize,
    /// Whether the bias is dequantized by the next two inputs, if it has any. Otherwise it counts in steps of the sum.
    pub has_real_bias: bool,
}

pub const QLINEAR: Places = Places { output_scale: 6, bias: 8, has_real_bias: false };
pub const QDQ: Places = Places { has_real_bias: true, ..QLINEAR };
pub const QGEMM: Places = Places { output_scale: 7, bias: 6, has_real_bias: false };
const DATA: usize = 0;
const WEIGHTS: usize = 3;

impl Places {
    /// `steps` are the real values of one step of each sum.
    fn real_bias(&self, l: &mut Lowering, steps: Tensor) -> Result<Option<Tensor>> {
        let Some(bias) = l.optional(self.bias)? else { return Ok(None) };
        Ok(Some(match self.has_real_bias {
            true if l.has(self.bias + 1) => l.dequantized(self.bias, -1)?,
            true => bias,
            false => real_values(l.graph, bias, steps, None)?,
        }))
    }

    /// The data, the weights and the terms for the 8-bit tiles, if those can compute it.
    fn for_tiles(&self, l: &mut Lowering, weights: &Quantized, axis: i64) -> Result<Option<(Tensor, Tensor, Terms)>> {
        let x = l.stored(DATA)?;
        let (Some(zero_point), true) = (l.optional(self.output_scale + 1)?, l.has(self.output_scale)) else {
            return Ok(None);
        };
        let is_bytes = [x, zero_point].iter().all(|own| matches!(own.ty.dtype, DType::I8 | DType::U8));
        let (Some(input), Some(output), true) = (l.quant(DATA + 1)?, l.quant(self.output_scale)?, is_bytes) else {
            return Ok(None);
        };
        let Some([values, scales]) = weights
            .for_tiles(l, axis)?
            .filter(|_| l.def(self.output_scale + 1).is_ok_and(|def| def.packed_bits.is_none()))
        else {
            return Ok(None);
        };
        let mut operands = vec![scales];
        if let Some(bias) = l.optional(self.bias)? {
            if bias.ty.count() != scales.ty.count() || bias.ty.count() != bias.ty.shape.channels() {
                return Ok(None);
            }
            let Some(bias) = self.bias_in_steps(l, flat(bias)?, scales, input.scale)? else { return Ok(None) };
            operands.push(bias);
        }
        let clamp = if l.options.flag("relu") { RELU } else { UNBOUNDED };
        let epilogue = Epilogue {
            scale: true,
            bias: operands.len() > 1,
            clamp,
            output: Some((zero_point.ty.dtype, output)),
            stages: Vec::new(),
        };
        Ok(Some((requantized(x, Some(input)), values, Terms { hybrid: Hybrid::Widen, epilogue, operands })))
    }

    /// A quantizer gives a bias the scale of the sum. One that has another, or none, cannot be added to the integers.
    fn bias_in_steps(
        &self,
        l: &mut Lowering,
        bias: Tensor,
        scales: Tensor,
        input_scale: f32,
    ) -> Result<Option<Tensor>> {
        if !self.has_real_bias {
            return Ok(Some(bias));
        }
        let (own, zero_points) = (l.numbers(self.bias + 1)?, l.numbers(self.bias + 2)?);
        let steps = l.read(&scales, |elements, at| elements.number(at))?;
        let is_step = |(step, own): (&f64, &f64)| (step * f64::from(input_scale) / own - 1.0).abs() < 1e-6;
        let fits = bias.ty.dtype == DType::I32 && !own.is_empty() && zero_points.iter().all(|&zero| zero == 0.0);
        Ok(Some(bias).filter(|_| fits && steps.iter().zip(own.iter().cycle()).all(is_step)))
    }

    /// The real data, weights and bias.
    fn real_operands(
        &self,
        l: &mut Lowering,
        weights: &Quantized,
        data_axis: i64,
    ) -> Result<(Tensor, Tensor, Option<Tensor>)> {
        let data = Quantized::at(l, DATA, l.options.int("x_axis", data_axis))?;
        let steps = if self.has_real_bias || !l.has(self.bias) {
            data.scales
        } else {
            l.graph.mul(data.scales, weights.scales)?
        };
        Ok((data.real(l.graph)?, weights.real(l.graph)?, self.real_bias(l, steps)?))
    }

    /// A product without a scale for its output gives float32.
    fn give_real(&self, l: &mut Lowering, y: Tensor) -> Result<()> {
        let y = if l.options.flag("relu") { l.graph.apply(Unary::clamp(RELU), &[y])? } else { y };
        let element = Element::Plain(l.stored(DATA)?.ty.dtype);
        if l.has(self.output_scale) {
            l.give_quantized(y, self.output_scale, l.options.int("y_axis", 1), element)
        } else {
            l.give(y)
        }
    }
}

pub fn quantized_conv(l: &mut Lowering, places: Places) -> Result<()> {
    let weights = Quantized::at(l, WEIGHTS, l.options.int("w_axis", 0))?;
    if spatial(&weights.values).len() < 3
        && let Some((x, filter, terms)) = places.for_tiles(l, &weights, 0)?
    {
        return convolve(l, x, filter, &terms).and_then(|y| l.give(requantized(y, None)));
    }
    let (x, filter, bias) = places.real_operands(l, &weights, 1)?;
    let y = convolve(l, x, filter, &Terms::plain(None))?;
    let bias = bias.map(|bias| per_channel(flat(bias)?, &y)).transpose()?;
    l.graph.add_optional(y, bias).and_then(|y| places.give_real(l, y))
}

pub fn quantized_gemm(l: &mut Lowering, places: Places) -> Result<()> {
    let transposed = l.options.flag("transB");
    let axis = if transposed { -2 } else { -1 };
    let weights = Quantized::at(l, WEIGHTS, l.options.int("w_axis", axis))?;
    let alpha = l.options.float("alpha", 1.0);
    if [alpha, l.options.float("beta", 1.0)] == [1.0; 2]
        && weights.values.ty.shape.len() > 1
        && let Some((x, values, terms)) = places.for_tiles(l, &weights, axis)?
    {
        let y = left(l, x).and_then(|x| multiply(l.graph, x, values, transposed, &terms))?;
        return l.give(requantized(y, None));
    }
    let (a, b, mut bias) = places.real_operands(l, &weights, -2)?;
    if !places.has_real_bias {
        bias = bias.map(|bias| l.graph.scale(bias, alpha)).transpose()?;
    }
    gemm_of(l, a, b, bias).and_then(|y| places.give_real(l, y))
}

//! Convolutions and matrix products, in each of the ways that their operands can be quantized.

use super::Lowering;
use super::transformer::{BLOCK_SCALES, blockwise_fully_connected};
use crate::error::Result;
use crate::graph::Tensor;
use crate::graph::builder::{flat, requantized, with_dim};
use crate::ops::Op;
use crate::ops::binary::{Function, UNBOUNDED};
use crate::ops::conv::{Conv, FilterLayout};
use crate::ops::depthwise::Depthwise;
use crate::ops::epilogue::{Epilogue, Hybrid};
use crate::ops::matmul::MatMul;
use crate::ops::transpose_conv::TransposeConv;
use crate::ops::window::WindowAxis;
use crate::tensor::{DType, List, TensorType};
use crate::tflite::support::{I8, Q8, kind};
use crate::{bail, ensure};

/// A product's operands, as the engine's operators take them.
pub struct Product {
    pub x: Tensor,
    pub weights: Tensor,
    rest: Vec<Tensor>,
    epilogue: Epilogue,
    /// Whether the data was float32 in the file.
    float: bool,
}

/// Early converters called the int8 weights of float models uint8.
pub fn hybrid_dtype(weights: &TensorType) -> DType {
    let legacy = weights.dtype == DType::U8 && weights.quant.is_some_and(|quant| quant.zero_point == 0);
    if legacy { DType::I8 } else { weights.dtype }
}

impl Product {
    /// `axis` is that of the weights' output channels. `output` is the quantized type that the operator may give.
    pub fn new(
        l: &mut Lowering,
        mut x: Tensor,
        [input, bias]: [usize; 2],
        axis: i64,
        output: Option<TensorType>,
    ) -> Result<Product> {
        let (def, mut weights, data) = (l.def(input)?, l.stored(input)?, x.ty);
        let axis = weights.ty.shape.axis(axis)?;
        let channels = weights.ty.shape[axis];
        let scaled = kind(&weights.ty) & Q8 != 0
            && def.channels.as_ref().is_none_or(|own| own.axis == axis && own.zero_points.is_none());
        let bias_type = if l.has(bias) { Some(l.def(bias)?.ty).filter(|ty| ty.count() > 0) } else { None };
        let output = output.filter(|output| {
            let bytes = kind(&data) & Q8 != 0 && output.dtype == data.dtype && weights.ty.dtype == data.dtype;
            scaled && bytes && bias_type.is_none_or(|bias| bias.dtype == DType::I32)
        });
        let output = output.and_then(|output| Some((output.dtype, output.quant?)));
        if output.is_none() {
            l.state.widened |= data.quant.is_some();
            x = l.graph.dequantize(x)?;
        }
        let mut rest = Vec::new();
        let [scales, _] = l.channel_parameters(def, &weights.ty)?;
        if scaled {
            rest.push(l.graph.broadcast(flat(scales)?, &[channels])?);
            if data.quant.is_none() {
                weights.ty.dtype = hybrid_dtype(&weights.ty);
            }
        } else if weights.ty.dtype != DType::F32 {
            weights = l.real(input)?;
        }
        if let Some(bias_type) = bias_type {
            let terms = match data.quant {
                Some(_) if output.is_some() => l.stored(bias)?,
                // An integer bias counts in steps of the sum, whatever scale the file gives it.
                Some(quant) if bias_type.dtype.is_integer() => {
                    let (stored, step) = (flat(l.stored(bias)?)?, l.graph.scalar(quant.scale, DType::F32)?);
                    let (floats, steps) =
                        (l.graph.cast(stored, DType::F32)?, l.graph.binary(Function::Mul, flat(scales)?, step)?);
                    l.graph.binary(Function::Mul, floats, steps)?
                }
                _ => l.real(bias)?,
            };
            rest.push(requantized(flat(terms)?, None));
        }
        let epilogue = Epilogue { scale: scaled, bias: bias_type.is_some(), output, ..Epilogue::default() };
        Ok(Product { x, weights, rest, epilogue, float: data.quant.is_none() })
    }

    /// With the node's first three inputs as data, weights and bias.
    fn plain(l: &mut Lowering, axis: i64) -> Result<Product> {
        let x = l.input(0)?;
        Product::new(l, x, [1, 2], axis, Some(l.output(0)?))
    }

    pub fn hybrid(&self, asymmetric: bool) -> Hybrid {
        let symmetric_weights =
            self.weights.ty.dtype == DType::I8 && self.weights.ty.quant.is_some_and(|quant| quant.zero_point == 0);
        match (self.float && symmetric_weights, asymmetric) {
            (false, _) => Hybrid::Widen,
            (true, false) => Hybrid::Symmetric,
            (true, true) => Hybrid::Asymmetric,
        }
    }

    pub fn epilogue(&self, clamp: [f32; 2]) -> Epilogue {
        Epilogue { clamp, ..self.epilogue.clone() }
    }

    pub fn apply(&self, l: &mut Lowering, op: Op) -> Result<Tensor> {
        let operands = [&[self.x, self.weights], &self.rest[..]].concat();
        l.graph.apply(op, &operands)
    }

    pub fn emit(&self, l: &mut Lowering, op: Op) -> Result<()> {
        self.apply(l, op).and_then(|y| l.give(y))
    }

    fn window_axes(&self, l: &Lowering) -> Result<[WindowAxis; 2]> {
        let [_, height, width, _] = self.x.ty.shape.fixed("the input")?;
        let [_, rows, columns, _] = self.weights.ty.shape.fixed("the filter")?;
        l.window_axes([height, width], [rows, columns])
    }
}

pub fn conv(l: &mut Lowering) -> Result<()> {
    let product = Product::plain(l, 0)?;
    // LiteRT gives each image a zero point only if the filter's scales differ.
    let scales = l.def(1)?.channels.as_ref().map_or(Ok(&[][..]), |channels| channels.scales.bytes())?;
    let hybrid = product.hybrid(scales.chunks(4).any(|scale| *scale != scales[..4]));
    let (window_axes, epilogue) = (product.window_axes(l)?, product.epilogue(l.clamp()?));
    product.emit(l, Conv { window_axes, layout: FilterLayout::Ohwi, hybrid, epilogue }.into())
}

/// The depth multiplier follows from the shapes. Some converters wrote a wrong one in the options.
pub fn depthwise(l: &mut Lowering) -> Result<()> {
    let mut product = Product::plain(l, 3)?;
    let (window_axes, epilogue) = (product.window_axes(l)?, product.epilogue(l.clamp()?));
    product.weights = product.weights.reshape(&product.weights.ty.shape[1..])?;
    product.emit(l, Depthwise { window_axes, epilogue }.into())
}

pub fn fully_connected(l: &mut Lowering) -> Result<()> {
    const DEFAULT: u8 = 0;
    /// Circle's: each column of 16 rows is contiguous.
    const SHUFFLED_16X1: u8 = 127;
    if l.has(BLOCK_SCALES) {
        return blockwise_fully_connected(l);
    }
    let mut product = Product::plain(l, 0)?;
    let (x, [units, depth]) = (product.x, product.weights.ty.shape.fixed("the weights")?);
    match l.options.byte("weights_format") {
        DEFAULT => {}
        SHUFFLED_16X1 => {
            let blocks = product.weights.reshape(&[units / 16, depth, 16])?;
            product.weights = l.graph.swap_axes(blocks, 1, 2)?.reshape(&[units, depth])?;
        }
        format => bail!(Unsupported, "weights format {format} is not supported"),
    }
    let (keeps_dims, rows) = (l.options.flag("keep_num_dims"), x.ty.count().checked_div(depth));
    let rows = rows.unwrap_or_else(|| x.ty.shape.iter().rev().skip(1).product());
    ensure!(
        rows * depth == x.ty.count() && (!keeps_dims || x.ty.shape.last() == Some(&depth)),
        InvalidInput,
        "the weights take {depth} channels, but {} is {}",
        l.def(0)?,
        x.ty
    );
    product.x = x.reshape(&[rows, depth])?;
    let (hybrid, epilogue) = (product.hybrid(l.options.flag("asymmetric")), product.epilogue(l.clamp()?));
    let y = product.apply(l, MatMul { transposed: true, hybrid, epilogue }.into())?;
    if keeps_dims { l.give_as(y, &with_dim(&x.ty.shape, x.ty.shape.len() - 1, units)) } else { l.give(y) }
}

pub fn batch_matmul(l: &mut Lowering) -> Result<()> {
    let (mut x, transposed) = (l.input(0)?, l.options.flag("adj_y"));
    if l.options.flag("adj_x") {
        x = l.graph.swap_axes(x, -2, -1)?;
    }
    if x.ty.dtype == DType::I8 && l.output(0)?.dtype == DType::I32 {
        let weights = l.stored(1)?;
        let weights = if transposed { l.graph.swap_axes(weights, -2, -1)? } else { weights };
        return integer_product(l, x, weights);
    }
    ensure!(kind(&x.ty) != I8, Unsupported, "unquantized int8 must give int32");
    let product = Product::new(l, x, [1, usize::MAX], if transposed { -2 } else { -1 }, Some(l.output(0)?))?;
    let (hybrid, epilogue) = (product.hybrid(l.options.flag("asymmetric")), product.epilogue(UNBOUNDED));
    product.emit(l, MatMul { transposed, hybrid, epilogue }.into())
}

/// The sums of the stored values' products: as in LiteRT, zero points do not count.
fn integer_product(l: &mut Lowering, x: Tensor, weights: Tensor) -> Result<()> {
    /// Float32 adds up this many products of two int8 exactly.
    const EXACT_DEPTH: usize = 1024;
    let axes = [x.ty.shape.axis(-1)?, weights.ty.shape.axis(-2)?];
    let depth = x.ty.shape.channels();
    let fits = weights.ty.dtype == DType::I8 && weights.ty.shape[axes[1]] == depth;
    ensure!(fits, InvalidInput, "{} cannot be multiplied by {}", x.ty, weights.ty);
    let mut total = None;
    for start in (0..depth.max(1)).step_by(EXACT_DEPTH) {
        let mut parts = [x, weights];
        for (part, axis) in parts.iter_mut().zip(axes) {
            *part = l.graph.slice(requantized(*part, None), axis, start, EXACT_DEPTH.min(depth - start))?;
            *part = l.graph.cast(*part, DType::F32)?;
        }
        let sums = l.multiply(parts[0], parts[1])?;
        let sums = l.graph.cast(sums, DType::I32)?;
        total = Some(l.graph.add_optional(sums, total)?);
    }
    l.outputs.extend(total);
    Ok(())
}

/// The window axis of a convolution over the result, with as many outputs as this one has inputs.
pub fn reversed(window_axis: WindowAxis, input: usize) -> WindowAxis {
    WindowAxis { output: input, ..window_axis }
}

pub fn transpose_conv(l: &mut Lowering) -> Result<()> {
    let (dims, x) = (l.sizes(0)?, l.input(2)?);
    let product = Product::new(l, x, [1, 3], 0, None)?;
    let [batch, height, width, _] = x.ty.shape.fixed("the input")?;
    let [channels, rows, columns, _] = product.weights.ty.shape.fixed("the filter")?;
    let &[_, full_height, full_width, _] = &dims[..] else {
        bail!(InvalidInput, "{} is no shape of an image", List(&dims))
    };
    ensure!(dims[3] == channels, InvalidInput, "the filter has {channels} outputs, but the shape is {}", List(&dims));
    ensure!(dims[0] == batch, InvalidInput, "the input has {batch} images, but the shape is {}", List(&dims));
    let [vertical, horizontal] = l.window_axes([full_height, full_width], [rows, columns])?;
    let window_axes = [reversed(vertical, height), reversed(horizontal, width)];
    let epilogue = product.epilogue(l.clamp()?);
    product
        .emit(l, TransposeConv { window_axes, size: [full_height, full_width], outputs_first: true, epilogue }.into())
}

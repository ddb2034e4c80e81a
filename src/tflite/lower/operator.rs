//! A file's operator as the model lowers it, and how its declared types and fused activation are honoured.

use crate::error::Result;
use crate::graph::Tensor;
use crate::graph::builder::{along, size};
use crate::model::{self, Lower, Site, TensorDef};
use crate::ops::binary::{Function as Of2, UNBOUNDED};
use crate::ops::epilogue::{Epilogue, Hybrid};
use crate::ops::matmul::MatMul;
use crate::ops::unary::{Function, Unary};
use crate::ops::window::WindowAxis;
use crate::tensor::{DType, Quant, TensorType};
use crate::tflite::options::Options;
use crate::tflite::support::{F16, Q, Types, kind};
use crate::{bail, ensure};

pub struct Operator {
    pub lower: fn(&mut Lowering) -> Result<()>,
    /// If that input has one of those types, the node is computed in float32.
    pub typed: usize,
    pub widened: Types,
    pub options: Options,
    pub intermediates: Vec<usize>,
    /// The tensor that it names, if it is a handle, or that holds its generator's state, if it is random.
    pub state: usize,
    /// The name of the operator with which a StableHLO node combines two values, if it has one.
    pub combiner: Result<Option<&'static str>>,
}

pub struct State<'a> {
    pub operator: &'a Operator,
    /// Whether quantized and float16 inputs are taken as float32, and float32 results converted to what is declared.
    pub widened: bool,
    /// A fused activation that is more than a clamp.
    pub activation: Option<Function>,
}

pub type Lowering<'a> = model::Lowering<'a, Options, State<'a>>;

impl Lower for Operator {
    fn lower(&self, site: Site) -> Result<Vec<Tensor>> {
        let typed = site.node.inputs.get(self.typed).copied().flatten();
        let widened = typed.is_some_and(|tensor| kind(&site.tensors[tensor].ty) & self.widened != 0);
        let mut lowering = Lowering::new(site, &self.options, State { operator: self, widened, activation: None });
        (self.lower)(&mut lowering)?;
        lowering.finish()
    }
}

impl Lowering<'_> {
    fn finish(mut self) -> Result<Vec<Tensor>> {
        let mut outputs = std::mem::take(&mut self.outputs);
        let (declared, given) = (self.node.outputs.len(), outputs.len());
        ensure!(declared == given, InvalidModel, "it declares {declared} outputs, but has {given}");
        for (index, output) in outputs.iter_mut().enumerate() {
            if let Some(function) = self.state.activation {
                ensure!(output.ty.dtype == DType::F32, Unsupported, "a fused TANH needs float32");
                *output = self.graph.unary(function, *output)?;
            }
            if self.state.widened && output.ty.dtype == DType::F32 {
                *output = self.graph.convert_to(*output, &self.output(index)?)?;
            }
            // A tensor of fewer bits is held in bytes, in which an operator may have left more.
            if let Some(bits) = self.output_def(index)?.packed_bits {
                let lowest = if output.ty.dtype == DType::I8 { -(1 << (bits - 1)) } else { 0 };
                let bounds = [lowest as f32, (lowest + (1 << bits) - 1) as f32];
                *output = self.graph.apply(Unary::clamp(bounds), &[*output])?;
            }
        }
        Ok(outputs)
    }

    /// An output's declared type.
    pub(super) fn output(&self, output: usize) -> Result<TensorType> {
        per_tensor(self.output_def(output)?)
    }

    pub(super) fn input(&mut self, input: usize) -> Result<Tensor> {
        let def = self.def(input)?;
        if self.state.widened && kind(&def.ty) & (Q | F16) != 0 {
            return self.real(input);
        }
        let x = self.stored(input)?;
        Ok(Tensor { id: x.id, ty: x.ty.with_quant(per_tensor(def)?.quant) })
    }

    pub(super) fn inputs_from(&mut self, first: usize) -> Result<Vec<Tensor>> {
        (first..self.node.inputs.len()).map(|input| self.input(input)).collect()
    }

    /// An input's real values as float32, if it is quantized in any way or is float16.
    pub(super) fn real(&mut self, input: usize) -> Result<Tensor> {
        let x = self.stored(input)?;
        let def = self.def(input)?;
        if def.channels.is_none() {
            return if x.ty.dtype == DType::F16 { self.graph.cast(x, DType::F32) } else { self.graph.dequantize(x) };
        }
        let [scales, zero_points] = self.channel_parameters(def, &x.ty)?;
        let floats = self.graph.cast(x, DType::F32)?;
        let centred = self.graph.binary(Of2::Sub, floats, zero_points)?;
        self.graph.binary(Of2::Mul, centred, scales)
    }

    /// A quantized tensor's scales and zero points, as float32 that broadcasts to `ty`.
    pub(super) fn channel_parameters(&mut self, def: &TensorDef, ty: &TensorType) -> Result<[Tensor; 2]> {
        let Quant { scale, zero_point } = def.ty.quant.unwrap_or(Quant { scale: 1.0, zero_point: 0 });
        let mut parameters = [self.graph.scalar(scale, DType::F32)?, self.graph.scalar(zero_point as f32, DType::F32)?];
        if let Some(channels) = &def.channels {
            let fits = ty.shape.get(channels.axis) == Some(&channels.count);
            ensure!(fits, InvalidInput, "the {} scales of {def} do not fit {ty}", channels.count);
            let vector = TensorType::new(DType::F32, &[channels.count])?;
            for (parameter, values) in
                parameters.iter_mut().zip([Some(&channels.scales), channels.zero_points.as_ref()])
            {
                if let Some(values) = values {
                    *parameter = along(self.graph.constant(vector, values.clone()), channels.axis, ty.shape.len())?;
                }
            }
        }
        Ok(parameters)
    }

    /// The plain product of matrices.
    pub(super) fn multiply(&mut self, a: Tensor, b: Tensor) -> Result<Tensor> {
        self.graph.apply(MatMul { transposed: false, hybrid: Hybrid::Widen, epilogue: Epilogue::default() }, &[a, b])
    }

    pub(super) fn size_option(&self, name: &str) -> Result<usize> {
        size(self.options.int(name).into())
    }

    /// How a window of `taps` moves along an axis of `input` elements, by the options.
    pub(super) fn window_axis(&self, axis: Spatial, input: usize, taps: usize) -> Result<WindowAxis> {
        const SAME: u8 = 0;
        const VALID: u8 = 1;
        let [stride, dilation] = match axis {
            Spatial::Depth => ["stride_d", "dilation_d"],
            Spatial::Height => ["stride_h", "dilation_h"],
            Spatial::Width => ["stride_w", "dilation_w"],
        };
        let dilation = if self.options.has(dilation) { self.options.long_or(dilation, 1) as i32 } else { 1 };
        let padding = self.options.byte("padding");
        ensure!(matches!(padding, SAME | VALID), InvalidModel, "padding {padding} is neither SAME nor VALID");
        WindowAxis::padded(padding == SAME, input, taps, self.size_option(stride)?, size(dilation.into())?)
    }

    /// Like `window_axis`, along the height and the width.
    pub(super) fn window_axes(&self, input: [usize; 2], taps: [usize; 2]) -> Result<[WindowAxis; 2]> {
        Ok([
            self.window_axis(Spatial::Height, input[0], taps[0])?,
            self.window_axis(Spatial::Width, input[1], taps[1])?,
        ])
    }

    /// The bounds of the fused activation. One that is no clamp is applied after the operator.
    pub(super) fn clamp(&mut self) -> Result<[f32; 2]> {
        const NONE: u8 = 0;
        const RELU: u8 = 1;
        const RELU_N1_TO_1: u8 = 2;
        const RELU6: u8 = 3;
        const TANH: u8 = 4;
        Ok(match self.options.byte("activation") {
            NONE => UNBOUNDED,
            RELU => [0.0, f32::INFINITY],
            RELU_N1_TO_1 => [-1.0, 1.0],
            RELU6 => [0.0, 6.0],
            TANH => {
                self.state.activation = Some(Function::Tanh);
                UNBOUNDED
            }
            other => bail!(Unsupported, "fused activation {other} is not supported"),
        })
    }

    /// Gives the next output, after the fused activation.
    pub(super) fn give_activated(&mut self, x: Tensor) -> Result<()> {
        match self.clamp()? {
            UNBOUNDED => self.give(x),
            bounds => self.give_mapped(Unary::clamp(bounds), x),
        }
    }

    /// Gives a function of `x` as the first output.
    pub(super) fn give_mapped(&mut self, unary: Unary, x: Tensor) -> Result<()> {
        match (x.ty.quant, self.output(0)?.quant) {
            (None, _) => self.emit(unary, &[x]),
            (Some(_), Some(quant)) => {
                let y = self.graph.quantized_unary(unary, x, quant)?;
                self.give(y)
            }
            (Some(_), None) => bail!(InvalidModel, "the input is quantized, but {} is not", self.output_def(0)?),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Spatial {
    Depth,
    Height,
    Width,
}

/// Its type, with quantization only where that means something to an operator.
fn per_tensor(def: &TensorDef) -> Result<TensorType> {
    if kind(&def.ty) & Q == 0 {
        return Ok(def.ty.with_quant(None));
    }
    ensure!(def.channels.is_none(), Unsupported, "{def} cannot have a scale for each channel here");
    Ok(def.ty)
}

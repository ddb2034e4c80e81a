//! What happens to a sum of products before it is stored: one list of element-wise stages.
//!
//! On the CPU, tiles run the head of the list in registers, and the rest is a sweep over each block of the output.

mod head;
mod prepared;
mod sweep;
mod vectors;

pub(super) use prepared::{PreparedEpilogue, Producer};

use super::binary::{Binary, Function, UNBOUNDED};
use super::lookup::Lookup;
use super::prelu::Prelu;
use super::unary::Unary;
use super::{Operator, expect_dtype};
use crate::error::Result;
use crate::kernels::product::conversion::{Conversion, DataKind};
use crate::tensor::{DType, Quant, TensorType};
use crate::{ensure, error};

/// A pass fuses no more than this many stages: a bias, the four of a batch norm, a residual and an activation.
pub const MAX_STAGES: usize = 7;

/// Its operands are the operator's inputs after the data and the weights, in the order of the fields.
#[derive(Clone, Debug, PartialEq)]
pub struct Epilogue {
    /// Whether a float32 factor for each output channel is given. It holds the scales of quantized weights.
    pub scale: bool,
    /// Whether a term for each output channel is given: float32, or for a quantized output int32 in units of the sum.
    pub bias: bool,
    /// Bounds on the real value.
    pub clamp: [f32; 2],
    /// The type of a quantized output. Without it the output is float32.
    pub output: Option<(DType, Quant)>,
    /// Element-wise operators that a pass has fused. They come after all the above, and keep the element's width.
    pub stages: Vec<Stage>,
}

/// The operand of `Binary` and `Prelu` has one element, one for each channel, or one for each output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Unary(Unary),
    /// If `swapped`, the operand is on the left.
    Binary {
        op: Binary,
        swapped: bool,
    },
    Prelu,
    /// The operand is the table.
    Lookup,
}

impl Stage {
    pub fn has_operand(&self) -> bool {
        !matches!(self, Stage::Unary(_))
    }

    /// The type of the value after this stage.
    pub fn infer(&self, value: &TensorType, operand: Option<&TensorType>) -> Result<TensorType> {
        let element = value.with_dims(&[])?;
        let other = operand.unwrap_or(value).with_dims(&[])?;
        let result = match self {
            Stage::Unary(op) => op.infer(&[element]),
            Stage::Binary { op, swapped } => op.infer(&if *swapped { [other, element] } else { [element, other] }),
            Stage::Prelu => Prelu.infer(&[element, other]),
            Stage::Lookup => Lookup.infer(&[element, *operand.unwrap_or(value)]),
        }?[0];
        let count = operand.map_or(1, TensorType::count);
        let fits = *self == Stage::Lookup || [1, value.shape.channels(), value.count()].contains(&count);
        let is_quantized = result.quant.is_some() && result.dtype.size() == 1 && value.dtype.size() == 1;
        ensure!(fits && (is_quantized || result.dtype == DType::F32), Unsupported, "a stage does not fit {value}");
        Ok(TensorType { shape: value.shape, ..result })
    }
}

impl Default for Epilogue {
    fn default() -> Self {
        Epilogue { scale: false, bias: false, clamp: UNBOUNDED, output: None, stages: Vec::new() }
    }
}

crate::named_enum! {
    /// How float32 data meets 8-bit weights.
    pub enum Hybrid {
        /// The weights are widened, and the arithmetic is float32.
        Widen,
        /// Each row, or each image, is quantized to int8 around zero.
        Symmetric,
        /// Each row, or each image, is quantized to int8 with a zero point.
        Asymmetric,
        /// The whole tensor is quantized to 8 bits with a zero point. The weights may have one too.
        PerTensor,
    }
}

impl Hybrid {
    /// How the data reaches the tiles.
    pub(super) fn conversion(self, data: &TensorType, weights: &TensorType, per_pixel: bool) -> Conversion {
        if self == Hybrid::PerTensor && data.dtype == DType::F32 && weights.dtype != DType::F32 {
            return Conversion::new(DataKind::Ranged);
        }
        let is_symmetric = weights.dtype == DType::I8 && weights.quant.is_none_or(|quant| quant.zero_point == 0);
        if data.dtype == DType::F32 && is_symmetric && self != Hybrid::Widen {
            return Conversion::new(DataKind::Dynamic { asymmetric: self == Hybrid::Asymmetric, per_pixel });
        }
        Conversion::new(DataKind::of(data))
    }
}

/// The data and the weights of a product.
pub(super) fn factors(inputs: &[TensorType]) -> Result<&[TensorType; 2]> {
    inputs
        .first_chunk()
        .ok_or_else(|| error!(InvalidInput, "expected data and weights, but got {} inputs", inputs.len()))
}

fn check_quantization(dtype: DType, quant: Option<Quant>, what: &str) -> Result<()> {
    let Some(Quant { zero_point, .. }) = quant.filter(|_| dtype != DType::F32) else { return Ok(()) };
    let fits = if dtype == DType::I8 { i8::try_from(zero_point).is_ok() } else { u8::try_from(zero_point).is_ok() };
    ensure!(fits, InvalidInput, "the zero point of {what}, {zero_point}, is outside the range of {dtype}");
    Ok(())
}

impl Epilogue {
    /// All that it does, in order. With a quantized output, the scale, the bias and the clamp act on real values.
    pub fn list(&self) -> impl Iterator<Item = Stage> {
        let binary = |function| Stage::Binary { op: Binary::new(function), swapped: false };
        let own = [
            self.scale.then_some(binary(Function::Mul)),
            self.bias.then_some(binary(Function::Add)),
            (self.clamp != UNBOUNDED).then_some(Stage::Unary(Unary::clamp(self.clamp))),
        ];
        own.into_iter().flatten().chain(self.stages.iter().copied())
    }

    pub fn operands(&self) -> usize {
        self.list().filter(Stage::has_operand).count()
    }

    /// The type that the tiles write, before the stages.
    pub fn stored(&self, dims: &[usize]) -> Result<TensorType> {
        let ty = TensorType::new(self.output.map_or(DType::F32, |(dtype, _)| dtype), dims)?;
        Ok(ty.with_quant(self.output.map(|(_, quant)| quant)))
    }

    /// Checks the types of all of a product's inputs, and gives that of its output.
    pub(super) fn infer(&self, inputs: &[TensorType], dims: &[usize]) -> Result<TensorType> {
        const ELEMENTS: [DType; 3] = [DType::F32, DType::I8, DType::U8];
        let [data, weights] = factors(inputs)?;
        let mut value = self.stored(dims)?;
        for (ty, what) in [(data, "the data"), (weights, "the weights"), (&value, "the output")] {
            expect_dtype(ty, &ELEMENTS, what)?;
            check_quantization(ty.dtype, ty.quant, what)?;
        }
        let is_quantized = data.dtype != DType::F32;
        let is_usable = |ty: &TensorType| {
            ty.dtype != DType::F32 && ty.quant.is_some_and(|quant| quant.scale > 0.0 && quant.scale.is_finite())
        };
        let agree = match is_quantized {
            true => is_usable(data) && is_usable(&value) && weights.dtype != DType::F32 && self.scale,
            false => self.output.is_none(),
        };
        ensure!(agree, Unsupported, "{data} by {weights} cannot give {value}: types or quantization do not agree");
        let expected = 2 + self.operands();
        ensure!(inputs.len() == expected, InvalidInput, "expected {expected} inputs, but got {}", inputs.len());

        let mut operands = inputs[2..].iter();
        let channels = value.shape.channels();
        let bias_dtype = if is_quantized { DType::I32 } else { DType::F32 };
        for (is_given, dtype, what) in [(self.scale, DType::F32, "the scales"), (self.bias, bias_dtype, "the bias")] {
            if let Some(operand) = if is_given { operands.next() } else { None } {
                expect_dtype(operand, &[dtype], what)?;
                ensure!(operand.count() == channels, InvalidInput, "{what}, {operand}, must have {channels} values");
            }
        }
        for stage in &self.stages {
            value = stage.infer(&value, if stage.has_operand() { operands.next() } else { None })?;
        }
        Ok(value)
    }
}

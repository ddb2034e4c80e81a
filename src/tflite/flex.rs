//! TensorFlow's own operators, which the converter leaves in a file as custom ones named `Flex...`.

use super::lower::{list, math, signal, tensorflow};
use super::support::{ANY, F32, INT};
use super::table::{CUSTOM, ROWS, Row, row};
use crate::ops::binary::Function as Of2;
use crate::ops::unary::Function as Of1;

pub const SET_ITEM: &str = "FlexTensorListSetItem";

#[rustfmt::skip]
static OWN: &[Row] = &[
    row(CUSTOM, "FlexAtan", F32, |l| math::unary(l, Of1::Atan)),
    row(CUSTOM, "FlexAudioSpectrogram", F32, signal::spectrogram),
    row(CUSTOM, "FlexBitwiseAnd", INT, |l| math::binary(l, Of2::And)),
    row(CUSTOM, "FlexBitwiseOr", INT, |l| math::binary(l, Of2::Or)),
    row(CUSTOM, "FlexCosh", F32, |l| math::unary(l, Of1::Cosh)),
    row(CUSTOM, "FlexCumprod", F32 | INT, tensorflow::cumulative_product),
    row(CUSTOM, "FlexEmptyTensorList", ANY, list::empty),
    row(CUSTOM, "FlexErf", F32, |l| math::unary(l, Of1::Erf)),
    row(CUSTOM, "FlexExpm1", F32, |l| math::unary(l, Of1::Expm1)),
    row(CUSTOM, "FlexIsFinite", F32, |l| math::unary(l, Of1::IsFinite)),
    row(CUSTOM, "FlexIsInf", F32, |l| math::unary(l, Of1::IsInf)),
    row(CUSTOM, "FlexIsNan", F32, |l| math::unary(l, Of1::IsNan)),
    row(CUSTOM, "FlexLog1p", F32, |l| math::unary(l, Of1::Log1p)),
    row(CUSTOM, "FlexMfcc", F32, signal::mfcc),
    row(CUSTOM, "FlexReciprocal", F32, |l| math::unary(l, Of1::Reciprocal)),
    row(CUSTOM, "FlexRoll", ANY, tensorflow::roll),
    row(CUSTOM, "FlexSelu", F32, |l| math::unary(l, Of1::Selu)),
    row(CUSTOM, "FlexSinh", F32, |l| math::unary(l, Of1::Sinh)),
    row(CUSTOM, "FlexSoftplus", F32, |l| math::unary(l, Of1::Softplus)),
    row(CUSTOM, "FlexTan", F32, |l| math::unary(l, Of1::Tan)),
    row(CUSTOM, "FlexTensorListConcatV2", ANY, list::concat),
    row(CUSTOM, "FlexTensorListFromTensor", ANY, list::from_tensor),
    row(CUSTOM, "FlexTensorListGather", ANY, list::gather),
    row(CUSTOM, "FlexTensorListGetItem", ANY, list::gather),
    row(CUSTOM, "FlexTensorListLength", ANY, list::length),
    row(CUSTOM, "FlexTensorListPopBack", ANY, list::pop_back),
    row(CUSTOM, "FlexTensorListPushBack", ANY, list::push_back),
    row(CUSTOM, "FlexTensorListReserve", ANY, list::reserve),
    row(CUSTOM, "FlexTensorListResize", ANY, list::resize),
    row(CUSTOM, "FlexTensorListScatter", ANY, list::scatter),
    row(CUSTOM, "FlexTensorListScatterIntoExistingList", ANY, list::scatter_into),
    row(CUSTOM, "FlexTensorListScatterV2", ANY, list::scatter),
    row(CUSTOM, SET_ITEM, ANY, list::set_item),
    row(CUSTOM, "FlexTensorListStack", ANY, list::stack),
];

/// The converter leaves these where LiteRT's builtin lacks a type or a rank. None has an attribute that changes its
/// values. Each is the builtin of the same letters, or the one after its colon.
const BUILTINS: &str = "Abs Add AddN AddV2:ADD Atan2 BitwiseXor BroadcastArgs BroadcastTo Cast Ceil ComplexAbs Cos Elu \
    Equal Exp ExpandDims Fill Floor FloorDiv FloorMod GatherNd Greater GreaterEqual Imag Less LessEqual Log Maximum \
    Minimum Mul Neg NotEqual Pad PadV2 Pow Range Real RealDiv:DIV Relu Relu6 Reshape ReverseV2 Round Rsqrt ScatterNd \
    Select SelectV2 Shape Sigmoid:LOGISTIC Sign Sin Slice Sqrt Square SquaredDifference Sub Tanh Tile Transpose Where \
    ZerosLike";

pub fn find(name: &str) -> Option<&'static Row> {
    OWN.iter().find(|row| row.name == name).or_else(|| {
        let name = name.strip_prefix("Flex")?;
        let builtin = BUILTINS.split(' ').find(|alias| alias.split(':').next() == Some(name))?.rsplit(':').next()?;
        ROWS.iter().find(|row| row.name.replace('_', "").eq_ignore_ascii_case(builtin))
    })
}

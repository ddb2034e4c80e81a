//! Every operator that a model may use. The errors at load and docs/onnx-operators.md both come from here.

use super::lower::integer_product::{QDQ, QGEMM, QLINEAR};
use super::lower::recurrent::Cell;
use super::lower::*;
use crate::error::Result;
use crate::ops::binary::Function as Of2;
use crate::ops::normalize::Norm;
use crate::ops::random::Distribution;
use crate::ops::reduce::Reduction;
use crate::ops::unary::Function as Of1;
use std::fmt::Write;

pub const NEWEST_OPSET: i64 = 29;

type Lower = fn(&mut Lowering) -> Result<()>;

pub struct Row {
    pub name: &'static str,
    /// Those that it may have. Any other might change its meaning, and so is refused.
    pub attributes: &'static str,
    pub lower: Lower,
    /// For an operator whose shapes depend on values: see `STAGE_VALUES`.
    pub second_stage: Option<Lower>,
    pub is_random: bool,
}

const fn row(name: &'static str, attributes: &'static str, lower: Lower) -> Row {
    Row { name, attributes, lower, second_stage: None, is_random: false }
}

impl Row {
    const fn then(self, second_stage: Lower) -> Row {
        Row { second_stage: Some(second_stage), ..self }
    }

    const fn random(self) -> Row {
        Row { is_random: true, ..self }
    }
}

/// Attributes that must be 0 or 1, since runtimes differ on what another value means.
pub const FLAGS: &str = "allowzero ceil_mode center_point_box do_rotary exclusive interleaved is_causal keepdims largest \
    quant_type reverse rotary_interleaved storage_order training_mode unidirectional";

const CAST: &str = "to saturate round_mode";
const CONV: &str = "auto_pad dilations group kernel_shape pads strides";
const POOL: &str = "auto_pad ceil_mode count_include_pad dilations kernel_shape p pads storage_order strides";
const REDUCE: &str = "axes keepdims noop_with_empty_axes";
const ARG: &str = "axis keepdims select_last_index";
const LAYER_NORM: &str = "axis epsilon stash_type";
const RANDOM: &str = "dtype high low mean scale seed shape";
const RECURRENT: &str =
    "activation_alpha activation_beta activations direction hidden_size input_forget layout linear_before_reset";
const QUANTIZE: &str = "axis block_size output_dtype precision saturate";
const WINDOW: &str = "alpha beta output_datatype periodic";
const RESIZE: &str = "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value \
    keep_aspect_ratio_policy mode nearest_mode scales";

/// The reader itself takes `Constant`, `If`, `Loop` and `Scan`.
#[rustfmt::skip]
static STANDARD: &[Row] = &[
    row("Abs", "", |l| math::unary(l, Of1::Abs)),
    row("Acos", "", |l| math::unary(l, Of1::Acos)),
    row("Acosh", "", |l| math::unary(l, Of1::Acosh)),
    row("Add", "", |l| math::binary(l, Of2::Add)),
    row("AffineGrid", "align_corners", image::affine_grid),
    row("And", "", |l| math::binary(l, Of2::And)),
    row("ArgMax", ARG, |l| reduce::arg_max(l, false)),
    row("ArgMin", ARG, |l| reduce::arg_max(l, true)),
    row("Asin", "", |l| math::unary(l, Of1::Asin)),
    row("Asinh", "", |l| math::unary(l, Of1::Asinh)),
    row("Atan", "", |l| math::unary(l, Of1::Atan)),
    row("Atanh", "", |l| math::unary(l, Of1::Atanh)),
    row("Attention", "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale softcap softmax_precision", attention::standard),
    row("AveragePool", POOL, pool::average),
    row("BatchNormalization", "epsilon momentum spatial training_mode", normalize::batch),
    row("Bernoulli", RANDOM, random::bernoulli).random(),
    row("BitCast", "to", math::bit_cast),
    row("BitShift", "direction", math::bit_shift),
    row("BitwiseAnd", "", |l| math::binary(l, Of2::And)),
    row("BitwiseNot", "", |l| math::unary(l, Of1::Not)),
    row("BitwiseOr", "", |l| math::binary(l, Of2::Or)),
    row("BitwiseXor", "", |l| math::binary(l, Of2::Xor)),
    row("BlackmanWindow", WINDOW, |l| signal::cosine_window(l, &[0.42, -0.5, 0.08])),
    row("Cast", CAST, math::cast),
    row("CastLike", CAST, math::cast_like),
    row("CausalConvWithState", "activation dilation", conv::causal_conv),
    row("Ceil", "", |l| math::unary(l, Of1::Ceil)),
    row("Celu", "alpha", |l| math::exponential_unit(l, [1.0, l.options.float("alpha", 1.0), l.options.float("alpha", 1.0)])),
    row("CenterCropPad", "axes", slice::center_crop_pad),
    row("Clip", "max min", math::clip),
    row("Col2Im", "dilations pads strides", pool::col2im),
    row("Compress", "axis", search::find_compressed).then(search::compress),
    row("Concat", "axis", slice::concat),
    row("ConcatFromSequence", "axis new_axis", sequence::concat),
    row("ConstantOfShape", "value", shape::constant_of_shape),
    row("Conv", CONV, conv::conv),
    row("ConvInteger", CONV, integer_product::conv_integer),
    row("ConvTranspose", "auto_pad dilations group kernel_shape output_padding output_shape pads strides", conv::transpose_conv),
    row("Cos", "", |l| math::unary(l, Of1::Cos)),
    row("Cosh", "", |l| math::unary(l, Of1::Cosh)),
    row("CumProd", "exclusive reverse", |l| reduce::scan(l, true)),
    row("CumSum", "exclusive reverse", |l| reduce::scan(l, false)),
    row("DFT", "axis inverse onesided", signal::dft),
    row("DepthToSpace", "blocksize mode", image::depth_to_space),
    row("DequantizeLinear", QUANTIZE, quantize::dequantize),
    row("Div", "", |l| math::binary(l, Of2::Div)),
    row("Dropout", "ratio seed", random::dropout),
    row("DynamicQuantizeLinear", "", quantize::dynamic_quantize),
    row("Einsum", "equation", einsum::einsum),
    row("Elu", "alpha", |l| math::exponential_unit(l, [1.0, l.options.float("alpha", 1.0), 1.0])),
    row("Equal", "", |l| math::binary(l, Of2::Equal)),
    row("Erf", "", |l| math::unary(l, Of1::Erf)),
    row("Exp", "", |l| math::unary(l, Of1::Exp)),
    row("Expand", "", shape::expand),
    row("Expm1", "", |l| math::unary(l, Of1::Expm1)),
    row("EyeLike", "dtype k", shape::eye_like),
    row("Flatten", "axis", shape::flatten),
    row("Floor", "", |l| math::unary(l, Of1::Floor)),
    row("GRU", RECURRENT, |l| recurrent::layer(l, Cell::Gru)),
    row("Gather", "axis", index::gather),
    row("GatherElements", "axis", index::gather_elements),
    row("GatherND", "batch_dims", index::gather_nd),
    row("GeGLU", "approximate", math::gelu),
    row("Gelu", "approximate", math::gelu),
    row("Gemm", "alpha beta transA transB", matmul::gemm),
    row("GlobalAveragePool", "", |l| pool::global(l, Reduction::Mean)),
    row("GlobalLpPool", "p", pool::global_lp),
    row("GlobalMaxPool", "", |l| pool::global(l, Reduction::Max)),
    row("Greater", "", |l| math::binary(l, Of2::Greater)),
    row("GreaterOrEqual", "", |l| math::binary(l, Of2::GreaterEqual)),
    row("GridSample", "align_corners mode padding_mode", image::grid_sample),
    row("GroupNormalization", "epsilon num_groups stash_type", normalize::group),
    row("GroupedMatMul", "transB", matmul::grouped_matmul),
    row("HammingWindow", WINDOW, signal::hamming_window),
    row("HannWindow", WINDOW, |l| signal::cosine_window(l, &[0.5, -0.5])),
    row("HardSigmoid", "alpha beta", math::named_activation),
    row("HardSwish", "", |l| math::unary(l, Of1::HardSwish)),
    row("Hardmax", "axis", reduce::hardmax),
    row("Identity", "", shape::identity),
    row("InstanceNormalization", "epsilon", normalize::instance),
    row("IsInf", "detect_negative detect_positive", math::is_infinite),
    row("IsNaN", "", |l| math::unary(l, Of1::IsNan)),
    row("LRN", "alpha beta bias size", normalize::local_response),
    row("LSTM", RECURRENT, |l| recurrent::layer(l, Cell::Lstm)),
    row("LayerNormalization", LAYER_NORM, |l| normalize::layer(l, Norm::Layer)),
    row("LeakyRelu", "alpha", math::named_activation),
    row("Less", "", |l| math::binary(l, Of2::Less)),
    row("LessOrEqual", "", |l| math::binary(l, Of2::LessEqual)),
    row("Log", "", |l| math::unary(l, Of1::Log)),
    row("Log1p", "", |l| math::unary(l, Of1::Log1p)),
    row("LogSoftmax", "axis", |l| reduce::softmax(l, true)),
    row("LpNormalization", "axis p", normalize::lp),
    row("LpPool", POOL, pool::lp),
    row("MatMul", "", matmul::gemm),
    row("MatMulInteger", "", integer_product::matmul_integer),
    row("Max", "", |l| math::fold(l, Of2::Maximum)),
    row("MaxPool", POOL, pool::max),
    row("MaxUnpool", "kernel_shape pads strides", pool::max_unpool),
    row("Mean", "", math::mean),
    row("MeanVarianceNormalization", "axes epsilon", normalize::mean_variance),
    row("Min", "", |l| math::fold(l, Of2::Minimum)),
    row("Mish", "", math::mish),
    row("Mod", "fmod", math::modulo),
    row("Mul", "", |l| math::binary(l, Of2::Mul)),
    row("Multinomial", "dtype sample_size seed", random::multinomial).random(),
    row("Neg", "", |l| math::unary(l, Of1::Neg)),
    row("NegativeLogLikelihoodLoss", "ignore_index reduction", loss::negative_log_likelihood),
    row("NonMaxSuppression", "center_point_box", search::find_boxes).then(search::non_max_suppression),
    row("NonZero", "", search::find_nonzero).then(search::nonzero),
    row("Not", "", |l| math::unary(l, Of1::Not)),
    row("OneHot", "axis", index::one_hot),
    row("Or", "", |l| math::binary(l, Of2::Or)),
    row("PRelu", "", math::prelu),
    row("Pad", "mode pads value", slice::pad),
    row("Pow", "", math::power),
    row("QLinearConv", CONV, |l| integer_product::quantized_conv(l, QLINEAR)),
    row("QLinearMatMul", "", |l| integer_product::quantized_gemm(l, QLINEAR)),
    row("QuantizeLinear", QUANTIZE, quantize::quantize),
    row("RMSNormalization", LAYER_NORM, |l| normalize::layer(l, Norm::Rms)),
    row("RNN", RECURRENT, |l| recurrent::layer(l, Cell::Rnn)),
    row("RandomNormal", RANDOM, |l| random::random(l, Distribution::Normal)).random(),
    row("RandomNormalLike", RANDOM, |l| random::random(l, Distribution::Normal)).random(),
    row("RandomUniform", RANDOM, |l| random::random(l, Distribution::Uniform)).random(),
    row("RandomUniformLike", RANDOM, |l| random::random(l, Distribution::Uniform)).random(),
    row("Range", "stash_type", shape::range),
    row("Reciprocal", "", |l| math::unary(l, Of1::Reciprocal)),
    row("ReduceL1", REDUCE, |l| reduce::sum_between(l, Some(Of1::Abs), None)),
    row("ReduceL2", REDUCE, |l| reduce::sum_between(l, Some(Of1::Square), Some(Of1::Sqrt))),
    row("ReduceLogSum", REDUCE, |l| reduce::sum_between(l, None, Some(Of1::Log))),
    row("ReduceLogSumExp", REDUCE, reduce::log_sum_exp),
    row("ReduceMax", REDUCE, |l| reduce::reduce(l, Reduction::Max)),
    row("ReduceMean", REDUCE, |l| reduce::reduce(l, Reduction::Mean)),
    row("ReduceMin", REDUCE, |l| reduce::reduce(l, Reduction::Min)),
    row("ReduceProd", REDUCE, |l| reduce::reduce(l, Reduction::Prod)),
    row("ReduceSum", REDUCE, |l| reduce::reduce(l, Reduction::Sum)),
    row("ReduceSumSquare", REDUCE, |l| reduce::sum_between(l, Some(Of1::Square), None)),
    row("Relu", "", math::relu),
    row("Reshape", "allowzero", shape::reshape),
    row("Resize", RESIZE, resize::resize),
    row("ReverseSequence", "batch_axis time_axis", slice::reverse_sequence),
    row("RoiAlign", "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale", image::roi_align),
    row("RotaryEmbedding", "interleaved num_heads rotary_embedding_dim", transformer::rotary_embedding),
    row("Round", "", |l| math::unary(l, Of1::Round)),
    row("STFT", "onesided", signal::stft),
    row("Scatter", "axis", index::scatter_elements),
    row("ScatterElements", "axis reduction", index::scatter_elements),
    row("ScatterND", "reduction", index::scatter_nd),
    row("Selu", "alpha gamma", |l| math::exponential_unit(l, [l.options.float("gamma", 1.050_701), l.options.float("alpha", 1.673_263_2), 1.0])),
    row("SequenceAt", "", sequence::at),
    row("SequenceConstruct", "", sequence::construct),
    row("SequenceEmpty", "dtype", sequence::empty),
    row("SequenceErase", "", sequence::erase),
    row("SequenceInsert", "", sequence::insert),
    row("SequenceLength", "", sequence::length),
    row("Shape", "end start", shape::shape),
    row("Shrink", "bias lambd", math::shrink),
    row("Sigmoid", "", |l| math::unary(l, Of1::Sigmoid)),
    row("Sign", "", math::sign),
    row("SimplifiedLayerNormalization", LAYER_NORM, |l| normalize::layer(l, Norm::Rms)),
    row("Sin", "", |l| math::unary(l, Of1::Sin)),
    row("Sinh", "", |l| math::unary(l, Of1::Sinh)),
    row("Size", "", shape::count),
    row("Slice", "axes ends starts", slice::slice),
    row("Softmax", "axis", |l| reduce::softmax(l, false)),
    row("SoftmaxCrossEntropyLoss", "ignore_index reduction", loss::softmax_cross_entropy),
    row("Softplus", "", |l| math::unary(l, Of1::Softplus)),
    row("Softsign", "", math::softsign),
    row("SpaceToDepth", "blocksize mode", image::space_to_depth),
    row("Split", "axis num_outputs split", slice::split),
    row("SplitToSequence", "axis keepdims", sequence::split),
    row("Sqrt", "", |l| math::unary(l, Of1::Sqrt)),
    row("Squeeze", "axes", shape::squeeze),
    row("Sub", "", |l| math::binary(l, Of2::Sub)),
    row("Sum", "", |l| math::fold(l, Of2::Add)),
    row("SwiGLU", "alpha", |l| math::swish(l, 1.0)),
    row("Swish", "alpha", |l| math::swish(l, 1.0)),
    row("Tan", "", |l| math::unary(l, Of1::Tan)),
    row("Tanh", "", |l| math::unary(l, Of1::Tanh)),
    row("TensorScatter", "axis mode", index::tensor_scatter),
    row("ThresholdedRelu", "alpha", math::thresholded_relu),
    row("Tile", "", shape::tile),
    row("TopK", "axis k largest sorted", search::top_k),
    row("Transpose", "perm", shape::transpose),
    row("Trilu", "upper", shape::triangle),
    row("Unique", "axis sorted", search::find_unique).then(search::unique),
    row("Unsqueeze", "axes", shape::unsqueeze),
    row("Upsample", "mode scales", resize::resize),
    row("Where", "", math::select),
    row("Xor", "", |l| math::binary(l, Of2::Xor)),
];

/// Those of ONNX Runtime, which its quantizers, optimizers and builders of language models write.
#[rustfmt::skip]
static MICROSOFT: &[Row] = &[
    row("Attention", "mask_filter_value num_heads qkv_hidden_sizes scale unidirectional", attention::projecting),
    row("BiasGelu", "", |l| math::biased(l, Of1::Gelu)),
    row("DequantizeLinear", "axis", quantize::dequantize),
    row("DynamicQuantizeLSTM", RECURRENT, |l| recurrent::layer(l, Cell::QuantizedLstm)),
    row("DynamicQuantizeMatMul", "", integer_product::dynamic_quantize_matmul),
    row("EmbedLayerNormalization", "epsilon mask_index_type", transformer::embed_and_normalize),
    row("FastGelu", "", |l| math::biased(l, Of1::GeluTanh)),
    row("FusedConv", "activation activation_params auto_pad dilations group kernel_shape pads strides", conv::conv),
    row("FusedGemm", "activation activation_alpha activation_beta alpha beta transA transB", matmul::gemm),
    row("FusedMatMul", "alpha transA transB transBatchA transBatchB", matmul::fused_matmul),
    row("GatherBlockQuantized", "bits block_size gather_axis quantize_axis", blocks::gather_blocks),
    row("Gelu", "", math::gelu),
    row("GridSample", "align_corners mode padding_mode", image::grid_sample),
    row("GroupQueryAttention", "do_rotary kv_num_heads local_window_size num_heads qk_output rotary_interleaved scale smooth_softmax softcap", attention::grouped_query),
    row("MatMulBnb4", "K N block_size quant_type training_mode transB", blocks::matmul_bnb4),
    row("MatMulIntegerToFloat", "", integer_product::matmul_integer_to_float),
    row("MatMulNBits", "K N accuracy_level bits block_size", blocks::matmul_n_bits),
    row("MultiHeadAttention", "mask_filter_value num_heads scale unidirectional", attention::multi_head),
    row("QGemm", "alpha transA transB", |l| integer_product::quantized_gemm(l, QGEMM)),
    row("QLinearAdd", "", |l| quantize::binary(l, Of2::Add)),
    row("QLinearAveragePool", "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides", |l| quantize::between_quantized(l, pool::average_of)),
    row("QLinearConcat", "axis", quantize::concat),
    row("QLinearGlobalAveragePool", "channels_last", quantize::global_average),
    row("QLinearLeakyRelu", "alpha", |l| quantize::between_quantized(l, math::named_activation_of)),
    row("QLinearMul", "", |l| quantize::binary(l, Of2::Mul)),
    row("QLinearSigmoid", "", |l| quantize::between_quantized(l, math::named_activation_of)),
    row("QLinearSoftmax", "axis opset", |l| quantize::between_quantized(l, |l, x| reduce::softmax_of(l, x, false))),
    row("QuantizeLinear", "axis", quantize::quantize),
    row("QuickGelu", "alpha", |l| math::swish(l, 1.702)),
    row("RotaryEmbedding", "interleaved is_packed_batching num_heads rotary_embedding_dim scale", transformer::rotary_embedding_from),
    row("SkipLayerNormalization", "epsilon", |l| normalize::skip_layer(l, Norm::Layer)),
    row("SkipSimplifiedLayerNormalization", "epsilon", |l| normalize::skip_layer(l, Norm::Rms)),
];

/// Only the reader writes these.
static OWN: &[Row] = &[
    row("Convert", "", math::convert),
    row("DequantizeMatMul", "", blocks::dequantize_matmul),
    row("Dimension", "", shape::dimension),
    row("DynamicQuantizeConv", "", integer_product::dynamic_quantize_conv),
    row("ListedDimension", "", shape::listed_dimension),
    row("QDQConv", "", |l| integer_product::quantized_conv(l, QDQ)),
    row("QDQGemm", "", |l| integer_product::quantized_gemm(l, QDQ)),
    row("QDQMatMul", "", |l| integer_product::quantized_gemm(l, QDQ)),
    row("ScanLength", "", sequence::scan_length),
    row("ScanOutput", "", sequence::scan_output),
    row("ScanSlice", "", sequence::at),
    row("SplitAt", "", sequence::split_at),
];

const DOMAINS: [(&str, &[Row]); 2] = [("", STANDARD), ("com.microsoft", MICROSOFT)];

pub fn find(domain: &str, name: &str) -> Option<&'static Row> {
    DOMAINS.iter().find(|(own, _)| *own == domain)?.1.iter().find(|row| row.name == name)
}

/// For a name in the reader's own code.
pub fn find_any(name: &str) -> &'static Row {
    [STANDARD, MICROSOFT, OWN].into_iter().flatten().find(|row| row.name == name).expect("the table has it")
}

/// The rows of the table in docs/onnx-operators.md.
pub fn operator_table() -> String {
    let mut table = String::new();
    for (domain, rows) in DOMAINS {
        for Row { name, attributes, .. } in rows {
            _ = writeln!(table, "| `{name}` | {domain} | {} |", attributes.replace(' ', ", "));
        }
    }
    table
}

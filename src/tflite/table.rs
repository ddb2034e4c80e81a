//! Every operator that a model may use. The errors at load and docs/operators.md both come from here.

use super::lower::*;
use super::options::Options;
use super::schema::{self, Layout};
use super::support::*;
use crate::error::Result;
use crate::model::Action;
use crate::ops::binary::Function as Of2;
use crate::ops::pool::Pooling;
use crate::ops::random::Distribution;
use crate::ops::reduce::Reduction;
use crate::ops::scatter::Combine;
use crate::ops::unary::Function as Of1;
use std::fmt::Write;
use std::ops::Range;

pub const CUSTOM: i16 = 32;
/// The codes that Circle adds.
const CIRCLE: Range<i16> = -9..-1;

pub enum Form {
    Lowered(fn(&mut Lowering) -> Result<()>),
    /// It calls subgraphs.
    Control(fn(&Options) -> Action),
}

pub struct Row {
    pub name: &'static str,
    pub code: i16,
    pub form: Form,
    pub options: Layout,
    /// The input whose type the two sets are about.
    pub typed: u8,
    /// The types that the lowering takes as they are.
    pub native: Types,
    /// The types that reach the lowering as float32, and are converted back after it.
    pub widened: Types,
    /// Whether it reads or assigns state.
    pub has_state: bool,
    /// Whether the length of its first output depends on values. The lowering pads that, and gives the length last.
    pub is_padded: bool,
}

pub const fn row(code: i16, name: &'static str, native: Types, lower: fn(&mut Lowering) -> Result<()>) -> Row {
    // Whatever computes in float32 takes float16 as well.
    let widened = if native & (F32 | F16) == F32 { F16 } else { 0 };
    let options = if code == CUSTOM { schema::CUSTOM_OPTIONS } else { schema::NO_OPTIONS };
    Row {
        name,
        code,
        form: Form::Lowered(lower),
        options,
        typed: 0,
        native,
        widened,
        has_state: false,
        is_padded: false,
    }
}

const fn calling(code: i16, name: &'static str, native: Types, action: fn(&Options) -> Action) -> Row {
    Row { form: Form::Control(action), ..row(code, name, native, |_| Ok(())) }
}

impl Row {
    const fn options(self, options: Layout) -> Row {
        Row { options, ..self }
    }

    const fn typed(self, typed: u8) -> Row {
        Row { typed, ..self }
    }

    const fn widening(self, types: Types) -> Row {
        Row { widened: self.widened | types, ..self }
    }

    const fn with_state(self) -> Row {
        Row { has_state: true, ..self }
    }

    const fn padded(self) -> Row {
        Row { is_padded: true, ..self }
    }
}

const NUM: Types = F32 | INT;
const ORDERED: Types = NUM | BOOL | Q;

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    row(0, "ADD", NUM | Q8 | C64, |l| math::arithmetic(l, Of2::Add)).options(schema::ADD).widening(Q16),
    row(1, "AVERAGE_POOL_2D", F32 | Q8 | BYTES, |l| image::pool(l, Pooling::Average)).options(schema::POOL_2D).widening(Q16),
    row(2, "CONCATENATION", ANY, join::concatenation).options(schema::CONCATENATION),
    row(3, "CONV_2D", F32 | Q8 | Q16, product::conv).options(schema::CONV_2D),
    row(4, "DEPTHWISE_CONV_2D", F32 | Q8 | Q16, product::depthwise).options(schema::DEPTHWISE),
    row(5, "DEPTH_TO_SPACE", ANY, image::depth_to_space).options(schema::DEPTH_TO_SPACE),
    row(6, "DEQUANTIZE", F32 | F16 | Q | I32, convert::dequantize),
    row(7, "EMBEDDING_LOOKUP", ANY, index::embedding_lookup).typed(1),
    row(8, "FLOOR", F32, |l| math::unary(l, Of1::Floor)).widening(Q),
    row(9, "FULLY_CONNECTED", F32 | Q8 | Q16, product::fully_connected).options(schema::FULLY_CONNECTED),
    row(10, "HASHTABLE_LOOKUP", ANY, index::hashtable_lookup).typed(2),
    row(11, "L2_NORMALIZATION", F32, reduce::l2_normalization).options(schema::L2_NORM).widening(Q),
    row(12, "L2_POOL_2D", F32, |l| image::pool(l, Pooling::L2)).options(schema::POOL_2D).widening(Q),
    row(13, "LOCAL_RESPONSE_NORMALIZATION", F32, reduce::local_response_normalization).options(schema::LOCAL_RESPONSE).widening(Q),
    row(14, "LOGISTIC", F32 | Q, |l| math::unary(l, Of1::Sigmoid)),
    row(16, "LSTM", F32, recurrent::lstm).options(schema::LSTM).widening(QI8 | Q16).with_state(),
    row(17, "MAX_POOL_2D", F32 | Q8 | BYTES, |l| image::pool(l, Pooling::Max)).options(schema::POOL_2D).widening(Q16),
    row(18, "MUL", NUM | Q8 | C64, |l| math::arithmetic(l, Of2::Mul)).options(schema::MUL).widening(Q16),
    row(19, "RELU", NUM | Q, |l| math::clamp(l, 0.0, f32::INFINITY)),
    row(20, "RELU_N1_TO_1", F32 | Q, |l| math::clamp(l, -1.0, 1.0)),
    row(21, "RELU6", F32 | Q, |l| math::clamp(l, 0.0, 6.0)),
    row(22, "RESHAPE", ANY, shape::reshape).options(schema::RESHAPE),
    row(23, "RESIZE_BILINEAR", F32 | Q8 | BYTES, |l| image::resize(l, true)).options(schema::RESIZE_BILINEAR).widening(Q16),
    row(24, "RNN", F32, recurrent::rnn).options(schema::RNN).with_state(),
    row(25, "SOFTMAX", F32, |l| reduce::softmax(l, false)).options(schema::SOFTMAX).widening(Q),
    row(26, "SPACE_TO_DEPTH", ANY, image::space_to_depth).options(schema::SPACE_TO_DEPTH),
    row(27, "SVDF", F32, recurrent::svdf).options(schema::SVDF).widening(QI8).with_state(),
    row(28, "TANH", F32 | Q, |l| math::unary(l, Of1::Tanh)),
    row(34, "PAD", ANY, join::pad),
    row(35, "UNIDIRECTIONAL_SEQUENCE_RNN", F32, recurrent::sequence_rnn).options(schema::SEQUENCE_RNN).with_state(),
    row(36, "GATHER", ANY, index::gather).options(schema::GATHER),
    row(37, "BATCH_TO_SPACE_ND", ANY, image::batch_to_space),
    row(38, "SPACE_TO_BATCH_ND", ANY, image::space_to_batch),
    row(39, "TRANSPOSE", ANY, shape::transpose),
    row(40, "MEAN", NUM | Q8, |l| reduce::reduce(l, Reduction::Mean)).options(schema::REDUCER).widening(Q16),
    row(41, "SUB", NUM | Q8 | C64, |l| math::arithmetic(l, Of2::Sub)).options(schema::SUB).widening(Q16),
    row(42, "DIV", NUM, |l| math::arithmetic(l, Of2::Div)).options(schema::DIV).widening(Q),
    row(43, "SQUEEZE", ANY, shape::squeeze).options(schema::SQUEEZE),
    row(44, "UNIDIRECTIONAL_SEQUENCE_LSTM", F32, recurrent::sequence_lstm).options(schema::SEQUENCE_LSTM).widening(QI8 | Q16).with_state(),
    row(45, "STRIDED_SLICE", ANY, slice::strided_slice).options(schema::STRIDED_SLICE),
    row(46, "BIDIRECTIONAL_SEQUENCE_RNN", F32, recurrent::bidirectional_rnn).options(schema::BIDIRECTIONAL_RNN).with_state(),
    row(47, "EXP", F32 | Q, |l| math::unary(l, Of1::Exp)),
    row(48, "TOPK_V2", NUM | Q, search::top_k),
    row(49, "SPLIT", ANY, slice::split).typed(1),
    row(50, "LOG_SOFTMAX", F32, |l| reduce::softmax(l, true)).widening(Q),
    row(52, "BIDIRECTIONAL_SEQUENCE_LSTM", F32, recurrent::bidirectional_lstm).options(schema::BIDIRECTIONAL_LSTM).with_state(),
    row(53, "CAST", ANY, convert::cast),
    row(54, "PRELU", F32, math::prelu).widening(Q),
    row(55, "MAXIMUM", ORDERED, |l| math::ordered(l, Of2::Maximum)),
    row(56, "ARG_MAX", ORDERED, |l| reduce::arg_max(l, false)),
    row(57, "MINIMUM", ORDERED, |l| math::ordered(l, Of2::Minimum)),
    row(58, "LESS", ORDERED, |l| math::ordered(l, Of2::Less)),
    row(59, "NEG", NUM | Q, |l| math::unary(l, Of1::Neg)),
    row(60, "PADV2", ANY, join::pad),
    row(61, "GREATER", ORDERED, |l| math::ordered(l, Of2::Greater)),
    row(62, "GREATER_EQUAL", ORDERED, |l| math::ordered(l, Of2::GreaterEqual)),
    row(63, "LESS_EQUAL", ORDERED, |l| math::ordered(l, Of2::LessEqual)),
    row(64, "SELECT", ANY, |l| math::select(l, true)).typed(1),
    row(65, "SLICE", ANY, slice::slice),
    row(66, "SIN", F32 | Q, |l| math::unary(l, Of1::Sin)),
    row(67, "TRANSPOSE_CONV", F32 | Q, product::transpose_conv).options(schema::TRANSPOSE_CONV).typed(2),
    row(68, "SPARSE_TO_DENSE", ANY, scatter::sparse_to_dense).typed(2),
    row(69, "TILE", ANY, shape::tile),
    row(70, "EXPAND_DIMS", ANY, shape::expand_dims),
    row(71, "EQUAL", ORDERED, |l| math::ordered(l, Of2::Equal)),
    row(72, "NOT_EQUAL", ORDERED, |l| math::ordered(l, Of2::NotEqual)),
    row(73, "LOG", F32 | Q, |l| math::unary(l, Of1::Log)),
    row(74, "SUM", NUM | Q8, |l| reduce::reduce(l, Reduction::Sum)).options(schema::REDUCER).widening(Q16),
    row(75, "SQRT", F32 | Q, |l| math::unary(l, Of1::Sqrt)),
    row(76, "RSQRT", F32 | Q, |l| math::unary(l, Of1::Rsqrt)),
    row(77, "SHAPE", ANY, shape::shape),
    row(78, "POW", NUM, |l| math::binary(l, Of2::Pow)).widening(Q),
    row(79, "ARG_MIN", ORDERED, |l| reduce::arg_max(l, true)),
    row(80, "FAKE_QUANT", F32, convert::fake_quant).options(schema::FAKE_QUANT),
    row(81, "REDUCE_PROD", NUM, |l| reduce::reduce(l, Reduction::Prod)).options(schema::REDUCER).widening(Q),
    row(82, "REDUCE_MAX", ORDERED, |l| reduce::reduce(l, Reduction::Max)).options(schema::REDUCER),
    row(83, "PACK", ANY, join::pack).options(schema::PACK),
    row(84, "LOGICAL_OR", BOOL, |l| math::binary(l, Of2::Or)),
    row(85, "ONE_HOT", ANY, index::one_hot).options(schema::ONE_HOT).typed(2),
    row(86, "LOGICAL_AND", BOOL, |l| math::binary(l, Of2::And)),
    row(87, "LOGICAL_NOT", BOOL, |l| math::unary(l, Of1::Not)),
    row(88, "UNPACK", ANY, slice::unpack).options(schema::UNPACK),
    row(89, "REDUCE_MIN", ORDERED, |l| reduce::reduce(l, Reduction::Min)).options(schema::REDUCER),
    row(90, "FLOOR_DIV", NUM, |l| math::binary(l, Of2::FloorDiv)).widening(Q),
    row(91, "REDUCE_ANY", BOOL, |l| reduce::reduce(l, Reduction::Any)).options(schema::REDUCER),
    row(92, "SQUARE", NUM | Q, |l| math::unary(l, Of1::Square)),
    row(93, "ZEROS_LIKE", ANY, shape::zeros_like),
    row(94, "FILL", ANY, shape::fill).typed(1),
    row(95, "FLOOR_MOD", NUM, |l| math::binary(l, Of2::FloorMod)).widening(Q),
    row(96, "RANGE", F32 | F16 | I32 | I64, shape::range),
    row(97, "RESIZE_NEAREST_NEIGHBOR", ANY, |l| image::resize(l, false)).options(schema::RESIZE_NEAREST),
    row(98, "LEAKY_RELU", F32 | Q, math::leaky_relu).options(schema::LEAKY_RELU),
    row(99, "SQUARED_DIFFERENCE", NUM, |l| math::binary(l, Of2::SquaredDifference)).widening(Q),
    row(100, "MIRROR_PAD", ANY, join::mirror_pad).options(schema::MIRROR_PAD),
    row(101, "ABS", NUM | Q, |l| math::unary(l, Of1::Abs)),
    row(102, "SPLIT_V", ANY, slice::split_v),
    row(103, "UNIQUE", ANY & !C64, search::unique).padded(),
    row(104, "CEIL", F32, |l| math::unary(l, Of1::Ceil)).widening(Q),
    row(105, "REVERSE_V2", ANY, slice::reverse),
    row(106, "ADD_N", NUM, math::add_n).widening(Q),
    row(107, "GATHER_ND", ANY, index::gather_nd),
    row(108, "COS", F32 | Q, |l| math::unary(l, Of1::Cos)),
    row(109, "WHERE", NUM | F16 | BOOL, search::nonzero).padded().widening(Q),
    row(110, "RANK", ANY, shape::rank),
    row(111, "ELU", F32 | Q, |l| math::unary(l, Of1::Elu)),
    row(112, "REVERSE_SEQUENCE", ANY, index::reverse_sequence).options(schema::REVERSE_SEQUENCE),
    row(113, "MATRIX_DIAG", ANY, |l| scatter::diagonal(l, false)),
    row(114, "QUANTIZE", F32 | Q | I32, convert::quantize),
    row(115, "MATRIX_SET_DIAG", ANY, |l| scatter::diagonal(l, true)),
    row(116, "ROUND", F32, |l| math::unary(l, Of1::Round)).widening(Q),
    row(117, "HARD_SWISH", F32 | Q, |l| math::unary(l, Of1::HardSwish)),
    calling(118, "IF", BOOL, control::if_else).options(schema::IF),
    calling(119, "WHILE", ANY, control::while_loop).options(schema::WHILE),
    row(120, "NON_MAX_SUPPRESSION_V4", F32, |l| search::non_max_suppression(l, false)),
    row(121, "NON_MAX_SUPPRESSION_V5", F32, |l| search::non_max_suppression(l, true)),
    row(122, "SCATTER_ND", NUM | BOOL, scatter::scatter_nd).typed(1).widening(Q),
    row(123, "SELECT_V2", ANY, |l| math::select(l, false)).typed(1),
    row(124, "DENSIFY", ANY, convert::densify),
    row(125, "SEGMENT_SUM", NUM, scatter::segment_sum),
    row(126, "BATCH_MATMUL", F32 | I32 | I8 | Q8 | Q16, product::batch_matmul).options(schema::BATCH_MATMUL),
    row(128, "CUMSUM", NUM, reduce::cumsum).options(schema::CUMSUM).widening(Q),
    calling(129, "CALL_ONCE", ANY, control::call_once).options(schema::CALL_ONCE),
    row(130, "BROADCAST_TO", ANY, shape::broadcast_to),
    row(131, "RFFT2D", F32, convert::rfft2d),
    row(132, "CONV_3D", F32, volume::conv).options(schema::CONV_3D),
    row(133, "IMAG", C64, |l| convert::complex_part(l, 1)),
    row(134, "REAL", C64, |l| convert::complex_part(l, 0)),
    row(135, "COMPLEX_ABS", C64, |l| math::unary(l, Of1::Abs)),
    row(136, "HASHTABLE", ANY, state::handle).options(schema::HASHTABLE),
    row(137, "HASHTABLE_FIND", I32 | I64, hashtable::find).typed(1).with_state(),
    row(138, "HASHTABLE_IMPORT", I32 | I64, hashtable::import).typed(1).with_state(),
    row(139, "HASHTABLE_SIZE", ANY, hashtable::size).with_state(),
    row(140, "REDUCE_ALL", BOOL, |l| reduce::reduce(l, Reduction::All)).options(schema::REDUCER),
    row(141, "CONV_3D_TRANSPOSE", F32, volume::transpose_conv).options(schema::CONV_3D).typed(2),
    row(142, "VAR_HANDLE", ANY, state::handle).options(schema::VAR_HANDLE),
    row(143, "READ_VARIABLE", ANY, state::read_variable).with_state(),
    row(144, "ASSIGN_VARIABLE", ANY, state::assign_variable).typed(1).with_state(),
    row(145, "BROADCAST_ARGS", I32 | I64, shape::broadcast_args),
    row(146, "RANDOM_STANDARD_NORMAL", I32 | I64, |l| state::random(l, Distribution::Normal)).options(schema::RANDOM).with_state(),
    row(147, "BUCKETIZE", NUM, search::bucketize).options(schema::BUCKETIZE),
    row(148, "RANDOM_UNIFORM", I32 | I64, |l| state::random(l, Distribution::Uniform)).options(schema::RANDOM).with_state(),
    row(149, "MULTINOMIAL", F32, state::multinomial).options(schema::RANDOM).with_state(),
    row(150, "GELU", F32 | Q, |l| math::unary(l, if l.options.flag("approximate") { Of1::GeluTanh } else { Of1::Gelu })).options(schema::GELU),
    row(151, "DYNAMIC_UPDATE_SLICE", ANY, slice::dynamic_update),
    row(152, "RELU_0_TO_1", F32 | Q, |l| math::clamp(l, 0.0, 1.0)),
    row(153, "UNSORTED_SEGMENT_PROD", F32 | I32, |l| scatter::unsorted_segment(l, Combine::Mul)),
    row(154, "UNSORTED_SEGMENT_MAX", F32 | I32, |l| scatter::unsorted_segment(l, Combine::Max)),
    row(155, "UNSORTED_SEGMENT_SUM", F32 | I32, |l| scatter::unsorted_segment(l, Combine::Add)),
    row(156, "ATAN2", F32, |l| math::binary(l, Of2::Atan2)),
    row(157, "UNSORTED_SEGMENT_MIN", F32 | I32, |l| scatter::unsorted_segment(l, Combine::Min)),
    row(158, "SIGN", NUM | Q, |l| math::unary(l, Of1::Sign)),
    row(159, "BITCAST", ANY, convert::bitcast),
    row(160, "BITWISE_XOR", INT, |l| math::binary(l, Of2::Xor)),
    row(161, "RIGHT_SHIFT", INT, |l| math::binary(l, Of2::ShiftRight)),
    row(163, "STABLEHLO_ADD", NUM, |l| math::binary(l, Of2::Add)),
    row(165, "STABLEHLO_MULTIPLY", NUM, |l| math::binary(l, Of2::Mul)),
    row(166, "STABLEHLO_MAXIMUM", ORDERED, |l| math::ordered(l, Of2::Maximum)),
    row(176, "STABLEHLO_AND", INT | BOOL, |l| math::binary(l, Of2::And)),
    row(181, "STABLEHLO_MINIMUM", ORDERED, |l| math::ordered(l, Of2::Minimum)),
    row(190, "STABLEHLO_SCATTER", F32 | I32 | I64 | BOOL | BYTES, stablehlo::scatter).options(schema::HLO_SCATTER),
    row(195, "STABLEHLO_PAD", ANY, join::stablehlo_pad).options(schema::HLO_PAD),
    row(198, "STABLEHLO_REDUCE_WINDOW", NUM | BOOL, stablehlo::reduce_window).options(schema::HLO_REDUCE_WINDOW),
    row(201, "STABLEHLO_GATHER", ANY, stablehlo::gather).options(schema::HLO_GATHER),
    row(203, "DILATE", ANY, join::dilate),
    calling(206, "STABLEHLO_COMPOSITE", ANY, control::composite).options(schema::HLO_COMPOSITE),
    row(207, "STABLEHLO_SHIFT_LEFT", INT, math::shift_left),
    calling(209, "STABLEHLO_CASE", I32, control::case).options(schema::HLO_CASE),
    row(-2, "INSTANCE_NORM", F32, circle::instance_norm).options(schema::INSTANCE_NORM).widening(Q),
    row(-6, "RMS_NORM", F32, circle::rms_norm).options(schema::RMS_NORM).widening(Q),
    row(-7, "ROPE", F32, circle::rope).options(schema::ROPE).widening(Q),
    row(CUSTOM, "aeq.hadamard_rotation", F32, signal::hadamard_rotation),
    row(CUSTOM, "AudioSpectrogram", F32, signal::spectrogram),
    row(CUSTOM, "Landmarks2TransformMatrix", F32, landmarks::to_matrix),
    row(CUSTOM, "Mfcc", F32, signal::mfcc),
    row(CUSTOM, "TransformLandmarks", F32, landmarks::transform_landmarks),
    row(CUSTOM, "TransformTensorBilinear", F32, landmarks::transform_image),
    row(CUSTOM, "Convolution2DTransposeBias", F32, mediapipe::transpose_conv_bias),
    row(CUSTOM, "MaxPoolingWithArgmax2D", F32, mediapipe::max_pool_with_argmax),
    row(CUSTOM, "MaxUnpooling2D", F32, mediapipe::max_unpool),
    row(CUSTOM, "odml.scaled_dot_product_attention", F32, transformer::attention),
    row(CUSTOM, "TFLite_Detection_PostProcess", F32 | Q8, detection::post_process),
];

/// The names of the other codes, so that an error can give them. Each list counts up from its code.
const LACKING: &[(i32, &str)] = &[
    (-9, "ATTENTION RUN_MODEL"),
    (-5, "GRU BCQ_GATHER BCQ_FULLY_CONNECTED"),
    (15, "LSH_PROJECTION"),
    (29, "CONCAT_EMBEDDINGS SKIP_GRAM CALL - EMBEDDING_LOOKUP_SPARSE"),
    (51, "DELEGATE"),
    (205, "REDUCE_WINDOW"),
];

/// Those of StableHLO, from code 162.
const STABLEHLO: &str = "LOGISTIC - DIVIDE - - RESHAPE CLAMP CONCATENATE BROADCAST_IN_DIM CONVOLUTION SLICE CUSTOM_CALL \
    REDUCE ABS - COSINE EXPONENTIAL FLOOR LOG - NEGATE OR POWER REMAINDER RSQRT SELECT SUBTRACT TANH - COMPARE \
    CONVERT DYNAMIC_SLICE DYNAMIC_UPDATE_SLICE - IOTA DOT_GENERAL - SORT WHILE - TRANSPOSE - \
    RNG_BIT_GENERATOR - - - CBRT";

/// The row of a builtin operator, or else its name.
pub fn builtin(code: i32, is_circle: bool) -> std::result::Result<&'static Row, String> {
    let known = is_circle || code >= 0;
    ROWS.iter().find(|row| known && i32::from(row.code) == code).ok_or_else(|| {
        let name = |first: i32, names: &'static str| names.split(' ').nth(code.checked_sub(first)?.try_into().ok()?);
        match (LACKING.iter().find_map(|&(first, names)| name(first, names)), name(162, STABLEHLO)) {
            (Some(name), _) if known => name.into(),
            (_, Some(name)) => format!("STABLEHLO_{name}"),
            _ => format!("the unknown operator {code}"),
        }
    })
}

/// The row of a custom operator, or else what to call it.
pub fn custom(name: String) -> std::result::Result<&'static Row, String> {
    ROWS.iter().find(|row| row.code == CUSTOM && row.name == name).ok_or_else(|| match name.strip_prefix("Flex") {
        Some(_) => format!("the TensorFlow operator {name}"),
        None => format!("the custom operator {name}"),
    })
}

/// The rows of the table in docs/operators.md.
pub fn operator_table() -> String {
    let mut rows: Vec<&Row> = ROWS.iter().collect();
    rows.sort_by_key(|row| (row.code == CUSTOM, row.code < 0, row.name));
    let mut table = String::new();
    for row in rows {
        let origin = if row.code == CUSTOM {
            " (custom)"
        } else if CIRCLE.contains(&row.code) {
            " (Circle)"
        } else {
            ""
        };
        _ = writeln!(table, "| `{}`{origin} | {} | {} |", row.name, names(row.native), names(row.widened));
    }
    table
}

//! Operators, a file for each family.
//!
//! An operator's attributes and its inputs' types decide its outputs' types; values never do. One whose result has no
//! fixed length pads it, and returns the length as another output.

mod indices;
mod operator;
mod product;
mod runner;
mod storage;

pub mod argmax;
pub mod attention;
pub mod binary;
pub mod blocks;
pub mod bottleneck;
pub mod cast;
pub mod chain;
pub mod concat;
pub mod conv;
pub mod depthwise;
pub mod dynamic_slice;
pub mod epilogue;
pub mod fft;
pub mod gather;
pub mod gru;
pub mod lookup;
pub mod lrn;
pub mod matmul;
pub mod nms;
pub mod normalize;
pub mod one_hot;
pub mod pad;
pub mod patches;
pub mod pool;
pub mod prelu;
pub mod quantize;
pub mod random;
pub mod range;
pub mod recur;
pub mod reduce;
pub mod reinterpret;
pub mod resize;
pub mod rotary;
pub mod row_product;
pub mod sample;
pub mod scan;
pub mod scatter;
pub mod search;
pub mod select;
pub mod softmax;
pub mod top_k;
pub mod transpose_conv;
pub mod unary;
pub mod unique;
pub mod view;
pub mod warp;
pub mod winograd;

pub use crate::kernels::window;
pub use crate::named::Named;
pub use operator::{
    Constants, Input, MAX_INPUTS, MAX_OUTPUTS, MAX_PACKS, Operator, Output, Prepared, arity, expect_dtype,
    expect_scalar,
};
pub use runner::{Runner, Single, Value};
pub use storage::Storage;

macro_rules! operators {
    ($($family:ident::$name:ident,)*) => {
        #[derive(Clone, Debug, PartialEq)]
        pub enum Op {
            $($name($family::$name),)*
        }

        $(impl From<$family::$name> for Op {
            fn from(op: $family::$name) -> Op {
                Op::$name(op)
            }
        })*

        impl Op {
            pub fn name(&self) -> &'static str {
                match self {
                    $(Op::$name(_) => stringify!($name),)*
                }
            }
        }

        impl std::ops::Deref for Op {
            type Target = dyn Operator;

            fn deref(&self) -> &Self::Target {
                match self {
                    $(Op::$name(op) => op,)*
                }
            }
        }
    };
}

operators! {
    argmax::ArgMax,
    attention::Attention,
    binary::Binary,
    blocks::BlockGather,
    blocks::BlockMatMul,
    blocks::PackNibbles,
    cast::Cast,
    chain::Chain,
    concat::Append,
    concat::Concat,
    bottleneck::Bottleneck,
    conv::Conv,
    depthwise::Depthwise,
    dynamic_slice::DynamicSlice,
    dynamic_slice::DynamicUpdate,
    fft::Fft,
    gather::Gather,
    gather::GatherNd,
    gru::Gru,
    lookup::Lookup,
    lrn::Lrn,
    matmul::MatMul,
    nms::NonMaxSuppression,
    normalize::Normalize,
    one_hot::OneHot,
    pad::Pad,
    patches::BestTap,
    patches::Fold,
    patches::Unfold,
    pool::Pool,
    prelu::Prelu,
    quantize::Dequantize,
    quantize::Quantize,
    random::Multinomial,
    random::Random,
    range::Range,
    recur::Recur,
    reduce::Reduce,
    reinterpret::Reinterpret,
    resize::Resize,
    sample::GridSample,
    sample::Resample,
    sample::RoiAlign,
    rotary::Rotary,
    row_product::RowProduct,
    scan::Scan,
    scatter::Scatter,
    search::SearchSorted,
    search::Where,
    select::Select,
    softmax::Softmax,
    top_k::TopK,
    transpose_conv::TransposeConv,
    unary::Unary,
    unique::Unique,
    view::View,
    winograd::Winograd,
    warp::Crop,
    warp::Project,
    warp::Rotate,
}

macro_rules! epilogue_of {
    ($op:expr, $($reference:tt)+) => {
        match $op {
            Op::BlockMatMul(op) => Some($($reference)+ op.epilogue),
            Op::Conv(op) => Some($($reference)+ op.epilogue),
            Op::Depthwise(op) => Some($($reference)+ op.epilogue),
            Op::MatMul(op) => Some($($reference)+ op.epilogue),
            Op::TransposeConv(op) => Some($($reference)+ op.epilogue),
            _ => None,
        }
    };
}

impl Op {
    pub fn epilogue(&self) -> Option<&epilogue::Epilogue> {
        epilogue_of!(self, &)
    }

    pub fn epilogue_mut(&mut self) -> Option<&mut epilogue::Epilogue> {
        epilogue_of!(self, &mut)
    }
}

//! Operators, a file for each family.
//!
//! An operator's attributes and its inputs' types decide its outputs' types; values never do. One whose result has no
//! fixed length pads it, and returns the length as another output.

mod operator;
mod storage;

pub mod argmax;
pub mod binary;
pub mod cast;
pub mod conv;
pub mod depthwise;
pub mod epilogue;
pub mod lookup;
pub mod lrn;
pub mod matmul;
pub mod normalize;
pub mod pool;
pub mod prelu;
pub mod quantize;
pub mod reduce;
pub mod resize;
pub mod scan;
pub mod select;
pub mod softmax;
pub mod transpose_conv;
pub mod unary;
pub mod view;
pub mod window;

pub use operator::{Input, MAX_INPUTS, MAX_OUTPUTS, Named, Operator, Output, arity, expect_dtype, symbol};
pub use storage::{Storage, run_once};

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
    binary::Binary,
    cast::Cast,
    conv::Conv,
    depthwise::Depthwise,
    lookup::Lookup,
    lrn::Lrn,
    matmul::MatMul,
    normalize::Normalize,
    pool::Pool,
    prelu::Prelu,
    quantize::Dequantize,
    quantize::Quantize,
    reduce::Reduce,
    resize::Resize,
    scan::Scan,
    select::Select,
    softmax::Softmax,
    transpose_conv::TransposeConv,
    unary::Unary,
    view::View,
}

//! Operators, a file for each family.
//!
//! An operator's attributes and its inputs' types decide its outputs' types; values never do. One whose result has no
//! fixed length pads it, and returns the length as another output.

mod operator;
mod storage;

pub mod conv;
pub mod depthwise;
pub mod epilogue;
pub mod matmul;
pub mod transpose_conv;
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
    conv::Conv,
    depthwise::Depthwise,
    matmul::MatMul,
    transpose_conv::TransposeConv,
    view::View,
}

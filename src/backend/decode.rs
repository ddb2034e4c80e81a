//! The operators that JS can call, with their attributes in wire order. `Ops` in js/engine/ops.ts mirrors this.

use super::wire::{Decode, Reader};
use crate::bail;
use crate::error::Result;
use crate::ops::epilogue::{Epilogue, Hybrid};
use crate::ops::*;
use crate::tensor::DType;

/// Reads each struct's listed fields in order; those after a semicolon are the same for every call from JS.
macro_rules! structs {
    ($($type:path { $($field:ident),* $(; $($fixed:ident: $value:expr),*)? })*) => {$(
        impl Decode for $type {
            #[allow(unused_variables)]
            fn decode(reader: &mut Reader) -> Result<Self> {
                Ok(Self { $($field: reader.read()?,)* $($($fixed: $value,)*)? })
            }
        }
    )*};
}

macro_rules! callable {
    ($($family:ident::$name:ident $({ $($fields:tt)* })?,)*) => {
        $($(structs! { $family::$name { $($fields)* } })?)*

        pub(super) fn op(reader: &mut Reader) -> Result<Op> {
            let name: u32 = reader.read()?;
            $(if name == const { symbol(stringify!($name)) } {
                return reader.read().map(Op::$name);
            })*
            bail!(Unsupported, "unknown operator")
        }
    };
}

structs! {
    view::Axis { len, stride }
    window::Slide { stride, dilation, before, output }
}

callable! {
    argmax::ArgMax { axis, smallest; dtype: DType::I32 },
    binary::Binary { function; clamp: binary::UNBOUNDED, output: None },
    cast::Cast { to; overflow: cast::Overflow::Wrap },
    conv::Conv { slides, epilogue; layout: conv::FilterLayout::Hwio, hybrid: Hybrid::Widen },
    depthwise::Depthwise { slides, epilogue },
    lrn::Lrn { radius, bias, alpha, beta },
    matmul::MatMul { transposed, epilogue; hybrid: Hybrid::Widen },
    normalize::Normalize { norm, epsilon, gain, offset },
    pool::Pool { function, size, slides; clamp: binary::UNBOUNDED },
    prelu::Prelu {},
    reduce::Reduce { function, axes, keep_dims; output: None },
    resize::Resize { bilinear, size, align_corners, half_pixel; single_precision: false },
    scan::Scan { product, axis, exclusive, reverse },
    select::Select {},
    softmax::Softmax { log; beta: 1.0 },
    transpose_conv::TransposeConv { slides, size; outputs_first: false, epilogue: Epilogue::default() },
    unary::Unary { function, params },
    view::View,
}

impl Decode for Epilogue {
    fn decode(reader: &mut Reader) -> Result<Self> {
        Ok(Epilogue { bias: reader.read()?, clamp: reader.read()?, ..Epilogue::default() })
    }
}

impl Decode for view::View {
    fn decode(reader: &mut Reader) -> Result<Self> {
        Ok(view::View::new(reader.read()?, &reader.read::<Vec<_>>()?, reader.read()?))
    }
}

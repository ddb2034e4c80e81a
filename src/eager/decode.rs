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
    nms::Thresholds { iou, score, sigma }
    patches::Patches { size, window, window_axes }
    view::Axis { len, stride }
    window::WindowAxis { stride, dilation, padding, output }
}

callable! {
    argmax::ArgMax { axis, smallest; dtype: DType::I32 },
    binary::Binary { function; clamp: binary::UNBOUNDED, output: None },
    cast::Cast { to; overflow: cast::Overflow::Wrap },
    concat::Concat { axis },
    conv::Conv { window_axes, epilogue; layout: conv::FilterLayout::Hwio, hybrid: Hybrid::Widen },
    depthwise::Depthwise { window_axes, epilogue },
    fft::Fft { inverse },
    gather::Gather { axis, batch_dims },
    gather::GatherNd {},
    lrn::Lrn { radius, bias, alpha, beta },
    matmul::MatMul { transposed, epilogue; hybrid: Hybrid::Widen },
    nms::NonMaxSuppression { max_selected, thresholds },
    normalize::Normalize { norm, epsilon, gain, offset },
    one_hot::OneHot { axis, depth },
    pad::Pad { edges, mode },
    patches::BestTap { patches, numbering },
    patches::Fold { patches },
    patches::Unfold { patches },
    pool::Pool { function, size, window_axes; clamp: binary::UNBOUNDED },
    prelu::Prelu {},
    random::Multinomial { samples, normalized },
    range::Range { start, step, len, dtype },
    reduce::Reduce { function, axes, keep_dims; output: None },
    reinterpret::Reinterpret {},
    resize::Resize { bilinear, size, align_corners, half_pixel; positions: resize::Positions::Double },
    scan::Scan { product, axis, exclusive, reverse },
    scatter::Scatter { combine, skip },
    search::SearchSorted { right },
    select::Select {},
    softmax::Softmax { log; beta: 1.0 },
    top_k::TopK { k },
    transpose_conv::TransposeConv { window_axes, size; outputs_first: false, epilogue: Epilogue::default() },
    unary::Unary { function, params },
    unique::Unique { axis },
    view::View,
    warp::Crop { size, bilinear },
    warp::Project { size, bilinear, beyond },
    warp::Rotate { sine, cosine, center_x, center_y },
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

//! The operators that JS can call, with their attributes. js/engine/ops.ts is generated from this.

#[cfg(not(target_arch = "wasm32"))]
use super::reader::Layout;
use super::reader::{Decode, Reader};
use crate::error::Result;
use crate::ops::epilogue::{Epilogue, Hybrid};
use crate::ops::*;
use crate::tensor::DType;

#[cfg(not(target_arch = "wasm32"))]
fn layout_of<S, T: Decode>(_field: fn(&S) -> &T) -> Layout {
    T::layout()
}

/// Reads each struct's listed fields in order; those after a semicolon are the same for every call from JS.
/// A function after `=>` gives the value to use for what was read.
macro_rules! structs {
    ($($type:path { $($field:ident),* $(; $($fixed:ident: $value:expr),* $(; ..$rest:expr)?)? } $(=> $finish:path)?)*) => {$(
        impl Decode for $type {
            #[allow(unused_variables)]
            fn decode(reader: &mut Reader) -> Result<Self> {
                let value = Self { $($field: reader.read()?,)* $($($fixed: $value,)* $(..$rest)?)? };
                $(let value = $finish(value);)?
                Ok(value)
            }

            #[cfg(not(target_arch = "wasm32"))]
            fn layout() -> Layout {
                let fields = vec![$((stringify!($field), layout_of(|value: &Self| &value.$field)),)*];
                Layout::Struct(std::any::type_name::<Self>(), fields)
            }
        }
    )*};
}

/// An operator goes by its index in the list.
macro_rules! callable {
    ($($family:ident::$name:ident $({ $($fields:tt)* })?,)*) => {
        $($(structs! { $family::$name { $($fields)* } })?)*

        const READERS: &[fn(&mut Reader) -> Result<Op>] = &[$(|reader| reader.read::<$family::$name>().map(Op::from),)*];

        #[cfg(not(target_arch = "wasm32"))]
        pub(super) fn op_layouts() -> Vec<(&'static str, Layout)> {
            vec![$((stringify!($name), <$family::$name>::layout()),)*]
        }
    };
}

pub(super) fn read_op(reader: &mut Reader) -> Result<Op> {
    READERS[reader.choice(READERS.len())?](reader)
}

fn simplified(view: view::View) -> view::View {
    view::View::new(view.offset, &view.axes, view.shape)
}

structs! {
    Epilogue { bias, clamp; ; ..Epilogue::default() }
    nms::Thresholds { iou, score, sigma }
    patches::Patches { size, window, window_axes }
    view::Axis { len, stride }
    view::View { offset, axes, shape } => simplified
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

//! Transposed convolution, which is also the gradient of a convolution for its input.

use super::epilogue::{Epilogue, PreparedEpilogue, Producer, factors};
use super::window::WindowAxis;
use super::{Constants, Operator, Prepared, expect_dtype, product};
use crate::ensure;
use crate::error::Result;
use crate::kernels::pack::Packing;
use crate::kernels::product::conversion::{Conversion, DataKind};
use crate::kernels::product::geometry::Geometry;
use crate::kernels::product::panels::{Element, Extent, Panels};
use crate::kernels::product::transpose_conv;
use crate::tensor::{DType, TensorType};
use crate::ukernel::Arithmetic;

/// Inputs: a float32 NHWC image, a filter, and the epilogue's. 8-bit weights are widened.
#[derive(Clone, Debug, PartialEq)]
pub struct TransposeConv {
    /// Those of the convolution that this undoes, so `output` is the length of this operator's input.
    pub window_axes: [WindowAxis; 2],
    /// The height and width of the result.
    pub size: [usize; 2],
    /// Whether the filter is `[out, height, width, in]`, as in TFLite, rather than `[height, width, out, in]`.
    pub outputs_first: bool,
    pub epilogue: Epilogue,
}

impl TransposeConv {
    /// The filter's height, width, output channels and input channels.
    fn filter_dims(&self, filter: &TensorType) -> [usize; 4] {
        if self.outputs_first { [1, 2, 0, 3] } else { [0, 1, 2, 3] }.map(|axis| filter.shape[axis])
    }

    fn lower(&self, filter: &TensorType) -> (Geometry, Panels) {
        let [height, width, outputs, channels] = self.filter_dims(filter);
        let taps = height * width;
        let (tap_stride, column_stride) =
            if self.outputs_first { (channels, taps * channels) } else { (outputs * channels, channels) };
        let panels = Panels {
            element: Element::of(filter),
            arithmetic: Arithmetic::Float,
            batches: 1,
            batch_stride: 0,
            runs: Extent { len: taps, stride: tap_stride },
            depth: Extent { len: channels, stride: 1 },
            columns: Extent { len: outputs, stride: column_stride },
            few_columns: Panels::has_few_columns(Arithmetic::Float, channels, outputs),
            may_be_pruned: false,
            may_be_shorts: false,
        };
        (
            Geometry { input: self.size, channels, groups: 1, size: [height, width], window_axes: self.window_axes },
            panels,
        )
    }
}

impl Operator for TransposeConv {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x, filter] = factors(inputs)?;
        expect_dtype(x, &[DType::F32], "the input of a transposed convolution")?;
        let [images, rows, columns, channels] = x.shape.fixed("the input of a transposed convolution")?;
        filter.shape.fixed::<4>("the filter of a transposed convolution")?;
        let [height, width, outputs, depth] = self.filter_dims(filter);
        let [vertical, horizontal] = self.window_axes;
        ensure!(depth == channels, InvalidInput, "the filter has {depth} input channels, but the input has {channels}");
        ensure!(
            [rows, columns] == [vertical.output, horizontal.output],
            InvalidInput,
            "a result of {} by {} needs an input of {} by {}, but got {x}",
            self.size[0],
            self.size[1],
            vertical.output,
            horizontal.output
        );
        vertical.check(height)?;
        horizontal.check(width)?;
        Ok(vec![self.epilogue.infer(inputs, &[images, self.size[0], self.size[1], outputs])?])
    }

    fn pack(&self, inputs: &[TensorType], index: usize) -> Option<Packing> {
        (index == 1).then(|| Packing::Panels(self.lower(&inputs[1]).1))
    }

    fn work(&self, inputs: &[TensorType], outputs: &[TensorType]) -> u64 {
        let [height, width, _, channels] = self.filter_dims(&inputs[1]);
        let [vertical, horizontal] = self.window_axes;
        // A dilation that shares a factor with the stride sends more taps to some outputs.
        let taps = |size: usize, window_axis: WindowAxis| {
            if window_axis.dilation == 1 { size.div_ceil(window_axis.stride) } else { size }
        };
        let search =
            (height * width) as u64 * (outputs[0].shape[0] * self.size[0] * horizontal.stride.min(self.size[1])) as u64;
        search + outputs[0].count() as u64 * (taps(height, vertical) * taps(width, horizontal) * channels.max(1)) as u64
    }

    fn prepare(
        &self,
        inputs: &[TensorType],
        constants: &Constants,
        outputs: &[TensorType],
    ) -> Result<Option<Box<dyn Prepared>>> {
        let [x, filter] = factors(inputs)?;
        let (forward, panels) = self.lower(filter);
        let producer = Producer::Gemm(Conversion::new(DataKind::Floats), panels);
        let epilogue = PreparedEpilogue::new(&self.epilogue, producer, x, &outputs[0].shape, (inputs, 1), constants)?;
        let kernel = transpose_conv::TransposeConv::new(forward, x.shape[0], panels);
        Ok(product::prepared(epilogue, kernel.scratch(), move |data, operands, out, scratch| {
            kernel.run(data, operands, out, scratch)
        }))
    }
}

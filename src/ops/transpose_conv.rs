//! Transposed convolution, which is also the gradient of a convolution for its input.

use super::epilogue::{Epilogue, factors};
use super::finisher::{Finisher, Sums};
use super::window::WindowAxis;
use super::{Input, Operator, Output, expect_dtype};
use crate::ensure;
use crate::error::Result;
use crate::kernels::pack::{Element, Extent, Packing, Panels};
use crate::kernels::scratch;
use crate::kernels::transpose_conv::{self, Layout};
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

    fn lower(&self, filter: &TensorType) -> (Layout, Panels) {
        let [height, width, outputs, channels] = self.filter_dims(filter);
        let taps = height * width;
        let (tap_stride, across) =
            if self.outputs_first { (channels, taps * channels) } else { (outputs * channels, channels) };
        let panels = Panels {
            element: Element::of(filter),
            arithmetic: Arithmetic::Float,
            batches: 1,
            batch_stride: 0,
            runs: Extent { len: taps, stride: tap_stride },
            depth: Extent { len: channels, stride: 1 },
            columns: Extent { len: outputs, stride: across },
            narrow: Panels::suits_narrow(Arithmetic::Float, channels, outputs),
        };
        (Layout { window_axes: self.window_axes, size: [height, width], output: self.size, channels }, panels)
    }
}

impl Operator for TransposeConv {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x, filter] = factors(inputs)?;
        expect_dtype(x, &[DType::F32], "the input of a transposed convolution")?;
        let [images, rows, columns, channels] = x.shape.fixed("the input of a transposed convolution")?;
        filter.shape.fixed::<4>("the filter of a transposed convolution")?;
        let ([height, width, outputs, depth], [down, across]) = (self.filter_dims(filter), self.window_axes);
        ensure!(depth == channels, InvalidInput, "the filter has {depth} input channels, but the input has {channels}");
        ensure!(
            [rows, columns] == [down.output, across.output],
            InvalidInput,
            "a result of {} by {} needs an input of {} by {}, but got {x}",
            self.size[0],
            self.size[1],
            down.output,
            across.output
        );
        down.check(height)?;
        across.check(width)?;
        Ok(vec![self.epilogue.infer(inputs, &[images, self.size[0], self.size[1], outputs])?])
    }

    fn pack(&self, inputs: &[TensorType], index: usize) -> Option<Packing> {
        (index == 1).then(|| Packing::Panels(self.lower(&inputs[1]).1))
    }

    fn scratch(&self, inputs: &[TensorType], outputs: &[TensorType]) -> usize {
        scratch::total(&[Finisher::scratch(outputs[0].shape[3]), self.lower(&inputs[1]).0.scratch(inputs[0].shape[0])])
    }

    fn work(&self, inputs: &[TensorType], outputs: &[TensorType]) -> u64 {
        let ([height, width, _, channels], [down, across]) = (self.filter_dims(&inputs[1]), self.window_axes);
        // A dilation that shares a factor with the stride sends more taps to some outputs.
        let taps = |size: usize, window_axis: WindowAxis| {
            if window_axis.dilation == 1 { size.div_ceil(window_axis.stride) } else { size }
        };
        let search =
            (height * width) as u64 * (outputs[0].shape[0] * self.size[0] * across.stride.min(self.size[1])) as u64;
        search + outputs[0].count() as u64 * (taps(height, down) * taps(width, across) * channels.max(1)) as u64
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], mut scratch: &mut [u8]) -> Result<()> {
        let (x, filter, y) = (inputs[0], inputs[1], &mut outputs[0]);
        let ((layout, panels), output) = (self.lower(filter.ty), (&*y.ty.shape, y.ty.shape[3]));
        let finisher = Finisher::new(&self.epilogue, x.ty, &inputs[2..], output, Sums::Floats, true, &mut scratch);
        let (images, sink) = (x.ty.shape[0], finisher.sink());
        transpose_conv::TransposeConv { layout, images, data: x.bytes, panels, weights: filter.bytes, sink }
            .run(y.bytes, scratch);
        Ok(())
    }
}

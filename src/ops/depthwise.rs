//! Depthwise convolution.

use super::epilogue::{Epilogue, factors};
use super::finisher::{Finisher, Sums};
use super::window::WindowAxis;
use super::{Input, Operator, Output};
use crate::error::Result;
use crate::kernels::conv::Geometry;
use crate::kernels::depthwise::{self, Layout};
use crate::kernels::feed::Source;
use crate::kernels::pack::{Element, Packing};
use crate::kernels::scratch;
use crate::tensor::TensorType;
use crate::{ensure, pool};

/// Inputs: an NHWC image, a filter `[height, width, channels * multiplier]`, and the epilogue's.
/// With float32 data, 8-bit weights are widened.
#[derive(Clone, Debug, PartialEq)]
pub struct Depthwise {
    pub window_axes: [WindowAxis; 2],
    pub epilogue: Epilogue,
}

impl Depthwise {
    pub(super) fn layout(&self, x: &TensorType, filter: &TensorType) -> Layout {
        let (input, size) = ([x.shape[1], x.shape[2]], [filter.shape[0], filter.shape[1]]);
        let geometry = Geometry { input, channels: filter.shape[2], groups: 1, size, window_axes: self.window_axes };
        Layout { geometry, source: Source::of(x), data_channels: x.shape[3], expands: false, projects: false }
    }
}

impl Operator for Depthwise {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x, filter] = factors(inputs)?;
        let [images, _, _, channels] = x.shape.fixed("the input of a depthwise convolution")?;
        let [height, width, outputs] = filter.shape.fixed("the filter of a depthwise convolution")?;
        ensure!(
            outputs.is_multiple_of(channels),
            InvalidInput,
            "the filter has {outputs} channels, which is no multiple of the input's {channels}"
        );
        self.window_axes[0].check(height)?;
        self.window_axes[1].check(width)?;
        Ok(vec![
            self.epilogue.infer(inputs, &[images, self.window_axes[0].output, self.window_axes[1].output, outputs])?,
        ])
    }

    fn pack(&self, inputs: &[TensorType], index: usize) -> Option<Packing> {
        let filter = &inputs[1];
        let (taps, channels) = (filter.shape[0] * filter.shape[1], filter.shape[2]);
        (index == 1).then(|| Packing::Taps { element: Element::of(filter), taps, channels })
    }

    fn scratch(&self, inputs: &[TensorType], _: &[TensorType]) -> usize {
        let threads = pool::scratch_for_threads(self.layout(&inputs[0], &inputs[1]).scratch_per_thread());
        scratch::total(&[Finisher::scratch(inputs[1].shape[2]), threads])
    }

    fn work(&self, inputs: &[TensorType], outputs: &[TensorType]) -> u64 {
        outputs[0].count() as u64 * (inputs[1].shape[0] * inputs[1].shape[1]) as u64
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], mut scratch: &mut [u8]) -> Result<()> {
        let (x, filter, y) = (inputs[0], inputs[1], &mut outputs[0]);
        let output = (&*y.ty.shape, y.ty.shape.channels());
        let finisher = Finisher::new(&self.epilogue, x.ty, &inputs[2..], output, Sums::Floats, false, &mut scratch);
        let (layout, weights, sink) = (self.layout(x.ty, filter.ty), filter.values(), finisher.sink());
        depthwise::Depthwise { layout, data: x.bytes, weights, sink, expand: None, project: None }
            .run(y.bytes, scratch);
        Ok(())
    }
}

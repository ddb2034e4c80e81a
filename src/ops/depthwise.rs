//! Depthwise convolution.

use super::epilogue::{Epilogue, PreparedEpilogue, Producer, factors};
use super::window::WindowAxis;
use super::{Constants, Operator, Prepared, product};
use crate::error::Result;
use crate::kernels::pack::Packing;
use crate::kernels::product::conversion::DataKind;
use crate::kernels::product::depthwise::{self, Parts};
use crate::kernels::product::geometry::Geometry;
use crate::kernels::product::panels::Element;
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
    pub(super) fn geometry(&self, x: &TensorType, filter: &TensorType) -> Geometry {
        let input = [x.shape[1], x.shape[2]];
        let size = [filter.shape[0], filter.shape[1]];
        Geometry { input, channels: filter.shape[2], groups: 1, size, window_axes: self.window_axes }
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
        let taps = filter.shape[0] * filter.shape[1];
        let channels = filter.shape[2];
        (index == 1).then(|| Packing::Taps { element: Element::of(filter), taps, channels })
    }

    fn work(&self, inputs: &[TensorType], outputs: &[TensorType]) -> u64 {
        outputs[0].count() as u64 * (inputs[1].shape[0] * inputs[1].shape[1]) as u64
    }

    fn prepare(
        &self,
        inputs: &[TensorType],
        constants: &Constants,
        outputs: &[TensorType],
    ) -> Result<Option<Box<dyn Prepared>>> {
        let [x, filter] = factors(inputs)?;
        let epilogue =
            PreparedEpilogue::new(&self.epilogue, Producer::Depthwise, x, &outputs[0].shape, (inputs, 1), constants)?;
        let kernel = depthwise::Depthwise::new(self.geometry(x, filter), DataKind::of(x), x.shape[3], None, None)?;
        let scratch = pool::scratch_for_threads(kernel.scratch_per_thread());
        Ok(product::prepared(epilogue, scratch, move |data, &depthwise, out, scratch| {
            kernel.run(data, &Parts { expansion: None, depthwise, projection: None }, out, scratch)
        }))
    }
}

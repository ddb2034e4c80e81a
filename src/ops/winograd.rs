//! A convolution that a pass has chosen to run by Winograd's algorithm.

use super::conv::Conv;
use super::finisher::{Finisher, Sums};
use super::{Input, Operator, Output};
use crate::error::Result;
use crate::kernels::conv::Convolution;
use crate::kernels::feed::Source;
use crate::kernels::pack::Packing;
use crate::kernels::{scratch, winograd};
use crate::pool;
use crate::tensor::TensorType;
use crate::ukernel::Arithmetic;

/// It takes the inputs, and uses the pack, of the convolution, which `suits` must have accepted.
#[derive(Clone, Debug, PartialEq)]
pub struct Winograd(pub Conv);

/// With fewer channels, or on a smaller image, the transforms cost more than they save.
const MIN_CHANNELS: usize = 16;
const MIN_SIDE: usize = 6;

impl Winograd {
    /// Where the processor has an 8-bit dot product, quantized data is quicker through that.
    pub fn suits(conv: &Conv, x: &TensorType, filter: &TensorType) -> bool {
        let (geometry, feed, panels) = conv.lower(x, filter);
        geometry.size == [3, 3]
            && geometry.groups == 1
            && geometry.window_axes.iter().all(|window_axis| {
                window_axis.stride == 1 && window_axis.dilation == 1 && window_axis.output >= MIN_SIDE
            })
            && geometry.channels.min(panels.columns.len) >= MIN_CHANNELS
            && geometry.channels.is_multiple_of(winograd::CHANNEL_MULTIPLE)
            && feed.arithmetic != Arithmetic::Quads
            && !matches!(feed.source, Source::Dynamic { .. })
    }
}

impl Operator for Winograd {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        self.0.infer(inputs)
    }

    fn pack(&self, inputs: &[TensorType], index: usize) -> Option<Packing> {
        self.0.pack(inputs, index)
    }

    fn scratch(&self, inputs: &[TensorType], outputs: &[TensorType]) -> usize {
        let threads = pool::scratch_for_threads(winograd::scratch_per_thread(&self.0.geometry(&inputs[0], &inputs[1])));
        scratch::total(&[Finisher::scratch(outputs[0].shape.channels()), threads])
    }

    fn work(&self, inputs: &[TensorType], outputs: &[TensorType]) -> u64 {
        self.0.work(inputs, outputs)
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], mut scratch: &mut [u8]) -> Result<()> {
        let (x, filter, y) = (inputs[0], inputs[1], &mut outputs[0]);
        let ((geometry, feed, panels), output) = (self.0.lower(x.ty, filter.ty), (&*y.ty.shape, y.ty.shape.channels()));
        let finisher = Finisher::new(&self.0.epilogue, x.ty, &inputs[2..], output, Sums::Floats, true, &mut scratch);
        let (data, weights, sink) = (x.bytes, filter.bytes, finisher.sink());
        let convolution = Convolution { geometry, feed, data, panels, weights, operands: &|image| [image, 0], sink };
        winograd::run(&convolution, y.bytes, scratch);
        Ok(())
    }
}

//! Two-dimensional convolution.

use super::epilogue::{Epilogue, Hybrid, factors};
use super::finisher::{Finisher, Sums};
use super::window::WindowAxis;
use super::{Input, Operator, Output};
use crate::error::Result;
use crate::kernels::conv::{Convolution, Geometry};
use crate::kernels::feed::{Feed, Source};
use crate::kernels::pack::{Element, Extent, Packing, Panels};
use crate::kernels::scratch;
use crate::tensor::TensorType;
use crate::{ensure, pool};

crate::named_enum! {
    /// The order of a filter's axes: height, width, input channels and output channels.
    pub enum FilterLayout {
        Hwio,
        Ohwi,
    }
}

/// Inputs: an NHWC image, a filter, and the epilogue's. A filter with fewer input channels than the image makes groups.
#[derive(Clone, Debug, PartialEq)]
pub struct Conv {
    /// Down, then across.
    pub window_axes: [WindowAxis; 2],
    pub layout: FilterLayout,
    pub hybrid: Hybrid,
    pub epilogue: Epilogue,
}

impl Conv {
    /// The filter's height, width, input channels and output channels.
    pub fn filter_dims(&self, filter: &TensorType) -> [usize; 4] {
        let order = if self.layout == FilterLayout::Hwio { [0, 1, 2, 3] } else { [1, 2, 3, 0] };
        order.map(|axis| filter.shape[axis])
    }

    pub fn geometry(&self, x: &TensorType, filter: &TensorType) -> Geometry {
        let ([height, width, depth, _], channels) = (self.filter_dims(filter), x.shape[3]);
        let groups = channels.checked_div(depth).unwrap_or(1);
        Geometry {
            input: [x.shape[1], x.shape[2]],
            channels,
            groups,
            size: [height, width],
            window_axes: self.window_axes,
        }
    }

    /// What the kernel works on. A pointwise convolution is one matrix product over all images.
    pub(super) fn lower(&self, x: &TensorType, filter: &TensorType) -> (Geometry, Feed, Panels) {
        let (mut geometry, feed) = (self.geometry(x, filter), Feed::new(self.hybrid.source(x, filter, false)));
        let ([height, width, depth, outputs], groups) = (self.filter_dims(filter), geometry.groups);
        let (down, across) = if self.layout == FilterLayout::Hwio { (outputs, 1) } else { (1, height * width * depth) };
        // Runs of floats need no padding, so one pack serves every dilation.
        let run_taps = if feed.source == Source::Floats { height * width } else { geometry.run_taps() };
        let panels = Panels {
            element: Element::of(filter),
            arithmetic: feed.arithmetic,
            batches: groups,
            batch_stride: outputs / groups * across,
            runs: Extent { len: height * width / run_taps, stride: run_taps * depth * down },
            depth: Extent { len: run_taps * depth, stride: down },
            columns: Extent { len: outputs / groups, stride: across },
            narrow: Panels::suits_narrow(feed.arithmetic, depth, outputs / groups),
        };
        if geometry.is_pointwise() && !matches!(feed.source, Source::Dynamic { .. }) {
            geometry = Geometry { groups, ..Geometry::matrix(x.shape[0] * geometry.pixels(), geometry.channels) };
        }
        (geometry, feed, panels)
    }
}

impl Operator for Conv {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x, filter] = factors(inputs)?;
        let [images, _, _, channels] = x.shape.fixed("the input of a convolution")?;
        filter.shape.fixed::<4>("the filter of a convolution")?;
        let [height, width, depth, outputs] = self.filter_dims(filter);
        let groups = channels.checked_div(depth).unwrap_or(1);
        ensure!(
            groups > 0 && groups * depth == channels,
            InvalidInput,
            "the filter has {depth} input channels, but the input has {channels}"
        );
        ensure!(outputs % groups == 0, InvalidInput, "{outputs} output channels do not divide into {groups} groups");
        self.window_axes[0].check(height)?;
        self.window_axes[1].check(width)?;
        Ok(vec![
            self.epilogue.infer(inputs, &[images, self.window_axes[0].output, self.window_axes[1].output, outputs])?,
        ])
    }

    fn pack(&self, inputs: &[TensorType], index: usize) -> Option<Packing> {
        (index == 1).then(|| Packing::Panels(self.lower(&inputs[0], &inputs[1]).2))
    }

    fn scratch(&self, inputs: &[TensorType], outputs: &[TensorType]) -> usize {
        let (geometry, feed, _) = self.lower(&inputs[0], &inputs[1]);
        let threads = pool::scratch_for_threads(geometry.scratch_per_thread(&feed));
        scratch::total(&[Finisher::scratch(outputs[0].shape.channels()), threads])
    }

    fn work(&self, inputs: &[TensorType], outputs: &[TensorType]) -> u64 {
        let [height, width, depth, _] = self.filter_dims(&inputs[1]);
        outputs[0].count() as u64 * (height * width * depth.max(1)) as u64
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], mut scratch: &mut [u8]) -> Result<()> {
        let (x, filter, y) = (inputs[0], inputs[1], &mut outputs[0]);
        let (geometry, feed, panels) = self.lower(x.ty, filter.ty);
        let (sums, output) = (Sums::of(feed, &panels, filter.bytes), (&*y.ty.shape, y.ty.shape.channels()));
        let finisher = Finisher::new(&self.epilogue, x.ty, &inputs[2..], output, sums, true, &mut scratch);
        let (data, weights, sink) = (x.bytes, filter.bytes, finisher.sink());
        Convolution { geometry, feed, data, panels, weights, operands: &|image| [image, 0], sink }
            .run(y.bytes, scratch);
        Ok(())
    }
}

//! Two-dimensional convolution.

use super::epilogue::{Epilogue, Hybrid, PreparedEpilogue, Producer, factors};
use super::window::WindowAxis;
use super::{Constants, Operator, Prepared, product};
use crate::error::Result;
use crate::kernels::pack::Packing;
use crate::kernels::product::conv::Convolution;
use crate::kernels::product::conversion::{Conversion, DataKind};
use crate::kernels::product::geometry::Geometry;
use crate::kernels::product::panels::{Element, Extent, Panels};
use crate::kernels::product::{pruned, shorts};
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
    /// Vertical, then horizontal.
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
        let [height, width, depth, _] = self.filter_dims(filter);
        let channels = x.shape[3];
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
    pub(super) fn lower(&self, x: &TensorType, filter: &TensorType) -> (Geometry, Conversion, Panels) {
        let mut geometry = self.geometry(x, filter);
        let conversion = self.hybrid.conversion(x, filter, false);
        let [height, width, depth, outputs] = self.filter_dims(filter);
        let groups = geometry.groups;
        let (depth_stride, column_stride) =
            if self.layout == FilterLayout::Hwio { (outputs, 1) } else { (1, height * width * depth) };
        // Runs of floats need no padding, so one pack serves every dilation.
        let run_taps = if conversion.kind == DataKind::Floats { height * width } else { geometry.run_taps() };
        let few_columns = Panels::has_few_columns(conversion.arithmetic, depth, outputs / groups);
        let is_quantized_here = matches!(conversion.kind, DataKind::Dynamic { .. } | DataKind::Ranged);
        let panels = Panels {
            element: Element::of(filter),
            arithmetic: conversion.arithmetic,
            batches: groups,
            batch_stride: outputs / groups * column_stride,
            runs: Extent { len: height * width / run_taps, stride: run_taps * depth * depth_stride },
            depth: Extent { len: run_taps * depth, stride: depth_stride },
            columns: Extent { len: outputs / groups, stride: column_stride },
            few_columns,
            may_be_pruned: conversion.kind == DataKind::Floats && [height, width, groups] == [1; 3] && !few_columns,
            // With stored bytes, a pass may hand the pack to Winograd's algorithm or to a bottleneck, which read pairs.
            may_be_shorts: is_quantized_here && groups == 1 && shorts::may_gain(conversion.arithmetic),
        };
        if geometry.is_pointwise() && !matches!(conversion.kind, DataKind::Dynamic { .. }) {
            geometry = Geometry { groups, ..Geometry::matrix(x.shape[0] * geometry.pixels(), geometry.channels) };
        }
        (geometry, conversion, panels)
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

    fn work(&self, inputs: &[TensorType], outputs: &[TensorType]) -> u64 {
        let [height, width, depth, _] = self.filter_dims(&inputs[1]);
        outputs[0].count() as u64 * (height * width * depth.max(1)) as u64
    }

    fn prepare(
        &self,
        inputs: &[TensorType],
        constants: &Constants,
        outputs: &[TensorType],
    ) -> Result<Option<Box<dyn Prepared>>> {
        let (geometry, conversion, panels) = self.lower(&inputs[0], &inputs[1]);
        let (conversion, panels) = shorts::as_packed(conversion, panels, constants(1));
        let producer = Producer::Gemm(conversion, panels);
        let epilogue =
            PreparedEpilogue::new(&self.epilogue, producer, &inputs[0], &outputs[0].shape, (inputs, 1), constants)?;
        let kernel = Convolution::new(geometry, conversion, pruned::as_packed(panels, constants(1)))?;
        let scratch = pool::scratch_for_threads(kernel.scratch_per_thread());
        Ok(product::prepared(epilogue, scratch, move |data, operands, out, scratch| {
            kernel.run(data, operands, &|image| [image, 0], out, scratch)
        }))
    }
}

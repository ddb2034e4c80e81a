//! Three-dimensional convolutions, as two-dimensional ones whose channels also run over the taps in depth.

use super::ir::{Graph, Tensor};
use crate::error::Result;
use crate::ops::conv::{Conv, FilterLayout};
use crate::ops::epilogue::{Epilogue, Hybrid};
use crate::ops::transpose_conv::TransposeConv;
use crate::ops::window::WindowAxis;
use crate::tensor::Shape;

impl Graph {
    /// From `[batch, depth, height, width, channels]` to `[batch * outputs, height, width, taps * channels]`.
    fn unfold_depth(&mut self, x: Tensor, taps: usize, deep: WindowAxis) -> Result<Tensor> {
        deep.check(taps)?;
        let after = deep.reach(taps) as i64 - deep.padding as i64 - x.ty.shape[1] as i64;
        let x = self.pad_axis(x, 1, [deep.padding as i64, after.max(0)], None)?;
        let [batch, _, height, width, channels] = x.ty.shape.fixed("the input")?;
        let [volume, plane, ..] = x.ty.shape.strides();
        let shape = Shape::new(&[batch, deep.output, height * width, taps, channels])?;
        let strides = [volume, plane.wrapping_mul(deep.stride), channels, plane.wrapping_mul(deep.dilation), 1];
        self.view(x, shape, &strides)?.reshape(&[batch * deep.output, height, width, taps * channels])
    }

    /// Of an NDHWC volume by a filter `[depth, height, width, in, out]`, in one group. `operands` are the epilogue's.
    pub fn conv_3d(
        &mut self,
        x: Tensor,
        filter: Tensor,
        [deep, window_axes @ ..]: [WindowAxis; 3],
        epilogue: Epilogue,
        operands: &[Tensor],
    ) -> Result<Tensor> {
        let [batch, ..] = x.ty.shape.fixed::<5>("the input")?;
        let [taps, rows, columns, inputs, outputs] = filter.ty.shape.fixed("the filter")?;
        let x = self.unfold_depth(x, taps, deep)?;
        let filter = self.transpose(filter, &[1, 2, 0, 3, 4])?.reshape(&[rows, columns, taps * inputs, outputs])?;
        let conv = Conv { window_axes, layout: FilterLayout::Hwio, hybrid: Hybrid::Widen, epilogue };
        let y = self.apply(conv, &[&[x, filter], operands].concat())?;
        y.reshape(&[batch, deep.output, window_axes[0].output, window_axes[1].output, outputs])
    }

    /// By a filter `[depth, height, width, out, in]`, to a volume of `size`. The window axes are as in `TransposeConv`.
    /// In depth it is a convolution with the taps reversed, over the input spread by the stride.
    pub fn transpose_conv_3d(
        &mut self,
        [x, filter]: [Tensor; 2],
        [deep, window_axes @ ..]: [WindowAxis; 3],
        [depth, size @ ..]: [usize; 3],
        epilogue: Epilogue,
        operands: &[Tensor],
    ) -> Result<Tensor> {
        let [batch, ..] = x.ty.shape.fixed::<5>("the input")?;
        let [taps, rows, columns, outputs, inputs] = filter.ty.shape.fixed("the filter")?;
        deep.check(taps)?;
        let x = self.spread(x, 1, deep.stride - 1, None)?;
        let x = self.pad_axis(x, 1, [(deep.extent(taps) - 1) as i64 - deep.padding as i64, 0], None)?;
        let x = self.unfold_depth(x, taps, WindowAxis { stride: 1, padding: 0, output: depth, ..deep })?;
        let filter = self.flip(filter, 0)?;
        let filter = self.transpose(filter, &[1, 2, 3, 0, 4])?.reshape(&[rows, columns, outputs, taps * inputs])?;
        let op = TransposeConv { window_axes, size, outputs_first: false, epilogue };
        self.apply(op, &[&[x, filter], operands].concat())?.reshape(&[batch, depth, size[0], size[1], outputs])
    }
}

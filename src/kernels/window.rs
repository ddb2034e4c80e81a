//! How a window slides over an image, for convolution and pooling.

use crate::ensure;
use crate::error::Result;
use crate::tensor::MAX_ELEMENTS;

/// How a window moves along one axis. Output `i` starts at input `i * stride - padding`; what lies outside is padding.
/// The output's length is explicit, which covers every padding and rounding mode.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WindowAxis {
    pub stride: usize,
    pub dilation: usize,
    pub padding: usize,
    pub output: usize,
}

impl WindowAxis {
    /// TensorFlow's SAME padding if `same`, and VALID otherwise, for a window of `size` taps.
    pub fn padded(same: bool, input: usize, size: usize, stride: usize, dilation: usize) -> Result<Self> {
        let mut window_axis = WindowAxis { stride, dilation, padding: 0, output: 0 };
        window_axis.check(size)?;
        let extent = window_axis.extent(size);
        window_axis.output = if same { input } else { (input + 1).saturating_sub(extent) }.div_ceil(stride);
        window_axis.check(size)?;
        window_axis.padding = if same { window_axis.reach(size).saturating_sub(input) / 2 } else { 0 };
        Ok(window_axis)
    }

    /// Makes sure that no index along the axis overflows.
    pub fn check(&self, size: usize) -> Result<()> {
        let WindowAxis { stride, dilation, padding, output } = *self;
        ensure!(
            size > 0 && stride > 0 && dilation > 0,
            InvalidInput,
            "a window's size ({size}), stride ({stride}) and dilation ({dilation}) must be positive"
        );
        let reach = output.max(1).saturating_mul(stride).saturating_add(size.saturating_mul(dilation));
        ensure!(
            reach.saturating_add(padding) <= MAX_ELEMENTS / 2,
            LimitExceeded,
            "a window of size {size}, stride {stride}, dilation {dilation} and padding {padding} reaches too far"
        );
        Ok(())
    }

    /// The inputs from a window's first tap to its last.
    pub fn extent(&self, size: usize) -> usize {
        (size - 1) * self.dilation + 1
    }

    /// The inputs, padding included, that all the windows span.
    pub fn reach(&self, size: usize) -> usize {
        self.output.saturating_sub(1) * self.stride + self.extent(size)
    }

    /// The taps of output `at` that fall inside an input of length `input`.
    pub fn taps_inside(&self, at: usize, size: usize, input: usize) -> std::ops::Range<usize> {
        let origin = at * self.stride;
        let end = (input + self.padding).saturating_sub(origin).div_ceil(self.dilation).min(size);
        self.padding.saturating_sub(origin).div_ceil(self.dilation).min(end)..end
    }
}

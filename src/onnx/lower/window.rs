//! The strides, dilations and padding of convolutions and pools.

use super::Lowering;
use crate::ensure;
use crate::error::Result;
use crate::graph::Tensor;
use crate::graph::builder::size;
use crate::ops::window::WindowAxis;

/// That of an axis of length 1, which makes a signal an image.
pub const STILL: WindowAxis = WindowAxis { stride: 1, dilation: 1, padding: 0, output: 1 };

/// A window along one spatial axis.
#[derive(Clone, Copy)]
pub struct Window {
    pub taps: usize,
    pub axis: WindowAxis,
    /// The padding after the input. That before it is the axis's.
    pub padding_after: usize,
}

impl Lowering<'_> {
    /// One entry of a list that, if it is given, has so many.
    pub(super) fn entry(&self, name: &str, [entry, entries]: [usize; 2], default: i64) -> Result<i64> {
        let list = self.options.ints(name);
        ensure!(
            list.is_empty() || list.len() == entries,
            InvalidInput,
            "{name} needs {entries} values, but has {}",
            list.len()
        );
        Ok(list.get(entry).copied().unwrap_or(default))
    }

    /// The stride and the dilation along one of `axes`, with no padding and no output yet.
    pub(super) fn steps(&self, axis: usize, axes: usize, taps: usize) -> Result<WindowAxis> {
        let stride = size(self.entry("strides", [axis, axes], 1)?)?;
        let window_axis = WindowAxis { stride, dilation: size(self.entry("dilations", [axis, axes], 1)?)?, ..STILL };
        window_axis.check(taps)?;
        Ok(window_axis)
    }

    pub(super) fn auto_pad(&self) -> Result<&'static str> {
        self.options.choice("auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER")
    }

    /// The given padding before and after one of `axes`.
    pub(super) fn pads(&self, axis: usize, axes: usize) -> Result<[usize; 2]> {
        Ok([size(self.entry("pads", [axis, 2 * axes], 0)?)?, size(self.entry("pads", [axes + axis, 2 * axes], 0)?)?])
    }

    /// The windows of `taps` over an input of these `lens`.
    pub(super) fn windows(&self, lens: &[usize], taps: &[usize]) -> Result<Vec<Window>> {
        let axes = lens.len();
        ensure!(taps.len() == axes, InvalidInput, "a window of {} axes does not fit an input of {axes}", taps.len());
        ensure!((1..=3).contains(&axes), Unsupported, "a window may have 1 to 3 axes, but has {axes}");
        let auto_pad = self.auto_pad()?;
        let mut windows = Vec::new();
        for (index, (&len, &taps)) in lens.iter().zip(taps).enumerate() {
            let mut axis = self.steps(index, axes, taps)?;
            let [mut before, mut after] = if auto_pad == "NOTSET" { self.pads(index, axes)? } else { [0; 2] };
            if auto_pad.starts_with("SAME") {
                let total =
                    WindowAxis::padded(true, len, taps, axis.stride, axis.dilation)?.reach(taps).saturating_sub(len);
                before = (total + usize::from(auto_pad == "SAME_LOWER")) / 2;
                after = total - before;
            }
            let room = len as i64 + before as i64 + after as i64 - axis.extent(taps) as i64;
            let stride = axis.stride as i64;
            let mut last = room.div_euclid(stride);
            // A last, partial window must start inside the input or the padding before it.
            if self.options.flag("ceil_mode") && room % stride != 0 && (last + 1) * stride < len as i64 + before as i64
            {
                last += 1;
            }
            ensure!(last >= 0 || len == 0, InvalidInput, "a window of {taps} does not fit a length of {len}");
            (axis.padding, axis.output) = (before, size((last + 1).max(0))?);
            axis.check(taps)?;
            windows.push(Window { taps, axis, padding_after: after });
        }
        Ok(windows)
    }
}

/// The lengths after the batch and the channels.
pub fn spatial(x: &Tensor) -> &[usize] {
    x.ty.shape.get(2..).unwrap_or_default()
}

use super::{Finish, Store, sys};
use crate::tensor::MatrixMut;

/// The channels of each pixel in a plane.
pub const PLANE_CHANNELS: usize = 16;
const PIXEL_BYTES: usize = 4 * PLANE_CHANNELS;

/// A depthwise convolution over one plane, whose padding is already in place.
#[derive(Clone, Copy)]
pub struct Depthwise<'a> {
    /// Each row is read as if its width were a multiple of four.
    pub plane: &'a [f32],
    /// The plane's pixels from one output to the next, across and down.
    pub steps: [usize; 2],
    /// The byte offsets, from a window's corner, of its runs of `run_taps` neighbouring taps, in rising order.
    pub runs: &'a [u32],
    pub run_taps: usize,
    /// For each four channels, four weights for each tap.
    pub weights: &'a [f32],
    /// The outputs in a row.
    pub width: usize,
    pub finish: &'a Finish<'a>,
    pub first_channel: usize,
}

impl Depthwise<'_> {
    /// How many neighbouring taps the best tile for such a window takes at a time.
    pub fn best_run_taps(taps_across: usize, stride: usize, dilation: usize) -> usize {
        if taps_across.is_multiple_of(3) && stride == 1 && dilation == 1 { 3 } else { 1 }
    }

    /// Writes all of `out`, which has a row for each pixel and at most `PLANE_CHANNELS` columns.
    pub fn run(&self, out: &mut MatrixMut) {
        let Depthwise { plane, steps: [step, row_step], runs, run_taps, width, finish, .. } = *self;
        let (rows, channels) = (out.rows() / width, out.width() / finish.store.width());
        let padded = channels.next_multiple_of(4);
        assert!(rows > 0 && channels <= PLANE_CHANNELS && finish.store != Store::Steps);
        let last_corner = (rows - 1) as u64 * row_step as u64 + (width.next_multiple_of(4) - 1) as u64 * step as u64;
        let end = (last_corner + run_taps as u64) * PIXEL_BYTES as u64 + u64::from(*runs.iter().max().unwrap());
        assert!(end <= size_of_val(plane) as u64);
        let tiles = match (step, run_taps) {
            (1, 3) => sys::whippet_depthwise_stride1_taps3,
            (1, 1) => sys::whippet_depthwise_stride1_taps1,
            (2, 1) => sys::whippet_depthwise_stride2_taps1,
            (_, 1) => sys::whippet_depthwise_taps1,
            _ => unreachable!("`best_run_taps` gives no other"),
        };
        let call = sys::Depthwise {
            plane: plane.as_ptr(),
            step: step * PIXEL_BYTES,
            row_step: row_step.wrapping_mul(PIXEL_BYTES),
            runs: runs.as_ptr(),
            run_count: runs.len(),
            weights: self.weights[..padded * runs.len() * run_taps].as_ptr(),
            channels,
            out: out.as_mut_ptr(),
            out_step: out.stride(),
            width,
            rows,
            finish: finish.raw(self.first_channel, padded),
        };
        // SAFETY: all that the call names is inside its slices, as checked above.
        unsafe { tiles(&call) };
    }
}

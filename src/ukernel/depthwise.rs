use super::{Finish, Store, sys};
use crate::memory::MatrixMut;

/// The channels of each pixel in a plane.
pub const PLANE_CHANNELS: usize = 16;
const PIXEL_BYTES: usize = 4 * PLANE_CHANNELS;

/// A window's taps as runs of three neighbours, of two, and of one. Neighbouring outputs share a run's loads.
pub struct Window<'a> {
    /// For each run, its byte offsets from the window's corner in the plane and in the weights.
    runs: &'a [[u32; 2]],
    /// Where the runs of two and of one begin.
    starts: [usize; 2],
    taps: usize,
    /// The plane's pixels from the corner to beyond the last tap.
    span: usize,
    stride: usize,
}

impl<'a> Window<'a> {
    /// `steps` are the plane's pixels from one tap to the next, down and across, and `stride` those between two outputs
    /// of a row. The table needs an entry for each tap.
    pub fn new(size: [usize; 2], steps: [usize; 2], stride: usize, table: &'a mut [[u32; 2]]) -> Self {
        let [height, width] = size;
        let threes = width.saturating_sub([0, 4, 2][width % 3]);
        let edges = if stride <= 2 && steps[1] == 1 {
            [0, threes, width - (width - threes) % 2, width]
        } else {
            [0, 0, 0, width]
        };
        let (mut count, mut ends) = (0, [0; 3]);
        for (kind, end) in ends.iter_mut().enumerate() {
            for row in 0..height {
                for column in (edges[kind]..edges[kind + 1]).step_by(3 - kind) {
                    let pixel = row * steps[0] + column * steps[1];
                    table[count] = [(pixel * PIXEL_BYTES) as u32, ((row * width + column) * 16) as u32];
                    count += 1;
                }
            }
            *end = count;
        }
        let span = (height - 1).strict_mul(steps[0]).strict_add((width - 1).strict_mul(steps[1]) + 1);
        Window { runs: &table[..count], starts: [ends[0], ends[1]], taps: height * width, span, stride }
    }
}

/// A depthwise convolution over one plane, whose padding is already in place.
#[derive(Clone, Copy)]
pub struct Depthwise<'a> {
    /// Each row is read as if its width were a multiple of four.
    pub plane: &'a [f32],
    /// The plane's pixels from one row of outputs to the next.
    pub row_step: usize,
    pub window: &'a Window<'a>,
    /// For each four channels, four weights for each tap.
    pub weights: &'a [f32],
    /// The outputs in a row.
    pub width: usize,
    pub finish: &'a Finish<'a>,
    pub first_channel: usize,
}

impl Depthwise<'_> {
    /// Writes all of `out`, which has a row for each pixel and at most `PLANE_CHANNELS` columns.
    pub fn run(&self, out: &mut MatrixMut) {
        let Depthwise { plane, row_step, window, width, finish, .. } = *self;
        let Window { runs, starts, taps, span, stride } = *window;
        let (rows, channels) = (out.rows() / width, out.width() / finish.store.width());
        let padded = channels.next_multiple_of(4);
        assert!(rows > 0 && channels <= PLANE_CHANNELS && finish.store != Store::Steps);
        let last_corner = (rows - 1) as u64 * row_step as u64 + (width.next_multiple_of(4) - 1) as u64 * stride as u64;
        assert!(last_corner + span as u64 <= (plane.len() / PLANE_CHANNELS) as u64);
        let tiles = match stride {
            1 => sys::whippet_depthwise_stride1,
            2 => sys::whippet_depthwise_stride2,
            _ => sys::whippet_depthwise_any_stride,
        };
        let call = sys::Depthwise {
            plane: plane.as_ptr(),
            step: stride * PIXEL_BYTES,
            row_step: row_step.wrapping_mul(PIXEL_BYTES),
            runs: [0, starts[0], starts[1], runs.len()].map(|start| runs[start..].as_ptr()),
            weights: self.weights[..padded * taps].as_ptr(),
            window_bytes: 16 * taps,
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

//! The checked call of depthwise.c.

use super::{Run, Store, TileEpilogue, sys};
use crate::error::Result;
use crate::memory::{Buffer, MatrixMut};
use bytemuck::{cast_slice, cast_slice_mut};

/// The channels of each pixel in a plane: one cache line of floats.
pub const PLANE_CHANNELS: usize = 16;
const PIXEL_BYTES: usize = 4 * PLANE_CHANNELS;

/// A window's taps as runs of three neighbours, of two, and of one. Neighbouring outputs share a run's loads.
pub struct Window {
    /// They count from the window's corner in the plane and in the weights.
    runs: Buffer,
    /// Where the runs of three, of two and of one end.
    ends: [usize; 3],
    taps: usize,
    /// The plane's pixels from the corner to beyond the last tap.
    span: usize,
    stride: usize,
}

impl Window {
    /// `tap_strides` are the plane's pixels from a tap to the one below and to the next in its row. `stride` is those
    /// between two outputs of a row.
    pub fn new([height, width]: [usize; 2], tap_strides: [usize; 2], stride: usize) -> Result<Self> {
        // Two runs of two are quicker than one of three and a single tap.
        let in_threes = match width % 3 {
            0 => width,
            1 => width.saturating_sub(4),
            _ => width - 2,
        };
        let has_runs = stride <= 2 && tap_strides[1] == 1;
        let edges = if has_runs { [0, in_threes, width - (width - in_threes) % 2, width] } else { [0, 0, 0, width] };
        let mut runs = Buffer::new((height * width).saturating_mul(size_of::<Run>()))?;
        let table: &mut [Run] = cast_slice_mut(&mut runs);
        let mut count = 0;
        let mut ends = [0; 3];
        for (kind, run_taps) in [3, 2, 1].into_iter().enumerate() {
            for row in 0..height {
                for column in (edges[kind]..edges[kind + 1]).step_by(run_taps) {
                    let pixel = row * tap_strides[0] + column * tap_strides[1];
                    table[count] =
                        Run { data: (pixel * PIXEL_BYTES) as u32, weights: ((row * width + column) * 16) as u32 };
                    count += 1;
                }
            }
            ends[kind] = count;
        }
        let span = (height - 1).strict_mul(tap_strides[0]).strict_add((width - 1).strict_mul(tap_strides[1]) + 1);
        Ok(Window { runs, ends, taps: height * width, span, stride })
    }
}

/// A depthwise convolution over one plane, whose padding is already in place.
#[derive(Clone, Copy)]
pub struct Depthwise<'a> {
    /// Each row is read as if its width were a multiple of four.
    pub plane: &'a [f32],
    /// The plane's pixels from one row of outputs to the next.
    pub row_stride: usize,
    pub window: &'a Window,
    /// For each four channels, four weights for each tap.
    pub weights: &'a [f32],
    /// The outputs in a row.
    pub width: usize,
    /// Without a residual.
    pub epilogue: &'a TileEpilogue<'a>,
    pub first_channel: usize,
}

impl Depthwise<'_> {
    /// Writes all of `out`, which has a row for each pixel and at most `PLANE_CHANNELS` columns.
    pub fn run(&self, out: &mut MatrixMut) {
        let Depthwise { plane, row_stride, window, width, epilogue, .. } = *self;
        let Window { ends, taps, span, stride, .. } = *window;
        let rows = out.rows() / width;
        let channels = out.width() / epilogue.store.width();
        let padded = channels.next_multiple_of(4);
        assert!(rows > 0 && channels <= PLANE_CHANNELS);
        assert!(epilogue.store != Store::Centered && epilogue.residual.is_none());
        let last_corner =
            (rows - 1) as u64 * row_stride as u64 + (width.next_multiple_of(4) - 1) as u64 * stride as u64;
        assert!(last_corner + span as u64 <= (plane.len() / PLANE_CHANNELS) as u64);
        let only_clamps = epilogue.affine.is_empty() && epilogue.slopes.is_none();
        let slides = ends == [3; 3] && channels == padded && only_clamps;
        let tiles = match stride {
            1 if slides => sys::whippet_depthwise_slide1,
            2 if slides => sys::whippet_depthwise_slide2,
            1 => sys::whippet_depthwise_stride1,
            2 => sys::whippet_depthwise_stride2,
            _ => sys::whippet_depthwise_any_stride,
        };
        let runs: &[Run] = cast_slice(&window.runs);
        let call = sys::Depthwise {
            plane: plane.as_ptr(),
            stride: stride * PIXEL_BYTES,
            row_stride: row_stride.wrapping_mul(PIXEL_BYTES),
            runs: runs.as_ptr(),
            runs_of_two: runs[ends[0]..].as_ptr(),
            single_taps: runs[ends[1]..].as_ptr(),
            runs_end: runs[ends[2]..].as_ptr(),
            weights: self.weights[..padded * taps].as_ptr(),
            window_bytes: 16 * taps,
            channels,
            out: out.as_mut_ptr(),
            out_stride: out.stride(),
            width,
            rows,
            epilogue: epilogue.checked(self.first_channel, padded),
        };
        // SAFETY: all that the call names is inside its slices, as checked above.
        unsafe { tiles(&call) };
    }
}

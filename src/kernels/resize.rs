//! Scales images, a row of the output at a time.

use super::cast::narrow;
use super::copy::copy_bytes;
use super::integer::sign_flip;
use super::math::ROUNDER;
use crate::simd::{F32x4, Operand, U8x16, zip};
use crate::tensor::DType;
use bytemuck::{cast_slice, cast_slice_mut};

/// The two neighbours of a position, and the share of the second.
#[derive(Clone, Copy)]
pub struct Between {
    pub first: usize,
    pub second: usize,
    pub share: f32,
}

/// A `Between` for a column of the output, as words in scratch memory: byte offsets in a row, and the bits of the share.
pub type Column = [u32; 3];

impl Between {
    pub fn to_column(self, pixel_bytes: usize) -> Column {
        [(self.first * pixel_bytes) as u32, (self.second * pixel_bytes) as u32, self.share.to_bits()]
    }
}

pub struct Scaling<'a> {
    pub from: &'a [u8],
    pub dtype: DType,
    pub channels: usize,
    /// Of the input.
    pub row_bytes: usize,
    pub columns: &'a [Column],
    /// The input's rows for a row of the output, both counted through the whole batch.
    pub rows: &'a (dyn Fn(usize) -> Between + Sync),
}

/// The scratch that `bilinear` needs for output rows of `len` elements: three such rows of floats, with a vector to spare.
pub fn bilinear_scratch(len: usize) -> usize {
    len.saturating_add(4).saturating_mul(12)
}

impl Scaling<'_> {
    pub fn nearest(&self, first_row: usize, to: &mut [u8]) {
        let pixel_bytes = self.channels * self.dtype.size();
        let mut previous: Option<(usize, &[u8])> = None;
        for (to, row) in to.chunks_mut(self.columns.len() * pixel_bytes).zip(first_row..) {
            let source = (self.rows)(row).first;
            match previous {
                Some((same, done)) if same == source => copy_bytes(done, to),
                _ => self.pick_pixels(&self.from[source * self.row_bytes..], pixel_bytes, to),
            }
            previous = Some((source, to));
        }
    }

    fn pick_pixels(&self, from: &[u8], pixel_bytes: usize, to: &mut [u8]) {
        for (&[offset, ..], at) in self.columns.iter().zip((0..).step_by(pixel_bytes)) {
            let from = &from[offset as usize..];
            let to = &mut to[at..];
            match (from.first_chunk(), to.first_chunk_mut()) {
                // What a vector writes beyond a small pixel, the next pixels overwrite.
                (Some(from), Some(to)) if pixel_bytes <= 16 => U8x16::load(from).store(to),
                _ => copy_bytes(&from[..pixel_bytes], &mut to[..pixel_bytes]),
            }
        }
    }

    /// Input rows are stretched across first, and kept while the output needs them. The blend down the image is then
    /// along whole rows, however few the channels.
    pub fn bilinear(&self, first_row: usize, to: &mut [u8], scratch: &mut [u8]) {
        let len = self.columns.len() * self.channels;
        let (mut upper, scratch) = scratch.split_at_mut(4 * (len + 4));
        let (mut lower, words) = scratch.split_at_mut(4 * (len + 4));
        let mut held = [usize::MAX; 2];
        for (to, row) in to.chunks_mut(len * self.dtype.size()).zip(first_row..) {
            let Between { first, second, share } = (self.rows)(row);
            if held[0] != first && held[1] == first {
                (upper, lower, held) = (lower, upper, [first, held[0]]);
            }
            if std::mem::replace(&mut held[0], first) != first {
                self.stretch(first, cast_slice_mut(upper));
            }
            if second != first && std::mem::replace(&mut held[1], second) != second {
                self.stretch(second, cast_slice_mut(lower));
            }
            let above = Operand::Values(upper);
            let below = Operand::Values(if second == first { upper } else { lower });
            if self.dtype == DType::F32 {
                blend(above, below, share, -0.0, to);
            } else {
                blend(above, below, share, ROUNDER - f32::from(sign_flip(self.dtype)), &mut words[..4 * len]);
                narrow(&words[..4 * len], self.dtype, to);
            }
        }
    }

    fn stretch(&self, row: usize, to: &mut [f32]) {
        let from = &self.from[row * self.row_bytes..];
        if self.dtype == DType::F32 && self.channels.is_multiple_of(8) {
            return self
                .stretch_eights(cast_slice(from), cast_slice_mut(&mut to[..self.columns.len() * self.channels]));
        } else if self.dtype == DType::F32 {
            return self.stretch_by(4, to, |at| F32x4::from_bits(U8x16::load_padded(from, at).to_words()));
        }
        let flip = U8x16::splat(sign_flip(self.dtype));
        self.stretch_by(1, to, |at| (U8x16::load_padded(from, at) ^ flip).widen()[0].widen()[0].to_f32());
    }

    #[inline(never)]
    fn stretch_eights(&self, from: &[[f32; 8]], to: &mut [[f32; 8]]) {
        let len = self.channels / 8;
        for (&[first, second, share], to) in self.columns.iter().zip(to.chunks_exact_mut(len)) {
            let (left, right) = (&from[first as usize / 32..][..len], &from[second as usize / 32..][..len]);
            let share = F32x4::splat(f32::from_bits(share));
            for at in 0..len {
                let (low, high) = (F32x4::load_at(&left[at], 0), F32x4::load_at(&left[at], 4));
                (F32x4::load_at(&right[at], 0) - low).mul_add(share, low).store_at(&mut to[at], 0);
                (F32x4::load_at(&right[at], 4) - high).mul_add(share, high).store_at(&mut to[at], 4);
            }
        }
    }

    /// The last vector of a pixel may spill into the next, which then overwrites it.
    #[inline(always)]
    fn stretch_by(&self, width: usize, to: &mut [f32], load: impl Fn(usize) -> F32x4) {
        let vectors = self.channels.div_ceil(4);
        let mut start = 0;
        for &[first, second, share] in self.columns {
            let share = F32x4::splat(f32::from_bits(share));
            let mut at = 0;
            for to in to[start..start + 4 * vectors].as_chunks_mut().0 {
                let left = load(first as usize + at);
                (load(second as usize + at) - left).mul_add(share, left).store(to);
                at += 4 * width;
            }
            start += self.channels;
        }
    }
}

fn blend(above: Operand, below: Operand, share: f32, offset: f32, to: &mut [u8]) {
    zip(above, below, to, &|lanes| {
        let (share, offset) = (F32x4::splat(share), F32x4::splat(offset));
        lanes.floats::<true>(|above, below| (below - above).mul_add(share, above) + offset);
    });
}

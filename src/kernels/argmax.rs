//! Where along an axis the largest element first is. The smallest is the largest under a flipped order.

use super::integer;
use super::rows::peak_of_numbers;
use crate::simd::{F32x4, I32x4, U8x16};
use crate::tensor::DType;
use bytemuck::cast_slice;

/// A search through `len` elements, `stride` apart.
#[derive(Clone, Copy)]
pub struct Search {
    pub dtype: DType,
    pub smallest: bool,
    pub len: usize,
    pub stride: usize,
}

impl Search {
    /// Searches from each of the first elements of `from`, at most `columns`. Gives the positions, and how many.
    pub fn run(self, from: &[u8], columns: usize) -> ([i32; 4], usize) {
        let sign = if self.smallest { -1.0 } else { 1.0 };
        let position = match self.dtype {
            DType::F32 if columns >= 4 => return (self.in_columns(sign, |at| F32x4::load_at(cast_slice(from), at)), 4),
            dtype if dtype.size() == 1 && columns >= 4 => {
                let flip = U8x16::splat(integer::sign_flip(dtype));
                return (
                    self.in_columns(sign, |at| (U8x16::load_padded(from, at) ^ flip).widen()[0].widen()[0].to_f32()),
                    4,
                );
            }
            DType::F32 if self.stride == 1 && self.len >= 8 => in_float_row(&cast_slice(from)[..self.len], sign),
            DType::F32 => self.scan(|at| sign * cast_slice::<u8, f32>(from)[at]),
            DType::I16 => self.scan(|at| cast_slice::<u8, i16>(from)[at] ^ -i16::from(self.smallest)),
            DType::I32 => self.scan(|at| cast_slice::<u8, i32>(from)[at] ^ -i32::from(self.smallest)),
            DType::I64 => self.scan(|at| cast_slice::<u8, i64>(from)[at] ^ -i64::from(self.smallest)),
            DType::F64 => self.scan(|at| f64::from(sign) * cast_slice::<u8, f64>(from)[at]),
            dtype if dtype.size() == 1 && self.stride == 1 && self.len >= 16 => {
                in_byte_row(&from[..self.len], integer::sign_flip(dtype) ^ if self.smallest { 0xff } else { 0 })
            }
            dtype => self.scan(|at| integer::rank(dtype, integer::read(dtype, from, at)) ^ -i64::from(self.smallest)),
        };
        ([position as i32, 0, 0, 0], 1)
    }

    fn scan<T: PartialOrd>(self, value: impl Fn(usize) -> T) -> usize {
        let mut best = value(0);
        let mut position = 0;
        for at in 1..self.len {
            let x = value(at * self.stride);
            if x > best {
                (best, position) = (x, at);
            }
        }
        position
    }

    fn in_columns(self, sign: f32, load: impl Fn(usize) -> F32x4) -> [i32; 4] {
        let sign = F32x4::splat(sign);
        let mut best = load(0) * sign;
        let mut positions = I32x4::splat(0);
        for at in 1..self.len {
            let x = load(at * self.stride) * sign;
            (best, positions) = (best.at_least(x), I32x4::select(best.less(x), I32x4::splat(at as i32), positions));
        }
        positions.to_array()
    }
}

fn in_float_row(row: &[f32], sign: f32) -> usize {
    if row[0].is_nan() {
        return 0;
    }
    // A NaN after the first element never wins.
    let with_care = || row.iter().fold(f32::NEG_INFINITY, |peak, x| if peak < sign * x { sign * x } else { peak });
    let best = F32x4::splat(sign * peak_of_numbers(row, sign).unwrap_or_else(with_care));
    first_match(cast_slice(row), |x| F32x4::from_bits(x.to_words()).equal(best).to_bytes()) / 4
}

fn in_byte_row(row: &[u8], flip: u8) -> usize {
    let flip = U8x16::splat(flip);
    let last = U8x16::load_at(row, row.len() - 16) ^ flip;
    let mut best = row.as_chunks().0.iter().fold(last, |best, x| best.max(U8x16::load(x) ^ flip));
    // Each lane meets those that differ from it in one bit of the index, until all hold the largest.
    let meet = |best: U8x16, bit: u8| best.max(best.swizzle(U8x16::indices() ^ U8x16::splat(bit)));
    best = meet(meet(meet(meet(best, 8), 4), 2), 1) ^ flip;
    first_match(row, |x| x.equal(best))
}

/// The first byte at which `matches` gives a set lane, in a row of at least 16 that has one.
#[inline(always)]
fn first_match(row: &[u8], matches: impl Fn(U8x16) -> U8x16) -> usize {
    let mut at = 0;
    loop {
        let found = matches(U8x16::load_at(row, at)).top_bits();
        if found != 0 || at == row.len() - 16 {
            return at + found.trailing_zeros() as usize;
        }
        at = (at + 16).min(row.len() - 16);
    }
}

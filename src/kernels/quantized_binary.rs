//! Sums and products of quantized bytes, within one step of the exact result.

use super::integer::sign_flip;
use super::math::{ROUNDER, k};
use super::quantize::quantize_one;
use crate::simd::{F32x4, I16x8, I32x4, Lanes, Operand, U8x16, zip};
use crate::tensor::{DType, Quant};

/// Up to this ratio of an operand's scale to the output's, 15-bit multipliers err by a quarter of a step at most.
const MAX_FIXED_RATIO: f32 = 31.0;

/// Works on bytes made unsigned. Each array is for the two operands and then the output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct QuantizedBinary {
    product: bool,
    flips: [u8; 3],
    zero_points: [i32; 3],
    /// The output's steps in one step of each operand, or, in both places, of the product.
    ratios: [f32; 2],
    bounds: [u8; 2],
}

impl QuantizedBinary {
    /// `a + factor * b`, with `clamp` on the real value. `forms` are int8 or uint8, with zero points in their range.
    pub fn sum(forms: [(DType, Quant); 3], factor: f32, clamp: [f32; 2]) -> Self {
        let [(a_type, a), (b_type, b), (dtype, to)] = forms;
        let flips = [sign_flip(a_type), sign_flip(b_type), sign_flip(dtype)];
        let zero_point = |index: usize| forms[index].1.zero_point + i32::from(flips[index]);
        let bound = |side: usize| quantize_one(clamp[side], dtype, to) as u8 ^ flips[2];
        QuantizedBinary {
            product: false,
            flips,
            zero_points: [zero_point(0), zero_point(1), zero_point(2)],
            ratios: [a.scale / to.scale, factor * b.scale / to.scale],
            bounds: [bound(0), bound(1)],
        }
    }

    pub fn product(forms: [(DType, Quant); 3], clamp: [f32; 2]) -> Self {
        let sum = QuantizedBinary::sum(forms, 1.0, clamp);
        // One step saturates at this ratio, and a greater one could overflow.
        QuantizedBinary { product: true, ratios: [(sum.ratios[0] * forms[1].1.scale).min(256.0); 2], ..sum }
    }

    /// Runs on this thread. `Operand::Target` makes it work in place.
    pub fn run(&self, a: Operand, b: Operand, to: &mut [u8]) {
        let largest = self.ratios[0].max(self.ratios[1].abs());
        zip(a, b, to, &|lanes| match self.product {
            true => self.multiply(lanes),
            false if largest <= MAX_FIXED_RATIO => self.add(lanes, largest),
            false => self.add_coarse(lanes),
        });
    }

    #[inline(always)]
    fn each(&self, lanes: Lanes, f: impl Fn(U8x16, U8x16) -> U8x16) {
        let (a_flip, b_flip, flip) =
            (U8x16::splat(self.flips[0]), U8x16::splat(self.flips[1]), U8x16::splat(self.flips[2]));
        let (min, max) = (U8x16::splat(self.bounds[0]), U8x16::splat(self.bounds[1]));
        lanes.words::<false>(|a, b| {
            (f(a.to_bytes() ^ a_flip, b.to_bytes() ^ b_flip).max(min).min(max) ^ flip).to_words()
        });
    }

    fn add(&self, lanes: Lanes, largest: f32) {
        let exponent = (largest.to_bits() >> 23) as i32 - 127;
        let shift = (14 - exponent).min(22) as u32;
        let multiplier = |side: usize| {
            let scaled = self.ratios[side] * (1 << shift) as f32;
            (scaled.round_ties_even() as i32).clamp(-32767, 32767)
        };
        let [a_zero, b_zero, zero] = self.zero_points;
        let a_times = multiplier(0);
        let b_times = multiplier(1);
        let bias = I32x4::splat((zero << shift) + (1 << (shift - 1)) - a_zero * a_times - b_zero * b_times);
        let times = I16x8::from_array(bytemuck::cast(I32x4::splat(b_times << 16 | a_times & 0xffff).to_array()));
        self.each(lanes, |a, b| {
            let [low, high] = a.interleave(b);
            let ([first, second], [third, fourth]) = (low.widen(), high.widen());
            let sum = |pairs: I16x8| (pairs.dot(times) + bias).shift_right(shift);
            sum(first).narrow(sum(second)).narrow(sum(third).narrow(sum(fourth)))
        });
    }

    /// For an output so much finer than an operand that nearly every sum saturates.
    fn add_coarse(&self, lanes: Lanes) {
        let term =
            |side: usize, byte: u8| f64::from(i32::from(byte) - self.zero_points[side]) * f64::from(self.ratios[side]);
        self.each(lanes, |a, b| {
            a.zip(b, |a, b| (term(0, a) + term(1, b) + f64::from(self.zero_points[2]) + 0.5) as u8)
        });
    }

    fn multiply(&self, lanes: Lanes) {
        let [a_zero, b_zero, zero] = self.zero_points;
        let (a_zero, b_zero) = (I16x8::splat(a_zero as i16), I16x8::splat(b_zero as i16));
        let ratio = F32x4::splat(self.ratios[0]);
        let rounder = F32x4::splat(ROUNDER + zero as f32);
        let floor = k!(ROUNDER);
        self.each(lanes, |a, b| {
            let ([a_low, a_high], [b_low, b_high]) = (a.widen(), b.widen());
            let [first, second] = (a_low - a_zero).widening_mul(b_low - b_zero);
            let [third, fourth] = (a_high - a_zero).widening_mul(b_high - b_zero);
            let scale =
                |product: I32x4| (product.to_f32() * ratio + rounder).to_bits().max(floor.to_bits()) - floor.to_bits();
            scale(first).narrow(scale(second)).narrow(scale(third).narrow(scale(fourth)))
        });
    }
}

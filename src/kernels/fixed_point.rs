//! The fixed-point arithmetic of LiteRT's integer LSTM. Its state feeds back, so every rounding must be the same.
//!
//! A value is an int16 held in an `i32`. Where a number of whole bits is given, the other bits are its fraction.

const ONE: i32 = i16::MAX as i32;

pub fn saturate(x: i32) -> i32 {
    x.clamp(i16::MIN.into(), ONE)
}

/// Divides by a power of two, with ties away from zero.
pub fn shift_right(x: i32, bits: u32) -> i32 {
    ((i64::from(x).abs() + (1 << bits >> 1)) >> bits) as i32 * x.signum()
}

/// A positive real factor, as 31 bits of fraction and a power of two.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Multiplier {
    fraction: i64,
    exponent: i32,
}

impl Multiplier {
    pub fn new(factor: f32) -> Self {
        let exponent = (factor.to_bits() >> 23 & 255) as i32 - 126;
        let mantissa = factor.to_bits() & 0x7f_ffff | 0x80_0000;
        if exponent < -31 { Multiplier::default() } else { Multiplier { fraction: i64::from(mantissa) << 7, exponent } }
    }

    /// Rounds twice: after the fraction, and after the power.
    pub fn apply(self, x: i32) -> i32 {
        let scaled = (i64::from(x) << self.exponent.clamp(0, 31)).clamp(i32::MIN.into(), i32::MAX.into());
        shift_right(((scaled * self.fraction + (1 << 30)) >> 31) as i32, (-self.exponent).max(0) as u32)
    }
}

/// The whole bits of the product are the sum of the factors'.
fn times(a: i32, b: i32) -> i32 {
    saturate((a * b + (1 << 14)) >> 15)
}

/// `exp(-size)` with no whole bits, for a positive `size` with at most 7.
fn decay(size: i32, whole_bits: u32) -> i32 {
    /// Of `exp(-1/4)`, `exp(-1/2)` and so on.
    const FACTORS: [i32; 7] = [25520, 19875, 12055, 4435, 600, 11, 0];
    const EXP_OF_MINUS_EIGHTH: i32 = 28918;
    const THIRD: i32 = 10923;
    let quarter = 1 << (13 - whole_bits);
    let quarters = (size - 1) / quarter;
    // What is left is within an eighth of -1/8, where four terms of the series are enough.
    let x = ((quarters * quarter - size) << whole_bits) + (1 << 12);
    let square = times(x, x);
    let high = times(shift_right(times(square, square), 2) + times(square, x), THIRD);
    let near = saturate(EXP_OF_MINUS_EIGHTH + times(EXP_OF_MINUS_EIGHTH, x + shift_right(high + square, 1)));
    let factors = FACTORS.iter().enumerate().filter(|(bit, _)| quarters >> bit & 1 == 1);
    if quarters >> FACTORS.len() > 0 { 0 } else { factors.fold(near, |product, (_, &factor)| times(product, factor)) }
}

/// `2 / (1 + x)` with two whole bits, by three steps of Newton's method.
fn twice_reciprocal(x: i32) -> i32 {
    let half = (x + ONE + 1) / 2;
    (0..3).fold(23130 + times(half, -15420), |y, _| y + saturate(times(y, (1 << 13) - times(half, y)) << 2))
}

/// From three whole bits to none.
pub fn sigmoid(x: i32) -> i32 {
    if x == 0 {
        return 1 << 14;
    }
    let of_size = saturate(twice_reciprocal(decay(x.abs(), 3)) << 1);
    if x > 0 { of_size } else { ONE - of_size }
}

/// From at most six whole bits to none.
pub fn tanh(x: i32, whole_bits: u32) -> i32 {
    if x == 0 {
        return 0;
    }
    saturate((twice_reciprocal(decay(x.abs(), whole_bits + 1)) - (1 << 13)) << 2) * x.signum()
}

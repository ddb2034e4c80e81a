use super::*;
use crate::simd::I32x4;
use std::f32::consts::LOG2_E;

/// Rounds like `ROUNDER`, and adds the bias of an exponent.
const EXPONENT_ROUNDER: f32 = ROUNDER + 127.0;

/// Splits `x` into `n * ln(2) + r`. Gives `n + 127` in the low bits, and `r`.
#[inline(always)]
fn split(x: F32x4) -> (I32x4, F32x4) {
    let rounder = k!(EXPONENT_ROUNDER);
    let rounded = x.mul_add(k!(LOG2_E), rounder);
    let n = rounded - rounder;
    (rounded.to_bits(), n.mul_add(k!(-LN_2_LOW), n.mul_add(k!(-LN_2_HIGH), x)))
}

#[inline(always)]
fn power_of_two(biased: I32x4) -> F32x4 {
    F32x4::from_bits(biased.shift_left(23))
}

/// `exp(r) - 1` within `ln(2) / 2` of zero.
#[inline(always)]
fn expm1_near_zero(r: F32x4) -> F32x4 {
    polynomial!(r; 0.001_388_250_7, 0.008_366_58, 0.041_667_2, 0.166_665_43, 0.499_999_97).mul_add(r * r, r)
}

/// 1.5 ULP, down through the denormals and up to the overflow.
#[inline(always)]
pub fn exp(x: F32x4) -> F32x4 {
    let (biased, r) = split(x.at_least(k!(-104.0)).at_most(k!(89.0)));
    // The power of two may be beyond a float's range, so it is applied in halves.
    let both = biased - k!(ROUNDER - 127.0).to_bits();
    let half = both.shift_right(1);
    (expm1_near_zero(r) + k!(1.0)) * power_of_two(half) * power_of_two(both - half)
}

/// 3 ULP from -87 to 88. Soon beyond, it is 0 or infinite, which spares x86 its slow arithmetic on denormals.
#[inline(always)]
pub fn exp_quick(x: F32x4) -> F32x4 {
    let (biased, r) = split(x.at_least(k!(-88.0)).at_most(k!(89.0)));
    polynomial!(r; 0.008_290_227_5, 0.041_898_392, 0.166_676_4, 0.499_991_45, 0.999_999_7, 1.0) * power_of_two(biased)
}

/// `exp(x) - 1` for `x` up to 88.
#[inline(always)]
pub(super) fn expm1_bounded(x: F32x4) -> F32x4 {
    let (biased, r) = split(x.at_least(k!(-20.0)));
    let power = power_of_two(biased);
    expm1_near_zero(r).mul_add(power, power - k!(1.0))
}

/// `exp`, for the functions that are not worth a copy of it.
#[inline(never)]
pub fn exp_shared(x: F32x4) -> F32x4 {
    exp(x)
}

/// 2.5 ULP.
#[inline(never)]
pub fn expm1(x: F32x4) -> F32x4 {
    if_less(x, k!(20.0), expm1_bounded(x), exp_shared(x))
}

/// `exp(|x|) / 2`, which overflows later than `exp`.
fn half_exp(x: F32x4) -> F32x4 {
    let root = exp_shared(x.abs() * k!(0.5));
    root * k!(0.5) * root
}

/// 4 ULP.
pub fn sinh(x: F32x4) -> F32x4 {
    let grown = expm1(x.abs());
    if_less(x.abs(), k!(20.0), (grown + grown / (grown + k!(1.0))) * k!(0.5), half_exp(x)).times_sign(x)
}

/// 4 ULP.
pub fn cosh(x: F32x4) -> F32x4 {
    let half = half_exp(x);
    half + k!(0.25) / half
}

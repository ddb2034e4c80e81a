use super::*;
use std::f32::consts::{FRAC_1_SQRT_2, LN_2};

/// 2.5 ULP.
#[inline(never)]
pub fn log(x: F32x4) -> F32x4 {
    let is_denormal = x.less(k!(f32::MIN_POSITIVE));
    let bits = F32x4::select(is_denormal, x * k!(8_388_608.0), x).to_bits();
    // x = m * 2^n, with m within a factor of sqrt(2) of 1.
    let n = (bits - k!(FRAC_1_SQRT_2).to_bits()).shift_right(23);
    let f = F32x4::from_bits(bits - n.shift_left(23)) - k!(1.0);
    let n = n.to_f32() - F32x4::from_bits(is_denormal & k!(23.0).to_bits());
    // log(m) = 2 * atanh(s), and 2 * s = f - s * f.
    let s = f / (f + k!(2.0));
    let rest = polynomial!(s * s; 0.298_718_57, 0.399_775_4, 0.666_667_76).mul_add(s * s, -f);
    let y = n.mul_add(k!(LN_2_HIGH), s.mul_add(rest, n * k!(LN_2_LOW)) + f);
    let special = F32x4::select(x.equal(k!(0.0)), k!(f32::NEG_INFINITY), x.sqrt());
    F32x4::select(k!(0.0).less(x) & x.less(k!(f32::INFINITY)), y, special)
}

/// 3 ULP.
#[inline(never)]
pub fn log1p(x: F32x4) -> F32x4 {
    let sum = x + k!(1.0);
    let lost = (x - (sum - k!(1.0))) / sum;
    log(sum) + if_less(lost.abs(), k!(1.0), lost, k!(0.0))
}

/// `log1p(near)`, or for a large `x` the limit `log(2 * x)` of both inverse functions.
fn inverse_hyperbolic(x: F32x4, near: F32x4) -> F32x4 {
    if_less(x, k!(1e9), log1p(near), log(x) + k!(LN_2))
}

/// 4 ULP.
pub fn asinh(x: F32x4) -> F32x4 {
    let size = x.abs();
    let square = x * x;
    inverse_hyperbolic(size, size + square / (k!(1.0) + (square + k!(1.0)).sqrt())).times_sign(x)
}

/// 4 ULP.
pub fn acosh(x: F32x4) -> F32x4 {
    let above = x - k!(1.0);
    inverse_hyperbolic(x, above + above.sqrt() * (x + k!(1.0)).sqrt())
}

/// 4 ULP.
pub fn atanh(x: F32x4) -> F32x4 {
    let size = x.abs();
    (log1p((size + size) / (k!(1.0) - size)) * k!(0.5)).times_sign(x)
}

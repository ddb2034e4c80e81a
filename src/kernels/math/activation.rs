use super::*;

/// 3.5 ULP.
#[inline(always)]
pub fn tanh(x: F32x4) -> F32x4 {
    let minus_two = k!(-2.0);
    let shrunk = expm1_bounded(x.abs() * minus_two);
    (shrunk / (minus_two - shrunk)).abs().times_sign(x)
}

/// 2.5 ULP.
#[inline(always)]
pub fn elu(x: F32x4) -> F32x4 {
    if_less(x, k!(0.0), expm1_bounded(x), x)
}

/// 4 ULP.
pub fn softplus(x: F32x4) -> F32x4 {
    x.at_least(k!(0.0)) + log1p(exp_shared(-x.abs()))
}

/// 3 ULP.
pub fn erf(x: F32x4) -> F32x4 {
    let size = x.abs().at_most(k!(4.0));
    let near = polynomial!(size * size;
        7.853_858e-5, -8.010_192_5e-4, 0.005_188_327_7, -0.026_853_811, 0.112_835_854, -0.376_126_26, 0.128_379_17);
    // log(erfc) from 0.9 to 4.
    let far = polynomial!(size;
        1.971_826_3e-4, -0.003_055_615_6, 0.022_277_117, -0.104_037_42, -0.637_059_7, -1.127_749_6, -1.774_872_5e-4);
    if_less(size, k!(1.0), near.mul_add(size, size), k!(1.0) - exp_quick(far)).times_sign(x)
}

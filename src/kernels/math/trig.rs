use super::*;
use crate::simd::I32x4;
use std::f32::consts::{FRAC_2_PI, FRAC_PI_2, PI};

/// Below this, a multiple of each short part of `pi / 2` is exact.
const LARGE: f32 = 4096.0;

/// Splits `|x|` into `n * pi / 2 + r`. Gives `n` in the low two bits, and the sine and cosine of `r`.
#[inline(always)]
fn quarter_turns(x: F32x4) -> (I32x4, F32x4, F32x4) {
    let size = x.abs();
    let rounded = size.mul_add(k!(FRAC_2_PI), k!(ROUNDER));
    let n = rounded - k!(ROUNDER);
    let r = n.mul_add(k!(-2029.0 / 4_194_304.0), n.mul_add(k!(-201.0 / 128.0), size));
    let r = n.mul_add(k!(-2.563_344e-12), n.mul_add(k!(-1297.0 / 17_179_869_184.0), r));
    let (turns, r) =
        if k!(LARGE).less(size).any() { with_large(size, rounded.to_bits(), r) } else { (rounded.to_bits(), r) };
    let sin = polynomial!(r * r; -1.951_083_8e-4, 0.008_332_131, -0.166_666_54).mul_add(r * r * r, r);
    (turns, sin, polynomial!(r * r; 2.438_225e-5, -0.001_388_667_8, 0.041_666_62, -0.5, 1.0))
}

/// Replaces the turns and the rest in the lanes that are `LARGE`.
#[cold]
#[inline(never)]
fn with_large(size: F32x4, turns: I32x4, r: F32x4) -> (I32x4, F32x4) {
    let (mut turn_lanes, mut r_lanes) = (turns.to_array(), r.to_array());
    for (lane, size) in size.to_array().into_iter().enumerate().filter(|(_, size)| *size > LARGE) {
        let (turns, rest) = split_large(size);
        (turn_lanes[lane], r_lanes[lane]) = (turns, rest as f32);
    }
    (I32x4::from_array(turn_lanes), F32x4::from_array(r_lanes))
}

/// Payne and Hanek's reduction: the mantissa times those 96 bits of `2 / pi` that matter at its exponent.
fn split_large(size: f32) -> (i32, f64) {
    const BITS: [u32; 8] =
        [0, 0xa2f9_836e, 0x4e44_1529, 0xfc27_57d1, 0xf534_ddc0, 0xdb62_9599, 0x3c43_9041, 0xfe51_63ab];
    if size.is_infinite() {
        return (0, f64::NAN);
    }
    let mantissa = u64::from(size.to_bits() & 0x7f_ffff | 0x80_0000);
    let skipped = (size.to_bits() >> 23) as usize - 120;
    let product = |word: usize| {
        let pair = u64::from(BITS[skipped / 32 + word]) << 32 | u64::from(BITS[skipped / 32 + word + 1]);
        mantissa * (pair << (skipped % 32) >> 32)
    };
    // A fraction of a whole turn, in 64 bits.
    let angle = (product(0) << 32).wrapping_add(product(1)).wrapping_add(product(2) >> 32);
    let rest = (angle << 2) as i64 as f64 * (std::f64::consts::FRAC_PI_2 / 18_446_744_073_709_551_616.0);
    ((angle.wrapping_add(1 << 61) >> 62) as i32, rest)
}

#[inline(always)]
fn odd(turns: I32x4) -> I32x4 {
    turns.shift_left(31).shift_right(31)
}

/// The sine of `|x|` plus `ahead` quarter turns.
#[inline(always)]
fn sine_ahead(x: F32x4, ahead: i32) -> F32x4 {
    let (turns, sin, cos) = quarter_turns(x);
    let turns = turns + I32x4::splat(ahead);
    F32x4::select(odd(turns), cos, sin).times_sign(F32x4::from_bits(turns.shift_left(30)))
}

/// 3 ULP, for every float.
#[inline(always)]
pub fn sin(x: F32x4) -> F32x4 {
    sine_ahead(x, 0).times_sign(x)
}

/// 3 ULP, for every float.
#[inline(always)]
pub fn cos(x: F32x4) -> F32x4 {
    sine_ahead(x, 1)
}

/// 5 ULP. Large arguments are rounded only once, which TF.js's tests need near a pole.
pub fn tan(x: F32x4) -> F32x4 {
    let (turns, sin, cos) = quarter_turns(x);
    let mut tan = F32x4::select(odd(turns), -cos / sin, sin / cos);
    if k!(LARGE).less(x.abs()).any() {
        let mut lanes = tan.to_array();
        for (lane, size) in x.abs().to_array().into_iter().enumerate().filter(|(_, size)| *size > LARGE) {
            let (turns, r) = split_large(size);
            // Lambert's continued fraction for `r / tan(r)`.
            let ratio = (0..8).rev().fold(17.0, |rest, term| f64::from(2 * term + 1) - r * r / rest);
            lanes[lane] = (if turns & 1 == 1 { -ratio / r } else { r / ratio }) as f32;
        }
        tan = F32x4::from_array(lanes);
    }
    tan.times_sign(x)
}

/// 3 ULP, with C's results for zeros and infinities.
#[inline(never)]
pub fn atan2(y: F32x4, x: F32x4) -> F32x4 {
    let (rise, run) = (y.abs(), x.abs());
    let is_steep = run.less(rise);
    let slope = F32x4::select(is_steep, run, rise) / F32x4::select(is_steep, rise, run);
    let slope = F32x4::select(rise.equal(run), if_less(k!(0.0), rise, k!(1.0), rise), slope);
    let rest = polynomial!(slope * slope;
        0.002_974_543_3, -0.016_580_997, 0.043_553_24, -0.075_805_53, 0.106_789_29, -0.142_142_06, 0.199_941_37, -0.333_331_67);
    let angle = rest.mul_add(slope * slope * slope, slope);
    let angle = F32x4::select(is_steep, k!(FRAC_PI_2) - angle, angle);
    F32x4::select(x.to_bits().shift_right(31), k!(PI) - angle, angle).times_sign(y)
}

/// 3 ULP.
pub fn atan(x: F32x4) -> F32x4 {
    atan2(x, k!(1.0))
}

fn other_leg(x: F32x4) -> F32x4 {
    ((k!(1.0) - x) * (k!(1.0) + x)).sqrt()
}

/// 4 ULP.
pub fn asin(x: F32x4) -> F32x4 {
    atan2(x, other_leg(x))
}

/// 4 ULP.
pub fn acos(x: F32x4) -> F32x4 {
    atan2(other_leg(x), x)
}

//! Elementary functions of four floats.
//!
//! Each states its largest error in units in the last place (ULP), with or without a fused multiply-add. NaN gives NaN.
//! The polynomials are minimax fits on the stated ranges. Those that models spend time in are inlined, or
//! are in `ukernel/exponentials.c`.

use crate::simd::F32x4;

/// A vector of one number.
macro_rules! k {
    ($value:expr) => {
        $crate::simd::F32x4::constant(&const { $value })
    };
}
pub(crate) use k;

/// Horner's rule, from the highest coefficient down.
macro_rules! polynomial {
    ($x:expr; $highest:expr, $($coefficient:expr),*) => {{
        let x = $x;
        let sum = k!($highest);
        $(let sum = sum.mul_add(x, k!($coefficient));)*
        sum
    }};
}

mod activation;
mod exp;
mod log;
mod trig;

pub use activation::*;
pub use exp::*;
pub use log::*;
pub use trig::*;

/// Adding it rounds a float below 2^22 to an integer, which is left in the low bits.
pub const ROUNDER: f32 = 12_582_912.0;

/// `ln(2)` as a part so short that its product with an exponent is exact, and the rest.
const LN_2_HIGH: f32 = 355.0 / 512.0;
const LN_2_LOW: f32 = -2.121_944_4e-4;

/// `below` where `x` is less than `bound`, and `otherwise` elsewhere, which includes NaN.
#[inline(always)]
pub fn if_less(x: F32x4, bound: F32x4, below: F32x4, otherwise: F32x4) -> F32x4 {
    F32x4::select(x.less(bound), below, otherwise)
}

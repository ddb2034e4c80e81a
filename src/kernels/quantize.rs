//! From real numbers to quantized integers. `cast::to_floats` goes the other way.

use super::cast::narrow;
use super::integer;
use super::math::{ROUNDER, k};
use crate::simd::{F32x4, Operand, zip};
use crate::tensor::{DType, Quant};

/// Where a value goes that lies halfway between two steps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ties {
    /// As in LiteRT.
    AwayFromZero,
    /// As in ONNX, to an even number of steps from the zero point. Only for results of 8 or 16 bits.
    ToEven,
}

/// The stored value nearest to `real`. Ties go away from zero.
pub fn quantize_one(real: f32, dtype: DType, quant: Quant) -> i32 {
    let steps = f64::from(real / quant.scale);
    integer::saturate(dtype, (steps + 0.5f64.copysign(steps)).trunc() + f64::from(quant.zero_point)) as i32
}

/// Like `quantize_one` on each float of `from`; NaN gives the zero point. `words` has 4 bytes for each, and is spoiled.
pub fn quantize(from: Operand, words: &mut [u8], dtype: DType, quant: Quant, ties: Ties, to: &mut [u8]) {
    if dtype == DType::I32 {
        let reals: &[f32] = bytemuck::cast_slice(if let Operand::Values(from) = from { from } else { words });
        let real = |at: usize| if reals[at].is_nan() { 0.0 } else { reals[at] };
        return integer::fill(dtype, to, &|at| quantize_one(real(at), dtype, quant).into());
    }
    zip(from, from, words, &|lanes| {
        let [min, max] = integer::range(dtype);
        let zero_point = quant.zero_point as f32;
        let (min, max) = (F32x4::splat(min as f32 - zero_point), F32x4::splat(max as f32 - zero_point));
        let scale = F32x4::splat(quant.scale);
        let rounder = F32x4::splat(ROUNDER + zero_point);
        lanes.floats::<false>(|real, _| {
            let steps = real / scale;
            let steps = F32x4::from_bits(steps.at_least(min).at_most(max).to_bits() & steps.equal(steps));
            let whole = match ties {
                Ties::AwayFromZero => (steps + k!(0.5f32.next_down()).times_sign(steps)).trunc(),
                Ties::ToEven => steps.round_ties_even(),
            };
            whole + rounder
        });
    });
    narrow(words, dtype, to);
}

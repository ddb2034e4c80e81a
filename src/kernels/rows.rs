//! Softmax and the normalizations, which see a row of floats whole.

use super::binary::{self, Function, UNBOUNDED};
use super::math::{self, k};
use crate::simd::{F32x4, Operand, zip};
use crate::ukernel::Exponential;
use bytemuck::cast_slice_mut;

/// The largest of `sign * x`. If there is a NaN among them, it is any of them.
pub fn peak(row: &[f32], sign: f32) -> f32 {
    let larger = |peak: f32, x: f32| if peak < x { x } else { peak };
    let Some(last) = row.last_chunk() else {
        return row.iter().fold(f32::NEG_INFINITY, |peak, x| larger(peak, sign * x));
    };
    let sign = F32x4::splat(sign);
    let mut a = F32x4::load(last) * sign;
    let (mut b, mut c, mut d) = (a, a, a);
    let (blocks, rest) = row.as_chunks::<16>();
    for block in blocks {
        (a, b) = (a.quick_max(F32x4::load_at(block, 0) * sign), b.quick_max(F32x4::load_at(block, 4) * sign));
        (c, d) = (c.quick_max(F32x4::load_at(block, 8) * sign), d.quick_max(F32x4::load_at(block, 12) * sign));
    }
    let peaks = a.quick_max(b).quick_max(c.quick_max(d));
    let [a, b, c, d] =
        rest.as_chunks().0.iter().fold(peaks, |peaks, x| peaks.quick_max(F32x4::load(x) * sign)).to_array();
    larger(larger(a, b), larger(c, d))
}

/// As `peak`, but nothing if there may be a NaN.
pub fn peak_of_numbers(row: &[f32], sign: f32) -> Option<f32> {
    // Each part is read twice, from the first-level cache.
    row.chunks(2048)
        .try_fold(f32::NEG_INFINITY, |largest, part| (!sum(part).is_nan()).then(|| largest.max(peak(part, sign))))
}

/// The sum of `term(x)`, by halves if the row is long.
#[inline(always)]
fn total(row: &[f32], term: impl Fn(F32x4) -> F32x4, half: impl Fn(&[f32]) -> f32) -> f32 {
    if row.len() > 2048 {
        let (first, second) = row.split_at((row.len() / 2) & !15);
        return half(first) + half(second);
    }
    let zero = F32x4::splat(0.0);
    let (blocks, rest) = row.as_chunks::<16>();
    let (mut a, mut b, mut c, mut d) = (zero, zero, zero, zero);
    for block in blocks {
        (a, b) = (a + term(F32x4::load_at(block, 0)), b + term(F32x4::load_at(block, 4)));
        (c, d) = (c + term(F32x4::load_at(block, 8)), d + term(F32x4::load_at(block, 12)));
    }
    let (vectors, tail) = rest.as_chunks();
    let sum = vectors.iter().fold((a + b) + (c + d), |sum, x| sum + term(F32x4::load(x))).sum();
    tail.iter().fold(sum, |sum, &x| sum + term(F32x4::splat(x)).to_array()[0])
}

pub fn sum(row: &[f32]) -> f32 {
    total(row, |x| x, sum)
}

fn sum_below_one(row: &[f32]) -> f32 {
    total(row, |x| math::if_less(x, k!(1.0), x, k!(0.0)), sum_below_one)
}

pub fn sum_of_squares(row: &[f32], center: f32) -> f32 {
    let from = F32x4::splat(center);
    total(row, |x| (x - from) * (x - from), |half| sum_of_squares(half, center))
}

/// Writes `(x - center) * scale`, where `x` is from `from`, or else the old value.
#[inline(always)]
fn rescale(from: Option<&[f32]>, center: f32, scale: f32, to: &mut [f32]) {
    if to.len() >= 64 {
        return rescale_long(from.map_or(Operand::Target, Operand::of), center, scale, to);
    }
    let (vectors, tail) = to.as_chunks_mut();
    for (at, to) in vectors.iter_mut().enumerate() {
        let x = from.map_or(F32x4::load(to), |from| F32x4::load_at(from, 4 * at));
        ((x - F32x4::splat(center)) * F32x4::splat(scale)).store(to);
    }
    for (at, to) in (4 * vectors.len()..).zip(tail) {
        *to = (from.map_or(*to, |from| from[at]) - center) * scale;
    }
}

#[inline(never)]
fn rescale_long(from: Operand, center: f32, scale: f32, to: &mut [f32]) {
    zip(from, from, cast_slice_mut(to), &|lanes| {
        let (center, scale) = (F32x4::splat(center), F32x4::splat(scale));
        lanes.floats::<true>(|x, _| (x - center) * scale);
    });
}

/// Short rows go through the exponential together, so that its vectors are full.
pub fn softmax(from: &[f32], channels: usize, beta: f32, log: bool, to: &mut [f32]) {
    let block = (1024 / channels).max(1) * channels;
    let sign = 1f32.copysign(beta);
    for (from, to) in from.chunks(block).zip(to.chunks_mut(block)) {
        for (from, to) in from.chunks(channels).zip(to.chunks_mut(channels)) {
            rescale(Some(from), sign * peak(from, sign), beta, to);
        }
        Exponential::Exp.map(None, cast_slice_mut(to));
        for (from, to) in from.chunks(channels).zip(to.chunks_mut(channels)) {
            let total = sum(to);
            let (center, scale) = if log {
                // Below 2, one power is the peak's 1, beside which a small rest would be lost.
                let rest = if total < 2.0 { sum_below_one(to) } else { total - 1.0 };
                rescale(Some(from), sign * peak(from, sign), beta, to);
                (math::log1p(F32x4::splat(rest)).to_array()[0], 1.0)
            } else {
                (0.0, 1.0 / total)
            };
            rescale(None, center, scale, to);
        }
    }
}

/// Writes `(x - center) * scale * gain + offset`.
pub fn normalize(from: &[f32], center: f32, scale: f32, gain: Option<&[f32]>, offset: Option<&[f32]>, to: &mut [f32]) {
    zip(Operand::of(from), gain.map_or(Operand::float(1.0), Operand::of), cast_slice_mut(to), &|lanes| {
        let (center, scale) = (F32x4::splat(center), F32x4::splat(scale));
        lanes.floats::<true>(|x, gain| (x - center) * scale * gain);
    });
    if let Some(offset) = offset {
        binary::floats_in_place(Function::Add, UNBOUNDED, to, offset);
    }
}

/// Writes `x * (scale * gain) + (offset - center * (scale * gain))`.
pub fn normalize_distributed(
    from: &[f32],
    center: f32,
    scale: f32,
    gain: Option<&[f32]>,
    offset: Option<&[f32]>,
    to: &mut [f32],
) {
    let gain = gain.map_or(Operand::float(1.0), Operand::of);
    zip(offset.map_or(Operand::float(0.0), Operand::of), gain, cast_slice_mut(to), &|lanes| {
        let (center, scale) = (F32x4::splat(center), F32x4::splat(scale));
        lanes.floats::<true>(|offset, gain| offset - center * (scale * gain));
    });
    zip(Operand::of(from), gain, cast_slice_mut(to), &|lanes| {
        let scale = F32x4::splat(scale);
        lanes.update::<true>(|x, gain, shift| {
            (F32x4::from_bits(x) * (scale * F32x4::from_bits(gain)) + F32x4::from_bits(shift)).to_bits()
        });
    });
}

/// Writes `x * (bias + alpha * sum) ^ -beta`, where the sum is of the squares within `radius`.
pub fn local_response(from: &[f32], radius: usize, [bias, alpha, beta]: [f32; 3], to: &mut [f32]) {
    let add_squares = |from: &[f32], to: &mut [f32]| {
        zip(Operand::of(from), Operand::Target, cast_slice_mut(to), &|lanes| {
            lanes.floats::<false>(|x, sum| x.mul_add(x, sum))
        })
    };
    let channels = to.len();
    to.fill(0.0);
    add_squares(from, to);
    for distance in 1..=radius.min(channels - 1) {
        add_squares(from, &mut to[distance..]);
        add_squares(&from[distance..], &mut to[..channels - distance]);
    }
    zip(Operand::of(from), Operand::Target, cast_slice_mut(to), &|lanes| {
        lanes.floats::<false>(|x, sum| {
            let base = sum.mul_add(F32x4::splat(alpha), F32x4::splat(bias));
            let exponent = F32x4::splat(-beta);
            let has_no_log = base.less_equal(k!(0.0));
            let factor = math::exp_shared(math::log(base) * exponent);
            x * if has_no_log.any() { F32x4::select(has_no_log, binary::power(base, exponent), factor) } else { factor }
        })
    });
}

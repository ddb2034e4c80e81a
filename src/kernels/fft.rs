//! The discrete Fourier transform: Stockham's for a length with small factors, and otherwise Bluestein's convolution.

use crate::pool;
use crate::simd::F32x4;
use bytemuck::{cast_slice, cast_slice_mut};

pub type Complex = [f32; 2];

/// A spectrum's weak bins go on into phases and logarithms, which magnify rounding. Up to this length it costs little to
/// sum them in float64, by the definition.
const MAX_DIRECT: usize = 24;
const ODD_RADICES: [usize; 3] = [3, 5, 7];

/// The cosine and sine of `turns` whole turns, for `turns` from -1 to 1. The series is far smaller than libm's.
pub fn unit(turns: f64) -> Complex {
    let quarters = (4.0 * turns).round_ties_even();
    let angle = std::f64::consts::TAU * (turns - 0.25 * quarters);
    let (mut cos, mut sin) = (1.0, 1.0);
    for (for_cos, for_sin) in [(90.0, 110.0), (56.0, 72.0), (30.0, 42.0), (12.0, 20.0), (2.0, 6.0)] {
        (cos, sin) = (1.0 - cos * angle * angle / for_cos, 1.0 - sin * angle * angle / for_sin);
    }
    let cos = cos as f32;
    let sin = (sin * angle) as f32;
    [[cos, sin], [-sin, cos], [-cos, -sin], [sin, -cos]][(quarters as i32 & 3) as usize]
}

fn times([a, b]: Complex, [c, d]: Complex) -> Complex {
    [a * c - b * d, a * d + b * c]
}

/// The length at which rows of `len` are transformed. `len` is below 2^28, as a tensor's bytes are below 2^31.
pub fn inner_len(len: usize) -> usize {
    let mut rest = len.max(1) >> len.max(1).trailing_zeros();
    for radix in ODD_RADICES {
        while rest.is_multiple_of(radix) {
            rest /= radix;
        }
    }
    if rest == 1 { len } else { (2 * len).next_power_of_two() }
}

/// In numbers: the twiddle factors, and for a convolution the chirp and the filter.
fn table_lens(len: usize) -> [usize; 3] {
    let inner = inner_len(len);
    if inner == len { [if len.is_power_of_two() { len / 2 } else { len }, 0, 0] } else { [inner / 2, len, inner] }
}

fn bytes_per_thread(len: usize) -> usize {
    inner_len(len).saturating_mul(2 * size_of::<Complex>())
}

pub fn scratch_bytes(len: usize, rows: usize) -> usize {
    let lanes = pool::scratch_for_threads(bytes_per_thread(len)) / pool::threads();
    let tables = table_lens(len).iter().sum::<usize>().saturating_mul(size_of::<Complex>());
    lanes.saturating_mul(pool::threads().min(rows)).saturating_add(tables)
}

/// Transforms each row of `len` numbers. The inverse divides by `len`.
pub fn fft(from: &[Complex], len: usize, inverse: bool, to: &mut [Complex], scratch: &mut [u8]) {
    if len <= MAX_DIRECT && !len.is_power_of_two() && !inverse {
        return direct(from, len, to);
    }
    let (inner, [twiddle_len, chirp_len, filter_len]) = (inner_len(len), table_lens(len));
    let (lanes, tables) = scratch.split_at_mut(scratch.len() - (twiddle_len + chirp_len + filter_len) * 8);
    let (twiddles, tables) = cast_slice_mut::<u8, Complex>(tables).split_at_mut(twiddle_len);
    let (chirp, filter) = tables.split_at_mut(chirp_len);
    twiddles.iter_mut().zip(0..).for_each(|(to, at)| *to = unit(-f64::from(at) / inner as f64));
    if inner > len {
        let (first, spare) = cast_slice_mut(&mut lanes[..bytes_per_thread(len)]).split_at_mut(inner);
        first.fill([0.0; 2]);
        for (at, chirp) in chirp.iter_mut().enumerate() {
            *chirp = unit(-((at as u64 * at as u64 % (2 * len as u64)) as f64) / (2 * len) as f64);
            first[at] = [chirp[0] / inner as f32, -chirp[1] / inner as f32];
            first[(inner - at) % inner] = first[at];
        }
        filter.copy_from_slice(stockham(first, spare, twiddles).0);
    }

    // An inverse transform is the forward one between two conjugations.
    let (sign, divisor) = if inverse { (-1.0, len as f32) } else { (1.0, 1.0) };
    let row_work = inner.saturating_mul(4 * inner.ilog2() as usize + 4);
    pool::for_rows_with_scratch(to, len, row_work, lanes, bytes_per_thread(len), &|first, to, scratch| {
        for (from, to) in from[first * len..].chunks_exact(len).zip(to.chunks_exact_mut(len)) {
            let (row, spare) = cast_slice_mut::<u8, Complex>(scratch)[..2 * inner].split_at_mut(inner);
            row.iter_mut().zip(from).for_each(|(to, &[re, im])| *to = [re, sign * im]);
            let row = match inner > len {
                true => bluestein(row, spare, twiddles, chirp, filter),
                false => stockham(row, spare, twiddles).0,
            };
            to.iter_mut().zip(row).for_each(|(to, &mut [re, im])| *to = [re / divisor, sign * im / divisor]);
        }
    });
}

fn direct(from: &[Complex], len: usize, to: &mut [Complex]) {
    let mut roots = [(0.0, 0.0); MAX_DIRECT];
    for (at, root) in roots[..len].iter_mut().enumerate() {
        *root = (-std::f64::consts::TAU * at as f64 / len as f64).sin_cos();
    }
    pool::for_rows(to, len, 4 * len * len, &|first, to| {
        for (row, to) in from[first * len..].chunks_exact(len).zip(to.chunks_exact_mut(len)) {
            for (frequency, to) in to.iter_mut().enumerate() {
                let mut sum = [0.0; 2];
                let mut phase = 0;
                for [re, im] in row.iter().map(|x| x.map(f64::from)) {
                    let (sin, cos) = roots[phase];
                    sum = [sum[0] + re * cos - im * sin, sum[1] + re * sin + im * cos];
                    phase += frequency;
                    phase -= if phase >= len { len } else { 0 };
                }
                *to = sum.map(|part| part as f32);
            }
        }
    });
}

fn bluestein<'a>(
    row: &'a mut [Complex],
    spare: &'a mut [Complex],
    twiddles: &[Complex],
    chirp: &[Complex],
    filter: &[Complex],
) -> &'a mut [Complex] {
    let conjugate = |[re, im]: Complex| [re, -im];
    row.iter_mut().zip(chirp).for_each(|(x, &chirp)| *x = times(*x, chirp));
    row[chirp.len()..].fill([0.0; 2]);
    let (row, spare) = stockham(row, spare, twiddles);
    row.iter_mut().zip(filter).for_each(|(x, &filter)| *x = conjugate(times(*x, filter)));
    let (row, _) = stockham(row, spare, twiddles);
    row.iter_mut().zip(chirp).for_each(|(x, &chirp)| *x = times(conjugate(*x), chirp));
    row
}

/// Each pass goes from one slice to the other. Gives the one that holds the result, and the spare.
fn stockham<'a>(
    mut from: &'a mut [Complex],
    mut to: &'a mut [Complex],
    twiddles: &[Complex],
) -> (&'a mut [Complex], &'a mut [Complex]) {
    for run in (0..from.len().trailing_zeros()).map(|pass| 1 << pass) {
        let (low, high) = from.split_at(from.len() / 2);
        if run == 1 {
            for ((to, (a, b)), &twiddle) in to.as_chunks_mut().0.iter_mut().zip(low.iter().zip(high)).zip(twiddles) {
                *to = [[a[0] + b[0], a[1] + b[1]], times([a[0] - b[0], a[1] - b[1]], twiddle)];
            }
        } else {
            for (start, to) in (0..).step_by(run).zip(to.chunks_exact_mut(2 * run)) {
                butterflies(&low[start..][..run], &high[start..][..run], twiddles[start], to);
            }
        }
        (from, to) = (to, from);
    }
    let mut run = 1 << from.len().trailing_zeros();
    for radix in ODD_RADICES {
        while (from.len() / run).is_multiple_of(radix) {
            odd_pass(radix, run, from, twiddles, to);
            run *= radix;
            (from, to) = (to, from);
        }
    }
    (from, to)
}

/// Terms that lie opposite each other share a cosine and a sine, so it takes their sums and differences first.
fn odd_pass(radix: usize, run: usize, from: &[Complex], twiddles: &[Complex], to: &mut [Complex]) {
    let part = from.len() / radix;
    for at in 0..part {
        let start = at - at % run;
        let mut pairs = [[[0.0; 2]; 2]; ODD_RADICES[2] / 2];
        for (pair, term) in pairs.iter_mut().zip(1..=radix / 2) {
            let (a, b) = (from[at + term * part], from[at + (radix - term) * part]);
            *pair = [[a[0] + b[0], a[1] + b[1]], [a[0] - b[0], a[1] - b[1]]];
        }
        for frequency in 0..=radix / 2 {
            let mut even = from[at];
            let mut odd = [0.0; 2];
            for ([sum, difference], term) in pairs.iter().zip(1..=radix / 2) {
                let [cos, sin] = twiddles[term * frequency % radix * part];
                even = [even[0] + cos * sum[0], even[1] + cos * sum[1]];
                odd = [odd[0] - sin * difference[1], odd[1] + sin * difference[0]];
            }
            for (frequency, sign) in [(frequency, 1.0), ((radix - frequency) % radix, -1.0)] {
                let value = [even[0] + sign * odd[0], even[1] + sign * odd[1]];
                to[start * radix + frequency * run + at % run] = times(value, twiddles[start * frequency]);
            }
        }
    }
}

/// Writes the sums, and then the differences times `twiddle`, two numbers at a time.
#[inline]
fn butterflies(a: &[Complex], b: &[Complex], [cos, sin]: Complex, to: &mut [Complex]) {
    let cos = F32x4::splat(cos);
    let sin = F32x4::from_array([-sin, sin, -sin, sin]);
    let (sums, differences) = cast_slice_mut::<_, [f32; 4]>(to).split_at_mut(a.len() / 2);
    let pairs = cast_slice(a).iter().zip(cast_slice(b));
    for ((a, b), (sum, rotated)) in pairs.zip(sums.iter_mut().zip(differences)) {
        let (a, b) = (F32x4::load(a), F32x4::load(b));
        let [re0, im0, re1, im1] = (a - b).to_array();
        (a + b).store(sum);
        ((a - b) * cos + F32x4::from_array([im0, re0, im1, re1]) * sin).store(rotated);
    }
}

//! Conversion between dtypes: by vectors through 32-bit words, or one at a time through `f64` and `i64`.

use super::copy::copy_bytes;
use super::math::k;
use super::{double, integer};
use crate::pool;
use crate::simd::{F32x4, I16x8, I32x4, Operand, U8x16, zip};
use crate::tensor::DType::{self, *};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::f16;

crate::named_enum! {
    /// What becomes of a float that an integer type cannot hold.
    pub enum Overflow {
        /// As in a typed array: the low bits are kept, and NaN and infinities give 0.
        Wrap,
        /// As in LiteRT: the nearest integer of the type, and the largest for NaN.
        Saturate,
    }
}

/// The elements that a conversion takes through all its steps at once, so that they stay in the first-level cache.
pub const BLOCK: usize = 512;

pub type Convert<'a> = dyn Fn(&[u8], &mut [u8], &mut [u8]) + Sync + 'a;

/// Calls `convert(from, to, words)` on blocks, on all threads. `words` has 4 spare bytes for each element.
pub fn for_blocks(from: &[u8], from_type: DType, to: &mut [u8], to_type: DType, convert: &Convert) {
    let (from_width, to_width) = (from_type.size(), to_type.size());
    pool::for_rows(to, to_width, 1, &|first, to| {
        let mut words = [0i32; BLOCK];
        for (from, to) in from[first * from_width..].chunks(BLOCK * from_width).zip(to.chunks_mut(BLOCK * to_width)) {
            let count = to.len() / to_width;
            convert(&from[..count * from_width], to, cast_slice_mut(&mut words[..count]));
        }
    });
}

/// Converts a block, on this thread. `words` is as in `for_blocks`.
pub fn cast(from: &[u8], from_type: DType, to: &mut [u8], to_type: DType, overflow: Overflow, words: &mut [u8]) {
    match (from_type, to_type) {
        _ if from_type == to_type => copy_bytes(from, to),
        (F16, F32) => {
            widen(from, U16, to);
            zip(Operand::Target, Operand::Target, to, &|lanes| lanes.words::<false>(|bits, _| half_to_float(bits)));
        }
        (Bool | I8 | U8 | I16 | U16 | I32, F32) => to_floats(from, from_type, 0, 1.0, to),
        (Bool | I8 | U8 | I16 | U16, I32 | U32) => widen(from, from_type, to),
        (I32 | U32, I8 | U8 | I16 | U16) => narrow(from, to_type, to),
        (F32, I32) => truncate(from, I32, overflow, to),
        (F32, I8 | U8 | I16 | U16) => {
            truncate(from, to_type, overflow, words);
            narrow(words, to_type, to);
        }
        (F32, F16) => {
            zip(Operand::Values(from), Operand::Target, words, &|lanes| {
                lanes.words::<false>(|bits, _| float_to_half(bits))
            });
            narrow(words, U16, to);
        }
        (F32 | I32 | U32, Bool) => {
            zip(Operand::Values(from), Operand::Target, words, &|lanes| {
                let size = I32x4::splat(if from_type == F32 { i32::MAX } else { -1 });
                lanes.words::<false>(|bits, _| (bits & size).equal(I32x4::splat(0)) + I32x4::splat(1))
            });
            narrow(words, U8, to);
        }
        (I32, I64 | U64) => map(from, to, |word: i32| i64::from(word)),
        (I64 | U64, I32 | U32) => map(from, to, |long: i64| long as i32),
        (I64 | U64, Bool) => map(from, to, |long: i64| u8::from(long != 0)),
        (I64, F32) => map(from, to, |long: i64| long as f32),
        (F32, I64) => {
            map(
                from,
                to,
                |real: f32| if real.abs() < 9e18 { real as i64 } else { to_integer(real.into(), I64, overflow) },
            )
        }
        (Bool | I8 | U8 | I16 | U16, Bool | I8 | U8 | I16 | U16 | I64 | U64) | (I64 | U64, I8 | U8 | I16 | U16) => {
            cast(from, from_type, words, I32, overflow, &mut []);
            let mut spare = [0i32; BLOCK];
            cast(words, I32, to, to_type, overflow, cast_slice_mut(&mut spare[..words.len() / 4]));
        }
        _ => (0..to.len() / to_type.size()).for_each(|at| cast_one(from, from_type, to, to_type, overflow, at)),
    }
}

fn map<A: Pod, B: Pod>(from: &[u8], to: &mut [u8], f: impl Fn(A) -> B) {
    cast_slice_mut(to).iter_mut().zip(cast_slice(from)).for_each(|(to, &from)| *to = f(from));
}

fn cast_one(from: &[u8], from_type: DType, to: &mut [u8], to_type: DType, overflow: Overflow, at: usize) {
    let real = match from_type {
        F32 | Complex64 => cast_slice::<u8, f32>(from)[at * from_type.size() / 4].into(),
        F16 => f16::from_bits(integer::read(U16, from, at) as u16).to_f32().into(),
        F64 => double::from_bits(integer::read(F64, from, at)),
        _ => match integer::read(from_type, from, at) {
            value if to_type.is_integer() => return integer::write(to_type, to, at, value),
            value if to_type == F64 && from_type == U64 => value as u64 as f64,
            value if to_type == F64 => value as f64,
            value if from_type == U64 => (value as u64 as f32).into(),
            value => (value as f32).into(),
        },
    };
    let bits = match to_type {
        F32 | Complex64 => (real as f32).to_bits().into(),
        F16 => f16::from_f64(real).to_bits().into(),
        F64 => double::to_bits(real),
        Bool => (real != 0.0).into(),
        _ => to_integer(real, to_type, overflow),
    };
    integer::write(to_type, to, at, bits);
}

fn to_integer(real: f64, dtype: DType, overflow: Overflow) -> i64 {
    const WHOLE_TURN: f64 = 18_446_744_073_709_551_616.0;
    match overflow {
        Overflow::Saturate if real.is_nan() => integer::range(dtype)[1],
        Overflow::Saturate => integer::saturate(dtype, real),
        Overflow::Wrap => {
            let size = real.abs();
            let low_bits = (size - (size / WHOLE_TURN).floor() * WHOLE_TURN) as u64 as i64;
            if real < 0.0 { low_bits.wrapping_neg() } else { low_bits }
        }
    }
}

/// Writes words whose low bits are the floats as `dtype`.
fn truncate(from: &[u8], dtype: DType, overflow: Overflow, to: &mut [u8]) {
    let [min, max] = integer::range(if overflow == Overflow::Saturate { dtype } else { I32 });
    let (min, max) = (I32x4::splat(min as i32), I32x4::splat(max as i32));
    zip(Operand::Values(from), Operand::Target, to, &|lanes| {
        lanes.words::<false>(|bits, _| {
            let reals = F32x4::from_bits(bits);
            if reals.abs().less(k!(2_147_483_648.0)).to_bytes().top_bits() == u16::MAX {
                return reals.to_i32().max(min).min(max);
            }
            bits.zip(bits, |bits, _| to_integer(f32::from_bits(bits as u32).into(), dtype, overflow) as i32)
        })
    });
}

#[inline(always)]
fn half_to_float(half: I32x4) -> I32x4 {
    let size = half & I32x4::splat(0x7fff);
    let denormal = (size.to_f32() * k!(1.0 / 16_777_216.0)).to_bits();
    let normal = size.shift_left(13) + I32x4::splat(112 << 23);
    let special = I32x4::splat(0x7bff).less(size) & k!(f32::INFINITY).to_bits();
    I32x4::select(size.less(I32x4::splat(0x400)), denormal, normal | special) | (half ^ size).shift_left(16)
}

/// To the nearest, with ties to even.
#[inline(always)]
fn float_to_half(bits: I32x4) -> I32x4 {
    let size = bits & I32x4::splat(i32::MAX);
    // Adding 0.5 rounds to the steps of a denormal half, and leaves them in the low bits.
    let denormal = (F32x4::from_bits(size) + k!(0.5)).to_bits() - k!(0.5).to_bits();
    let is_odd = size.shift_right(13) & I32x4::splat(1);
    let normal = (size.min(k!(65_536.0).to_bits()) + I32x4::splat(0xfff - (112 << 23)) + is_odd).shift_right(13);
    let quiet = k!(f32::INFINITY).to_bits().less(size) & I32x4::splat(0x200);
    I32x4::select(size.less(I32x4::splat(113 << 23)), denormal, normal | quiet) | (bits ^ size).shift_right(16)
}

/// Writes `scale * (integer - zero_point)` for integers that int32 holds.
pub fn to_floats(from: &[u8], dtype: DType, zero_point: i32, scale: f32, to: &mut [u8]) {
    let words = if dtype == I32 { Operand::Values(from) } else { Operand::Target };
    if dtype != I32 {
        widen(from, dtype, to);
    }
    zip(words, words, to, &|lanes| {
        let zero_point = F32x4::splat(zero_point as f32);
        let scale = F32x4::splat(scale);
        lanes.words::<true>(|word, _| ((word.to_f32() - zero_point) * scale).to_bits());
    });
}

/// From integers of 8 or 16 bits to words.
pub fn widen(from: &[u8], dtype: DType, to: &mut [u8]) {
    let (blocks, tail) = cast_slice_mut::<u8, i32>(to).as_chunks_mut::<16>();
    let done = 16 * blocks.len();
    if dtype.size() == 1 {
        let flip = integer::sign_flip(dtype);
        let (flip, offset) = (U8x16::splat(flip), I16x8::splat(flip.into()));
        for (to, from) in blocks.iter_mut().zip(from.as_chunks().0) {
            let [low, high] = (U8x16::load(from) ^ flip).widen();
            store_words((low - offset).widen(), (high - offset).widen(), to);
        }
    } else {
        let mask = I32x4::splat(if dtype == I16 { -1 } else { 0xffff });
        for (to, from) in blocks.iter_mut().zip(cast_slice::<u8, i16>(from).as_chunks::<16>().0) {
            let ([a, b], [c, d]) = (I16x8::load_at(from, 0).widen(), I16x8::load_at(from, 8).widen());
            store_words([a & mask, b & mask], [c & mask, d & mask], to);
        }
    }
    tail.iter_mut().zip(done..).for_each(|(to, at)| *to = integer::read(dtype, from, at) as i32);
}

#[inline(always)]
pub fn store_words(low: [I32x4; 2], high: [I32x4; 2], to: &mut [i32; 16]) {
    low[0].store_at(to, 0);
    low[1].store_at(to, 4);
    high[0].store_at(to, 8);
    high[1].store_at(to, 12);
}

/// From words to their low 8 or 16 bits.
pub fn narrow(from: &[u8], dtype: DType, to: &mut [u8]) {
    let from: &[i32] = cast_slice(from);
    let (vectors, tail) = to.as_chunks_mut::<16>();
    let done = 16 * vectors.len() / dtype.size();
    if dtype.size() == 1 {
        let mask = std::hint::black_box(I32x4::splat(0xff));
        for (to, from) in vectors.iter_mut().zip(from.as_chunks::<16>().0) {
            let (a, b) = (I32x4::load_at(from, 0) & mask, I32x4::load_at(from, 4) & mask);
            let (c, d) = (I32x4::load_at(from, 8) & mask, I32x4::load_at(from, 12) & mask);
            a.narrow(b).narrow(c.narrow(d)).store(to);
        }
    } else {
        for (to, from) in vectors.iter_mut().zip(from.as_chunks::<8>().0) {
            let (low, high) = (I32x4::load_at(from, 0).shift_left(16), I32x4::load_at(from, 4).shift_left(16));
            *to = bytemuck::cast(low.shift_right(16).narrow(high.shift_right(16)).to_array());
        }
    }
    integer::fill(dtype, tail, &|at| from[done + at].into());
}

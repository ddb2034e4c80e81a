//! Integers of every width, and bool, one at a time through `i64`. A uint64 keeps its bits.

use crate::simd::{I32x4, U8x16};
use crate::tensor::DType;

pub fn read(dtype: DType, values: &[u8], index: usize) -> i64 {
    let bytes = &values[index * dtype.size()..];
    let bits = match dtype.size() {
        1 => i64::from(bytes[0]),
        2 => i64::from(u16::from_le_bytes(*bytes.first_chunk().unwrap())),
        4 => i64::from(u32::from_le_bytes(*bytes.first_chunk().unwrap())),
        _ => i64::from_le_bytes(*bytes.first_chunk().unwrap()),
    };
    let spare = if dtype.is_signed_integer() { 64 - 8 * dtype.size() } else { 0 };
    bits << spare >> spare
}

/// Keeps the low bits, or for bool whether any is set.
pub fn write(dtype: DType, values: &mut [u8], index: usize, value: i64) {
    let bytes = &mut values[index * dtype.size()..];
    match dtype.size() {
        1 => bytes[0] = if dtype == DType::Bool { u8::from(value != 0) } else { value as u8 },
        2 => *bytes.first_chunk_mut().unwrap() = (value as u16).to_le_bytes(),
        4 => *bytes.first_chunk_mut().unwrap() = (value as u32).to_le_bytes(),
        _ => *bytes.first_chunk_mut().unwrap() = value.to_le_bytes(),
    }
}

/// Writes `value(index)` to every element.
pub fn fill(dtype: DType, to: &mut [u8], value: &dyn Fn(usize) -> i64) {
    (0..to.len() / dtype.size()).for_each(|index| write(dtype, to, index, value(index)));
}

/// A number that compares as the value does.
pub fn rank(dtype: DType, value: i64) -> i64 {
    if dtype == DType::U64 { value ^ i64::MIN } else { value }
}

/// The smallest and the largest value.
pub fn range(dtype: DType) -> [i64; 2] {
    let spare = 64 - 8 * dtype.size();
    match dtype {
        DType::Bool => [0, 1],
        _ if dtype.is_signed_integer() => [i64::MIN >> spare, i64::MAX >> spare],
        _ => [0, (u64::MAX >> spare) as i64],
    }
}

/// Rounds toward zero, and into the type's range.
pub fn saturate(dtype: DType, real: f64) -> i64 {
    let [min, max] = range(dtype);
    if dtype == DType::U64 { real as u64 as i64 } else { (real as i64).max(min).min(max) }
}

pub fn clamp(dtype: DType, value: i64, bounds: [f32; 2]) -> i64 {
    let bound = |side: usize| rank(dtype, saturate(dtype, bounds[side].into()));
    rank(dtype, rank(dtype, value).max(bound(0)).min(bound(1)))
}

/// The bits that make a byte of this type unsigned, which adds as much to its value.
pub fn sign_flip(dtype: DType) -> u8 {
    if dtype == DType::I8 { 0x80 } else { 0 }
}

/// The sum of the bytes, each taken as unsigned after `flip`.
pub fn sum_bytes(bytes: &[u8], flip: u8) -> i32 {
    let (vectors, tail) = bytes.as_chunks();
    let flips = U8x16::splat(flip);
    let mut sums = I32x4::splat(0);
    for vector in vectors {
        sums = sums + (U8x16::load(vector) ^ flips).add_pairs().add_pairs();
    }
    let [a, b, c, d] = sums.to_array();
    tail.iter()
        .fold(a.wrapping_add(b).wrapping_add(c).wrapping_add(d), |sum, &byte| sum.wrapping_add((byte ^ flip).into()))
}

//! The loop of every element-wise kernel. One copy of a kernel serves slices, scalars and work in place, of any length.

use super::*;
use bytemuck::Pod;
use std::marker::PhantomData;

/// Where a kernel reads.
#[derive(Clone, Copy)]
pub enum Operand<'a> {
    /// What the output held before.
    Target,
    /// At least as many bytes as the output has.
    Values(&'a [u8]),
    /// One element, repeated to fill 8 bytes.
    Repeated(u64),
}

impl<'a> Operand<'a> {
    #[inline(always)]
    pub fn of<T: Pod>(values: &'a [T]) -> Self {
        Operand::Values(bytemuck::cast_slice(values))
    }

    #[inline(always)]
    pub fn float(value: f32) -> Self {
        Operand::Repeated(u64::from(value.to_bits()) * 0x1_0000_0001)
    }

    /// Element `index` of `values`, whose elements have 1, 2, 4 or 8 bytes.
    pub fn element(values: &[u8], index: usize, width: usize) -> Self {
        Operand::Repeated(repeated(&values[index * width..], width))
    }

    /// The same operand, for an output that starts `bytes` later.
    pub fn skip(self, bytes: usize) -> Self {
        if let Operand::Values(values) = self { Operand::Values(&values[bytes..]) } else { self }
    }
}

/// The first element of `bytes`, which has 1, 2, 4 or 8, repeated to fill 8.
#[inline]
pub fn repeated(bytes: &[u8], width: usize) -> u64 {
    match width {
        1 => u64::from(bytes[0]) * 0x0101_0101_0101_0101,
        2 => u64::from(u16::from_le_bytes(*bytes.first_chunk().unwrap())) * 0x1_0001_0001_0001,
        4 => u64::from(u32::from_le_bytes(*bytes.first_chunk().unwrap())) * 0x1_0000_0001,
        _ => u64::from_le_bytes(*bytes.first_chunk().unwrap()),
    }
}

/// Whole vectors of two operands and of the output.
pub struct Lanes<'a> {
    /// Each with its stride in vectors. One whose stride is zero has four equal vectors.
    sources: [(*const Bits, usize); 2],
    to: *mut Bits,
    vectors: usize,
    borrow: PhantomData<&'a mut [u8]>,
}

/// Runs `kernel` over all of `to`. A lane's result must depend on that lane alone, or on its element if that is wider.
pub fn zip(a: Operand, b: Operand, to: &mut [u8], kernel: &dyn Fn(Lanes)) {
    let len = to.len();
    if len < 16 {
        return zip_short([a, b], to, kernel);
    }
    let to = to.as_mut_ptr();
    let mut splats = [[0; 8]; 2];
    let [a_splat, b_splat] = &mut splats;
    let sources = [source(a, to, len, a_splat), source(b, to, len, b_splat)];
    let whole = Lanes { sources, to: to.cast(), vectors: len / 16, borrow: PhantomData };
    if len.is_multiple_of(16) {
        return kernel(whole);
    }
    // The last vector overlaps its neighbour, so it is computed aside while the old values are still there.
    // SAFETY: the output and every source with a stride have `len` bytes.
    unsafe {
        let end = to.add(len - 16).cast::<Bits>();
        let mut last = end.read_unaligned();
        let at_end = |(start, stride): (*const Bits, usize)| (start.byte_add((len - 16) * stride), stride);
        let sources = [at_end(sources[0]), at_end(sources[1])];
        kernel(Lanes { sources, to: &raw mut last, vectors: 1, borrow: PhantomData });
        kernel(whole);
        end.write_unaligned(last);
    }
}

#[inline(always)]
fn source(operand: Operand, to: *mut u8, len: usize, splat: &mut [u64; 8]) -> (*const Bits, usize) {
    match operand {
        Operand::Target => (to.cast_const().cast(), 1),
        Operand::Values(values) => (values[..len].as_ptr().cast(), 1),
        Operand::Repeated(bits) => {
            *splat = [bits, bits, bits, bits, bits, bits, bits, bits];
            (splat.as_ptr().cast(), 0)
        }
    }
}

#[inline(never)]
fn zip_short(operands: [Operand; 2], to: &mut [u8], kernel: &dyn Fn(Lanes)) {
    let mut padded = [[0; 16]; 2];
    let mut operands = operands;
    for (operand, padded) in operands.iter_mut().zip(&mut padded) {
        if let Operand::Values(values) = *operand {
            padded[..to.len()].copy_from_slice(&values[..to.len()]);
            *operand = Operand::Values(padded);
        }
    }
    let mut result = [0; 16];
    result[..to.len()].copy_from_slice(to);
    zip(operands[0], operands[1], &mut result, kernel);
    to.copy_from_slice(&result[..to.len()]);
}

impl Lanes<'_> {
    /// Stores `f(a, b, old)`, where `old` is what the output held. `UNROLLED` suits an `f` of a few instructions.
    #[inline(always)]
    pub fn update<const UNROLLED: bool>(self, f: impl Fn(I32x4, I32x4, I32x4) -> I32x4) {
        let Lanes { sources: [(mut a, a_stride), (mut b, b_stride)], mut to, mut vectors, .. } = self;
        macro_rules! rounds {
            ($count:literal: $($at:literal)*) => {
                while vectors >= $count {
                    // SAFETY: `zip` made sure that each pointer has `vectors` vectors ahead, or four if its stride is zero.
                    unsafe {
                        $(
                            let (x, y) = (I32x4(a.add($at).read_unaligned()), I32x4(b.add($at).read_unaligned()));
                            to.add($at).write_unaligned(f(x, y, I32x4(to.add($at).read_unaligned())).0);
                        )*
                        (a, b, to) = (a.add($count * a_stride), b.add($count * b_stride), to.add($count));
                    }
                    vectors -= $count;
                }
            };
        }
        if UNROLLED {
            rounds!(4: 0 1 2 3);
        }
        rounds!(1: 0);
    }

    #[inline(always)]
    pub fn words<const UNROLLED: bool>(self, f: impl Fn(I32x4, I32x4) -> I32x4) {
        self.update::<UNROLLED>(
            #[inline(always)]
            |a, b, _| f(a, b),
        );
    }

    #[inline(always)]
    pub fn floats<const UNROLLED: bool>(self, f: impl Fn(F32x4, F32x4) -> F32x4) {
        self.update::<UNROLLED>(
            #[inline(always)]
            |a, b, _| f(F32x4(a.0), F32x4(b.0)).to_bits(),
        );
    }
}

//! Cuts scratch memory into aligned parts. A kernel lists its parts' sizes once, for both asking and cutting.

use crate::memory::ALIGNMENT;

/// The product of the factors, saturating: a size that overflows is refused when it is allocated.
pub fn product(factors: &[usize]) -> usize {
    factors.iter().fold(1, |product, &factor| product.saturating_mul(factor))
}

pub fn total(sizes: &[usize]) -> usize {
    sizes.iter().fold(0, |total, size| total.saturating_add(size.div_ceil(ALIGNMENT).saturating_mul(ALIGNMENT)))
}

/// Takes `len` bytes off the front.
pub fn take<'a>(scratch: &mut &'a mut [u8], len: usize) -> &'a mut [u8] {
    &mut scratch.split_off_mut(..len.next_multiple_of(ALIGNMENT)).expect("the scratch was asked for")[..len]
}

pub fn cut<'a, const N: usize>(scratch: &mut &'a mut [u8], sizes: [usize; N]) -> [&'a mut [u8]; N] {
    sizes.map(|len| take(scratch, len))
}

//! Cuts scratch memory into aligned parts. A kernel lists its parts once, for both asking and cutting.

use crate::ensure;
use crate::error::Result;
use crate::memory::{ALIGNMENT, MAX_BYTES};

/// The product of the factors, saturating: a size that overflows is refused when it is allocated.
pub fn size(factors: &[usize]) -> usize {
    factors.iter().fold(1, |product, &factor| product.saturating_mul(factor))
}

pub fn total(sizes: &[usize]) -> usize {
    sizes.iter().fold(0, |total, size| total.saturating_add(size.div_ceil(ALIGNMENT).saturating_mul(ALIGNMENT)))
}

/// Refuses a size that could not be allocated, so that offsets into it fit in 32 bits.
pub fn check(bytes: usize) -> Result<()> {
    ensure!(bytes <= MAX_BYTES, LimitExceeded, "{bytes} bytes of working memory are above the limit of 2 GiB");
    Ok(())
}

/// Takes `len` bytes off the front.
pub fn take<'a>(scratch: &mut &'a mut [u8], len: usize) -> &'a mut [u8] {
    &mut scratch.split_off_mut(..len.next_multiple_of(ALIGNMENT)).expect("the scratch was asked for")[..len]
}

/// Defines `Name<T>`, with a field for each part. `Name<usize>` holds their sizes, and cuts scratch into slices.
macro_rules! parts {
    ($(#[$doc:meta])* struct $name:ident { $($(#[$field_doc:meta])* $field:ident,)* }) => {
        $(#[$doc])*
        struct $name<T> {
            $($(#[$field_doc])* $field: T,)*
        }

        impl $name<usize> {
            fn total(&self) -> usize {
                $crate::kernels::scratch::total(&[$(self.$field),*])
            }

            fn cut<'a>(&self, mut scratch: &'a mut [u8]) -> $name<&'a mut [u8]> {
                $name { $($field: $crate::kernels::scratch::take(&mut scratch, self.$field),)* }
            }
        }
    };
}

pub(crate) use parts;

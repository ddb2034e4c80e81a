//! 128-bit vectors: wasm intrinsics, and the same lanes in plain arrays for native tests.
#![allow(unsafe_code)]

#[cfg(target_arch = "wasm32")]
use std::arch::wasm32::*;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Sub};

#[cfg(target_arch = "wasm32")]
type Bits = v128;
#[cfg(not(target_arch = "wasm32"))]
type Bits = [u32; 4];

/// Defines methods by a wasm expression and its portable twin.
macro_rules! methods {
    ($($(#[$doc:meta])* $vis:vis fn $name:ident($($args:tt)*) -> $out:ty { $wasm:expr, $portable:expr })*) => {$(
        $(#[$doc])*
        #[inline(always)]
        $vis fn $name($($args)*) -> $out {
            #[cfg(target_arch = "wasm32")]
            return $wasm;
            #[cfg(not(target_arch = "wasm32"))]
            return $portable;
        }
    )*};
}

macro_rules! vector {
    ($name:ident, $lane:ty, $lanes:literal, $splat:ident) => {
        #[derive(Clone, Copy)]
        pub struct $name(Bits);

        impl $name {
            methods! {
                pub fn splat(value: $lane) -> Self { Self($splat(value)), Self::from_array([value; $lanes]) }
            }

            #[inline(always)]
            pub fn from_array(lanes: [$lane; $lanes]) -> Self {
                // SAFETY: both are 16 plain bytes.
                Self(unsafe { std::mem::transmute::<[$lane; $lanes], Bits>(lanes) })
            }

            #[inline(always)]
            pub fn to_array(self) -> [$lane; $lanes] {
                // SAFETY: as above.
                unsafe { std::mem::transmute::<Bits, [$lane; $lanes]>(self.0) }
            }

            /// Take the lanes from `as_chunks`, so that a loop has no bounds checks.
            #[inline(always)]
            pub fn load(from: &[$lane; $lanes]) -> Self {
                // SAFETY: the array is 16 readable bytes.
                Self(unsafe { from.as_ptr().cast::<Bits>().read_unaligned() })
            }

            #[inline(always)]
            pub fn store(self, to: &mut [$lane; $lanes]) {
                // SAFETY: the array is 16 writable bytes.
                unsafe { to.as_mut_ptr().cast::<Bits>().write_unaligned(self.0) }
            }

            #[inline(always)]
            pub fn load_at(from: &[$lane], at: usize) -> Self {
                Self::load(from[at..].first_chunk().unwrap())
            }

            #[inline(always)]
            pub fn store_at(self, to: &mut [$lane], at: usize) {
                self.store(to[at..].first_chunk_mut().unwrap())
            }

            /// Loads a tail that is shorter than a vector, and fills the other lanes.
            #[inline]
            pub fn load_tail(from: &[$lane], fill: $lane) -> Self {
                Self::from_array(std::array::from_fn(|lane| from.get(lane).copied().unwrap_or(fill)))
            }

            #[inline]
            pub fn store_tail(self, to: &mut [$lane]) {
                to.iter_mut().zip(self.to_array()).for_each(|(to, lane)| *to = lane);
            }

            /// One lane at a time.
            #[inline]
            pub fn zip(self, other: Self, f: impl Fn($lane, $lane) -> $lane) -> Self {
                let (a, b) = (self.to_array(), other.to_array());
                Self::from_array(std::array::from_fn(|lane| f(a[lane], b[lane])))
            }
        }
    };
}

macro_rules! operators {
    ($name:ident: $($trait:ident $method:ident $wasm:ident $portable:expr;)*) => {$(
        impl $trait for $name {
            type Output = Self;
            methods! { fn $method(self, other: Self) -> Self { Self($wasm(self.0, other.0)), self.zip(other, $portable) } }
        }
    )*};
}

vector!(F32x4, f32, 4, f32x4_splat);
vector!(I32x4, i32, 4, i32x4_splat);
vector!(I16x8, i16, 8, i16x8_splat);
vector!(U8x16, u8, 16, u8x16_splat);

operators! { F32x4:
    Add add f32x4_add |a, b| a + b;
    Sub sub f32x4_sub |a, b| a - b;
    Mul mul f32x4_mul |a, b| a * b;
    Div div f32x4_div |a, b| a / b;
}

operators! { I32x4:
    Add add i32x4_add i32::wrapping_add;
    Sub sub i32x4_sub i32::wrapping_sub;
    Mul mul i32x4_mul i32::wrapping_mul;
    BitAnd bitand v128_and |a, b| a & b;
    BitOr bitor v128_or |a, b| a | b;
    BitXor bitxor v128_xor |a, b| a ^ b;
}

operators! { I16x8:
    Add add i16x8_add i16::wrapping_add;
    Sub sub i16x8_sub i16::wrapping_sub;
}

operators! { U8x16:
    Sub sub u8x16_sub u8::wrapping_sub;
    BitAnd bitand v128_and |a, b| a & b;
    BitOr bitor v128_or |a, b| a | b;
    BitXor bitxor v128_xor |a, b| a ^ b;
}

mod float;
mod integer;
mod lanes;

pub use lanes::{Lanes, Operand, repeated, zip};

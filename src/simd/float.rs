use super::*;

impl Neg for F32x4 {
    type Output = Self;
    methods! { fn neg(self) -> Self { Self(f32x4_neg(self.0)), self.map(|a| -a) } }
}

impl F32x4 {
    methods! {
        pub fn abs(self) -> Self { Self(f32x4_abs(self.0)), self.map(f32::abs) }
        pub fn sqrt(self) -> Self { Self(f32x4_sqrt(self.0)), self.map(f32::sqrt) }
        pub fn floor(self) -> Self { Self(f32x4_floor(self.0)), self.map(f32::floor) }
        pub fn ceil(self) -> Self { Self(f32x4_ceil(self.0)), self.map(f32::ceil) }
        pub fn trunc(self) -> Self { Self(f32x4_trunc(self.0)), self.map(f32::trunc) }
        pub fn round_ties_even(self) -> Self { Self(f32x4_nearest(self.0)), self.map(f32::round_ties_even) }

        /// A NaN on either side wins, which takes several instructions on x86.
        pub fn maximum(self, other: Self) -> Self {
            Self(f32x4_max(self.0, other.0)), self.zip(other, |a, b| if a < b || b.is_nan() { b } else { a })
        }

        /// Comparisons give a mask: all ones in a lane where they hold.
        pub fn equal(self, other: Self) -> I32x4 { I32x4(f32x4_eq(self.0, other.0)), self.mask(other, f32::eq) }
        pub fn not_equal(self, other: Self) -> I32x4 { I32x4(f32x4_ne(self.0, other.0)), self.mask(other, f32::ne) }
        pub fn less(self, other: Self) -> I32x4 { I32x4(f32x4_lt(self.0, other.0)), self.mask(other, f32::lt) }
        pub fn less_equal(self, other: Self) -> I32x4 { I32x4(f32x4_le(self.0, other.0)), self.mask(other, f32::le) }

        /// Truncates and saturates; NaN gives 0.
        pub fn to_i32(self) -> I32x4 {
            I32x4(i32x4_trunc_sat_f32x4(self.0)), I32x4::from_array(self.to_array().map(|a| a as i32))
        }
    }

    /// A NaN in `self` stays; one in `bound` is ignored.
    ///
    /// With relaxed SIMD, LLVM 22 turns `pmin` and `pmax` into `relaxed_min` and `relaxed_max`, which lose that NaN.
    #[inline(always)]
    pub fn at_most(self, bound: Self) -> Self {
        #[cfg(all(target_arch = "wasm32", not(target_feature = "relaxed-simd")))]
        return Self(f32x4_pmin(self.0, bound.0));
        #[cfg(not(all(target_arch = "wasm32", not(target_feature = "relaxed-simd"))))]
        return Self::select(bound.less(self), bound, self);
    }

    /// As `at_most`.
    #[inline(always)]
    pub fn at_least(self, bound: Self) -> Self {
        #[cfg(all(target_arch = "wasm32", not(target_feature = "relaxed-simd")))]
        return Self(f32x4_pmax(self.0, bound.0));
        #[cfg(not(all(target_arch = "wasm32", not(target_feature = "relaxed-simd"))))]
        return Self::select(self.less(bound), bound, self);
    }

    /// One instruction in every build, for a caller to whom it does not matter what becomes of a NaN.
    #[inline(always)]
    pub fn quick_min(self, bound: Self) -> Self {
        #[cfg(target_feature = "relaxed-simd")]
        return Self(f32x4_relaxed_min(self.0, bound.0));
        #[cfg(not(target_feature = "relaxed-simd"))]
        return self.at_most(bound);
    }

    /// As `quick_min`.
    #[inline(always)]
    pub fn quick_max(self, bound: Self) -> Self {
        #[cfg(target_feature = "relaxed-simd")]
        return Self(f32x4_relaxed_max(self.0, bound.0));
        #[cfg(not(target_feature = "relaxed-simd"))]
        return self.at_least(bound);
    }

    /// A constant for use inside a loop. It is one load, where V8 builds a `splat` of a literal from scalars each time.
    #[inline(always)]
    pub fn constant(value: &'static f32) -> Self {
        // SAFETY: it is a reference.
        Self::splat(unsafe { std::ptr::read_volatile(value) })
    }

    /// Flips the sign where that of `other` is negative.
    #[inline(always)]
    pub fn times_sign(self, other: Self) -> Self {
        Self::from_bits(self.to_bits() ^ (other.to_bits() & Self::constant(&-0.0).to_bits()))
    }

    /// `self * factor + addend`, fused where the build has relaxed SIMD.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        #[cfg(target_feature = "relaxed-simd")]
        return Self(f32x4_relaxed_madd(self.0, factor.0, addend.0));
        #[cfg(not(target_feature = "relaxed-simd"))]
        return self * factor + addend;
    }

    #[inline(always)]
    pub fn to_bits(self) -> I32x4 {
        I32x4(self.0)
    }

    #[inline(always)]
    pub fn from_bits(bits: I32x4) -> Self {
        Self(bits.0)
    }

    #[inline(always)]
    pub fn select(mask: I32x4, set: Self, clear: Self) -> Self {
        Self::from_bits(I32x4::select(mask, set.to_bits(), clear.to_bits()))
    }

    #[inline(always)]
    pub fn sum(self) -> f32 {
        let [a, b, c, d] = self.to_array();
        (a + b) + (c + d)
    }

    /// One lane at a time.
    #[inline(always)]
    pub fn map(self, f: impl Fn(f32) -> f32) -> Self {
        Self::from_array(self.to_array().map(f))
    }

    #[cfg(not(target_arch = "wasm32"))]
    fn mask(self, other: Self, holds: impl Fn(&f32, &f32) -> bool) -> I32x4 {
        let (a, b) = (self.to_array(), other.to_array());
        I32x4::from_array(std::array::from_fn(|lane| -i32::from(holds(&a[lane], &b[lane]))))
    }
}

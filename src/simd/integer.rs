use super::*;

impl I32x4 {
    methods! {
        pub fn min(self, other: Self) -> Self { Self(i32x4_min(self.0, other.0)), self.zip(other, i32::min) }
        pub fn max(self, other: Self) -> Self { Self(i32x4_max(self.0, other.0)), self.zip(other, i32::max) }
        pub fn equal(self, other: Self) -> Self { Self(i32x4_eq(self.0, other.0)), self.zip(other, |a, b| -i32::from(a == b)) }
        pub fn less(self, other: Self) -> Self { Self(i32x4_lt(self.0, other.0)), self.zip(other, |a, b| -i32::from(a < b)) }
        pub fn shift_left(self, bits: u32) -> Self { Self(i32x4_shl(self.0, bits)), self.zip(self, |a, _| a << bits) }
        /// Keeps the sign.
        pub fn shift_right(self, bits: u32) -> Self { Self(i32x4_shr(self.0, bits)), self.zip(self, |a, _| a >> bits) }
        pub fn any(self) -> bool { v128_any_true(self.0), self.to_array() != [0; 4] }
        pub fn to_f32(self) -> F32x4 {
            F32x4(f32x4_convert_i32x4(self.0)), F32x4::from_array(self.to_array().map(|a| a as f32))
        }
        /// Both vectors' lanes, saturated.
        pub fn narrow(self, high: Self) -> I16x8 {
            I16x8(i16x8_narrow_i32x4(self.0, high.0)),
            I16x8::from_array(join(self.to_array(), high.to_array(), |a| a.clamp(-32768, 32767) as i16))
        }
        /// Transposes a 4 by 4 block.
        pub fn transpose(rows: [Self; 4]) -> [Self; 4] {
            {
                let [a, b, c, d] = [rows[0].0, rows[1].0, rows[2].0, rows[3].0];
                let (ab_low, ab_high) = (i32x4_shuffle::<0, 4, 1, 5>(a, b), i32x4_shuffle::<2, 6, 3, 7>(a, b));
                let (cd_low, cd_high) = (i32x4_shuffle::<0, 4, 1, 5>(c, d), i32x4_shuffle::<2, 6, 3, 7>(c, d));
                [
                    Self(i64x2_shuffle::<0, 2>(ab_low, cd_low)),
                    Self(i64x2_shuffle::<1, 3>(ab_low, cd_low)),
                    Self(i64x2_shuffle::<0, 2>(ab_high, cd_high)),
                    Self(i64x2_shuffle::<1, 3>(ab_high, cd_high)),
                ]
            },
            std::array::from_fn(|column| Self::from_array(rows.map(|row| row.to_array()[column])))
        }
    }

    #[inline(always)]
    pub fn to_halves(self) -> I16x8 {
        I16x8::from_array(bytemuck::cast(self.to_array()))
    }

    /// Applies `f` to the bits as two 64-bit lanes.
    #[inline(always)]
    pub fn zip_longs(self, other: Self, f: impl Fn(i64, i64) -> i64) -> Self {
        let [a, b]: [[i64; 2]; 2] = bytemuck::cast([self.to_array(), other.to_array()]);
        I32x4::from_array(bytemuck::cast([f(a[0], b[0]), f(a[1], b[1])]))
    }

    #[inline(always)]
    pub fn to_bytes(self) -> U8x16 {
        U8x16(self.0)
    }

    /// Every byte of `mask` must be all ones or all zeros.
    #[inline(always)]
    pub fn select(mask: Self, set: Self, clear: Self) -> Self {
        #[cfg(target_feature = "relaxed-simd")]
        return Self(i8x16_relaxed_laneselect(set.0, clear.0, mask.0));
        #[cfg(not(target_feature = "relaxed-simd"))]
        return clear ^ ((set ^ clear) & mask);
    }
}

impl I16x8 {
    #[inline(always)]
    pub fn to_words(self) -> I32x4 {
        I32x4::from_array(bytemuck::cast(self.to_array()))
    }

    methods! {
        pub fn max(self, other: Self) -> Self { Self(i16x8_max(self.0, other.0)), self.zip(other, i16::max) }
        /// Both vectors' lanes in turn.
        pub fn interleave(self, other: Self) -> [Self; 2] {
            [
                Self(i16x8_shuffle::<0, 8, 1, 9, 2, 10, 3, 11>(self.0, other.0)),
                Self(i16x8_shuffle::<4, 12, 5, 13, 6, 14, 7, 15>(self.0, other.0)),
            ],
            [0, 4].map(|first| Self::from_array(std::array::from_fn(|lane| [self, other][lane % 2].to_array()[first + lane / 2])))
        }
        /// The sums of neighbouring products.
        pub fn dot(self, other: Self) -> I32x4 {
            I32x4(i32x4_dot_i16x8(self.0, other.0)),
            {
                let product = |lane: usize| i32::from(self.to_array()[lane]) * i32::from(other.to_array()[lane]);
                I32x4::from_array(std::array::from_fn(|lane| product(2 * lane).wrapping_add(product(2 * lane + 1))))
            }
        }
        pub fn widening_mul(self, other: Self) -> [I32x4; 2] {
            [I32x4(i32x4_extmul_low_i16x8(self.0, other.0)), I32x4(i32x4_extmul_high_i16x8(self.0, other.0))],
            [0, 1].map(|half| self.widen()[half] * other.widen()[half])
        }
        /// The sums of neighbouring lanes.
        pub fn add_pairs(self) -> I32x4 {
            I32x4(i32x4_extadd_pairwise_i16x8(self.0)),
            I32x4::from_array(std::array::from_fn(|lane| self.to_array()[2 * lane..][..2].iter().map(|&a| i32::from(a)).sum()))
        }
        pub fn widen(self) -> [I32x4; 2] {
            [I32x4(i32x4_extend_low_i16x8(self.0)), I32x4(i32x4_extend_high_i16x8(self.0))],
            halves(self.to_array(), i32::from).map(I32x4::from_array)
        }
        /// Both vectors' lanes, saturated to 0..=255.
        pub fn narrow(self, high: Self) -> U8x16 {
            U8x16(u8x16_narrow_i16x8(self.0, high.0)),
            U8x16::from_array(join(self.to_array(), high.to_array(), |a| a.clamp(0, 255) as u8))
        }
    }
}

/// Signed bytes are handled as unsigned ones with the top bit flipped, which adds 128.
impl U8x16 {
    /// Each lane's own number.
    #[inline(always)]
    pub fn indices() -> Self {
        Self::from_array([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15])
    }

    /// The 16 bytes from `at`, with zeros for those beyond the end.
    #[inline(always)]
    pub fn load_padded(from: &[u8], at: usize) -> Self {
        #[cold]
        #[inline(never)]
        fn load_end(from: &[u8]) -> U8x16 {
            U8x16::load_tail(from, 0)
        }
        from[at..].first_chunk().map_or_else(|| load_end(&from[at..]), Self::load)
    }

    #[inline(always)]
    pub fn to_words(self) -> I32x4 {
        I32x4(self.0)
    }

    methods! {
        pub fn equal(self, other: Self) -> Self { Self(u8x16_eq(self.0, other.0)), self.zip(other, |a, b| 255 * u8::from(a == b)) }
        /// The top bit of each lane, the first lane's lowest.
        pub fn top_bits(self) -> u16 {
            u8x16_bitmask(self.0), self.to_array().iter().rfold(0, |bits, &lane| bits << 1 | u16::from(lane >> 7))
        }
        /// The lanes at `indices`, and 0 for an index above 15.
        pub fn swizzle(self, indices: Self) -> Self {
            Self(u8x16_swizzle(self.0, indices.0)),
            Self::from_array(indices.to_array().map(|at| self.to_array().get(usize::from(at)).copied().unwrap_or(0)))
        }
        /// Both vectors' lanes in turn.
        pub fn interleave(self, other: Self) -> [Self; 2] {
            [
                Self(u8x16_shuffle::<0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23>(self.0, other.0)),
                Self(u8x16_shuffle::<8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31>(self.0, other.0)),
            ],
            [0, 8].map(|first| Self::from_array(std::array::from_fn(|lane| [self, other][lane % 2].to_array()[first + lane / 2])))
        }
        pub fn min(self, other: Self) -> Self { Self(u8x16_min(self.0, other.0)), self.zip(other, u8::min) }
        pub fn max(self, other: Self) -> Self { Self(u8x16_max(self.0, other.0)), self.zip(other, u8::max) }
        /// The sums of neighbouring lanes.
        pub fn add_pairs(self) -> I16x8 {
            I16x8(i16x8_extadd_pairwise_u8x16(self.0)),
            I16x8::from_array(std::array::from_fn(|lane| self.to_array()[2 * lane..][..2].iter().map(|&a| i16::from(a)).sum()))
        }
        pub fn widen(self) -> [I16x8; 2] {
            [I16x8(u16x8_extend_low_u8x16(self.0)), I16x8(u16x8_extend_high_u8x16(self.0))],
            halves(self.to_array(), i16::from).map(I16x8::from_array)
        }
    }
}

#[cfg(not(target_arch = "wasm32"))]
fn join<A: Copy, B, const HALF: usize, const N: usize>(low: [A; HALF], high: [A; HALF], f: impl Fn(A) -> B) -> [B; N] {
    std::array::from_fn(|lane| f(if lane < HALF { low[lane] } else { high[lane - HALF] }))
}

#[cfg(not(target_arch = "wasm32"))]
fn halves<A: Copy, B, const HALF: usize, const N: usize>(lanes: [A; N], f: impl Fn(A) -> B) -> [[B; HALF]; 2] {
    [0, HALF].map(|first| std::array::from_fn(|lane| f(lanes[first + lane])))
}

//! Single elements of any type, for operators that index, compare or count rather than calculate.

use crate::tensor::DType::{self, *};
use half::f16;

#[derive(Clone, Copy)]
pub struct Elements<'a> {
    pub dtype: DType,
    pub bytes: &'a [u8],
}

impl Elements<'_> {
    pub fn count(&self) -> usize {
        self.bytes.len() / self.dtype.size()
    }

    #[inline(always)]
    fn raw<const N: usize>(&self, at: usize) -> [u8; N] {
        self.bytes.as_chunks().0[at]
    }

    /// A float is truncated, and NaN is far out of any range. A uint64 keeps its bits.
    #[inline(always)]
    pub fn integer(&self, at: usize) -> i64 {
        if self.dtype == I32 { i32::from_ne_bytes(self.raw(at)).into() } else { self.any_integer(at) }
    }

    fn any_integer(&self, at: usize) -> i64 {
        match self.dtype {
            F32 | F16 | F64 => {
                Some(self.number(at)).filter(|value| !value.is_nan()).map_or(i64::MIN, |value| value as i64)
            }
            Bool | U8 => self.bytes[at].into(),
            I8 => (self.bytes[at] as i8).into(),
            I16 => i16::from_ne_bytes(self.raw(at)).into(),
            U16 => u16::from_ne_bytes(self.raw(at)).into(),
            I32 => i32::from_ne_bytes(self.raw(at)).into(),
            U32 => u32::from_ne_bytes(self.raw(at)).into(),
            I64 | U64 | Complex64 => i64::from_ne_bytes(self.raw(at)),
        }
    }

    #[inline(always)]
    fn float(&self, at: usize) -> f32 {
        if self.dtype == F32 { f32::from_ne_bytes(self.raw(at)) } else { f16::from_ne_bytes(self.raw(at)).to_f32() }
    }

    pub fn number(&self, at: usize) -> f64 {
        match self.dtype {
            F32 | F16 => self.float(at).into(),
            F64 => f64::from_ne_bytes(self.raw(at)),
            U64 => self.integer(at) as u64 as f64,
            _ => self.integer(at) as f64,
        }
    }

    /// An integer that is ordered as the element is. Both zeros give 0, and every NaN comes after infinity.
    pub fn rank(&self, at: usize) -> i64 {
        match self.dtype {
            F32 | F16 | F64 => {
                let value = self.number(at);
                let magnitude = value.abs().to_bits().min(f64::INFINITY.to_bits() + 1) as i64;
                if value < 0.0 { -magnitude } else { magnitude }
            }
            U64 => self.integer(at) ^ i64::MIN,
            _ => self.integer(at),
        }
    }
}

//! Tensors of any dtype as plain numbers, for the references of the arithmetic operators.

use crate::support::*;
use DType::*;

pub const INTEGERS: [DType; 8] = [I8, I16, I32, I64, U8, U16, U32, U64];
pub const SPECIALS: [f32; 9] = [0.0, -0.0, 1.0, -1.0, 2.0, 3.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];

/// The value that an integer type holds after wrapping around.
pub fn wrap(dtype: DType, value: i128) -> i128 {
    let spare = 128 - 8 * dtype.size();
    if dtype.is_signed_integer() { value << spare >> spare } else { ((value << spare) as u128 >> spare) as i128 }
}

pub fn limits(dtype: DType) -> [i128; 2] {
    let half = 1 << (8 * dtype.size() - 1);
    if dtype.is_signed_integer() { [-half, half - 1] } else { [0, 2 * half - 1] }
}

impl Data {
    pub fn of_integers(dtype: DType, dims: &[usize], values: impl IntoIterator<Item = i128>) -> Data {
        let bytes = values.into_iter().flat_map(|value| value.to_le_bytes().into_iter().take(dtype.size()));
        Data::new(dtype, dims, &bytes.collect::<Vec<_>>())
    }

    pub fn integers(&self) -> Vec<i128> {
        let read = |bytes: &[u8]| bytes.iter().rfold(0, |value, &byte| value << 8 | i128::from(byte));
        self.bytes.chunks(self.ty.dtype.size()).map(|bytes| wrap(self.ty.dtype, read(bytes))).collect()
    }

    /// Floats, or integers under their quantization.
    pub fn reals(&self) -> Vec<f64> {
        let Quant { scale, zero_point } = self.ty.quant.unwrap_or(Quant { scale: 1.0, zero_point: 0 });
        match self.ty.dtype {
            F32 => self.values::<f32>().into_iter().map(f64::from).collect(),
            _ => {
                self.integers().iter().map(|value| (value - i128::from(zero_point)) as f64 * f64::from(scale)).collect()
            }
        }
    }

    /// The place of the element that broadcasts to each of `shape`.
    pub fn places(&self, shape: &Shape) -> Vec<usize> {
        let (own, strides) = (self.ty.shape.broadcast_strides(shape.len()), shape.strides());
        let place = |flat: usize| (0..shape.len()).map(|axis| flat / strides[axis] % shape[axis] * own[axis]).sum();
        (0..shape.count()).map(place).collect()
    }
}

impl Random {
    /// Up to rank 8, with rows both short and long, and now and then empty.
    pub fn dims(&mut self, min_rank: usize) -> Vec<usize> {
        let rank = self.pick(&[0, 1, 2, 2, 3, 3, 4, 8]).max(min_rank);
        let mut dims: Vec<usize> = (0..rank).map(|_| self.between(1, [1, 20, 12, 5, 4, 2, 2, 2, 2][rank])).collect();
        if rank > 0 {
            dims[self.between(0, rank - 1)] =
                self.pick(&[0, 1, 2, 3, 4, 7, 16, 21, 33, 64, 150, 600]) >> (rank / 8 * 5);
        }
        dims
    }

    /// A shape that broadcasts to `dims`.
    pub fn part_of(&mut self, dims: &[usize]) -> Vec<usize> {
        let skipped = self.between(0, dims.len()) * self.between(0, 1);
        dims[skipped..].iter().map(|&dim| self.pick(&[1, dim, dim])).collect()
    }

    /// Small and extreme values, with many ties. Floats include NaN and infinities.
    pub fn numbers(&mut self, dtype: DType, dims: &[usize]) -> Data {
        let (count, [min, max]) = (dims.iter().product(), limits(dtype));
        let mut random = self.elements();
        if dtype == F32 {
            let value = |_| {
                if random.between(0, 24) == 0 { random.pick(&SPECIALS) } else { (random.float() * 64.0).round() / 8.0 }
            };
            return Data::new(F32, dims, &(0..count).map(value).collect::<Vec<_>>());
        }
        let value = |_| match random.between(0, 9) {
            _ if dtype == Bool => random.between(0, 1) as i128,
            0 => random.pick(&[min, max]),
            1..=3 => i128::from(random.bits()) << 32 | i128::from(random.bits()),
            _ => random.between(0, 16) as i128 - 6,
        };
        Data::of_integers(dtype, dims, (0..count).map(value))
    }

    pub fn quant(&mut self, dtype: DType) -> Quant {
        let zero_point = if dtype.size() == 1 { limits(dtype)[0] as i32 + self.between(0, 255) as i32 } else { 0 };
        Quant { scale: 0.05 * (self.pick(&[1.0, 2.0, 6.0]) * self.float()).exp(), zero_point }
    }

    pub fn quantized(&mut self, dtype: DType, dims: &[usize]) -> Data {
        let quant = self.quant(dtype);
        self.bytes(dtype, dims).quantized(quant.scale, quant.zero_point)
    }
}

#[track_caller]
pub fn assert_reals(got: &Data, expected: &[f64], tolerance: f32, case: &dyn std::fmt::Debug) {
    assert_close(&got.values(), &expected.iter().map(|&real| real as f32).collect::<Vec<_>>(), tolerance, case);
}

/// Each stored value must be within `steps` of the unrounded real one, saturated.
#[track_caller]
pub fn assert_steps(got: &Data, expected: &[f64], steps: f64, case: &dyn std::fmt::Debug) {
    let (Quant { scale, zero_point }, [min, max]) = (got.ty.quant.unwrap(), limits(got.ty.dtype));
    assert_eq!(got.ty.count(), expected.len(), "{case:?}");
    for (index, (got, real)) in got.integers().into_iter().zip(expected).enumerate() {
        let exact = (real / f64::from(scale) + f64::from(zero_point)).clamp(min as f64, max as f64);
        assert!((got as f64 - exact).abs() <= steps, "[{index}] is {got}, not {exact}: {case:?}");
    }
}

//! Brings data into the form that a GEMM tile multiplies.
//!
//! Bytes are first made unsigned. A tile then takes them as 16-bit values, as they are, or less 128, as its dot product
//! requires; zero points are corrected for afterwards.

use crate::kernels::copy::{copy_bytes, fill_bytes};
use crate::kernels::integer::sum_bytes;
use crate::simd::{F32x4, I16x8, U8x16};
use crate::tensor::{DType, TensorType};
use crate::ukernel::{Arithmetic, Dot, Machine, ROUNDER};
use bytemuck::{cast, cast_slice, cast_slice_mut};

/// How the left side of a product is stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DataKind {
    Floats,
    /// `flip` makes a stored byte unsigned, as the zero point is.
    Bytes {
        flip: u8,
        zero_point: u8,
    },
    /// Floats to quantize as they come, each pixel by its own range or each image by its.
    Dynamic {
        asymmetric: bool,
        per_pixel: bool,
    },
    /// Floats to quantize as they come, all by the range of the whole tensor. For one run they are much like `Bytes`.
    Ranged,
}

impl DataKind {
    pub fn of(ty: &TensorType) -> DataKind {
        let flip = if ty.dtype == DType::I8 { 0x80 } else { 0 };
        match ty.dtype {
            DType::F32 => DataKind::Floats,
            _ => DataKind::Bytes { flip, zero_point: ty.quant.map_or(0, |quant| quant.zero_point) as u8 ^ flip },
        }
    }

    /// The bytes of one stored value.
    pub fn width(self) -> usize {
        if matches!(self, DataKind::Bytes { .. }) { 1 } else { 4 }
    }
}

/// The quantization of some values, with an unsigned zero point.
#[derive(Clone, Copy)]
pub struct DataQuant {
    pub scale: f32,
    pub zero_point: u8,
}

impl DataQuant {
    pub const NONE: DataQuant = DataQuant { scale: 1.0, zero_point: 0 };
}

/// From a kind of data to what this processor's tiles read.
#[derive(Clone, Copy, Debug)]
pub struct Conversion {
    pub kind: DataKind,
    pub arithmetic: Arithmetic,
    /// 128 if the tile reads signed bytes, otherwise 0.
    shift: u8,
}

impl Conversion {
    pub fn new(kind: DataKind) -> Conversion {
        let machine = Machine::get();
        let arithmetic = if kind == DataKind::Floats { Arithmetic::Float } else { machine.integer_arithmetic() };
        Conversion { kind, arithmetic, shift: if machine.dot == Dot::Signed { 0x80 } else { 0 } }
    }

    /// The same data, for other tiles that read bytes as unsigned.
    pub fn to(self, arithmetic: Arithmetic) -> Conversion {
        Conversion { arithmetic, ..self }
    }

    /// The bytes of one value as the tile reads it.
    pub fn width(&self) -> usize {
        4 / self.arithmetic.values_per_step()
    }

    /// Whether the tile can read the data where it is.
    pub fn is_identity(&self) -> bool {
        match self.kind {
            DataKind::Floats => true,
            DataKind::Bytes { flip, .. } => self.width() == 1 && flip == self.shift,
            DataKind::Dynamic { .. } | DataKind::Ranged => false,
        }
    }

    /// What the tile reads for a real zero.
    pub fn zero(&self, quant: DataQuant) -> i32 {
        i32::from(quant.zero_point) - i32::from(self.shift)
    }

    /// The quantization of `values`. Only data that is quantized as it comes looks at them.
    pub fn quant(&self, values: &[u8]) -> DataQuant {
        match self.kind {
            DataKind::Floats => DataQuant::NONE,
            DataKind::Bytes { zero_point, .. } => DataQuant { scale: 1.0, zero_point },
            DataKind::Dynamic { asymmetric, .. } => dynamic_quant(cast_slice(values), asymmetric),
            DataKind::Ranged => dynamic_quant(cast_slice(values), true),
        }
    }

    /// Fills `to` with real zeros.
    pub fn pad(&self, quant: DataQuant, to: &mut [u8]) {
        let zero = if self.kind == DataKind::Floats { 0 } else { self.zero(quant) };
        fill_bytes(&zero.to_le_bytes()[..self.width()], to);
    }

    pub fn convert(&self, quant: DataQuant, from: &[u8], to: &mut [u8]) {
        let pairs = self.arithmetic == Arithmetic::Pairs;
        let shift = U8x16::splat(self.shift);
        match self.kind {
            DataKind::Floats => copy_bytes(from, to),
            DataKind::Bytes { flip, .. } => {
                let flip = U8x16::splat(flip);
                if pairs {
                    by_blocks(from, cast_slice_mut(to), |bytes| widen(U8x16::load(bytes) ^ flip));
                } else {
                    by_blocks(from, to, |bytes| (U8x16::load(bytes) ^ flip ^ shift).to_array());
                }
            }
            DataKind::Dynamic { .. } | DataKind::Ranged => {
                let inverse = F32x4::splat(1.0 / quant.scale);
                let offset = F32x4::splat(ROUNDER + f32::from(quant.zero_point));
                let rounder = F32x4::splat(ROUNDER).to_bits();
                let quantize = |floats: &[f32; 16]| {
                    let four = |at| (F32x4::load_at(floats, at) * inverse + offset).to_bits() - rounder;
                    four(0).narrow(four(4)).narrow(four(8).narrow(four(12)))
                };
                if pairs {
                    by_blocks(cast_slice(from), cast_slice_mut(to), |floats| widen(quantize(floats)));
                } else {
                    by_blocks(cast_slice(from), to, |floats| (quantize(floats) ^ shift).to_array());
                }
            }
        }
    }

    /// The sum of integers as the tile reads them.
    pub fn sum(&self, values: &[u8]) -> i32 {
        sum_bytes(values, self.shift).wrapping_sub(i32::from(self.shift).wrapping_mul(values.len() as i32))
    }
}

#[inline(always)]
fn widen(bytes: U8x16) -> [i16; 16] {
    let [low, high] = bytes.widen();
    cast([low.to_array(), high.to_array()])
}

/// Maps sixteen values at a time. The last block overlaps its neighbour, or is padded if it is the only one.
#[inline(always)]
fn by_blocks<A: Copy + Default, B: Copy>(from: &[A], to: &mut [B], map: impl Fn(&[A; 16]) -> [B; 16]) {
    let Some(last) = from.last_chunk() else {
        let mut padded = [A::default(); 16];
        padded[..from.len()].copy_from_slice(from);
        return to.copy_from_slice(&map(&padded)[..from.len()]);
    };
    for (to, from) in to.as_chunks_mut().0.iter_mut().zip(from.as_chunks().0) {
        *to = map(from);
    }
    if !from.len().is_multiple_of(16) {
        *to.last_chunk_mut().unwrap() = map(last);
    }
}

/// LiteRT's and ONNX's choice of scale and zero point. A NaN or an infinity gives a scale of NaN, and so a result of NaN.
fn dynamic_quant(values: &[f32], asymmetric: bool) -> DataQuant {
    let zero = F32x4::splat(0.0);
    let (mut low, mut high, mut poison) = (zero, zero, zero);
    let (blocks, tail) = values.as_chunks::<16>();
    let mut padded = [0.0; 16];
    copy_bytes(cast_slice(tail), cast_slice_mut(&mut padded[..tail.len()]));
    for block in blocks.iter().chain([&padded]) {
        let (a, b, c, d) =
            (F32x4::load_at(block, 0), F32x4::load_at(block, 4), F32x4::load_at(block, 8), F32x4::load_at(block, 12));
        low = low.quick_min(a.quick_min(b).quick_min(c.quick_min(d)));
        high = high.quick_max(a.quick_max(b).quick_max(c.quick_max(d)));
        poison = poison + a.mul_add(zero, b.mul_add(zero, c.mul_add(zero, d * zero)));
    }
    let ([a, b, c, d], [e, f, g, h]) = (low.to_array(), high.to_array());
    let low = a.min(b).min(c.min(d));
    let high = e.max(f).max(g.max(h));
    let (scale, zero_point) = match asymmetric {
        true => {
            let scale = (f64::from(high) - f64::from(low)) / 255.0;
            (scale as f32, (0.5 - f64::from(low) / scale) as u8)
        }
        false => (high.max(-low) / 127.0, 128),
    };
    match scale {
        _ if poison.sum().is_nan() || !scale.is_finite() => DataQuant { scale: f32::NAN, zero_point },
        _ if scale < f32::MIN_POSITIVE => DataQuant { scale: 1.0, zero_point: 128 },
        _ => DataQuant { scale, zero_point },
    }
}

/// Sixteen bytes less their zero point, as floats.
#[inline(always)]
pub fn center_bytes(bytes: U8x16, flip: U8x16, zero_point: I16x8) -> [F32x4; 4] {
    let [low, high] = (bytes ^ flip).widen();
    let ([a, b], [c, d]) = ((low - zero_point).widen(), (high - zero_point).widen());
    [a.to_f32(), b.to_f32(), c.to_f32(), d.to_f32()]
}

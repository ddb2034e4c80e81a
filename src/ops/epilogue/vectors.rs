//! The vectors, with an entry for each column, that the head of an epilogue reads.

use crate::kernels::copy::{copy_bytes, fill_bytes};
use crate::kernels::product::conversion::{Conversion, DataKind, DataQuant};
use crate::kernels::product::panels::Panels;
use crate::simd::{F32x4, I32x4};
use crate::ukernel::Arithmetic;
use bytemuck::{cast_slice, cast_slice_mut};

/// How a vector is made. An index is that of one of the operator's inputs, whose values are repeated to fill it.
#[derive(Clone, Copy, PartialEq)]
pub enum Vector {
    Splat(f32),
    Input(usize),
    Negated(usize),
    /// From int32.
    Converted(usize),
    /// The weights' scales, times that of the data, over that of the output.
    Multiplier {
        scales: usize,
        data: f32,
        output: f32,
    },
}

impl Vector {
    /// Adding it changes nothing, not even the sign of a zero.
    pub const NO_OFFSET: Vector = Vector::Splat(-0.0);

    pub fn input(self) -> Option<usize> {
        match self {
            Vector::Splat(_) => None,
            Vector::Input(index)
            | Vector::Negated(index)
            | Vector::Converted(index)
            | Vector::Multiplier { scales: index, .. } => Some(index),
        }
    }

    pub fn fill<'a>(self, input: &dyn Fn(usize) -> &'a [u8], to: &mut [u8]) {
        match self.input().map(input) {
            Some(value @ [_, _, _, _]) => fill_bytes(value, to),
            Some(values) => to.chunks_mut(values.len()).for_each(|to| copy_bytes(&values[..to.len()], to)),
            None => {}
        }
        match self {
            Vector::Splat(value) => fill_bytes(&value.to_ne_bytes(), to),
            Vector::Input(_) => {}
            Vector::Negated(_) => update(to, |lanes| -lanes),
            Vector::Converted(_) => update(to, |lanes| lanes.to_bits().to_f32()),
            Vector::Multiplier { data, output, .. } => {
                update(to, |lanes| lanes * F32x4::splat(data) / F32x4::splat(output))
            }
        }
    }
}

fn update(vector: &mut [u8], f: impl Fn(F32x4) -> F32x4) {
    cast_slice_mut(vector).iter_mut().for_each(|lanes| f(F32x4::load(lanes)).store(lanes));
}

/// Takes the zero points out of the sums of stored integers that GEMM tiles make.
#[derive(Clone, Copy)]
pub struct ZeroPoints {
    pub conversion: Conversion,
    pub panels: Panels,
}

impl ZeroPoints {
    /// Whether part of the correction differs from row to row, and so is left to the tiles.
    pub fn needs_terms(&self) -> bool {
        matches!(self.conversion.kind, DataKind::Dynamic { .. })
            || (self.conversion.arithmetic == Arithmetic::Quads && self.panels.element.packed_zero_point() != 0)
    }

    /// Adds what is the same for every row to `start`, and writes what a row's term is multiplied by in each column:
    /// the column's sum for dynamic data, otherwise the negated zero point of the weights.
    pub fn correct(&self, packed: &[u8], quant: DataQuant, start: &mut [u8], terms: &mut [u8]) {
        let ZeroPoints { conversion, panels, .. } = self;
        panels.column_sums(packed, cast_slice_mut(terms));
        if matches!(conversion.kind, DataKind::Dynamic { .. }) {
            return;
        }
        let data_zero = I32x4::splat(conversion.zero(quant));
        let weight_zero = panels.element.packed_zero_point();
        let sum_of_zeros = I32x4::splat(weight_zero.wrapping_mul((panels.runs.len * panels.depth.len) as i32));
        for (start, sums) in cast_slice_mut(start).iter_mut().zip(cast_slice(terms)) {
            (I32x4::load(start) - data_zero * (I32x4::load(sums) - sum_of_zeros)).store(start);
        }
        if self.needs_terms() {
            fill_bytes(&(-weight_zero).to_ne_bytes(), terms);
        }
    }
}

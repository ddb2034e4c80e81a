//! The innermost tiles of GEMM, indirect GEMM and depthwise convolution. They are C; the wrappers here check every
//! extent once, so that no tile reads or writes outside a slice.
#![allow(unsafe_code)]

mod depthwise;
mod gemm;
mod machine;
mod sys;

pub use depthwise::{Depthwise, PLANE_CHANNELS, Window};
pub use gemm::{Gemm, NARROW_COLUMNS, Offsets, PANEL, ROW_SLACK};
pub use machine::{Arithmetic, Dot, Machine};

use std::ptr;

/// Adding it to a float rounds that to an integer, which the low bits then hold.
pub const ROUNDER: f32 = 12_582_912.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Store {
    Floats,
    /// The low byte of each rounded value.
    Bytes,
    /// Each rounded value less its `offset`, as a float: a quantized value in steps from its zero point.
    Steps,
}

impl Store {
    pub fn width(self) -> usize {
        if self == Store::Bytes { 1 } else { 4 }
    }
}

/// How sums become outputs. Each slice has an entry for each column, up to the end of the last panel.
#[derive(Clone, Copy)]
pub struct Finish<'a> {
    /// The bits that each sum starts from.
    pub start: &'a [u32],
    /// A sum becomes `sum * scale + offset`.
    pub scale_and_offset: Option<[&'a [f32]; 2]>,
    pub slopes: Option<&'a [f32]>,
    pub clamp: [f32; 2],
    pub store: Store,
}

impl Finish<'_> {
    /// For `columns` entries from `first`.
    fn raw(&self, first: usize, columns: usize) -> sys::Finish {
        let floats = |values: Option<&[f32]>| values.map_or(ptr::null(), |values| values[first..][..columns].as_ptr());
        assert!(self.store == Store::Floats || self.scale_and_offset.is_some());
        sys::Finish {
            start: self.start[first..][..columns].as_ptr(),
            scale: floats(self.scale_and_offset.map(|both| both[0])),
            offset: floats(self.scale_and_offset.map(|both| both[1])),
            slopes: floats(self.slopes),
            min: self.clamp[0],
            max: self.clamp[1],
            has_min: self.clamp[0] != f32::NEG_INFINITY,
            has_max: self.clamp[1] != f32::INFINITY,
            store: self.store as u32,
        }
    }
}

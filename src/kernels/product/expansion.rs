//! The pointwise convolution before a depthwise one, which writes straight to the depthwise one's plane.

use super::Operands;
use super::conversion::{Conversion, DataKind};
use super::panels::Panels;
use super::pruned;
use super::strip::{Pixel, Strip};
use crate::kernels::scratch::{self, size};
use crate::memory::MatrixMut;
use crate::ukernel::{Destination, Gemm, Offsets, PANEL, ROW_SLACK, Run, SparseData};
use bytemuck::cast_slice_mut;
use std::ops::Range;

scratch::parts! {
    struct Scratch {
        converted,
        data_rows,
        plane_rows,
        row_terms,
        widened,
        transposed,
    }
}

pub struct Expansion {
    conversion: Conversion,
    panels: Panels,
    scratch: Scratch<usize>,
}

impl Expansion {
    /// For strips with up to so many pixels of input.
    pub fn new(conversion: Conversion, panels: Panels, pixels: usize) -> Self {
        // A last step may reach beyond the last pixel.
        let converted = size(&[pixels, panels.depth.len, conversion.width()]).saturating_add(4);
        let scratch = Scratch {
            converted: if conversion.kind == DataKind::Floats { 0 } else { converted },
            data_rows: Offsets::bytes(pixels),
            plane_rows: Offsets::bytes(pixels),
            row_terms: Offsets::bytes(pixels),
            widened: conversion.arithmetic.widened_bytes(panels.panel_bytes()),
            transposed: pruned::scratch(&panels, pixels),
        };
        Expansion { conversion, panels, scratch }
    }

    pub fn scratch(&self) -> usize {
        self.scratch.total()
    }

    /// Converts the strip's input and finds its rows, once for all channels.
    pub fn of_strip<'a>(
        &'a self,
        strip: &'a Strip<'a>,
        operands: &'a Operands<'a>,
        scratch: &'a mut [u8],
    ) -> StripExpansion<'a> {
        let conversion = &self.conversion;
        let parts = self.scratch.cut(scratch);
        let pixel_bytes = self.panels.depth.len * conversion.width();
        let mut data = strip.data;
        if conversion.kind != DataKind::Floats {
            conversion.convert(conversion.quant(&[]), data, &mut parts.converted[..data.len() * conversion.width()]);
            data = parts.converted;
        }
        let mut data_rows = Offsets::new(parts.data_rows, pixel_bytes);
        let mut plane_rows = Offsets::new(parts.plane_rows, size_of::<Pixel>());
        for (row, start) in strip.inner_starts().enumerate() {
            data_rows.push(row * strip.data_width, 1, strip.inner_columns.len());
            plane_rows.push(start, 1, strip.inner_columns.len());
        }
        let row_terms: &mut [i32] = cast_slice_mut(parts.row_terms);
        if let (Some(_), rows @ [.., last]) = (operands.tile.column_terms, data_rows.get()) {
            for (term, &start) in row_terms.iter_mut().zip(rows.iter().chain([last; ROW_SLACK])) {
                *term = conversion.sum(&data[start as usize..][..pixel_bytes]);
            }
        }
        let panels = &self.panels;
        let sparse_data = pruned::weights(panels, operands.weights, 0)
            .and_then(|_| pruned::data(panels, data, &data_rows, parts.transposed));
        let widened = parts.widened;
        StripExpansion { panels, strip, operands, data, sparse_data, data_rows, plane_rows, row_terms, widened }
    }
}

pub struct StripExpansion<'a> {
    panels: &'a Panels,
    strip: &'a Strip<'a>,
    operands: &'a Operands<'a>,
    data: &'a [u8],
    sparse_data: Option<SparseData<'a>>,
    data_rows: Offsets<'a>,
    plane_rows: Offsets<'a>,
    row_terms: &'a [i32],
    widened: &'a mut [u8],
}

impl StripExpansion<'_> {
    /// Writes up to sixteen channels to a plane whose padding is zero, and leaves it so.
    pub fn fill(&mut self, channels: Range<usize>, plane: &mut [Pixel]) {
        let Operands { weights, tile, sweep, .. } = self.operands;
        let mut out = MatrixMut::new(plane, 1);
        let to = Destination::new(&self.plane_rows, tile, [0, channels.start], out.stride());
        let mut block = out.part(0..out.rows(), 0..4 * channels.len().next_multiple_of(PANEL));
        match self.sparse_data.as_ref().zip(pruned::weights(self.panels, weights, channels.start)) {
            Some((data, weights)) => data.multiply(weights, to, &mut block),
            None => Gemm {
                data: self.data,
                data_rows: &self.data_rows,
                runs: &[Run::WHOLE],
                steps: self.panels.depth.len.div_ceil(self.panels.arithmetic.values_per_step()),
                weights: self.panels.weights(weights, 0, channels.start),
                to: Destination { row_terms: self.row_terms, ..to },
            }
            .run(&mut block, self.widened),
        }
        if let Some(sweep) = sweep {
            // One long sweep, padding and all, is quicker than one for each row.
            sweep(0, channels.start, &mut out);
            self.strip.zero_padding(plane);
        }
    }
}

//! An epilogue with its operands, in the form that the kernels run.

use super::Input;
use super::binary::{self, Binary, UNBOUNDED};
use super::epilogue::{Epilogue, Stage};
use super::unary::{self, Unary};
use crate::kernels::conv::{Sink, Stages};
use crate::kernels::copy::{copy_bytes, fill_bytes};
use crate::kernels::feed::{Feed, Source};
use crate::kernels::pack::Panels;
use crate::kernels::quantize::quantize_one;
use crate::kernels::{self, scratch};
use crate::memory::MatrixMut;
use crate::simd::{F32x4, I32x4, Operand};
use crate::tensor::TensorType;
use crate::ukernel::{Arithmetic, Finish, PLANE_CHANNELS, ROUNDER, Store};
use bytemuck::{cast_slice, cast_slice_mut};

/// What a product's tiles sum.
#[derive(Clone, Copy)]
pub(super) enum Sums<'a> {
    /// Floats, which for quantized data are steps from the zero points.
    Floats,
    /// The stored integers of `Feed` and `Panels`, whose zero points are still in the sums.
    Integers { feed: Feed, panels: &'a Panels, packed: &'a [u8] },
}

impl<'a> Sums<'a> {
    pub fn of(feed: Feed, panels: &'a Panels, packed: &'a [u8]) -> Self {
        if feed.source == Source::Floats { Sums::Floats } else { Sums::Integers { feed, panels, packed } }
    }
}

pub(super) struct Finisher<'a> {
    finish: Finish<'a>,
    residual: Option<&'a [u8]>,
    column_terms: Option<&'a [i32]>,
    /// The stages that the tiles cannot do, their operands, and the type that the first one sees.
    stages: &'a [Stage],
    operands: &'a [Input<'a>],
    stored: TensorType,
}

fn vector_bytes(columns: usize) -> usize {
    scratch::product(&[columns.div_ceil(PLANE_CHANNELS) + 1, PLANE_CHANNELS, 4])
}

/// Fills `to` with `values` over and over, or with zeros.
fn repeat(values: Option<&[u8]>, to: &mut [u8]) {
    match values {
        Some(values @ [_, _, _, _]) => fill_bytes(values, to),
        Some(values) => to.chunks_mut(values.len()).for_each(|to| copy_bytes(&values[..to.len()], to)),
        None => fill_bytes(&[0], to),
    }
}

fn update(vectors: &mut [u8], other: &[u8], f: impl Fn(I32x4, I32x4) -> I32x4) {
    for (to, other) in cast_slice_mut(vectors).iter_mut().zip(cast_slice(other)) {
        f(I32x4::load(to), I32x4::load(other)).store(to);
    }
}

impl<'a> Finisher<'a> {
    pub fn scratch(columns: usize) -> usize {
        scratch::total(&[vector_bytes(columns); 5])
    }

    /// `dims` are the output's. Only GEMM tiles can add a residual. The finish has `columns` entries: one for each
    /// channel, and for integer sums that for each matrix of weights.
    pub fn new<'s: 'a>(
        epilogue: &'a Epilogue,
        data: &TensorType,
        mut operands: &'a [Input<'a>],
        output: (&[usize], usize),
        sums: Sums,
        adds_residual: bool,
        scratch: &mut &'s mut [u8],
    ) -> Self {
        let (dims, columns) = output;
        let [start, scale, offset, slopes, terms] = scratch::cut(scratch, [vector_bytes(columns); 5]);
        let mut next =
            |is_given: bool| if is_given { operands.split_off_first().map(|input| input.bytes) } else { None };
        let (scales, bias) = (next(epilogue.scale), next(epilogue.bias));
        let is_scaled = scales.is_some() || matches!(sums, Sums::Integers { .. });
        let mut clamp = epilogue.clamp;
        if is_scaled {
            repeat(Some(scales.unwrap_or(&1f32.to_ne_bytes())), scale);
        }
        if let (Some((dtype, quant)), Some(input)) = (epilogue.output, data.quant) {
            repeat(bias, start);
            repeat(Some(&(ROUNDER + quant.zero_point as f32).to_ne_bytes()), offset);
            let (from, to) = (F32x4::splat(input.scale), F32x4::splat(quant.scale));
            update(scale, offset, |scale, _| (F32x4::from_bits(scale) * from / to).to_bits());
            if matches!(sums, Sums::Floats) {
                update(start, offset, |bias, _| bias.to_f32().to_bits());
            }
            clamp = clamp.map(|bound| ROUNDER + quantize_one(bound, dtype, quant) as f32);
        } else if is_scaled {
            repeat(None, start);
            repeat(bias, offset);
        } else {
            repeat(bias, start);
        }
        let has_terms = correct_zero_points(sums, start, terms);

        let stored = epilogue.stored(dims).expect("`infer` checked it");
        let mut finisher = Finisher {
            finish: Finish {
                start: cast_slice(start),
                scale_and_offset: is_scaled.then(|| [cast_slice(scale), cast_slice(offset)]),
                slopes: None,
                clamp,
                store: if epilogue.output.is_some() { Store::Bytes } else { Store::Floats },
            },
            residual: None,
            column_terms: has_terms.then(|| cast_slice(terms)),
            stages: &epilogue.stages,
            operands,
            stored,
        };
        if clamp == UNBOUNDED {
            finisher.move_stages_into_tiles(adds_residual, slopes);
        }
        finisher
    }

    /// A tile adds a residual, multiplies negative values by slopes, and clamps, in that order.
    fn move_stages_into_tiles(&mut self, adds_residual: bool, slopes: &'a mut [u8]) {
        if let (
            [Stage::Binary { op: Binary { function: binary::Function::Add, clamp, .. }, .. }, stages @ ..],
            [residual, operands @ ..],
        ) = (self.stages, self.operands)
            && adds_residual
            && residual.ty.count() == self.stored.count()
        {
            (self.residual, self.finish.clamp, self.stages, self.operands) =
                (Some(residual.bytes), *clamp, stages, operands);
        }
        if self.finish.clamp != UNBOUNDED {
            return;
        }
        match (self.stages, self.operands) {
            ([Stage::Prelu, stages @ ..], [given, operands @ ..])
                if given.ty.count() <= self.stored.shape.channels()
                    && given.values::<f32>().iter().all(|slope| slope.is_finite()) =>
            {
                repeat(Some(given.bytes), slopes);
                (self.finish.slopes, self.stages, self.operands) = (Some(cast_slice(slopes)), stages, operands);
            }
            ([Stage::Unary(Unary { function: unary::Function::LeakyRelu, params: [slope, _] }), stages @ ..], _)
                if slope.is_finite() =>
            {
                repeat(Some(&slope.to_ne_bytes()), slopes);
                (self.finish.slopes, self.stages) = (Some(cast_slice(slopes)), stages);
            }
            _ => {}
        }
        if let [Stage::Unary(Unary { function: unary::Function::Clamp, params }), stages @ ..] = self.stages {
            (self.finish.clamp, self.stages) = (*params, stages);
        }
    }

    /// Leaves quantized outputs as floats, in steps from their zero point.
    pub fn keep_as_steps(&mut self) {
        if self.finish.store == Store::Bytes {
            self.finish.store = Store::Steps;
        }
    }

    pub fn sink(&self) -> Sink<'_> {
        Sink { finish: self.finish, residual: self.residual, column_terms: self.column_terms, stages: self }
    }
}

/// Moves what is the same for every row into `start`, and writes the columns' terms if the rows need any.
fn correct_zero_points(sums: Sums, start: &mut [u8], terms: &mut [u8]) -> bool {
    let Sums::Integers { feed, panels, packed } = sums else { return false };
    panels.column_sums(packed, cast_slice_mut(terms));
    if matches!(feed.source, Source::Dynamic { .. }) {
        return true;
    }
    let (data_zero, weight_zero) = (feed.zero(feed.range(&[])), panels.element.packed_zero_point());
    let zeros = I32x4::splat(weight_zero.wrapping_mul((panels.runs.len * panels.depth.len) as i32));
    update(start, terms, |bias, sum| bias - I32x4::splat(data_zero) * (sum - zeros));
    let has_terms = weight_zero != 0 && feed.arithmetic == Arithmetic::Quads;
    if has_terms {
        fill_bytes(&(-weight_zero).to_ne_bytes(), terms);
    }
    has_terms
}

impl Stages for Finisher<'_> {
    fn have_operands(&self) -> bool {
        !self.operands.is_empty()
    }
    fn apply(&self, pixel: usize, channel: usize, block: &mut MatrixMut) {
        let (mut operands, mut value) = (self.operands.iter(), self.stored);
        let (channels, width) = (value.shape.channels(), value.dtype.size());
        for stage in self.stages {
            let operand = if stage.has_operand() { operands.next() } else { None };
            let (count, bytes) = operand
                .filter(|_| *stage != Stage::Lookup)
                .map_or((0, &[][..]), |input| (input.ty.count(), input.bytes));
            let quantized = match (stage, operand) {
                (Stage::Binary { op, swapped: false }, Some(other)) => op.quantized(&value, other.ty).ok().flatten(),
                (Stage::Binary { op, swapped: true }, Some(other)) => op.quantized(other.ty, &value).ok().flatten(),
                _ => None,
            };
            let run = |row: usize, to: &mut [u8]| {
                let other = match count {
                    0 => Operand::Target,
                    1 => Operand::element(bytes, 0, width),
                    _ if count == channels => Operand::Values(&bytes[channel * width..]),
                    _ => Operand::Values(&bytes[((pixel + row) * channels + channel) * width..]),
                };
                match stage {
                    Stage::Unary(op) => kernels::unary::floats(op.function, op.params, Operand::Target, to),
                    Stage::Binary { op, swapped } => {
                        let (a, b) = if *swapped { (other, Operand::Target) } else { (Operand::Target, other) };
                        match &quantized {
                            Some(kernel) => kernel.run(a, b, to),
                            None => kernels::binary::floats(op.function, op.clamp, a, b, to),
                        }
                    }
                    Stage::Prelu => kernels::binary::prelu(Operand::Target, other, to),
                    Stage::Lookup => {
                        let table = operand.and_then(|table| table.bytes.first_chunk());
                        kernels::lookup::look_up_in_place(table.expect("`infer` checked it"), to)
                    }
                }
            };
            match block.contiguous().filter(|_| count != channels || count == 1) {
                Some(all) => run(0, all),
                None => (0..block.rows()).for_each(|row| run(row, block.row(row))),
            }
            match (stage, operand) {
                (Stage::Binary { op, .. }, _) => value.quant = op.output,
                (Stage::Lookup, Some(table)) => (value.dtype, value.quant) = (table.ty.dtype, table.ty.quant),
                _ => {}
            }
        }
    }
}

//! Which stages of an epilogue the tiles run.

use super::sweep::{PreparedStage, Spread};
use super::vectors::Vector;
use super::{Epilogue, Stage};
use crate::kernels::quantize::quantize_one;
use crate::ops::binary::{Function, UNBOUNDED};
use crate::ops::unary::{self, Unary};
use crate::tensor::{DType, Quant};
use crate::ukernel::ROUNDER;

/// The first `len` stages of the list, as the fields of `TileEpilogue` that run them.
pub struct Head {
    pub len: usize,
    pub start: Vector,
    pub affine: Vec<[Vector; 2]>,
    /// The index of an input.
    pub residual: Option<usize>,
    pub slopes: Option<Slopes>,
    pub clamp: [f32; 2],
}

#[derive(Clone, Copy)]
pub struct Slopes {
    pub vector: Vector,
    pub by_abs: bool,
    /// The place in the list of a PReLU that selects, which the tiles' formula matches for finite slopes alone.
    pub selecting_stage: Option<usize>,
}

impl Head {
    fn empty() -> Self {
        Head { len: 0, start: Vector::Splat(0.0), affine: Vec::new(), residual: None, slopes: None, clamp: UNBOUNDED }
    }

    /// A quantized product's own stages. The bias counts in units of the sum, and the scale also rounds.
    pub fn quantized(
        epilogue: &Epilogue,
        list: &[PreparedStage],
        data: Quant,
        (dtype, output): (DType, Quant),
        sums_integers: bool,
    ) -> Self {
        let start = match epilogue.bias {
            true if sums_integers => Vector::Input(list[1].operand),
            true => Vector::Converted(list[1].operand),
            false => Vector::Splat(0.0),
        };
        let multiplier = Vector::Multiplier { scales: list[0].operand, data: data.scale, output: output.scale };
        Head {
            len: list.len() - epilogue.stages.len(),
            start,
            affine: vec![[multiplier, Vector::Splat(ROUNDER + output.zero_point as f32)]],
            clamp: epilogue.clamp.map(|bound| ROUNDER + quantize_one(bound, dtype, output) as f32),
            ..Head::empty()
        }
    }

    /// The longest start of a list of float stages that is in the tiles' order.
    pub fn of_floats(epilogue: &Epilogue, list: &[PreparedStage], sums_integers: bool, adds_residual: bool) -> Self {
        let mut head = Head::empty();
        if epilogue.bias && !epilogue.scale && !sums_integers {
            head.start = Vector::Input(list[0].operand);
            head.len = 1;
        }
        let own_stages = list.len() - epilogue.stages.len();
        while head.clamp == UNBOUNDED
            && let Some(next) = list.get(head.len)
            && head.take(next, head.len < own_stages, adds_residual)
        {
            head.len += 1;
        }
        head
    }

    /// Adds the next stage if the tiles can run it there, and tells whether they can.
    fn take(&mut self, next: &PreparedStage, is_own: bool, adds_residual: bool) -> bool {
        let operand = Vector::Input(next.operand);
        let is_vector = next.spread != Spread::PerOutput;
        let takes_residual = adds_residual && self.residual.is_none() && self.slopes.is_none();
        let takes_slopes = is_vector && self.slopes.is_none();
        let takes_affine = takes_slopes && self.residual.is_none();
        let selecting = |vector| Slopes { vector, by_abs: false, selecting_stage: Some(self.len) };
        match next.stage {
            Stage::Binary { op, swapped } => {
                match op.function {
                    Function::Mul if takes_affine => self.affine.push([operand, Vector::NO_OFFSET]),
                    Function::Add if takes_affine => self.add_offset(operand, is_own),
                    Function::Sub if takes_affine && swapped => self.affine.push([Vector::Splat(-1.0), operand]),
                    Function::Sub if takes_affine => self.add_offset(Vector::Negated(next.operand), is_own),
                    Function::Add if takes_residual && !is_vector => self.residual = Some(next.operand),
                    Function::PreluByAbs | Function::PreluByMin if takes_slopes && !swapped => {
                        let by_abs = op.function == Function::PreluByAbs;
                        self.slopes = Some(Slopes { vector: operand, by_abs, selecting_stage: None });
                    }
                    _ => return false,
                }
                self.clamp = op.clamp;
            }
            Stage::Prelu if takes_slopes => self.slopes = Some(selecting(operand)),
            Stage::Unary(Unary { function: unary::Function::LeakyRelu, params: [slope, _] }) if takes_slopes => {
                self.slopes = Some(selecting(Vector::Splat(slope)))
            }
            Stage::Unary(Unary { function: unary::Function::Clamp, params }) => self.clamp = params,
            _ => return false,
        }
        true
    }

    /// Where tiles fuse a multiply and an add, a fused stage needs a pair of its own to round as it would alone.
    fn add_offset(&mut self, offset: Vector, is_own: bool) {
        let may_share = is_own || !cfg!(target_feature = "relaxed-simd");
        match self.affine.last_mut() {
            Some([_, last]) if may_share && *last == Vector::NO_OFFSET => *last = offset,
            _ => self.affine.push([Vector::Splat(1.0), offset]),
        }
    }

    /// In the order in which they are stored.
    pub fn vectors(&self) -> impl Iterator<Item = Vector> {
        let affine = self.affine.as_flattened().iter().copied();
        [self.start].into_iter().chain(affine).chain(self.slopes.map(|slopes| slopes.vector))
    }
}

//! From one query's scores to its weights.

use crate::kernels::math;
use crate::kernels::rows::peak;
use crate::simd::{F32x4, I32x4, Operand, zip};
use crate::ukernel::exponentiate;
use bytemuck::{cast_slice, cast_slice_mut};

/// Models have a causal mask, one for padding and a bias for positions.
pub const MAX_MASKS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mask {
    /// Adds a float32 operand.
    Add,
    /// Replaces a score by `fill` where a bool operand equals `when`.
    Fill { when: bool, fill: f32 },
}

/// What a query gives whose softmax has no value. One that has no valid key within its reach always gives zeros.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Undefined {
    Nan,
    /// Zeros if all its scores are minus infinity, and otherwise NaN.
    ZeroIfMasked,
    Zero,
}

pub struct Scoring<'a> {
    pub softcap: f32,
    /// Each with its operand, and the strides of that along the batch, the heads, the queries and the keys.
    pub masks: &'a [(Mask, &'a [u8], [usize; 4])],
    pub undefined: Undefined,
}

impl Scoring<'_> {
    /// Turns scores into weights that are not yet normalized, and gives the factor that does so.
    /// `first` is the place of the first score: its batch, head, query and key.
    pub fn weigh(&self, first: [usize; 4], scores: &mut [f32]) -> f32 {
        if scores.is_empty() {
            return 0.0;
        }
        if self.softcap > 0.0 {
            zip(Operand::Target, Operand::float(self.softcap), cast_slice_mut(scores), &|lanes| {
                lanes.floats::<false>(|score, cap| math::tanh(score / cap) * cap)
            });
        }
        for &(mask, operand, strides) in self.masks {
            let at = first[0] * strides[0] + first[1] * strides[1] + first[2] * strides[2] + first[3] * strides[3];
            match (mask, strides[3] > 0) {
                (Mask::Add, true) => add(&cast_slice(operand)[at..][..scores.len()], scores),
                (Mask::Add, false) => scores.iter_mut().for_each(|score| *score += cast_slice::<u8, f32>(operand)[at]),
                (Mask::Fill { when, fill }, true) => fill_where(&operand[at..][..scores.len()], when, fill, scores),
                (Mask::Fill { when, fill }, false) if operand[at] == u8::from(when) => scores.fill(fill),
                (Mask::Fill { .. }, false) => {}
            }
        }
        let top = peak(scores, 1.0);
        let is_masked = |scores: &[f32]| scores.iter().all(|&score| score == f32::NEG_INFINITY);
        if !(self.undefined == Undefined::ZeroIfMasked && is_masked(scores)) {
            let total = exponentiate(scores, top);
            if !(self.undefined == Undefined::Zero && total.is_nan()) {
                return 1.0 / total;
            }
        }
        scores.fill(0.0);
        0.0
    }
}

fn add(terms: &[f32], scores: &mut [f32]) {
    let ((vectors, tail), (term_vectors, last_terms)) = (scores.as_chunks_mut(), terms.as_chunks());
    for (four, terms) in vectors.iter_mut().zip(term_vectors) {
        (F32x4::load(four) + F32x4::load(terms)).store(four);
    }
    tail.iter_mut().zip(last_terms).for_each(|(score, term)| *score += term);
}

fn fill_where(flags: &[u8], when: bool, fill: f32, scores: &mut [f32]) {
    let lane_bits = I32x4::from_array([1, 1 << 8, 1 << 16, 1 << 24]);
    let wanted = if when { lane_bits } else { I32x4::splat(0) };
    let ((vectors, tail), (words, last_flags)) = (scores.as_chunks_mut(), flags.as_chunks());
    for (four, word) in vectors.iter_mut().zip(words) {
        let is_filled = (I32x4::splat(i32::from_le_bytes(*word)) & lane_bits).equal(wanted);
        F32x4::select(is_filled, F32x4::splat(fill), F32x4::load(four)).store(four);
    }
    tail.iter_mut().zip(last_flags).filter(|(_, flag)| **flag == u8::from(when)).for_each(|(score, _)| *score = fill);
}

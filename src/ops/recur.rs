//! The steps of a recurrent layer that must come one after another: all but the products with its input.

use super::epilogue::Hybrid;
use super::unary::{Function, Unary};
use super::{Input, Operator, Output, arity, expect_dtype};
use crate::ensure;
use crate::error::Result;
use crate::kernels::fixed_point::{Multiplier, saturate, shift_right, sigmoid, tanh};
use crate::kernels::rows::{sum, sum_of_squares};
use crate::kernels::unary::floats_in_place;
use crate::simd::F32x4;
use crate::tensor::{DType, TensorType};

/// An LSTM has the gates input, forget, cell and output, or only the last three. A plain RNN has one.
///
/// Inputs, all float32, of which the last five may be empty:
/// - what the input adds to the gates, `[time, batch, gates * cells]`
/// - the recurrent weights `[gates * cells, outputs]`
/// - the last output `[batch, outputs]`, and the cells `[batch, cells]`
/// - the peepholes, and the gain and the offset of layer normalization, each `[gates * cells]`
/// - the projection `[outputs, cells]`, and its bias
///
/// Gives the outputs `[time, batch, outputs]`, and then the two states.
#[derive(Clone, Debug, PartialEq)]
pub struct Recur {
    pub gates: usize,
    pub activation: Unary,
    /// Bounds on the size of a cell and of a projected output.
    pub clips: [f32; 2],
    /// How an output is rounded before it meets the weights.
    pub hybrid: Hybrid,
    pub fixed: Option<Box<Fixed>>,
}

/// Makes an LSTM count in integers, which the floats then hold without their zero points. It uses no optional input.
#[derive(Clone, Debug, PartialEq)]
pub struct Fixed {
    /// For each gate, from the input's sum and from the recurrent one to an int16 with three whole bits.
    pub to_gate: Vec<[Multiplier; 2]>,
    /// The whole bits of a cell, at most 6.
    pub cell_bits: u32,
    pub to_output: Multiplier,
    pub output_range: [i32; 2],
}

impl Operator for Recur {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [given, weights, last, state, peepholes, gain, offset, projection, bias] = arity(inputs)?;
        inputs.iter().try_for_each(|input| expect_dtype(input, &[DType::F32], "an input of a recurrent layer"))?;
        let [time, batch, width] = given.shape.fixed("the input")?;
        let [rows, outputs] = weights.shape.fixed("the recurrent weights")?;
        let cells = width / self.gates.max(1);
        let fixed_fits = self.fixed.as_ref().is_none_or(|fixed| {
            let [low, high] = fixed.output_range;
            self.gates > 1
                && fixed.to_gate.len() == self.gates
                && fixed.cell_bits <= 6
                && low <= high
                && cells == outputs
        });
        let projects = if projection.count() == 0 { outputs == cells } else { *projection.shape == [outputs, cells] };
        ensure!(
            matches!(self.gates, 1 | 3 | 4)
                && [rows, cells * self.gates] == [width; 2]
                && cells.min(outputs) > 0
                && [peepholes, gain, offset].iter().all(|vector| [0, width].contains(&vector.count()))
                && [0, outputs].contains(&bias.count())
                && projects
                && fixed_fits,
            InvalidInput,
            "the weights of a layer with {cells} cells and {outputs} outputs do not fit each other"
        );
        ensure!(
            *last.shape == [batch, outputs] && *state.shape == [batch, cells],
            InvalidInput,
            "the states {last} and {state} do not fit a batch of {batch}"
        );
        Ok(vec![given.with_dims(&[time, batch, outputs])?, *last, *state])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], scratch: &mut [u8]) -> Result<()> {
        let [all, last, state] = outputs else { return Ok(()) };
        last.bytes.copy_from_slice(inputs[2].bytes);
        state.bytes.copy_from_slice(inputs[3].bytes);
        let (width, [batch, outputs]) = (inputs[1].ty.shape[0], inputs[2].ty.shape.fixed("the state")?);
        let cells = width / self.gates;
        let (gates, hidden) = bytemuck::cast_slice_mut(scratch).split_at_mut(width);
        let (gates, hidden) = (&mut *gates, &mut hidden[..cells]);
        let steps = inputs[0].values::<f32>().chunks_exact(width).zip(all.values::<f32>().chunks_exact_mut(outputs));
        for (step, (given, output)) in steps.enumerate() {
            let last = &mut last.values::<f32>()[step % batch * outputs..][..outputs];
            let state = &mut state.values::<f32>()[step % batch * cells..][..cells];
            self.multiply(inputs[1].values(), last, gates);
            match &self.fixed {
                Some(fixed) => self.integer_step(fixed, given, gates, state, last),
                None => {
                    self.float_step(inputs, given, gates, state, hidden);
                    self.project(inputs[7].values(), inputs[8].values(), hidden, last);
                }
            }
            output.copy_from_slice(last);
        }
        Ok(())
    }

    fn scratch(&self, inputs: &[TensorType], _: &[TensorType]) -> usize {
        inputs[1].shape[0].saturating_mul(8)
    }

    fn work(&self, inputs: &[TensorType], _: &[TensorType]) -> u64 {
        /// The functions of a gate, and the calls of a step, in multiply-adds.
        const GATE_WORK: u64 = 32;
        const STEP_WORK: u64 = 256;
        let (steps, width) = ((inputs[0].shape[0] * inputs[0].shape[1]) as u64, inputs[1].shape[0] as u64);
        steps.saturating_mul(inputs[1].count() as u64 + inputs[7].count() as u64 + GATE_WORK * width + STEP_WORK)
    }
}

impl Recur {
    /// The product of a matrix and a vector, which is first rounded in place as `hybrid` says.
    fn multiply(&self, matrix: &[f32], vector: &mut [f32], to: &mut [f32]) {
        if self.hybrid != Hybrid::Widen {
            round_to_int8(vector, self.hybrid == Hybrid::Asymmetric);
        }
        to.iter_mut().zip(matrix.chunks_exact(vector.len())).for_each(|(to, row)| *to = dot(row, vector));
    }

    fn float_step(&self, inputs: &[Input], given: &[f32], gates: &mut [f32], state: &mut [f32], hidden: &mut [f32]) {
        gates.iter_mut().zip(given).for_each(|(gate, given)| *gate += given);
        let (cells, Unary { function, params }) = (state.len(), self.activation);
        if self.gates == 1 {
            hidden.copy_from_slice(gates);
            return floats_in_place(function, params, hidden);
        }
        let open = |index: usize, gates: &mut [f32], state: &[f32], function: Function| {
            let own = |input: usize| inputs[input].values::<f32>().get(index * cells..).unwrap_or_default();
            let gate = &mut gates[index * cells..][..cells];
            gate.iter_mut().zip(own(4).iter().zip(state)).for_each(|(gate, (peephole, cell))| *gate += peephole * cell);
            if !own(5).is_empty() {
                let mean = sum(gate) / cells as f32;
                let scale = 1.0 / (sum_of_squares(gate, mean) / cells as f32 + 1e-8).sqrt();
                gate.iter_mut().zip(own(5)).for_each(|(gate, gain)| *gate = (*gate - mean) * scale * gain);
            }
            gate.iter_mut().zip(own(6)).for_each(|(gate, offset)| *gate += offset);
            floats_in_place(function, params, gate);
        };
        let forget = self.gates - 3;
        (0..=forget).for_each(|index| open(index, gates, state, Function::Sigmoid));
        open(forget + 1, gates, state, function);
        for (at, cell) in state.iter_mut().enumerate() {
            let (kept, new) = (gates[forget * cells + at], gates[(forget + 1) * cells + at]);
            *cell = clip(*cell * kept + new * if forget == 0 { 1.0 - kept } else { gates[at] }, self.clips[0]);
        }
        open(forget + 2, gates, state, Function::Sigmoid);
        hidden.copy_from_slice(state);
        floats_in_place(function, params, hidden);
        hidden.iter_mut().zip(&gates[(forget + 2) * cells..]).for_each(|(hidden, gate)| *hidden *= gate);
    }

    fn project(&self, weights: &[f32], bias: &[f32], hidden: &mut [f32], to: &mut [f32]) {
        if weights.is_empty() {
            return to.copy_from_slice(hidden);
        }
        self.multiply(weights, hidden, to);
        for (at, to) in to.iter_mut().enumerate() {
            *to = clip(*to + bias.get(at).unwrap_or(&0.0), self.clips[1]);
        }
    }

    fn integer_step(&self, fixed: &Fixed, given: &[f32], recurrent: &[f32], state: &mut [f32], to: &mut [f32]) {
        let (cells, forget) = (state.len(), self.gates - 3);
        for (at, (cell, to)) in state.iter_mut().zip(to).enumerate() {
            let gate = |index: usize| {
                let ([of_input, of_output], at) = (fixed.to_gate[index], index * cells + at);
                saturate(
                    saturate(of_input.apply(given[at] as i32)).saturating_add(of_output.apply(recurrent[at] as i32)),
                )
            };
            let kept = sigmoid(gate(forget));
            let admitted = if forget == 0 { i32::from(i16::MAX) - kept } else { sigmoid(gate(0)) };
            let added = shift_right(admitted * tanh(gate(forget + 1), 3), 15 + fixed.cell_bits);
            *cell = clip(saturate(shift_right(kept * saturate(*cell as i32), 15) + added) as f32, self.clips[0]);
            let output =
                fixed.to_output.apply(sigmoid(gate(forget + 2)) * tanh(saturate(*cell as i32), fixed.cell_bits));
            *to = output.clamp(fixed.output_range[0], fixed.output_range[1]) as f32;
        }
    }
}

/// Only a positive bound clips.
fn clip(x: f32, bound: f32) -> f32 {
    if bound > 0.0 && x.abs() > bound { bound.copysign(x) } else { x }
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut sums = [F32x4::splat(0.0); 4];
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        let add = |sum: F32x4, at: usize| F32x4::load_at(a, at).mul_add(F32x4::load_at(b, at), sum);
        sums = [add(sums[0], 0), add(sums[1], 4), add(sums[2], 8), add(sums[3], 12)];
    }
    a_rest.iter().zip(b_rest).fold((sums[0] + sums[1] + sums[2] + sums[3]).sum(), |sum, (a, b)| sum + a * b)
}

/// Moves each value to the nearest of the 8-bit levels that span them all.
fn round_to_int8(values: &mut [f32], asymmetric: bool) {
    let (low, high) = values.iter().fold((0.0f32, 0.0f32), |(low, high), &value| (low.min(value), high.max(value)));
    let scale = if asymmetric { (high - low) / 255.0 } else { high.max(-low) / 127.0 };
    let zero_point = if asymmetric { (-128.0 - low / scale).round() } else { 0.0 };
    if scale > 0.0 {
        let level = |value: f32| (zero_point + value * (1.0 / scale)).round().clamp(-128.0, 127.0);
        values.iter_mut().for_each(|value| *value = (level(*value) - zero_point) * scale);
    }
}

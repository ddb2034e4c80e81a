//! The steps of a recurrent layer that must come one after another: all but the products with its input.

use super::epilogue::Hybrid;
use super::unary::Unary;
use super::{Input, Operator, Output, arity, expect_dtype};
use crate::ensure;
use crate::error::Result;
use crate::kernels::copy::fill_bytes;
use crate::kernels::fixed_point::{Multiplier, saturate, shift_right, sigmoid, tanh};
use crate::kernels::pack::Packing;
use crate::kernels::product::gemv::gemv;
use crate::kernels::product::panels::{Element, Extent, Panels};
use crate::kernels::rows::{sum, sum_of_squares};
use crate::kernels::scratch::{self, size};
use crate::kernels::unary::floats_in_place;
use crate::tensor::{DType, TensorType};
use crate::ukernel::{Arithmetic, PANEL};
use bytemuck::{cast_slice, cast_slice_mut};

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
    pub gate_activation: Unary,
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

/// The places of some inputs.
const WEIGHTS: usize = 1;
const LAST_OUTPUT: usize = 2;
const CELLS: usize = 3;
const PEEPHOLES: usize = 4;
const GAIN: usize = 5;
const OFFSET: usize = 6;
const PROJECTION: usize = 7;
const PROJECTION_BIAS: usize = 8;

scratch::parts! {
    struct Scratch {
        gates,
        hidden,
        /// What the products' sums start from.
        zeros,
    }
}

fn scratch_sizes(weights: &TensorType) -> Scratch<usize> {
    let [gates, outputs] = [0, 1].map(|axis| weights.shape[axis]);
    let floats = size(&[gates, 4]);
    Scratch { gates: floats, hidden: floats, zeros: size(&[gates.max(outputs).next_multiple_of(PANEL), 4]) }
}

/// The pack of a matrix with a row for each value of its product, unless it is empty.
pub(super) fn panels(matrix: &TensorType) -> Option<Panels> {
    let [rows, depth] = *matrix.shape.first_chunk().filter(|_| matrix.count() > 0)?;
    let columns = Extent { len: rows, stride: depth };
    Some(Panels::matrices(Element::of(matrix), Arithmetic::Float, 1, Extent { len: depth, stride: 1 }, columns))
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
        last.bytes.copy_from_slice(inputs[LAST_OUTPUT].bytes);
        state.bytes.copy_from_slice(inputs[CELLS].bytes);
        let width = inputs[WEIGHTS].ty.shape[0];
        let [batch, outputs] = inputs[LAST_OUTPUT].ty.shape.fixed("the state")?;
        let cells = width / self.gates;
        let Scratch { gates, hidden, zeros } = scratch_sizes(inputs[WEIGHTS].ty).cut(scratch);
        let gates = cast_slice_mut(gates);
        let hidden = &mut cast_slice_mut(hidden)[..cells];
        fill_bytes(&[0], zeros);
        let recurrent = panels(inputs[WEIGHTS].ty).expect("`infer` checked it");
        let projection = panels(inputs[PROJECTION].ty);
        // The vector is first rounded in place, as `hybrid` says.
        let multiply = |panels: &Panels, packed: &[u8], vector: &mut [f32], to: &mut [f32]| {
            if self.hybrid != Hybrid::Widen {
                round_to_int8(vector, self.hybrid == Hybrid::Asymmetric);
            }
            gemv(panels, packed, cast_slice(zeros), vector, to);
        };
        let steps = inputs[0].values::<f32>().chunks_exact(width).zip(all.values::<f32>().chunks_exact_mut(outputs));
        for (step, (given, output)) in steps.enumerate() {
            let last = &mut last.values::<f32>()[step % batch * outputs..][..outputs];
            let state = &mut state.values::<f32>()[step % batch * cells..][..cells];
            multiply(&recurrent, inputs[WEIGHTS].bytes, last, gates);
            match &self.fixed {
                Some(fixed) => self.integer_step(fixed, given, gates, state, last),
                None => {
                    self.float_step(inputs, given, gates, state, hidden);
                    match &projection {
                        Some(panels) => {
                            multiply(panels, inputs[PROJECTION].bytes, hidden, last);
                            self.finish_projection(inputs[PROJECTION_BIAS].values(), last);
                        }
                        None => last.copy_from_slice(hidden),
                    }
                }
            }
            output.copy_from_slice(last);
        }
        Ok(())
    }

    fn pack(&self, inputs: &[TensorType], index: usize) -> Option<Packing> {
        matches!(index, WEIGHTS | PROJECTION).then(|| panels(&inputs[index]).map(Packing::Panels))?
    }

    fn scratch(&self, inputs: &[TensorType], _: &[TensorType]) -> usize {
        scratch_sizes(&inputs[WEIGHTS]).total()
    }

    fn work(&self, inputs: &[TensorType], _: &[TensorType]) -> u64 {
        /// The functions of a gate, and the calls of a step, in multiply-adds.
        const GATE_WORK: u64 = 32;
        const STEP_WORK: u64 = 256;
        let steps = (inputs[0].shape[0] * inputs[0].shape[1]) as u64;
        let width = inputs[WEIGHTS].shape[0] as u64;
        steps.saturating_mul(
            inputs[WEIGHTS].count() as u64 + inputs[PROJECTION].count() as u64 + GATE_WORK * width + STEP_WORK,
        )
    }
}

impl Recur {
    fn float_step(&self, inputs: &[Input], given: &[f32], gates: &mut [f32], state: &mut [f32], hidden: &mut [f32]) {
        gates.iter_mut().zip(given).for_each(|(gate, given)| *gate += given);
        let cells = state.len();
        let Unary { function, params } = self.activation;
        if self.gates == 1 {
            hidden.copy_from_slice(gates);
            return floats_in_place(function, params, hidden);
        }
        let open = |index: usize, gates: &mut [f32], state: &[f32], Unary { function, params }| {
            let own = |input: usize| inputs[input].values::<f32>().get(index * cells..).unwrap_or_default();
            let gate = &mut gates[index * cells..][..cells];
            gate.iter_mut()
                .zip(own(PEEPHOLES).iter().zip(state))
                .for_each(|(gate, (peephole, cell))| *gate += peephole * cell);
            if !own(GAIN).is_empty() {
                let mean = sum(gate) / cells as f32;
                let scale = 1.0 / (sum_of_squares(gate, mean) / cells as f32 + 1e-8).sqrt();
                gate.iter_mut().zip(own(GAIN)).for_each(|(gate, gain)| *gate = (*gate - mean) * scale * gain);
            }
            gate.iter_mut().zip(own(OFFSET)).for_each(|(gate, offset)| *gate += offset);
            floats_in_place(function, params, gate);
        };
        let forget = self.gates - 3;
        (0..=forget).for_each(|index| open(index, gates, state, self.gate_activation));
        open(forget + 1, gates, state, self.activation);
        for (at, cell) in state.iter_mut().enumerate() {
            let kept = gates[forget * cells + at];
            let new = gates[(forget + 1) * cells + at];
            *cell = clip(*cell * kept + new * if forget == 0 { 1.0 - kept } else { gates[at] }, self.clips[0]);
        }
        open(forget + 2, gates, state, self.gate_activation);
        hidden.copy_from_slice(state);
        floats_in_place(function, params, hidden);
        hidden.iter_mut().zip(&gates[(forget + 2) * cells..]).for_each(|(hidden, gate)| *hidden *= gate);
    }

    fn finish_projection(&self, bias: &[f32], to: &mut [f32]) {
        for (at, to) in to.iter_mut().enumerate() {
            *to = clip(*to + bias.get(at).unwrap_or(&0.0), self.clips[1]);
        }
    }

    fn integer_step(&self, fixed: &Fixed, given: &[f32], recurrent: &[f32], state: &mut [f32], to: &mut [f32]) {
        let cells = state.len();
        let forget = self.gates - 3;
        for (at, (cell, to)) in state.iter_mut().zip(to).enumerate() {
            let gate = |index: usize| {
                let [of_input, of_output] = fixed.to_gate[index];
                let at = index * cells + at;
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

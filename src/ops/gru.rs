//! The steps of a gated recurrent unit that must come one after another.

use super::recur::panels;
use super::unary::Unary;
use super::{Input, Operator, Output, arity, expect_dtype};
use crate::ensure;
use crate::error::Result;
use crate::kernels::copy::fill_bytes;
use crate::kernels::pack::Packing;
use crate::kernels::product::gemv::gemv;
use crate::kernels::scratch::{self, size};
use crate::kernels::unary::floats_in_place;
use crate::tensor::{DType, TensorType};
use crate::ukernel::PANEL;
use bytemuck::{cast_slice, cast_slice_mut};

/// Inputs, all float32, with the update gate first, then the reset gate, then the candidate:
/// - what the input adds to the three, `[time, batch, 3 * cells]`
/// - the recurrent weights of the gates `[2 * cells, cells]`, and of the candidate `[cells, cells]`
/// - the bias of the recurrent products `[3 * cells]`
/// - the last output `[batch, cells]`
///
/// Gives the outputs `[time, batch, cells]`, and the last of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Gru {
    pub gate_activation: Unary,
    pub activation: Unary,
    /// Whether the reset gate scales the candidate's recurrent product, rather than the output that goes into it.
    pub resets_after: bool,
}

const GATE_WEIGHTS: usize = 1;
const CANDIDATE_WEIGHTS: usize = 2;
const BIAS: usize = 3;
const LAST_OUTPUT: usize = 4;

scratch::parts! {
    struct Scratch {
        gates,
        candidate,
        /// What the products' sums start from.
        zeros,
    }
}

fn scratch_sizes(cells: usize) -> Scratch<usize> {
    Scratch { gates: size(&[2, cells, 4]), candidate: size(&[cells, 4]), zeros: size(&[2 * cells + PANEL, 4]) }
}

fn add(values: &mut [f32], terms: &[f32]) {
    values.iter_mut().zip(terms).for_each(|(value, term)| *value += term);
}

fn multiply(values: &mut [f32], factors: &[f32]) {
    values.iter_mut().zip(factors).for_each(|(value, factor)| *value *= factor);
}

impl Operator for Gru {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [given, gate_weights, candidate_weights, bias, last] = arity(inputs)?;
        inputs.iter().try_for_each(|input| expect_dtype(input, &[DType::F32], "an input of a recurrent layer"))?;
        let [time, batch, width] = given.shape.fixed("the input")?;
        let cells = width / 3;
        ensure!(
            cells > 0
                && [width, bias.count()] == [3 * cells; 2]
                && *gate_weights.shape == [2 * cells, cells]
                && *candidate_weights.shape == [cells, cells],
            InvalidInput,
            "the weights of a layer with {cells} cells do not fit each other"
        );
        ensure!(*last.shape == [batch, cells], InvalidInput, "the state {last} does not fit a batch of {batch}");
        Ok(vec![given.with_dims(&[time, batch, cells])?, *last])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], scratch: &mut [u8]) -> Result<()> {
        let [all, last] = outputs else { return Ok(()) };
        last.bytes.copy_from_slice(inputs[LAST_OUTPUT].bytes);
        let [batch, cells] = inputs[LAST_OUTPUT].ty.shape.fixed("the state")?;
        let Scratch { gates, candidate, zeros } = scratch_sizes(cells).cut(scratch);
        let gates: &mut [f32] = &mut cast_slice_mut(gates)[..2 * cells];
        let candidate: &mut [f32] = &mut cast_slice_mut(candidate)[..cells];
        fill_bytes(&[0], zeros);
        let product = |weights: usize, vector: &[f32], to: &mut [f32]| {
            let panels = panels(inputs[weights].ty).expect("`infer` checked it");
            gemv(&panels, inputs[weights].bytes, cast_slice(zeros), vector, to);
        };
        let (gate_bias, candidate_bias) = inputs[BIAS].values().split_at(2 * cells);
        let steps = inputs[0].values::<f32>().chunks_exact(3 * cells).zip(all.values::<f32>().chunks_exact_mut(cells));
        for (step, (given, output)) in steps.enumerate() {
            let last = &mut last.values::<f32>()[step % batch * cells..][..cells];
            product(GATE_WEIGHTS, last, gates);
            add(gates, gate_bias);
            add(gates, given);
            floats_in_place(self.gate_activation.function, self.gate_activation.params, gates);
            let (update, reset) = gates.split_at_mut(cells);
            if self.resets_after {
                product(CANDIDATE_WEIGHTS, last, candidate);
                add(candidate, candidate_bias);
                multiply(candidate, reset);
            } else {
                multiply(reset, last);
                product(CANDIDATE_WEIGHTS, reset, candidate);
                add(candidate, candidate_bias);
            }
            add(candidate, &given[2 * cells..]);
            floats_in_place(self.activation.function, self.activation.params, candidate);
            for ((last, kept), new) in last.iter_mut().zip(&*update).zip(&*candidate) {
                *last = (1.0 - kept) * new + kept * *last;
            }
            output.copy_from_slice(last);
        }
        Ok(())
    }

    fn pack(&self, inputs: &[TensorType], index: usize) -> Option<Packing> {
        matches!(index, GATE_WEIGHTS | CANDIDATE_WEIGHTS).then(|| panels(&inputs[index]).map(Packing::Panels))?
    }

    fn scratch(&self, inputs: &[TensorType], _: &[TensorType]) -> usize {
        scratch_sizes(inputs[LAST_OUTPUT].shape[1]).total()
    }

    fn work(&self, inputs: &[TensorType], _: &[TensorType]) -> u64 {
        /// The functions of a gate and its share of the calls, in multiply-adds.
        const GATE_WORK: u64 = 64;
        (inputs[0].count() as u64).saturating_mul(inputs[LAST_OUTPUT].shape[1] as u64 + GATE_WORK)
    }
}

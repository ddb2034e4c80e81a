//! The stages that tiles cannot run, on a block of the output while it is in cache.

use super::Stage;
use crate::error::Result;
use crate::kernels::quantized_binary::QuantizedBinary;
use crate::kernels::{binary, lookup, unary};
use crate::memory::MatrixMut;
use crate::ops::Input;
use crate::simd::Operand;
use crate::tensor::TensorType;

/// How many values a stage's operand has.
#[derive(Clone, Copy, PartialEq)]
pub enum Spread {
    /// There is no operand, or it is a table.
    None,
    Scalar,
    PerChannel,
    PerOutput,
}

/// A stage, with what its types decide.
#[derive(Clone, Copy)]
pub struct PreparedStage {
    pub stage: Stage,
    /// The index of its operand, if it has one, among the operator's inputs.
    pub operand: usize,
    pub spread: Spread,
    quantized: Option<QuantizedBinary>,
}

impl PreparedStage {
    /// `value` is the type that the stage gets, and becomes the one that it gives.
    pub fn new(stage: Stage, value: &mut TensorType, inputs: &[TensorType], operand: usize) -> Result<Self> {
        let mut prepared = PreparedStage { stage, operand, spread: Spread::None, quantized: None };
        match stage {
            Stage::Unary(_) => {}
            Stage::Lookup => *value = TensorType { shape: value.shape, ..inputs[operand] },
            Stage::Binary { .. } | Stage::Prelu => {
                prepared.spread = match inputs[operand].count() {
                    1 => Spread::Scalar,
                    count if count == value.shape.channels() => Spread::PerChannel,
                    _ => Spread::PerOutput,
                }
            }
        }
        if let Stage::Binary { op, swapped } = stage {
            let other = &inputs[operand];
            prepared.quantized = if swapped { op.quantized(other, value) } else { op.quantized(value, other) }?;
            value.quant = op.output;
        }
        Ok(prepared)
    }

    /// `block` starts at `pixel` and `channel` of an output with so many `channels`, each of `width` bytes. Its columns
    /// beyond those channels, if any, may be left as they are.
    pub fn sweep(
        &self,
        inputs: &[Input],
        [pixel, channel]: [usize; 2],
        [channels, width]: [usize; 2],
        block: &mut MatrixMut,
    ) {
        let operand = if self.stage.has_operand() { inputs[self.operand].bytes } else { &[] };
        let other = |row: usize| match self.spread {
            Spread::None => Operand::Target,
            Spread::Scalar => Operand::element(operand, 0, width),
            Spread::PerChannel => Operand::Values(&operand[channel * width..]),
            Spread::PerOutput => Operand::Values(&operand[((pixel + row) * channels + channel) * width..]),
        };
        let row_bytes = block.width().min((channels - channel) * width);
        match block.contiguous().filter(|_| self.spread != Spread::PerChannel) {
            Some(all) => self.run(other(0), operand, all),
            None => (0..block.rows()).for_each(|row| self.run(other(row), operand, &mut block.row(row)[..row_bytes])),
        }
    }

    fn run(&self, other: Operand, table: &[u8], to: &mut [u8]) {
        match self.stage {
            Stage::Unary(op) => unary::floats(op.function, op.params, Operand::Target, to),
            Stage::Binary { op, swapped } => {
                let (a, b) = if swapped { (other, Operand::Target) } else { (Operand::Target, other) };
                match &self.quantized {
                    Some(kernel) => kernel.run(a, b, to),
                    None => binary::floats(op.function, op.clamp, a, b, to),
                }
            }
            Stage::Prelu => binary::prelu(Operand::Target, other, to),
            Stage::Lookup => lookup::look_up_in_place(table.first_chunk().expect("`infer` checked it"), to),
        }
    }
}

//! Element-wise operators in a row, on a block at a time, so that a large tensor passes through memory once.

use super::epilogue::Stage;
use super::{Input, Operator, Output};
use crate::error::Result;
use crate::kernels::copy::copy_bytes;
use crate::kernels::{binary, unary};
use crate::pool;
use crate::simd::Operand;
use crate::tensor::TensorType;

/// A block, and as much of a few operands, stay in the first-level cache.
const BLOCK_BYTES: usize = 4096;

/// Only a pass makes one, from unary and binary operators on float32, and it gives the same results.
///
/// Inputs: the data, and an operand for each binary stage. One that is shorter than the data is repeated along it.
#[derive(Clone, Debug, PartialEq)]
pub struct Chain {
    pub stages: Vec<Stage>,
}

/// The bytes in which an operand is spelled out, so that a block can start anywhere in it. Most need none.
fn spelled_bytes(operand: &TensorType, data: &TensorType) -> usize {
    if operand.count() == 1 || operand.count() == data.count() { 0 } else { 4 * operand.count() + BLOCK_BYTES }
}

impl Operator for Chain {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        Ok(vec![inputs[0]])
    }

    /// The first stage would overwrite an operand that a later one reads.
    fn works_in_place(&self, inputs: &[TensorType]) -> bool {
        inputs[1..].iter().all(|operand| operand.count() < inputs[0].count())
    }

    fn scratch(&self, inputs: &[TensorType], _: &[TensorType]) -> usize {
        inputs.iter().map(|operand| spelled_bytes(operand, &inputs[0])).sum()
    }

    fn work(&self, inputs: &[TensorType], _: &[TensorType]) -> u64 {
        2 * inputs[0].count() as u64 * self.stages.len() as u64
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], scratch: &mut [u8]) -> Result<()> {
        let mut free = &mut *scratch;
        for operand in &inputs[1..] {
            let spelled = free.split_off_mut(..spelled_bytes(operand.ty, inputs[0].ty)).unwrap();
            spelled.chunks_mut(operand.bytes.len()).for_each(|to| copy_bytes(&operand.bytes[..to.len()], to));
        }
        pool::for_rows(outputs[0].bytes, 4, self.stages.len(), &|first, to| {
            for (index, block) in to.chunks_mut(BLOCK_BYTES).enumerate() {
                self.run_block(inputs, scratch, 4 * first + index * BLOCK_BYTES, block);
            }
        });
        Ok(())
    }
}

impl Chain {
    fn run_block(&self, inputs: &[Input], mut spelled: &[u8], start: usize, block: &mut [u8]) {
        let mut operands = inputs[1..].iter().map(|operand| match spelled_bytes(operand.ty, inputs[0].ty) {
            0 if operand.bytes.len() == 4 => Operand::element(operand.bytes, 0, 4),
            0 => operand.operand(start),
            bytes => Operand::Values(&spelled.split_off(..bytes).unwrap()[start % operand.bytes.len()..]),
        });
        let mut value = inputs[0].operand(start);
        for stage in &self.stages {
            match *stage {
                Stage::Unary(op) => unary::floats(op.function, op.params, value, block),
                Stage::Binary { op, swapped } => {
                    let other = operands.next().expect("each binary stage has one");
                    let (a, b) = if swapped { (other, value) } else { (value, other) };
                    binary::floats(op.function, op.clamp, a, b, block);
                }
                Stage::Prelu | Stage::Lookup => unreachable!("the pass takes neither"),
            }
            value = Operand::Target;
        }
    }
}

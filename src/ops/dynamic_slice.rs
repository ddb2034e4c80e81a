//! Reads or writes a block whose size is fixed, at an offset that is known only when it runs.

use super::indices::{expect_indices, out_of_range};
use super::{Input, Operator, Output, arity};
use crate::error::Result;
use crate::kernels::copy::copy_bytes;
use crate::kernels::runs::{copy_all, run_work};
use crate::tensor::{MAX_RANK, Shape, TensorType};
use crate::{ensure, pool};

/// Takes `x` and the block's start on each of its axes.
#[derive(Clone, Debug, PartialEq)]
pub struct DynamicSlice {
    pub size: Shape,
    /// Whether a block that would stick out is moved inside. Otherwise it is an error.
    pub clamps: bool,
}

impl Operator for DynamicSlice {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x, starts] = arity(inputs)?;
        expect_block(x, &self.size, starts)?;
        Ok(vec![TensorType { shape: self.size, ..*x }])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let x = inputs[0];
        let block = Block::new(x.ty, &self.size, inputs[1], self.clamps)?;
        pool::for_rows(outputs[0].bytes, block.run_bytes, run_work(block.run_bytes) + 16, &|first, to| {
            for (run, to) in (first..).zip(to.chunks_exact_mut(block.run_bytes)) {
                copy_bytes(&x.bytes[block.offset(run)..][..to.len()], to);
            }
        });
        Ok(())
    }

    fn work(&self, _: &[TensorType], _: &[TensorType]) -> u64 {
        self.size.count() as u64
    }

    fn checks_values(&self, _: &[TensorType]) -> bool {
        !self.clamps
    }
}

/// Takes `x`, the block to write into it, and its start on each axis. A block that would stick out is moved inside.
#[derive(Clone, Debug, PartialEq)]
pub struct DynamicUpdate;

impl Operator for DynamicUpdate {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x, update, starts] = arity(inputs)?;
        ensure!(update.dtype == x.dtype, InvalidInput, "{update} cannot be written into {x}");
        expect_block(x, &update.shape, starts)?;
        Ok(vec![*x])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let (x, update) = (inputs[0], inputs[1]);
        let block = Block::new(x.ty, &update.ty.shape, inputs[2], true)?;
        copy_all(x.bytes, outputs[0].bytes);
        for (run, from) in update.bytes.chunks_exact(block.run_bytes.max(1)).enumerate() {
            copy_bytes(from, &mut outputs[0].bytes[block.offset(run)..][..from.len()]);
        }
        Ok(())
    }
}

fn expect_block(x: &TensorType, size: &Shape, starts: &TensorType) -> Result<()> {
    expect_indices(starts)?;
    let fits = size.len() == x.shape.len() && size.iter().zip(x.shape.iter()).all(|(len, dim)| len <= dim);
    ensure!(fits, InvalidInput, "a block of shape {size} does not fit in {x}");
    ensure!(starts.count() == size.len(), InvalidInput, "{starts} is not one start for each axis of {x}");
    Ok(())
}

/// A block as runs of bytes in the tensor around it.
struct Block<'a> {
    /// The block's axes that lie outside a run.
    outer: &'a [usize],
    strides: [usize; MAX_RANK],
    first: usize,
    width: usize,
    run_bytes: usize,
}

impl<'a> Block<'a> {
    fn new(x: &TensorType, size: &'a Shape, starts: Input, clamps: bool) -> Result<Self> {
        let strides = x.shape.strides();
        let width = x.dtype.size();
        let mut first = 0;
        for axis in 0..size.len() {
            let start = starts.elements().integer(axis);
            let room = x.shape[axis] - size[axis];
            if !clamps && start as u64 > room as u64 {
                return Err(out_of_range(start, room + 1).at(&format_args!("the start of a slice {size} of {x}")));
            }
            first = strides[axis].wrapping_mul(start.clamp(0, room as i64) as usize).wrapping_add(first);
        }
        let (outer, run) = size.split_at((0..size.len()).rfind(|&axis| size[axis] < x.shape[axis]).unwrap_or(0));
        Ok(Block { outer, strides, first, width, run_bytes: run.iter().product::<usize>().saturating_mul(width) })
    }

    fn offset(&self, mut run: usize) -> usize {
        let mut at = self.first;
        for (len, stride) in self.outer.iter().zip(&self.strides).rev() {
            (at, run) = (at + run % len * stride, run / len);
        }
        at * self.width
    }
}

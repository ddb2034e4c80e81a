//! Running sums and products.

use super::{Input, Operator, Output, arity};
use crate::error::Result;
use crate::kernels::binary::{self, Function, UNBOUNDED};
use crate::kernels::{double, integer};
use crate::simd::Operand;
use crate::tensor::{DType, TensorType};
use crate::{ensure, pool};
use bytemuck::{Pod, cast_slice, cast_slice_mut};

/// Takes float32, float64 or any integer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scan {
    pub product: bool,
    pub axis: usize,
    /// Whether each element is left out of its own result.
    pub exclusive: bool,
    pub reverse: bool,
}

impl Scan {
    /// Along the last axis.
    fn sums<T: Pod>(&self, from: &[u8], to: &mut [u8], add: impl Fn(T, T) -> T) {
        let mut pairs = cast_slice_mut::<u8, T>(to).iter_mut().zip(cast_slice(from));
        let mut sum = T::zeroed();
        while let Some((to, &x)) = if self.reverse { pairs.next_back() } else { pairs.next() } {
            let next = add(sum, x);
            *to = if self.exclusive { sum } else { next };
            sum = next;
        }
    }

    /// Scans one `[len, inner]` block. Each row of the output is the row before it, joined with a row of the input.
    fn block(&self, dtype: DType, len: usize, from: &[u8], to: &mut [u8]) {
        let function = if self.product { Function::Mul } else { Function::Add };
        let row_bytes = to.len() / len;
        match dtype {
            _ if row_bytes > dtype.size() || self.product => {}
            DType::F32 => return self.sums(from, to, |sum: f32, x| sum + x),
            DType::I32 => return self.sums(from, to, i32::wrapping_add),
            DType::I64 => return self.sums(from, to, i64::wrapping_add),
            _ => {}
        }
        let start = |step: usize| if self.reverse { len - 1 - step } else { step } * row_bytes;
        let first = &mut to[start(0)..][..row_bytes];
        if self.exclusive {
            let one = match dtype {
                DType::F32 => 1f32.to_bits().into(),
                DType::F64 => double::to_bits(1.0),
                _ => 1,
            };
            integer::fill(dtype, first, &|_| i64::from(self.product) * one);
        } else {
            first.copy_from_slice(&from[start(0)..][..row_bytes]);
        }
        for step in 1..len {
            let (before, after) = to.split_at_mut(start(step).max(start(step - 1)));
            let before = &mut before[start(step).min(start(step - 1))..];
            let after = &mut after[..row_bytes];
            let (previous, to) = if self.reverse { (after, before) } else { (before, after) };
            let from = &from[start(step - usize::from(self.exclusive))..];
            if row_bytes >= 16 {
                binary::run(function, UNBOUNDED, dtype, Operand::Values(previous), Operand::Values(from), to);
                continue;
            }
            integer::fill(dtype, to, &|at| {
                let (a, b) = (integer::read(dtype, previous, at), integer::read(dtype, from, at));
                let (x, y) = (f32::from_bits(a as u32), f32::from_bits(b as u32));
                match dtype {
                    DType::F32 => if self.product { x * y } else { x + y }.to_bits().into(),
                    _ => binary::of_integers(function, dtype, a, b),
                }
            });
        }
    }
}

impl Operator for Scan {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x] = arity(inputs)?;
        ensure!(
            matches!(x.dtype, DType::F32 | DType::F64) || x.dtype.is_integer(),
            Unsupported,
            "Scan does not take {}",
            x.dtype
        );
        x.shape.axis(self.axis as i64)?;
        Ok(vec![x.with_dtype(x.dtype)])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let x = inputs[0];
        let [_, len, inner] = x.ty.shape.around(self.axis);
        let block_bytes = len * inner * x.ty.dtype.size();
        pool::for_rows(outputs[0].bytes, block_bytes, len.saturating_mul(inner + 16), &|first, to| {
            for (to, from) in to.chunks_mut(block_bytes).zip(x.bytes[first * block_bytes..].chunks(block_bytes)) {
                self.block(x.ty.dtype, len, from, to);
            }
        });
        Ok(())
    }
}

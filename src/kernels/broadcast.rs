//! Cuts an element-wise operation on broadcast operands into long runs, in which each is a slice or a scalar.

use super::copy::copy_bytes;
use crate::pool;
use crate::simd::{Operand, U8x16, repeated};
use crate::tensor::{MAX_RANK, Shape, TensorType};

/// Those of `Select`.
const MAX_OPERANDS: usize = 3;
/// A call of the kernel costs too much for a shorter row. Such rows are joined into runs of up to `JOINED_BYTES`, for
/// which the operands that repeat are spelled out on the stack.
const SHORT_ROW_BYTES: usize = 512;
const JOINED_BYTES: usize = 2048;

pub type Run<'a> = dyn Fn(&[Operand; MAX_OPERANDS], &mut [u8]) + Sync + 'a;

/// An axis of the output, with each operand's stride in elements.
#[derive(Clone, Copy)]
struct OutputAxis {
    len: usize,
    strides: [usize; MAX_OPERANDS],
}

struct Walk<'a> {
    operands: &'a [(&'a TensorType, &'a [u8])],
    /// The innermost first: along a row, across the rows of a plane, and then across planes.
    axes: [OutputAxis; MAX_RANK],
    rank: usize,
    width: usize,
    run: &'a Run<'a>,
}

/// Calls `run` on parts of `to`, which is not empty, on all threads. An element costs about `work` operations.
/// An operand without bytes has its values in `to`.
pub fn broadcast(operands: &[(&TensorType, &[u8])], ty: &TensorType, to: &mut [u8], work: usize, run: &Run) {
    let (axes, rank) = merge_axes(operands, &ty.shape);
    let walk = Walk { operands, axes, rank, width: ty.dtype.size(), run };
    let widest = operands.iter().fold(walk.width, |widest, (ty, _)| widest.max(ty.dtype.size()));
    let row_len = axes[0].len;
    if rank < 2 || row_len >= SHORT_ROW_BYTES / widest {
        return pool::for_rows(to, walk.width, work, &|first, to| walk.long_rows(first, to));
    }
    // Whole vectors in each run, where there is room for that many rows.
    let rows = JOINED_BYTES / widest / row_len;
    let rows = if rows >= 16 { rows & !15 } else { rows & !3 };
    pool::for_rows(to, row_len * walk.width, row_len * work, &|first, to| walk.short_rows(first, rows, to));
}

fn merge_axes(operands: &[(&TensorType, &[u8])], shape: &Shape) -> ([OutputAxis; MAX_RANK], usize) {
    let (mut axes, mut rank) = ([OutputAxis { len: 1, strides: [0; MAX_OPERANDS] }; MAX_RANK], 0);
    let (mut counts, mut previous) = ([1; MAX_OPERANDS], 0);
    for (back, &len) in shape.iter().rev().enumerate().filter(|(_, len)| **len != 1) {
        let (mut strides, mut present) = ([0; MAX_OPERANDS], 0);
        for (index, (ty, _)) in operands.iter().enumerate() {
            if ty.shape.iter().nth_back(back) == Some(&len) {
                (strides[index], present) = (counts[index], present | 1 << index);
                counts[index] *= len;
            }
        }
        if present == previous {
            axes[rank - 1].len *= len;
        } else {
            (axes[rank], rank, previous) = (OutputAxis { len, strides }, rank + 1, present);
        }
    }
    (axes, rank)
}

impl Walk<'_> {
    /// Where each operand's part of a row starts.
    fn starts(&self, mut row: usize) -> [usize; MAX_OPERANDS] {
        let mut starts = [0; MAX_OPERANDS];
        for axis in &self.axes[1..self.rank.max(1)] {
            let at = row % axis.len;
            starts.iter_mut().zip(axis.strides).for_each(|(start, stride)| *start += at * stride);
            row /= axis.len;
        }
        starts
    }

    fn long_rows(&self, first: usize, mut to: &mut [u8]) {
        let inner = self.axes[0];
        let (mut row, mut column) = (first / inner.len, first % inner.len);
        while !to.is_empty() {
            let (starts, mut parts) = (self.starts(row), [Operand::Target; MAX_OPERANDS]);
            for (index, (ty, bytes)) in self.operands.iter().enumerate() {
                parts[index] = match inner.strides[index] {
                    _ if bytes.is_empty() => Operand::Target,
                    0 => Operand::element(bytes, starts[index], ty.dtype.size()),
                    _ => Operand::Values(&bytes[(starts[index] + column) * ty.dtype.size()..]),
                };
            }
            let (own, rest) = to.split_at_mut(to.len().min((inner.len - column) * self.width));
            (self.run)(&parts, own);
            (row, column, to) = (row + 1, 0, rest);
        }
    }

    fn short_rows(&self, mut row: usize, most_rows: usize, mut to: &mut [u8]) {
        let (inner, outer) = (self.axes[0], self.axes[1]);
        let mut copies = [[0u64; JOINED_BYTES / 8 + 2]; MAX_OPERANDS];
        // The start and the number of the rows in each copy.
        let mut held = [(0, 0); MAX_OPERANDS];
        while !to.is_empty() {
            let rows = most_rows.min(outer.len - row % outer.len).min(to.len() / (inner.len * self.width));
            let (starts, mut parts) = (self.starts(row), [Operand::Target; MAX_OPERANDS]);
            for (index, ((ty, bytes), copy)) in self.operands.iter().zip(&mut copies).enumerate() {
                if bytes.is_empty() {
                    continue;
                }
                let width = ty.dtype.size();
                let copy = bytemuck::cast_slice_mut(copy);
                let from = &bytes[starts[index] * width..];
                parts[index] = match (inner.strides[index], outer.strides[index]) {
                    (0, 0) => Operand::element(from, 0, width),
                    (1, 1..) => Operand::Values(from),
                    (stride, _) => {
                        if held[index].0 != starts[index] || held[index].1 < rows {
                            spell_out(from, width, stride == 1, inner.len * width, rows, copy);
                            held[index] = (starts[index], rows);
                        }
                        Operand::Values(copy)
                    }
                };
            }
            let (own, rest) = to.split_at_mut(rows * inner.len * self.width);
            (self.run)(&parts, own);
            (row, to) = (row + rows, rest);
        }
    }
}

/// Writes one row again and again, or else one element all along each row. `copy` has a vector to spare.
fn spell_out(from: &[u8], width: usize, same_row: bool, row_bytes: usize, rows: usize, copy: &mut [u8]) {
    for (row, start) in (0..rows * row_bytes).step_by(row_bytes).enumerate() {
        if same_row {
            copy_bytes(&from[..row_bytes], &mut copy[start..start + row_bytes]);
        } else {
            let vector = U8x16::from_array(bytemuck::cast([repeated(&from[row * width..], width); 2]));
            (start..start + row_bytes).step_by(16).for_each(|at| vector.store_at(copy, at));
        }
    }
}

//! Matrix products.

use super::epilogue::{Epilogue, Hybrid, factors};
use super::finisher::{Finisher, Sums};
use super::{Input, Operator, Output};
use crate::error::Result;
use crate::kernels::conv::{Convolution, Geometry};
use crate::kernels::feed::{Feed, Source};
use crate::kernels::pack::{Element, Extent, Packing, Panels};
use crate::kernels::scratch;
use crate::tensor::{DType, Shape, TensorType};
use crate::{ensure, pool};

/// Inputs: `[..., m, k]`, `[..., k, n]`, and the epilogue's. Batches broadcast. Two int32 inputs give int32.
#[derive(Clone, Debug, PartialEq)]
pub struct MatMul {
    /// Whether the second input is `[..., n, k]`.
    pub transposed: bool,
    pub hybrid: Hybrid,
    pub epilogue: Epilogue,
}

/// The batch dimensions, the rows and the columns.
fn split(shape: &Shape) -> (&[usize], [usize; 2]) {
    shape.split_last_chunk().map_or((&[], [0, 0]), |(batch, matrix)| (batch, *matrix))
}

/// Which of an operand's matrices the output's matrix `index` is made from.
fn matrix_index(operand: &Shape, output: &Shape, mut index: usize) -> usize {
    let (mut own, mut stride) = (0, 1);
    for (&dim, &output_dim) in split(operand).0.iter().rev().zip(split(output).0.iter().rev()) {
        own += index % output_dim % dim * stride;
        (index, stride) = (index / output_dim, stride * dim);
    }
    own
}

impl MatMul {
    /// The second input's depth and columns.
    fn extents(&self, b: &TensorType) -> [Extent; 2] {
        let [rows, columns] = split(&b.shape).1;
        let (down, across) = (Extent { len: rows, stride: columns }, Extent { len: columns, stride: 1 });
        if self.transposed { [across, down] } else { [down, across] }
    }

    /// What the kernel works on, and the entries of its finish. With one matrix of weights, all rows form one product.
    fn lower(&self, a: &TensorType, b: &TensorType) -> (Geometry, Feed, Panels, usize) {
        let (feed, [depth, columns]) = (Feed::new(self.hybrid.source(a, b, true)), self.extents(b));
        let (batches, (a_batch, [rows, _])) = (split(&b.shape).0.iter().product(), split(&a.shape));
        let panels = Panels {
            element: Element::of(b),
            arithmetic: feed.arithmetic,
            batches,
            batch_stride: depth.len * columns.len,
            runs: Extent { len: 1, stride: 0 },
            depth,
            columns,
            narrow: Panels::suits_narrow(feed.arithmetic, depth.len, columns.len),
        };
        let rows = if batches == 1 { rows * a_batch.iter().product::<usize>() } else { rows };
        let entries = if feed.source == Source::Floats { columns.len } else { batches * columns.len };
        (Geometry::matrix(rows, depth.len), feed, panels, entries)
    }

    /// Exact, and wrapping. No model spends its time here.
    fn multiply_int32(&self, a: Input, b: Input, y: &mut Output) {
        let ([depth, columns], [rows, _], shape) = (self.extents(b.ty), split(&a.ty.shape).1, y.ty.shape);
        pool::for_rows(y.values::<i32>(), columns.len, depth.len * columns.len, &|first, out| {
            for (row, out) in (first..).zip(out.chunks_exact_mut(columns.len)) {
                let left = (matrix_index(&a.ty.shape, &shape, row / rows) * rows + row % rows) * depth.len;
                let right =
                    &b.values::<i32>()[matrix_index(&b.ty.shape, &shape, row / rows) * depth.len * columns.len..];
                out.fill(0);
                for (step, &factor) in a.values::<i32>()[left..][..depth.len].iter().enumerate() {
                    for (sum, &weight) in
                        out.iter_mut().zip(right[step * depth.stride..].iter().step_by(columns.stride))
                    {
                        *sum = sum.wrapping_add(factor.wrapping_mul(weight));
                    }
                }
            }
        });
    }
}

impl Operator for MatMul {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [a, b] = factors(inputs)?;
        let ((a_batch, [rows, depth]), [b_depth, columns]) = (split(&a.shape), self.extents(b));
        ensure!(
            a.shape.len() >= 2 && b.shape.len() >= 2 && depth == b_depth.len,
            InvalidInput,
            "the inner dimensions of {a} and {}{b} must match",
            if self.transposed { "the transposed " } else { "" }
        );
        let batch = Shape::new(a_batch)?.broadcast(&Shape::new(split(&b.shape).0)?)?;
        let dims = [&batch[..], &[rows, columns.len]].concat();
        if (a.dtype, b.dtype, inputs.len()) == (DType::I32, DType::I32, 2) && self.epilogue == Epilogue::default() {
            return Ok(vec![TensorType::new(DType::I32, &dims)?]);
        }
        Ok(vec![self.epilogue.infer(inputs, &dims)?])
    }

    fn pack(&self, inputs: &[TensorType], index: usize) -> Option<Packing> {
        (index == 1 && inputs[1].dtype != DType::I32).then(|| Packing::Panels(self.lower(&inputs[0], &inputs[1]).2))
    }

    fn scratch(&self, inputs: &[TensorType], _: &[TensorType]) -> usize {
        let (geometry, feed, _, entries) = self.lower(&inputs[0], &inputs[1]);
        scratch::total(&[Finisher::scratch(entries), pool::scratch_for_threads(geometry.scratch_per_thread(&feed))])
    }

    fn work(&self, inputs: &[TensorType], outputs: &[TensorType]) -> u64 {
        outputs[0].count() as u64 * inputs[0].shape.channels().max(1) as u64
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], mut scratch: &mut [u8]) -> Result<()> {
        let (a, b, y) = (inputs[0], inputs[1], &mut outputs[0]);
        if a.ty.dtype == DType::I32 {
            self.multiply_int32(a, b, y);
            return Ok(());
        }
        let ((geometry, feed, panels, entries), shape) = (self.lower(a.ty, b.ty), &y.ty.shape);
        let sums = Sums::of(feed, &panels, b.bytes);
        let finisher = Finisher::new(&self.epilogue, a.ty, &inputs[2..], (shape, entries), sums, true, &mut scratch);
        let operands = &|index| [a, b].map(|operand| matrix_index(&operand.ty.shape, shape, index));
        Convolution { geometry, feed, data: a.bytes, panels, weights: b.bytes, operands, sink: finisher.sink() }
            .run(y.bytes, scratch);
        Ok(())
    }
}

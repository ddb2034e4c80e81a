//! Matrix products.

use super::epilogue::{Epilogue, Hybrid, PreparedEpilogue, Producer, factors};
use super::{Constants, Input, Operator, Output, Prepared, product};
use crate::error::Result;
use crate::kernels::pack::Packing;
use crate::kernels::product::conv::Convolution;
use crate::kernels::product::conversion::Conversion;
use crate::kernels::product::geometry::Geometry;
use crate::kernels::product::panels::{Element, Extent, Panels};
use crate::kernels::product::shorts;
use crate::tensor::{DType, Shape, TensorType};
use crate::{ensure, pool};
use bytemuck::Pod;

/// Inputs: `[..., m, k]`, `[..., k, n]`, and the epilogue's. Batches broadcast. Wide integers and float64
/// give their own type, and take no epilogue.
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
    let mut own = 0;
    let mut stride = 1;
    for (&dim, &output_dim) in split(operand).0.iter().rev().zip(split(output).0.iter().rev()) {
        own += index % output_dim % dim * stride;
        index /= output_dim;
        stride *= dim;
    }
    own
}

impl MatMul {
    /// The second input's depth and columns.
    fn extents(&self, b: &TensorType) -> [Extent; 2] {
        let [rows, columns] = split(&b.shape).1;
        let of_rows = Extent { len: rows, stride: columns };
        let of_columns = Extent { len: columns, stride: 1 };
        if self.transposed { [of_columns, of_rows] } else { [of_rows, of_columns] }
    }

    /// What the kernel works on. With one matrix of weights, all rows form one product.
    fn lower(&self, a: &TensorType, b: &TensorType) -> (Geometry, Conversion, Panels) {
        let conversion = self.hybrid.conversion(a, b, true);
        let [depth, columns] = self.extents(b);
        let batches = split(&b.shape).0.iter().product();
        let panels = Panels {
            may_be_shorts: batches == 1 && shorts::may_gain(conversion.arithmetic),
            ..Panels::matrices(Element::of(b), conversion.arithmetic, batches, depth, columns)
        };
        let (a_batch, [rows, _]) = split(&a.shape);
        let rows = if batches == 1 { rows * a_batch.iter().product::<usize>() } else { rows };
        (Geometry::matrix(rows, depth.len), conversion, panels)
    }

    /// Exact, and wrapping, for integers. No model spends its time here.
    fn multiply_plainly<T: Pod + Send + Sync>(
        &self,
        a: Input,
        b: Input,
        y: &mut Output,
        add_product: fn(T, T, T) -> T,
    ) {
        let [depth, columns] = self.extents(b.ty);
        let [rows, _] = split(&a.ty.shape).1;
        let shape = y.ty.shape;
        pool::for_rows(y.values::<T>(), columns.len, depth.len * columns.len, &|first, out| {
            for (row, out) in (first..).zip(out.chunks_exact_mut(columns.len)) {
                let left = (matrix_index(&a.ty.shape, &shape, row / rows) * rows + row % rows) * depth.len;
                let right = &b.values::<T>()[matrix_index(&b.ty.shape, &shape, row / rows) * depth.len * columns.len..];
                out.fill(T::zeroed());
                for (step, &factor) in a.values::<T>()[left..][..depth.len].iter().enumerate() {
                    let weights = right[step * depth.stride..].iter().step_by(columns.stride);
                    out.iter_mut().zip(weights).for_each(|(sum, &weight)| *sum = add_product(*sum, factor, weight));
                }
            }
        });
    }
}

/// Whether no tile multiplies this type.
fn is_plain(dtype: DType) -> bool {
    matches!(dtype, DType::I32 | DType::U32 | DType::I64 | DType::U64 | DType::F64)
}

impl Operator for MatMul {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [a, b] = factors(inputs)?;
        let (a_batch, [rows, depth]) = split(&a.shape);
        let [b_depth, columns] = self.extents(b);
        ensure!(
            a.shape.len() >= 2 && b.shape.len() >= 2 && depth == b_depth.len,
            InvalidInput,
            "the inner dimensions of {a} and {}{b} must match",
            if self.transposed { "the transposed " } else { "" }
        );
        let batch = Shape::new(a_batch)?.broadcast(&Shape::new(split(&b.shape).0)?)?;
        let dims = [&batch[..], &[rows, columns.len]].concat();
        if is_plain(a.dtype) && a.dtype == b.dtype && inputs.len() == 2 && self.epilogue == Epilogue::default() {
            return Ok(vec![TensorType::new(a.dtype, &dims)?]);
        }
        Ok(vec![self.epilogue.infer(inputs, &dims)?])
    }

    fn pack(&self, inputs: &[TensorType], index: usize) -> Option<Packing> {
        (index == 1 && !is_plain(inputs[1].dtype)).then(|| Packing::Panels(self.lower(&inputs[0], &inputs[1]).2))
    }

    fn work(&self, inputs: &[TensorType], outputs: &[TensorType]) -> u64 {
        outputs[0].count() as u64 * inputs[0].shape.channels().max(1) as u64
    }

    fn prepare(
        &self,
        inputs: &[TensorType],
        constants: &Constants,
        outputs: &[TensorType],
    ) -> Result<Option<Box<dyn Prepared>>> {
        let [a, b] = factors(inputs)?;
        if is_plain(a.dtype) {
            return Ok(None);
        }
        let (geometry, conversion, panels) = self.lower(a, b);
        let (conversion, panels) = shorts::as_packed(conversion, panels, constants(1));
        let shapes = [a.shape, b.shape];
        let output = outputs[0].shape;
        let producer = Producer::Gemm(conversion, panels);
        let epilogue = PreparedEpilogue::new(&self.epilogue, producer, a, &output, (inputs, 1), constants)?;
        let kernel = Convolution::new(geometry, conversion, panels)?;
        let scratch = pool::scratch_for_threads(kernel.scratch_per_thread());
        Ok(product::prepared(epilogue, scratch, move |data, operands, out, scratch| {
            let batches = |index| shapes.each_ref().map(|shape| matrix_index(shape, &output, index));
            kernel.run(data, operands, &batches, out, scratch)
        }))
    }

    /// Only the types that no tile multiplies are not prepared.
    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let (a, b, y) = (inputs[0], inputs[1], &mut outputs[0]);
        match a.ty.dtype {
            DType::F64 => self.multiply_plainly::<f64>(a, b, y, |sum, a, b| sum + a * b),
            DType::I64 | DType::U64 => {
                self.multiply_plainly::<i64>(a, b, y, |sum, a, b| sum.wrapping_add(a.wrapping_mul(b)))
            }
            _ => self.multiply_plainly::<i32>(a, b, y, |sum, a, b| sum.wrapping_add(a.wrapping_mul(b))),
        }
        Ok(())
    }
}

//! The position of the largest or smallest element.

use super::{Input, Operator, Output, arity};
use crate::error::Result;
use crate::kernels::argmax::Search;
use crate::kernels::integer;
use crate::tensor::{DType, TensorType};
use crate::{ensure, pool};

/// Drops `axis`. Takes float32, float64, any integer or bool. The first of equals wins; a NaN wins only in the first place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ArgMax {
    pub axis: usize,
    /// Whether to find the smallest instead.
    pub smallest: bool,
    /// Any integer type.
    pub dtype: DType,
}

impl Operator for ArgMax {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x] = arity(inputs)?;
        ensure!(!matches!(x.dtype, DType::F16 | DType::Complex64), Unsupported, "ArgMax does not take {}", x.dtype);
        ensure!(self.dtype.is_integer(), Unsupported, "a position cannot be of type {}", self.dtype);
        let mut dims = x.shape.to_vec();
        let len = dims.remove(x.shape.axis(self.axis as i64)?);
        let y = TensorType::new(self.dtype, &dims)?;
        ensure!(len > 0 || y.count() == 0, InvalidInput, "axis {} of {x} has no element to pick", self.axis);
        let fits = len.saturating_sub(1) as u64 <= integer::range(self.dtype)[1] as u64;
        ensure!(fits, InvalidInput, "{} cannot hold a position among {len}", self.dtype);
        Ok(vec![y])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let x = inputs[0];
        let width = self.dtype.size();
        let [_, len, inner] = x.ty.shape.around(self.axis);
        let search = Search { dtype: x.ty.dtype, smallest: self.smallest, len, stride: inner };
        pool::for_rows(outputs[0].bytes, width, len + 8, &|first, to| {
            let count = to.len() / width;
            let mut done = 0;
            while done < count {
                let (outer, column) = ((first + done) / inner, (first + done) % inner);
                let from = &x.bytes[(outer * len * inner + column) * x.ty.dtype.size()..];
                let (positions, found) = search.run(from, (inner - column).min(count - done));
                for &position in &positions[..found] {
                    integer::write(self.dtype, to, done, position.into());
                    done += 1;
                }
            }
        });
        Ok(())
    }
}

//! Finds places: of values in a sorted list, and of the elements that are not zero.

use super::{Input, Operator, Output, arity};
use crate::error::Result;
use crate::kernels::heap;
use crate::tensor::{DType, TensorType};
use crate::{ensure, pool};

/// Takes lists that are sorted along their last axis, and values. Gives, as int32, where each value would be inserted.
///
/// The lists' other axes are the values' first, so a single list serves all values, as buckets do. The dtypes may differ.
#[derive(Clone, Debug, PartialEq)]
pub struct SearchSorted {
    /// Whether a value goes after its equals.
    pub right: bool,
}

impl Operator for SearchSorted {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [lists, values] = arity(inputs)?;
        ensure!(inputs.iter().all(|ty| ty.dtype != DType::Complex64), Unsupported, "complex numbers have no order");
        let batches = &lists.shape[..lists.shape.axis(-1)?];
        ensure!(values.shape.starts_with(batches), InvalidInput, "the lists {lists} do not fit the values {values}");
        Ok(vec![values.with_dtype(DType::I32)])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let lists = inputs[0].elements();
        let values = inputs[1].elements();
        let shape = &inputs[0].ty.shape;
        let [batches, len, _] = shape.around(shape.len() - 1);
        let per_batch = values.count() / batches;
        // A double cannot tell all 64-bit integers apart.
        let by_rank = lists.dtype == values.dtype && lists.dtype.is_integer();
        let goes_after = |item, value| {
            let order = match by_rank {
                true => Some(values.rank(value).cmp(&lists.rank(item))),
                false => values.number(value).partial_cmp(&lists.number(item)),
            };
            order.is_some_and(|order| order.is_gt() || (self.right && order.is_eq()))
        };
        pool::for_rows(outputs[0].values::<u32>(), 1, 4 * heap::steps(len) as usize, &|first, places| {
            for (value, place) in (first..).zip(places) {
                let list = value / per_batch * len;
                let mut low = 0;
                let mut high = len;
                while low < high {
                    let middle = low.midpoint(high);
                    (low, high) = if goes_after(list + middle, value) { (middle + 1, high) } else { (low, middle) };
                }
                *place = low as u32;
            }
        });
        Ok(())
    }

    fn work(&self, inputs: &[TensorType], _: &[TensorType]) -> u64 {
        inputs[1].count() as u64 * heap::steps(inputs[0].shape.channels())
    }
}

/// Gives the coordinates of the elements that are not zero, as int64 `[elements, rank]` padded with zeros, and their
/// count, as an int32 scalar.
#[derive(Clone, Debug, PartialEq)]
pub struct Where;

impl Operator for Where {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x] = arity(inputs)?;
        ensure!(x.dtype != DType::Complex64, Unsupported, "a condition cannot be complex");
        Ok(vec![TensorType::new(DType::I64, &[x.count(), x.shape.len()])?, TensorType::new(DType::I32, &[])?])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let x = inputs[0].elements();
        let shape = &inputs[0].ty.shape;
        let coordinates: &mut [i64] = outputs[0].values();
        let mut count = 0;
        for mut at in (0..x.count()).filter(|&at| x.number(at) != 0.0) {
            for (to, dim) in coordinates[count * shape.len()..].iter_mut().zip(shape.iter()).rev() {
                (*to, at) = ((at % dim) as i64, at / dim);
            }
            count += 1;
        }
        coordinates[count * shape.len()..].fill(0);
        outputs[1].values()[0] = count as i32;
        Ok(())
    }
}

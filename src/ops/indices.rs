//! What the operators that take indices share. An index is an integer of any width, or a float, which is truncated.

use crate::error::{Error, Result};
use crate::kernels::elements::Elements;
use crate::tensor::{DType, TensorType};
use crate::{ensure, error};

pub fn expect_indices(ty: &TensorType) -> Result<()> {
    ensure!(!matches!(ty.dtype, DType::Bool | DType::Complex64), Unsupported, "indices cannot be of type {}", ty.dtype);
    Ok(())
}

pub fn out_of_range(index: i64, dim: usize) -> Error {
    error!(InvalidInput, "the index value {index} is not in [0, {}]", dim as i64 - 1)
}

/// Checks each index against the next of `dims`, which repeat.
pub fn check(indices: Elements, dims: &[usize]) -> Result<()> {
    for (at, &dim) in (0..indices.count()).zip(dims.iter().cycle()) {
        let index = indices.integer(at);
        if index as u64 >= dim as u64 {
            return Err(out_of_range(index, dim));
        }
    }
    Ok(())
}

/// Along its last axis, `indices` has coordinates for the first axes of `x`. Gives the type of the slices that they pick.
pub fn slices_at(x: &TensorType, indices: &TensorType) -> Result<TensorType> {
    expect_indices(indices)?;
    let split = indices.shape.split_last().filter(|(depth, _)| **depth <= x.shape.len());
    let (&depth, outer) = split.ok_or_else(|| error!(InvalidInput, "{indices} holds no coordinates in {x}"))?;
    x.with_dims(&[outer, &x.shape[depth..]].concat())
}

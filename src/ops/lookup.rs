//! A function of a quantized element, as a table.

use super::{Input, Operator, Output, arity, expect_dtype};
use crate::ensure;
use crate::error::Result;
use crate::kernels::lookup::{interpolate, look_up, look_up_in_place};
use crate::pool;
use crate::tensor::{DType, TensorType};
use bytemuck::cast_slice_mut;

/// Inputs: an 8-bit tensor and 256 bytes, indexed by the raw byte; or an int16 tensor and 513 int16, of which the top 9
/// bits pick two neighbours and the low 7 interpolate. The output has the table's dtype and quantization.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lookup;

impl Operator for Lookup {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x, table] = arity(inputs)?;
        expect_dtype(x, &[DType::I8, DType::U8, DType::I16], "the input of a look-up")?;
        let fits = match x.dtype {
            DType::I16 => table.dtype == DType::I16 && table.count() == 513,
            _ => table.dtype.size() == 1 && table.count() == 256,
        };
        ensure!(fits, InvalidInput, "{table} is no table for {}", x.dtype);
        Ok(vec![TensorType { shape: x.shape, ..*table }])
    }

    fn works_in_place(&self, inputs: &[TensorType]) -> bool {
        // A table of the output's size could otherwise be the input that is overwritten.
        inputs[0].dtype.size() == 1 && inputs[0].count() != inputs[1].count()
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let (x, table) = (inputs[0], inputs[1]);
        pool::for_rows(outputs[0].bytes, x.ty.dtype.size(), 2, &|first, to| match table.bytes.try_into() {
            Ok(table) if x.is_overwritten() => look_up_in_place(table, to),
            Ok(table) => look_up(table, &x.bytes[first..], to),
            Err(_) => interpolate(table.values().first_chunk().unwrap(), &x.values()[first..], cast_slice_mut(to)),
        });
        Ok(())
    }
}

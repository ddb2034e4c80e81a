//! A rectifier with learned slopes.

use super::{Input, Operator, Output, arity, expect_dtype};
use crate::error::Result;
use crate::kernels::binary::prelu;
use crate::kernels::broadcast::broadcast;
use crate::kernels::pack::Packing;
use crate::pool;
use crate::simd::Operand;
use crate::tensor::{DType, TensorType};

/// Inputs: float32 data and slopes, broadcast together. The slopes are a weight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prelu;

/// Fewer slopes than this are repeated in their pack.
const MIN_PERIOD: usize = 512;

impl Operator for Prelu {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x, slopes] = arity(inputs)?;
        expect_dtype(x, &[DType::F32], "the input of Prelu")?;
        expect_dtype(slopes, &[DType::F32], "the slopes of Prelu")?;
        Ok(vec![TensorType::new(DType::F32, &x.shape.broadcast(&slopes.shape)?)?])
    }

    fn pack(&self, inputs: &[TensorType], index: usize) -> Option<Packing> {
        let len = inputs[1].count();
        let times = if len < MIN_PERIOD { MIN_PERIOD.div_ceil(len.max(1)).next_multiple_of(4) } else { 1 };
        (index == 1).then_some(Packing::Repeated { len, times })
    }

    fn works_in_place(&self, _: &[TensorType]) -> bool {
        true
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let (x, slopes, y) = (inputs[0], inputs[1], &mut outputs[0]);
        let leading_ones = slopes.ty.shape.iter().take_while(|&&dim| dim == 1).count();
        if !x.ty.shape.ends_with(&slopes.ty.shape[leading_ones..]) {
            let operands = [(x.ty, x.bytes), (slopes.ty, slopes.bytes)];
            broadcast(&operands, y.ty, y.bytes, 1, &|parts, to| prelu(parts[0], parts[1], to));
            return Ok(());
        }
        pool::for_rows(y.bytes, 4, 1, &|first, mut to| {
            let mut at = 4 * first;
            while !to.is_empty() {
                let slopes = &slopes.bytes[at % slopes.bytes.len()..];
                let (own, rest) = to.split_at_mut(slopes.len().min(to.len()));
                prelu(x.operand(at), Operand::Values(slopes), own);
                (at, to) = (at + own.len(), rest);
            }
        });
        Ok(())
    }
}

//! A convolution that a pass has chosen to run by Winograd's algorithm.

use super::conv::Conv;
use super::epilogue::{PreparedEpilogue, Producer};
use super::{Constants, Operator, Prepared, product};
use crate::error::Result;
use crate::kernels::pack::Packing;
use crate::kernels::product::winograd;
use crate::pool;
use crate::tensor::TensorType;

/// It takes the inputs, and uses the pack, of the convolution, which `suits` must have accepted.
#[derive(Clone, Debug, PartialEq)]
pub struct Winograd(pub Conv);

impl Winograd {
    pub fn suits(conv: &Conv, x: &TensorType, filter: &TensorType) -> bool {
        let (geometry, conversion, panels) = conv.lower(x, filter);
        winograd::Winograd::suits(&geometry, &conversion, &panels)
    }
}

impl Operator for Winograd {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        self.0.infer(inputs)
    }

    fn pack(&self, inputs: &[TensorType], index: usize) -> Option<Packing> {
        self.0.pack(inputs, index)
    }

    fn work(&self, inputs: &[TensorType], outputs: &[TensorType]) -> u64 {
        self.0.work(inputs, outputs)
    }

    fn prepare(
        &self,
        inputs: &[TensorType],
        constants: &Constants,
        outputs: &[TensorType],
    ) -> Result<Option<Box<dyn Prepared>>> {
        let (geometry, conversion, panels) = self.0.lower(&inputs[0], &inputs[1]);
        let producer = Producer::Gemm(conversion, panels);
        let epilogue =
            PreparedEpilogue::new(&self.0.epilogue, producer, &inputs[0], &outputs[0].shape, (inputs, 1), constants)?;
        let kernel = winograd::Winograd::new(geometry, conversion, panels)?;
        let scratch = pool::scratch_for_threads(kernel.scratch_per_thread());
        Ok(product::prepared(epilogue, scratch, move |data, operands, out, scratch| {
            kernel.run(data, operands, out, scratch)
        }))
    }
}

//! What the convolutions and the matrix product have in common once they are prepared.

use super::epilogue::PreparedEpilogue;
use super::{Input, Output, Prepared};
use crate::error::Result;
use crate::kernels::product::Operands;
use crate::kernels::scratch;

struct PreparedProduct<K> {
    epilogue: PreparedEpilogue,
    kernel_scratch: usize,
    kernel: K,
}

/// For an operator whose first input is the data. `kernel` takes that, the other operands, the output and its scratch.
pub fn prepared(
    epilogue: PreparedEpilogue,
    kernel_scratch: usize,
    kernel: impl Fn(&[u8], &Operands, &mut [u8], &mut [u8]) + 'static,
) -> Option<Box<dyn Prepared>> {
    Some(Box::new(PreparedProduct { epilogue, kernel_scratch, kernel }))
}

impl<K: Fn(&[u8], &Operands, &mut [u8], &mut [u8])> Prepared for PreparedProduct<K> {
    fn scratch(&self) -> usize {
        scratch::total(&[self.epilogue.scratch(), self.kernel_scratch])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], scratch: &mut [u8]) -> Result<()> {
        self.epilogue.bind(inputs, scratch, &mut |operands, scratch| {
            (self.kernel)(inputs[0].bytes, &operands, outputs[0].bytes, scratch)
        });
        Ok(())
    }
}

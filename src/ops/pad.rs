use super::{Input, Operator, Output, arity, expect_scalar};
use crate::ensure;
use crate::error::Result;
use crate::kernels::pad::{Border, pad};
use crate::kernels::runs::Filler;
use crate::tensor::{List, TensorType};

crate::named_enum! {
    pub enum PadMode {
        /// The second input: one element of the first's dtype, as it is stored.
        Constant,
        /// `3 2 | 1 2 3`
        Reflect,
        /// `2 1 | 1 2 3`
        Symmetric,
    }
}

/// Takes `x`, and for `Constant` the value.
#[derive(Clone, Debug, PartialEq)]
pub struct Pad {
    /// The elements to add before and after each axis.
    pub edges: Vec<[usize; 2]>,
    pub mode: PadMode,
}

impl Pad {
    fn skip(&self) -> usize {
        usize::from(self.mode == PadMode::Reflect)
    }
}

impl Operator for Pad {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let x = if self.mode == PadMode::Constant {
            let [x, value] = arity(inputs)?;
            expect_scalar(value, x.dtype, "the padding value")?;
            x
        } else {
            &arity::<1>(inputs)?[0]
        };
        ensure!(self.edges.len() == x.shape.len(), InvalidInput, "{} paddings do not fit {x}", self.edges.len());
        let mut dims = Vec::new();
        for (&dim, edge @ &[before, after]) in x.shape.iter().zip(&self.edges) {
            let fits = self.mode == PadMode::Constant || before.max(after) <= dim.saturating_sub(self.skip());
            ensure!(fits, InvalidInput, "axis {} of {x} is too short to mirror by {}", dims.len(), List(edge));
            dims.push(dim.saturating_add(before).saturating_add(after));
        }
        Ok(vec![x.with_dims(&dims)?])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let border = match inputs.get(1) {
            Some(value) => Border::Constant(Filler::new(value.bytes)),
            None => Border::Mirror { skip: self.skip() },
        };
        let x = inputs[0];
        pad(x.bytes, &x.ty.shape, &self.edges, x.ty.dtype.size(), &border, outputs[0].bytes);
        Ok(())
    }
}

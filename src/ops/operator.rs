use crate::error::Result;
use crate::kernels::elements::Elements;
use crate::kernels::pack::Packing;
use crate::simd::Operand;
use crate::tensor::{DType, TensorType};
use crate::{ensure, error};
use bytemuck::Pod;

/// The executor keeps a call's operands on the stack. Wider concatenations are nested.
pub const MAX_INPUTS: usize = 24;
pub const MAX_OUTPUTS: usize = 4;
/// An operator has at most this many weights.
pub const MAX_PACKS: usize = 4;

/// The bytes of an input, or its pack, by index, if they are the same on every run.
pub type Constants<'a> = dyn Fn(usize) -> Option<&'a [u8]> + 'a;

/// An operator writes `infer`, and either `run` or `prepare`.
pub trait Operator {
    /// Checks everything that does not depend on values, and gives the outputs' types.
    /// The other methods are called only with inputs that passed.
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>>;

    /// Writes every byte of the outputs, without allocating. `scratch` is aligned, and holds anything.
    /// It is skipped when every output is empty, unless the operator `checks_values`.
    fn run(&self, _inputs: &[Input], _outputs: &mut [Output], _scratch: &mut [u8]) -> Result<()> {
        unreachable!("what `prepare` gave runs in its place")
    }

    /// Works out, once for a plan, what all its runs share. What it gives takes the place of `run` and `scratch`.
    /// A model is planned again for each new shape, so the cost must not grow with the size of the data.
    fn prepare(
        &self,
        _inputs: &[TensorType],
        _constants: &Constants,
        _outputs: &[TensorType],
    ) -> Result<Option<Box<dyn Prepared>>> {
        Ok(None)
    }

    /// The layout in which `run` wants input `index`, if it is a weight. Packs of constants are made once and cached.
    fn pack(&self, _inputs: &[TensorType], _index: usize) -> Option<Packing> {
        None
    }

    /// The bytes of scratch that `run` needs. Saturate rather than overflow: the allocation then refuses it.
    fn scratch(&self, _inputs: &[TensorType], _outputs: &[TensorType]) -> usize {
        0
    }

    /// A bound on the simple operations that `run` takes, for an operator that does more than visit each element.
    fn work(&self, inputs: &[TensorType], outputs: &[TensorType]) -> u64 {
        inputs.iter().chain(outputs).map(|ty| ty.count() as u64).sum()
    }

    /// Whether `run` can reject a value, such as an index. Such an operator is never deferred.
    fn checks_values(&self, _inputs: &[TensorType]) -> bool {
        false
    }

    /// If the one output is only some consecutive bytes of the first input, where they start. A plan may skip `run`.
    fn alias_offset(&self, _inputs: &[TensorType]) -> Option<usize> {
        None
    }

    /// Whether `run` can write its one output over any input of the same size that is not packed.
    /// See `Input::is_overwritten`.
    fn works_in_place(&self, _inputs: &[TensorType]) -> bool {
        false
    }
}

/// An operator for inputs of one set of types. The methods are those of `Operator`.
pub trait Prepared {
    fn scratch(&self) -> usize;

    fn run(&self, inputs: &[Input], outputs: &mut [Output], scratch: &mut [u8]) -> Result<()>;
}

#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub ty: &'a TensorType,
    /// The values or, for a weight, their pack.
    pub bytes: &'a [u8],
}

impl<'a> Input<'a> {
    pub fn values<T: Pod>(&self) -> &'a [T] {
        bytemuck::cast_slice(self.bytes)
    }

    /// Whether an operator that `works_in_place` finds the values in its output. There are then no `bytes`.
    pub fn is_overwritten(&self) -> bool {
        self.bytes.is_empty()
    }

    /// What an element-wise kernel reads for the part of the output that starts at `byte`.
    pub fn operand(&self, byte: usize) -> Operand<'a> {
        if self.is_overwritten() { Operand::Target } else { Operand::Values(&self.bytes[byte..]) }
    }

    pub fn elements(&self) -> Elements<'a> {
        Elements { dtype: self.ty.dtype, bytes: self.bytes }
    }
}

pub struct Output<'a> {
    pub ty: &'a TensorType,
    pub bytes: &'a mut [u8],
}

impl Output<'_> {
    pub fn values<T: Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(self.bytes)
    }
}

/// The inputs of an operator that takes exactly `N`.
pub fn arity<const N: usize>(inputs: &[TensorType]) -> Result<&[TensorType; N]> {
    inputs.try_into().map_err(|_| wrong_arity(N, inputs.len()))
}

fn wrong_arity(expected: usize, got: usize) -> crate::error::Error {
    error!(InvalidInput, "expected {expected} inputs, but got {got}")
}

pub fn expect_dtype(ty: &TensorType, allowed: &[DType], what: &str) -> Result<()> {
    ensure!(allowed.contains(&ty.dtype), Unsupported, "{what} cannot be of type {}", ty.dtype);
    Ok(())
}

pub fn expect_scalar(ty: &TensorType, dtype: DType, what: &str) -> Result<()> {
    ensure!(ty.dtype == dtype && ty.count() == 1, InvalidInput, "{what} must be one {dtype}, but is {ty}");
    Ok(())
}
